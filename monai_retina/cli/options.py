"""The options that several commands share. Those of a command that takes a bundle are named as its config's keys."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Parser = argparse.ArgumentParser
KeyValues = Sequence[tuple[str, Any]]


def add_command(commands: Any, name: str, summary: str) -> Parser:
    """Options that are left out are not passed on, so each default has one home: the function or the config."""
    parser = commands.add_parser(
        name, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
    )
    parser.add_argument("--traceback", action="store_true", help="after an error, show where in the code it arose")
    return parser


def add_out(parser: Parser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add_overwrite(parser)


def add_overwrite(parser: Parser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results")


def add_manifest(parser: Parser, **options: Any) -> None:
    parser.add_argument("manifest", type=Path, metavar="MANIFEST", help="a table, one row per acquisition", **options)


def add_bundle(parser: Parser, name: str = "bundle") -> None:
    parser.add_argument(name, metavar="BUNDLE", help="cone_detection, lesion_network, lesion_forest or a folder")
    parser.add_argument(
        "--config",
        action="append",
        dest="overlays",
        metavar="OVERLAY",
        help="a JSON file or a shipped name; repeatable",
    )
    parser.add_argument(
        "--set", action="append", type=_setting, dest="settings", metavar="KEY=VALUE", help="one setting; repeatable"
    )


def add_training(parser: Parser) -> None:
    parser.add_argument("--fine-tune", action="store_true", help="start from BUNDLE's weights")
    parser.add_argument("--experiment", metavar="NAME", help="the MLflow experiment (default: the task)")


def add_allow_seen(parser: Parser) -> None:
    parser.add_argument("--allow-seen", action="store_true", help="score even images that BUNDLE learned from")


def add_keep_doubtful(parser: Parser) -> None:
    parser.add_argument("--keep-doubtful", action="store_true", help="fill in the figures of doubtful rows too")


def add_scheduler(parser: Parser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster that shares the file system")


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' has no value. Write KEY=VALUE, as in epochs=20.")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        return key.strip(), value
