"""`cross-validate`: a leave-one-out study of a bundle."""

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
    add_training,
)


def add_arguments(parser: Parser) -> None:
    for add in (add_bundle, add_manifest, add_out, add_training, add_allow_seen, add_keep_doubtful, add_scheduler):
        add(parser)
    parser.add_argument("--by", choices=["subject", "eye"], help="what a fold leaves out (default: subject)")
    parser.add_argument("--folds", type=int, metavar="K", help="K grouped folds (default: one for each)")
    parser.add_argument("--jobs", type=int, metavar="N", help="folds at a time (default: one for each core)")


def run(**options: Any) -> int:
    return run_configs(["train", "cross_validate"], **options)
