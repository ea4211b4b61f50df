"""Arrays in, points or masks out, for notebooks. The bundles' own configs do the work.

>>> from monai_retina.api import ConeDetector
>>> cones = ConeDetector()(split=image, um_per_px=0.5)  # doctest: +SKIP
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monai_retina.evaluation.analysis import Analysis
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.arrays import acquisition_from_arrays
from monai_retina.files.images import read_image
from monai_retina.workflows.predictor import Predictor

__all__ = ["Analysis", "ConeDetector", "LesionSegmenter", "read_image"]


class _Model:
    """Loads a bundle once, to be called on any number of acquisitions.

    Args:
        bundle: A shipped name or a folder. By default, the job's shipped network.
        overlays: JSON files, or names of shipped ones, laid over the bundle's inference.json.
        settings: Single keys of that config, such as `peak_threshold=0.4`.
    """

    _task: ClassVar[str]
    _shipped: ClassVar[str]

    def __init__(
        self, bundle: str | Path | None = None, *, overlays: Sequence[str | Path] = (), **settings: Any
    ) -> None:
        self._predict = Predictor(bundle or self._shipped, overlays, settings, task=self._task)
        self.classes = self._predict.classes
        """The names of the classes 1, 2 and so on, if the bundle has any."""

    def _acquisition(
        self, images: Mapping[str, ArrayLike | None], um_per_px: float | None, *, aligned: bool = False
    ) -> Acquisition:
        acquisition = acquisition_from_arrays(images, um_per_px, aligned=aligned, facts=self._predict.facts)
        return replace(acquisition, row=replace(acquisition.row, classes=self.classes)) if self.classes else acquisition

    def _analysis(self, acquisition: Acquisition, found: Prediction, array: np.ndarray) -> Analysis:
        return Analysis(self._predict.task, acquisition, found, array, keep_doubtful=self._predict.keep_doubtful)


def _draft(analysis: Analysis) -> np.ndarray:
    if analysis.reason:
        warnings.warn(f"This result is doubtful: {analysis.reason}. `analyse` gives its status.", stacklevel=3)
    return analysis.prediction


class ConeDetector(_Model):
    """Finds cones. See `monai_retina.api` for an example."""

    _task, _shipped = "cones", "cone_detection"

    def __call__(self, *, um_per_px: float | None = None, **images: ArrayLike | None) -> NDArray[np.float64]:
        """Rows of x (column), y (row) and score, 0-based, for images (H, W) named by modality: `confocal`, `split`.

        With classes, a fourth column holds each cell's number, from 1. A doubtful result comes with a warning.
        """
        return _draft(self.analyse(um_per_px=um_per_px, **images))

    def analyse(self, *, um_per_px: float | None = None, **images: ArrayLike | None) -> Analysis:
        """The same with its status, reason, region, gradable map and measures."""
        acquisition = self._acquisition(images, um_per_px)
        found = self._predict(acquisition)
        cones = found.value if found.classes is None else np.column_stack([found.value, found.classes])
        return self._analysis(acquisition, found, cones)


class LesionSegmenter(_Model):
    """Segments atrophy."""

    _task, _shipped = "lesions", "lesion_network"

    def __call__(
        self, *, um_per_px: float | None = None, aligned: bool = False, **images: ArrayLike | None
    ) -> NDArray[np.bool_] | NDArray[np.uint8]:
        """A mask for images named by modality, such as `ir` and `af`. With classes, it holds their numbers.

        The mask and `um_per_px` belong to the IR image if there is one. Unless the pair is `aligned` already, AF is
        aligned to it first, and a doubtful alignment raises `InputError`. A doubtful result comes with a warning.
        """
        return _draft(self.analyse(um_per_px=um_per_px, aligned=aligned, **images))

    def analyse(self, *, um_per_px: float | None = None, aligned: bool = False, **images: ArrayLike | None) -> Analysis:
        """The same with its status, reason, region, bounds, probability, fovea and measures."""
        acquisition = self._acquisition(images, um_per_px, aligned=aligned)
        found = self._predict(acquisition)
        return self._analysis(acquisition, found, found.value if found.classes is None else found.classes)
