"""`evaluate`: predict, and score against the labels."""

from typing import Any

from monai_retina.cli.bundle_run import run_configs
from monai_retina.cli.options import (
    Parser,
    add_allow_seen,
    add_bundle,
    add_keep_doubtful,
    add_manifest,
    add_out,
    add_scheduler,
)


def add_arguments(parser: Parser) -> None:
    for add in (add_bundle, add_manifest, add_out, add_allow_seen, add_keep_doubtful, add_scheduler):
        add(parser)


def run(**options: Any) -> int:
    return run_configs(["inference", "evaluate"], **options)
