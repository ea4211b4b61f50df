"""The interface through which workflows and commands handle either job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np

from monai_retina.evaluation.regions import intersect
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.manifest import Row
from monai_retina.reports import Block
from monai_retina.reports.canvas import Colour

Cells = dict[str, Any]
"""One row of a table, by column."""


@dataclass
class Prediction:
    """A method's or a grader's answer for one acquisition, in the pixels of its first modality's file.

    Attributes:
        value: Cones as (N, 2) x, y or (N, 3) x, y, score; lesions as a boolean mask.
        region: A boolean mask of what was analysed. None means all that was imaged.
        classes: Where the row has classes, the number of each point's or pixel's, from 1.
        doubts: Each reason not to trust it. Any makes the row doubtful.
        gradable: A boolean mask of where cones can be resolved. None means all of the region.
        probability: Each pixel's probability of lesion, from 0 to 255.
        fovea: The x, y at which the method found the fovea.
        eye_by_disc: "OD" or "OS", by the side on which it found the disc.
    """

    value: np.ndarray
    region: np.ndarray | None = None
    classes: np.ndarray | None = None
    doubts: list[str] = field(default_factory=list)
    gradable: np.ndarray | None = None
    probability: np.ndarray | None = None
    fovea: tuple[float, float] | None = None
    eye_by_disc: str = ""

    @property
    def doubt(self) -> str:
        """The reasons, as a table's message."""
        return "; ".join(self.doubts)


class Task(Protocol):
    """Reads, writes, scores, measures and draws one kind of answer. docs/measures.md defines the columns.

    Scores and measures take one class at a time; `by_class` parts an answer for them.
    """

    name: ClassVar[str]
    worst_scores: ClassVar[Mapping[str, float]]
    """The rates among the scores, each with what a failure gets."""
    amount_columns: ClassVar[tuple[str, ...]]
    """The measures that say how much was found, in order of preference. The last needs no scale.

    The scores hold each as `manual_...` and `predicted_...`.
    """
    main_measures: ClassVar[tuple[str, ...]]
    """The few measures that a report shows at a glance."""
    bound_columns: ClassVar[tuple[str, ...]]
    """The measures that bound the amount from below and above, if the job has them."""
    kept_when_doubtful: ClassVar[tuple[str, ...]]
    """The measures that a doubtful row keeps."""
    labels_lie_on_one_image: ClassVar[bool]
    """Whether a label belongs to one of a row's images, so that it must be aligned to the others."""

    def is_label(self, path: Path) -> bool:
        """Say by its name whether a file is a label of this job."""

    def read_label(self, acquisition: Acquisition) -> Prediction:
        """Read the row's label, with the region that its grader could see."""

    def file_names(self, row: Row) -> list[str]:
        """Name the files that `write` may make. The first is the one that `read` needs."""

    def write(self, acquisition: Acquisition, prediction: Prediction, out: Path) -> Row:
        """Save a prediction, and return the row with that as its label."""

    def read(self, acquisition: Acquisition, folder: Path) -> Prediction:
        """Read what `write` saved."""

    def nothing(self, acquisition: Acquisition, region: np.ndarray | None) -> Prediction:
        """Return the answer that nothing is there."""

    def select(self, prediction: Prediction, chosen: np.ndarray) -> np.ndarray:
        """Return the value with only those of its points or pixels for which `chosen` is true."""

    def region(self, acquisition: Acquisition, prediction: Prediction) -> np.ndarray:
        """Return the boolean mask of the pixels that were imaged, were analysed and lie in the row's `roi`."""

    def score(self, acquisition: Acquisition, label: np.ndarray, prediction: Prediction) -> dict[str, float]:
        """Return the row's columns of scores.csv, among them `dice`."""

    def score_no_answer(self, acquisition: Acquisition, label: np.ndarray, region: np.ndarray | None) -> Cells:
        """Return the scores of a method that gave no answer: no amounts of its own, and nothing right."""

    def pool(self, scores: Sequence[Cells]) -> Cells:
        """Return figures over all these rows of scores.csv together, if the job has any."""

    def pooled_blocks(self, pooled: Sequence[Cells], *, with_failures: bool) -> list[Block]:
        """Show each method's pooled figures."""

    def measure(self, acquisition: Acquisition, prediction: Prediction) -> dict[str, float]:
        """Return the row's columns of summary.csv."""

    def flags(self, measures: Mapping[str, float]) -> list[str]:
        """Say why a row with these measures needs a look, if it does."""

    def overlay(self, acquisition: Acquisition, prediction: Prediction, label: Prediction | None = None) -> np.ndarray:
        """Draw the prediction, or its agreement with a label, as an RGB picture of limited size."""

    def legend(self, classes: Sequence[str], *, labelled: bool) -> dict[str, Colour]:
        """Say what the overlay's colours mean."""


def with_label(task: Task, acquisition: Acquisition) -> tuple[Acquisition, Prediction]:
    """Read a label to learn from or score against. The roi narrows to what its grader could see."""
    label = task.read_label(acquisition)
    if label.gradable is not None and not label.gradable.any():
        raise acquisition.row.error("its label is no truth, as its gradable map is empty. Mark the row ungradable.")
    return replace(acquisition, roi=intersect(acquisition.roi, label.region)), replace(label, region=None)


def as_graded(acquisition: Acquisition, label: Prediction | None) -> Acquisition:
    """Narrow the roi to what a label calls gradable: for scores and losses, never for a prediction's own figures."""
    return replace(acquisition, roi=intersect(acquisition.roi, label.gradable)) if label else acquisition


def class_names(row: Row) -> tuple[str, ...]:
    """The names of a row's classes. A row without classes has one, whose name is empty."""
    return row.classes or ("",)


def by_class(task: Task, row: Row, prediction: Prediction) -> dict[str, Prediction]:
    """An answer's part for each of `class_names`."""
    if not row.classes:
        return {"": prediction}
    assert prediction.classes is not None
    parts = {}
    for number, name in enumerate(row.classes, 1):
        own = prediction.classes == number
        parts[name] = replace(prediction, value=task.select(prediction, own), classes=None)
        if prediction.probability is not None:  # What another class holds is no part of this one's bounds.
            parts[name].probability = prediction.probability * (own | (prediction.classes == 0))
    return parts


def class_cell(name: str) -> Cells:
    """A table's `class` column, which only a run with classes has."""
    return {"class": name} if name else {}


def class_stem(row: Row, name: str) -> str:
    """The start of the names of files that belong to one class of a row."""
    return f"{row.id}_class{row.classes.index(name) + 1}" if name else row.id
