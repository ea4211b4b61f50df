"""`export`: stage a bundle for the model zoo."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monai_retina.cli.options import KeyValues, Parser, add_bundle, add_out


def add_arguments(parser: Parser) -> None:
    add_bundle(parser)
    add_out(parser)
    parser.add_argument("--scores", type=Path, metavar="FILE", help="a scores.csv to sum up on the model card")


def run(bundle: str, overlays: Sequence[str] = (), settings: KeyValues = (), **options: Any) -> int:
    from monai_retina.workflows.export import export_bundle
    from monai_retina.workflows.launch import open_config

    return export_bundle(open_config(bundle, overlays, dict(settings)), **options)
