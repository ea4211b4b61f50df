"""`predict`: a bundle's answers for a manifest, or for one acquisition's images."""

from pathlib import Path
from typing import Any

from monai_retina.cli.bundle_run import run_configs
from monai_retina.cli.options import Parser, add_bundle, add_keep_doubtful, add_manifest, add_out, add_scheduler
from monai_retina.errors import InputError
from monai_retina.files.manifest import single_row
from monai_retina.files.points import POINT_STYLES
from monai_retina.modalities import MODALITIES


def add_arguments(parser: Parser) -> None:
    add_bundle(parser)
    add_manifest(parser, nargs="?", default=None)
    add_out(parser)
    for modality in MODALITIES:
        parser.add_argument(f"--{modality}", type=Path, metavar="FILE", help="one acquisition, in place of MANIFEST")
    parser.add_argument("--um-per-px", type=float, help="that acquisition's scale")
    parser.add_argument("--format", choices=list(POINT_STYLES), help="also write this tool's points")
    add_keep_doubtful(parser)
    add_scheduler(parser)


def run(um_per_px: float | None = None, **options: Any) -> int:
    images = {name: options.pop(name) for name in MODALITIES if name in options}
    if bool(images) == bool(options["manifest"]):
        raise InputError("Give either a manifest or one acquisition's images, such as --confocal F --split F.")
    if images:
        options["rows"] = (single_row(images, um_per_px),)
    elif um_per_px is not None:
        raise InputError("--um-per-px is for one acquisition. In a manifest, fill in the um_per_px column.")
    return run_configs(["inference"], **options)
