"""Dice as the task defines it, for an evaluator."""

import math
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from ignite.engine import Engine
from ignite.metrics import Metric

from monai_retina.data.case import Data, case_of
from monai_retina.evaluation.task import Task, as_graded, by_class


def row_outputs(engine: Any) -> list[Data]:
    """Each row's dictionary after an iteration. MONAI's own evaluator leaves some of its keys in the batch."""
    return [before | after for before, after in zip(engine.state.batch, engine.state.output, strict=True)]


def row_dice(task: Task, data: Data) -> float:
    """The Dice of a post-processed row, averaged over its classes; 0 if the row failed."""
    if "error" in data:
        return 0.0
    case = case_of(data)
    labels, answers = (by_class(task, case.acquisition.row, each) for each in (case.label, case.prediction(data)))
    graded = as_graded(case.acquisition, case.label)
    return mean_dice(task.score(graded, labels[name].value, answers[name])["dice"] for name in labels)


def mean_dice(values: Iterable[float]) -> float:
    """The mean of those that are defined."""
    return fmean([value for value in values if not math.isnan(value)] or [math.nan])


class TaskDice(Metric):
    """The mean over rows of the Dice of scores.csv: by matched cones, or by pixels of the user's file."""

    def __init__(self, task: Task) -> None:
        self.task = task
        super().__init__()

    def reset(self) -> None:
        self.values: list[float] = []

    def iteration_completed(self, engine: Engine) -> None:
        self.update(row_outputs(engine))

    def update(self, output: Any) -> None:
        self.values += [row_dice(self.task, data) for data in output]

    def compute(self) -> float:
        return mean_dice(self.values)
