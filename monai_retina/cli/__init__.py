"""The `monai-retina` command. Each command has a module with `add_arguments` and `run`, imported only when used."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from monai_retina import __version__
from monai_retina.cli.options import add_command
from monai_retina.errors import exit_status

COMMANDS = {
    "demo": "run both jobs on simulated eyes",
    "manifest": "pair a folder's images and labels into manifest.csv",
    "check": "list every problem in a manifest and its files",
    "bundles": "print where the shipped bundles and overlays lie",
    "download": "fetch the pretrained encoder ahead of its first use",
    "predict": "find cones or segment lesions",
    "review": "check and correct a folder's labels in napari",
    "evaluate": "predict, and score against the labels",
    "train": "train a bundle; the output folder is one",
    "cross-validate": "run a leave-one-out study",
    "export": "stage a bundle for the model zoo, with its zip",
    "upgrade": "write a stored bundle in the current format",
    "compare": "score folders of predictions against a manifest's labels",
    "measure": "measure the cones or lesions in the label column",
    "align": "bring one fundus image onto another",
    "track": "follow lesions over visits",
    "simulate": "make labelled images and their manifest",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when every row succeeded, 1 when some failed, and 2 when the run stopped."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot carry every name.
    words = list(sys.argv[1:] if argv is None else argv)
    options = vars(_parser(words[0] if words else "").parse_args(words))
    run, traceback = options.pop("run"), options.pop("traceback", False)
    if traceback and "bundle" in options:  # A bundle's `run` reports its own errors.
        options["settings"] = [*options.get("settings", []), ("traceback", True)]
    return exit_status(lambda: run(**options), traceback=traceback)


def _parser(chosen: str) -> argparse.ArgumentParser:
    description = "Find cones and measure atrophy from two imaging modalities."
    parser = argparse.ArgumentParser(prog="monai-retina", description=description)
    parser.add_argument("--version", action="version", version=f"monai-retina {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = add_command(commands, name, summary)
        if name == chosen:
            module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
