"""The commands and their options."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from monai_retina import __version__
from monai_retina.cli import actions

Parser = argparse.ArgumentParser


def build_parser() -> Parser:
    parser = Parser(prog="monai-retina", description="Find cones and measure atrophy from two imaging modalities.")
    parser.add_argument("--version", action="version", version=f"monai-retina {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    demo = _command(commands, "demo", "run both jobs on simulated eyes", actions.demo, out=False)
    demo.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder, demo or demo-2 and so on")
    demo.add_argument("--overwrite", action="store_true", help="replace earlier results")
    _add_file_commands(commands)
    _add_bundle_commands(commands)
    _add_result_commands(commands)
    _add_simulate(commands)
    return parser


def _command(commands: Any, name: str, summary: str, action: Callable[..., int], *, out: bool = True) -> Parser:
    """Options that are left out are not passed on, so each default has one home: the function or the config."""
    parser = commands.add_parser(
        name, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
    )
    parser.set_defaults(action=action)
    if out:
        parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
        parser.add_argument("--overwrite", action="store_true", help="replace earlier results")
    return parser


def _plain(commands: Any, name: str, summary: str, *, module: str = "", out: bool = True) -> Parser:
    return _command(commands, name, summary, partial(actions.without_bundle, module or name), out=out)


def _manifest(parser: Parser, **options: Any) -> None:
    parser.add_argument("manifest", type=Path, metavar="MANIFEST", help="a table, one row per acquisition", **options)


def _bundle(parser: Parser, name: str = "bundle") -> None:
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


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' has no value. Write KEY=VALUE, as in epochs=20.")
    try:
        return key.strip(), json.loads(value)
    except ValueError:
        return key.strip(), value


def _add_file_commands(commands: Any) -> None:
    manifest = _plain(commands, "manifest", "pair a folder's images and labels into manifest.csv")
    manifest.add_argument("folder", type=Path, metavar="FOLDER")
    manifest.add_argument("--modality", metavar="NAME", help="the column for images whose names do not say")
    _manifest(_plain(commands, "check", "list every problem in a manifest and its files", out=False))
    _command(commands, "bundles", "print where the shipped bundles and overlays lie", actions.bundles, out=False)


def _add_bundle_commands(commands: Any) -> None:
    predict = _command(commands, "predict", "find cones or segment lesions", actions.predict)
    evaluate = _command(
        commands, "evaluate", "predict, and score against the labels", partial(actions.run, ["inference", "evaluate"])
    )
    train = _command(commands, "train", "train a bundle; the output folder is one", partial(actions.run, ["train"]))
    study = _command(
        commands, "cross-validate", "run a leave-one-out study", partial(actions.run, ["train", "cross_validate"])
    )
    for parser in (predict, evaluate, train, study):
        _bundle(parser)
        _manifest(parser, nargs="?" if parser is predict else None, default=None)
    for modality in actions.MODALITIES:
        predict.add_argument(f"--{modality}", type=Path, metavar="FILE", help="one acquisition, in place of MANIFEST")
    predict.add_argument("--um-per-px", type=float, help="that acquisition's scale")
    predict.add_argument(
        "--format", choices=["csv", "metricks", "imagej", "napari"], help="also write this tool's points"
    )
    study.add_argument("--by", choices=["subject", "eye"], help="what a fold leaves out (default: subject)")
    study.add_argument("--folds", type=int, metavar="K", help="K grouped folds (default: one for each)")
    study.add_argument("--jobs", type=int, metavar="N", help="folds at a time (default: one for each core)")
    for parser in (train, study):
        parser.add_argument("--fine-tune", action="store_true", help="start from BUNDLE's weights")
        parser.add_argument("--experiment", metavar="NAME", help="the MLflow experiment (default: the task)")
    for parser in (evaluate, study):
        parser.add_argument("--allow-seen", action="store_true", help="score even images that BUNDLE learned from")
    for parser in (predict, evaluate, study):
        parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster that shares the file system")
    export = _command(commands, "export", "stage a bundle for the model zoo, with its zip", actions.export)
    _bundle(export)
    export.add_argument("--scores", type=Path, metavar="FILE", help="a scores.csv to sum up on the model card")


def _add_result_commands(commands: Any) -> None:
    compare = _plain(commands, "compare", "score folders of predictions against a manifest's labels")
    _manifest(compare)
    compare.add_argument("folders", type=Path, nargs="+", metavar="FOLDER", help="predictions, or another manifest")
    measure = _plain(commands, "measure", "measure the cones or lesions in the label column")
    _manifest(measure)
    measure.add_argument("--min-lesion-mm2", type=float, metavar="AREA", help="leave out smaller lesions (default: 0)")
    align = _plain(commands, "align", "bring one fundus image onto another")
    align.add_argument("fixed", type=Path, metavar="FIXED")
    align.add_argument("moving", type=Path, metavar="MOVING")
    align.add_argument("--landmarks", type=Path, metavar="FILE", help="fixed_x,fixed_y,moving_x,moving_y; four or more")
    align.add_argument("--method", choices=["gradients", "intensity"], help="intensity is the paper's")
    track = _command(commands, "track", "follow lesions over visits", actions.track)
    _manifest(track)
    _bundle(track, "--bundle")


def _add_simulate(commands: Any) -> None:
    summary = "make labelled images and their manifest"
    jobs = commands.add_parser("simulate", help=summary, description=summary).add_subparsers(required=True)
    cones = _plain(jobs, "cones", "confocal + split-detector pairs", module="simulate_cones")
    cones.add_argument("--images", type=int, metavar="N", help="for each subject")
    lesions = _plain(jobs, "lesions", "infrared + autofluorescence pairs", module="simulate_lesions")
    lesions.add_argument("--visits", type=int, metavar="N", help="for each subject")
    lesions.add_argument("--months", type=float, help="from the first visit to the last")
    lesions.add_argument("--growth", choices=["steady", "spurt", "none"])
    for parser, kinds in ((cones, "healthy, foveal, patchy, achromatopsia"), (lesions, "spots, geographic, healthy")):
        parser.add_argument("--subjects", type=int, metavar="N")
        parser.add_argument("--size", type=int, metavar="PX", help="each image's side")
        parser.add_argument("--kind", help=f"such as {kinds} or mixed")
        parser.add_argument("--seed", type=int)
