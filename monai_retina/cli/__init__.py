"""The `monai-retina` command. It parses arguments and calls down, importing only what the command needs."""

import io
import sys
from collections.abc import Sequence

from monai_retina.cli.parser import build_parser
from monai_retina.errors import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when every row succeeded, 1 when some failed, and 2 when nothing could start."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot carry every name.
    options = vars(build_parser().parse_args(argv))
    action = options.pop("action")
    return exit_status(lambda: action(**options))
