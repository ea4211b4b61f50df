"""`download`: fetch the pretrained encoder ahead of its first use."""

from monai_retina.cli.options import Parser
from monai_retina.encoder_file import encoder_file


def add_arguments(parser: Parser) -> None:
    """It takes none."""


def run() -> int:
    print(f"The pretrained encoder is in {encoder_file().parent}, and its hash is right.")
    return 0
