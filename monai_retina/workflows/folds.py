"""One fold of a study, which any process that sees the files can run and which is stored once it is whole."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from monai_retina.evaluation.folder import Outcome
from monai_retina.files.manifest import Row
from monai_retina.files.output import write_json
from monai_retina.parts import CaseCache
from monai_retina.workflows.config import Config, read_config
from monai_retina.workflows.fitting import Fit, fit
from monai_retina.workflows.prediction import predict_rows
from monai_retina.workflows.trained_bundle import write_bundle
from monai_retina.workflows.training import log_folder

FOLDS_FOLDER = "folds"

caches: dict[str, dict[tuple, CaseCache]] = {}
"""The preprocessed rows of the study that this process last worked on. No fitted state is in them."""


@dataclass(frozen=True)
class Fold:
    study: str
    number: int
    out: Path
    learn: Sequence[Row]
    test: Sequence[Row]

    @property
    def folder(self) -> Path:
        """The fold's bundle."""
        return self.out / FOLDS_FOLDER / f"{self.number:02d}"

    @property
    def finished(self) -> bool:
        return (self.folder / "fold.json").is_file()

    def results(self) -> tuple[Fit, list[Outcome]]:
        stored = json.loads((self.folder / "fold.json").read_text(encoding="utf-8"))
        return Fit(**stored["fit"]), [Outcome.from_json(outcome) for outcome in stored["outcomes"]]


def run_fold(config: Config, fold: Fold) -> Fold:
    """Fit without sight of the test rows, save the bundle, and let that saved bundle predict them."""
    shutil.rmtree(fold.folder, ignore_errors=True)
    if fold.study not in caches:
        caches.clear()
    record, weights, hashes = fit(config, fold.learn, log_folder(fold.folder), caches.setdefault(fold.study, {}))
    write_bundle(fold.folder, config, record, weights, hashes)
    inference = read_config(fold.folder, "inference")
    held_out = Config(inference).replace(
        **{key: config.raw[key] for key in ("device", "format") if key in config.raw},
        bundle_root=fold.folder,
        output_dir=fold.out,
        progress=False,
        rows=tuple(fold.test),
        cases=inference["cases"] | {"task": "@task"},
    )
    outcomes = [outcome.to_json() for outcome in predict_rows(held_out)]
    write_json(fold.folder / "fold.json", {"fit": asdict(record), "outcomes": outcomes})
    return fold
