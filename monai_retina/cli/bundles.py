"""`bundles`: print where the shipped bundles and overlays lie."""

from monai_retina.cli.options import Parser
from monai_retina.shipped import BUNDLES, OVERLAYS


def add_arguments(parser: Parser) -> None:
    """It takes none."""


def run() -> int:
    print(*sorted(BUNDLES.iterdir()), *sorted(OVERLAYS.glob("*.json")), sep="\n")
    return 0
