"""One fold of a study, which any process that sees the files can run and which is stored once it is whole."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from monai_retina.evaluation.folder import Outcome
from monai_retina.files.locking import clear_partials
from monai_retina.files.manifest import Row
from monai_retina.files.output import write_json
from monai_retina.files.staging import CHECKPOINTS_FOLDER
from monai_retina.workflows.bundle_files import read_configs
from monai_retina.workflows.config import Config, verbatim
from monai_retina.workflows.fitting import LoadedRows, TrainingRecord, fit
from monai_retina.workflows.prediction import predict_part
from monai_retina.workflows.trained_bundle import write_bundle
from monai_retina.workflows.training import remove_checkpoint

FOLDS_FOLDER = "folds"

caches: dict[str, LoadedRows] = {}
"""The preprocessed rows of the study that this process last worked on. No fitted state is in them."""


@dataclass(frozen=True)
class Fold:
    study: str
    number: int
    out: Path
    learn: Sequence[Row]
    test: Sequence[Row]
    hashes: Mapping[str, set[str]]

    @property
    def folder(self) -> Path:
        """The fold's bundle."""
        return self.out / FOLDS_FOLDER / f"{self.number:02d}"

    @property
    def predictions(self) -> Path:
        """The test rows' files, which the study's folder gets copies of once every fold is done."""
        return self.folder / "predictions"

    @property
    def checkpoint(self) -> Path:
        return self.folder / CHECKPOINTS_FOLDER / f"{self.study}.pt"

    @property
    def finished(self) -> bool:
        return (self.folder / "fold.json").is_file()

    def results(self) -> tuple[TrainingRecord, list[Outcome]]:
        stored = json.loads((self.folder / "fold.json").read_text(encoding="utf-8"))
        return TrainingRecord(**stored["fit"]), [Outcome.from_json(outcome) for outcome in stored["outcomes"]]


def run_fold(config: Config, fold: Fold) -> Fold:
    """Fit without sight of the test rows, save the bundle, and let that saved bundle predict them."""
    if fold.study not in caches:
        caches.clear()
    learned = {row.subject for row in fold.learn}
    config = config.replace(tune_subjects=[subject for subject in config["tune_subjects"] if subject in learned])
    loaded = caches.setdefault(fold.study, {})
    record, weights = fit(config, fold.learn, fold.folder, checkpoint=fold.checkpoint, loaded=loaded)
    write_bundle(fold.folder, config, record, weights, fold.hashes)
    inference = read_configs(fold.folder)["inference"]
    held_out = Config(inference).replace(
        **{key: config.raw[key] for key in ("device", "format", "keep_doubtful") if key in config.raw},
        bundle_root=verbatim(fold.folder),
        rows=tuple(fold.test),
        datalist=inference["datalist"] | {"labelled": True},
    )
    outcomes = [outcome.to_json() for outcome in predict_part(held_out, fold.predictions)]
    for folder in [fold.folder, *fold.folder.glob("*/"), *fold.predictions.glob("*/")]:
        clear_partials(folder)  # Those of an attempt that was killed.
    write_json(fold.folder / "fold.json", {"fit": asdict(record), "outcomes": outcomes})
    remove_checkpoint(fold.checkpoint)
    return fold
