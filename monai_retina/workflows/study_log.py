"""A study in MLflow: one parent run, and exactly one finished child for each fold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from monai_retina.evaluation.folder import overlay_path, score_rows
from monai_retina.evaluation.scores import SCORES_NAME
from monai_retina.reports import REPORT_NAME
from monai_retina.workflows.config import Config
from monai_retina.workflows.folds import Fold
from monai_retina.workflows.tracking import Tracker, score_metrics, score_summaries
from monai_retina.workflows.training import FOLDS_NAME

_OVERLAYS_PER_FOLD = 50


class StudyLog:
    """A fold becomes a child run once its results are stored, so a resumed study logs what is missing and no more."""

    def __init__(
        self, tracker: Tracker, config: Config, study: str, *, method: str, modalities: Sequence[str], data: str
    ) -> None:
        self.tracker = tracker
        self.config = config
        self.task = config["task"]
        self.study = study
        self.method = method
        self.modalities = modalities
        self.data = data
        runs = tracker.runs_of("study", study)
        self.parent = next((run.info.run_id for run in runs if "fold" not in run.data.tags), "")
        self.logged = {run.data.tags.get("fold") for run in runs if run.info.status == "FINISHED"}

    @contextmanager
    def running(self) -> Iterator["StudyLog"]:
        with self.tracker.run(self.method, tags={"study": self.study}, resume=self.parent) as self.parent:
            self._describe(self.parent)
            yield self

    def fold(self, fold: Fold) -> None:
        if str(fold.number) in self.logged:
            return
        record, outcomes = fold.results()
        subjects = ", ".join(dict.fromkeys(row.subject for row in fold.test))
        tags = {"study": self.study, "fold": str(fold.number), "mlflow.parentRunId": self.parent}
        with self.tracker.run(f"fold {fold.number}: {subjects[:60]}", tags=tags, started=record.started) as run:
            self._describe(run)
            self.tracker.log_fit(run, record, fold.folder)
            self.tracker.log_series(run, record.history)
            table = score_rows(self.task, fold.test, outcomes, self.method)
            means = {name: summary["mean"] for name, summary in score_summaries(self.task, table).items()}
            self.tracker.log(run, params={"test_subject": subjects[:5000], "fold": fold.number}, metrics=means)
            self.tracker.log_series(run, [{"image_dice": scores["dice"]} for scores in table])
            self.tracker.log_table(run, table, SCORES_NAME)
            overlays = [overlay_path(fold.predictions, outcome.id) for outcome in outcomes[:_OVERLAYS_PER_FOLD]]
            self.tracker.log_files(run, overlays, "overlays")

    def finish(self, folds: Sequence[Fold], out: Path) -> None:
        records, tested = zip(*(fold.results() for fold in folds), strict=True)
        outcomes = [outcome for part in tested for outcome in part]
        table = score_rows(self.task, [row for fold in folds for row in fold.test], outcomes, self.method)
        shares = {
            f"fusion_share_{name}": fmean(values)
            for name in self.modalities
            if (values := [record.fusion_shares[name] for record in records if name in record.fusion_shares])
        }
        self.tracker.log(self.parent, metrics=score_metrics(self.task, outcomes, table) | shares)
        self.tracker.log_table(self.parent, table, SCORES_NAME)  # The folder's holds the manifest's own columns too.
        self.tracker.log_files(self.parent, [out / name for name in (FOLDS_NAME, REPORT_NAME)])

    def _describe(self, run: str) -> None:
        self.tracker.describe(run, self.config, method=self.method, modalities=self.modalities, data=self.data)
