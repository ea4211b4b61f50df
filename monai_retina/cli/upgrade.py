"""`upgrade`: write a stored bundle in the current format, which `python -m monai.bundle run` needs."""

from pathlib import Path

from monai_retina.cli.options import Parser, add_out
from monai_retina.shipped import find_bundle


def add_arguments(parser: Parser) -> None:
    parser.add_argument("folder", metavar="BUNDLE", help="the folder of a trained or exported bundle")
    add_out(parser)


def run(folder: str, out: Path, *, overwrite: bool = False) -> int:
    root = find_bundle(folder)
    from monai_retina.workflows.upgrade import upgrade_bundle

    return upgrade_bundle(root, out, overwrite=overwrite)
