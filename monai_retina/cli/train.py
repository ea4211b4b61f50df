"""`train`: train or fine-tune a bundle on a manifest."""

from typing import Any

from monai_retina.cli.bundle_run import run_configs
from monai_retina.cli.options import Parser, add_bundle, add_manifest, add_out, add_training


def add_arguments(parser: Parser) -> None:
    for add in (add_bundle, add_manifest, add_out, add_training):
        add(parser)


def run(**options: Any) -> int:
    return run_configs(["train"], **options)
