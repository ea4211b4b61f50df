"""The interface through which workflows and commands handle either task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np

from monai_retina.evaluation.regions import intersect
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.manifest import Row
from monai_retina.reports.canvas import Colour


@dataclass
class Prediction:
    """A method's answer for one acquisition, in the pixels of its first modality's file.

    Attributes:
        value: Cones as (N, 2) x, y or (N, 3) x, y, score; lesions as a boolean mask.
        region: A boolean mask of what was analysed. None means all that was imaged.
    """

    value: np.ndarray
    region: np.ndarray | None = None


class Task(Protocol):
    """Reads, writes, scores, measures and draws one kind of answer. docs/measures.md defines the columns."""

    name: ClassVar[str]
    score_columns: ClassVar[tuple[str, ...]]
    """The rates among the scores."""
    amount_column: ClassVar[str]
    """The measure that says how much was found. The scores hold it as `manual_...` and `predicted_...`."""
    main_measures: ClassVar[tuple[str, ...]]
    """The few measures that a report shows at a glance."""

    def read_label(self, acquisition: Acquisition) -> np.ndarray:
        """Read the row's label, as a prediction's value."""

    def read_drawing(self, acquisition: Acquisition) -> Prediction:
        """Read the row's label, with the region that its grader could see."""

    def file_names(self, row_id: str) -> list[str]:
        """Name the files that `write` may make. The first is the one that `read` needs."""

    def write(self, acquisition: Acquisition, prediction: Prediction, out: Path) -> Row:
        """Save a prediction, and return the row with that as its label."""

    def read(self, acquisition: Acquisition, folder: Path) -> Prediction:
        """Read what `write` saved."""

    def region(self, acquisition: Acquisition, prediction: Prediction) -> np.ndarray:
        """Return the boolean mask of the pixels that were imaged, were analysed and lie in the row's `roi`."""

    def score(self, acquisition: Acquisition, label: np.ndarray, prediction: Prediction) -> dict[str, float]:
        """Return the row's columns of scores.csv, among them `dice`."""

    def measure(self, acquisition: Acquisition, prediction: Prediction) -> dict[str, float]:
        """Return the row's columns of summary.csv."""

    def flags(self, measures: Mapping[str, float]) -> list[str]:
        """Say why a row with these measures needs a look, if it does."""

    def overlay(self, acquisition: Acquisition, prediction: Prediction, label: np.ndarray | None = None) -> np.ndarray:
        """Draw the prediction, or its agreement with a label, as an RGB picture of limited size."""

    def legend(self, labelled: bool) -> dict[str, Colour]:
        """Say what the overlay's colours mean."""


def with_label(task: Task, acquisition: Acquisition) -> tuple[Acquisition, np.ndarray]:
    """Read a label to learn from or score against. It says nothing where its grader saw nothing, so the roi narrows."""
    drawing = task.read_drawing(acquisition)
    return replace(acquisition, roi=intersect(acquisition.roi, drawing.region)), drawing.value
