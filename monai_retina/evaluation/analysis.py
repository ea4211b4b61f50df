"""A method's full result for one acquisition, for the Python interface."""

import math
from functools import cached_property

import numpy as np

from monai_retina.evaluation.status import DOUBTFUL, OK, withhold
from monai_retina.evaluation.task import Cells, Prediction, Task, by_class, class_cell
from monai_retina.files.acquisition import Acquisition


class Analysis:
    """All in the pixels of the first modality. `region` and the figures are worked out when they are first asked for.

    Attributes:
        prediction: The draft: what calling the model returns.
        status: "ok" or "doubtful".
        reason: Why it is doubtful.
        gradable: A boolean mask of where cones can be resolved, if the bundle has learned that.
        probability: Each pixel's probability of lesion, from 0 to 1.
        fovea: x and y, if the bundle has found it.
    """

    def __init__(
        self, task: Task, acquisition: Acquisition, answer: Prediction, array: np.ndarray, *, keep_doubtful: bool
    ) -> None:
        self.prediction = array
        self.status = DOUBTFUL if answer.doubts else OK
        self.reason = answer.doubt
        self.gradable = answer.gradable
        self.probability = None if answer.probability is None else answer.probability / np.float32(255)
        self.fovea = answer.fovea
        self._task, self._acquisition, self._answer = task, acquisition, answer
        self._withheld = bool(answer.doubts) and not keep_doubtful

    def __repr__(self) -> str:
        return f"Analysis(status={self.status!r}, reason={self.reason!r})"

    @cached_property
    def region(self) -> np.ndarray:
        """A boolean mask of what was analysed."""
        return self._task.region(self._acquisition, self._answer)

    @cached_property
    def measures(self) -> list[Cells]:
        """The measures of summary.csv, in a row for each class. A doubtful result's are NaN."""
        rows = []
        for name, part in by_class(self._task, self._acquisition.row, self._answer).items():
            measures = self._task.measure(self._acquisition, part)
            rows.append(class_cell(name) | (withhold(self._task, measures) if self._withheld else measures))
        return rows

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest area of all lesions in mm². NaN for cones, without a scale, and from a forest."""
        if not self._task.bound_columns:
            return math.nan, math.nan
        together = self._task.measure(self._acquisition, self._answer)
        low, high = (together.get(name, math.nan) for name in self._task.bound_columns)
        return low, high
