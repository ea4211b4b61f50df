"""Ignite handlers and metrics: saving results, scoring, learning curves and progress."""

import math
from pathlib import Path
from statistics import fmean
from typing import Any

from ignite.engine import Engine, Events
from ignite.metrics import Metric
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from monai_retina.errors import InputError, caused_by
from monai_retina.evaluation.folder import Outcome, record, record_failure
from monai_retina.evaluation.task import Task
from monai_retina.parts.cases import Case, failed_case


def case_dice(task: Task, case: Case) -> float:
    """Dice of a case's `prediction` against its `label`; 0 if the case failed."""
    return 0.0 if "error" in case else task.score(case["acquisition"], case["label"], case["prediction"])["dice"]


def mean_dice(values: list[float]) -> float:
    """The mean over the cases on which Dice is defined."""
    return fmean([value for value in values if not math.isnan(value)] or [math.nan])


class MeanTaskDice(Metric):
    """The mean over cases of Dice, as the task defines it."""

    def __init__(self, task: Task) -> None:
        self.task = task
        super().__init__()

    def reset(self) -> None:
        self.values: list[float] = []

    def iteration_completed(self, engine: Engine) -> None:
        self.update(engine.state.output)

    def update(self, output: Any) -> None:
        self.values.append(case_dice(self.task, output))

    def compute(self) -> float:
        return mean_dice(self.values)


class ResultSaver:
    """Writes each case's prediction and overlay as it is made, and keeps its small `Outcome`."""

    def __init__(self, task: Task, output_dir: Path) -> None:
        self.task = task
        self.output_dir = Path(output_dir)
        self.outcomes: list[Outcome] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, engine: Any) -> None:
        self.outcomes.append(self._save(engine.state.output))
        engine.state.output = None  # A montage's arrays must not outlive their row.

    def _save(self, case: Case) -> Outcome:
        if "error" in case:
            return record_failure(self.task, case["row"], case["error"], self.output_dir)
        acquisition, prediction, label = case["acquisition"], case["prediction"], case.get("label")
        case.clear()
        try:
            return record(self.task, acquisition, prediction, self.output_dir, label=label)
        except Exception as error:
            if caused_by(error, OSError):  # The disk's fault, not the row's.
                raise
            return self._save(failed_case(acquisition.row, error))


class LearningCurves:
    """Keeps each epoch's mean loss and the validator's metrics in `history`, and writes them for TensorBoard."""

    def __init__(self, log_dir: str, validator: Engine | None = None, validate_every: int = 1) -> None:
        self.log_dir = log_dir
        self.validator = validator
        self.validate_every = validate_every
        self.history: list[dict[str, float]] = []
        self._losses: list[float] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._epoch)

    def _step(self, engine: Any) -> None:
        self._losses.append(engine.state.output["loss"].item())
        if not math.isfinite(self._losses[-1]):
            raise InputError("Training diverged: the loss is no longer a number. Lower learning_rate.")

    def _epoch(self, engine: Engine) -> None:
        values = {"train_loss": fmean(self._losses)}
        self._losses.clear()
        if self.validator is not None and self.validate_every and engine.state.epoch % self.validate_every == 0:
            self.validator.run()
            values.update(self.validator.state.metrics)
        self.history.append(values)
        with SummaryWriter(self.log_dir, filename_suffix=f".{engine.state.epoch}") as writer:
            for name, value in values.items():
                writer.add_scalar(name, value, engine.state.epoch)


class Progress:
    """A progress bar over all of an engine's iterations, shown on a terminal."""

    def __init__(self, title: str, show: bool = True) -> None:
        self.title = title
        self.show = show

    def attach(self, engine: Any) -> None:
        if self.show:
            bar = tqdm(total=engine.state.max_epochs * engine.state.epoch_length, desc=self.title, disable=None)
            engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: bar.update())
            engine.add_event_handler(Events.COMPLETED, lambda: bar.close())
