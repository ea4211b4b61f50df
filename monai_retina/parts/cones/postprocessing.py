"""From a heat map to cones in the pixels of the user's file."""

import numpy as np
from monai.transforms import Transform

from monai_retina.cones.peaks import extended_maxima, find_peaks, merge_twins, smooth
from monai_retina.errors import InputError
from monai_retina.evaluation.task import Prediction
from monai_retina.parts.cases import Case


def _checked(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise InputError(f"peak_threshold is {threshold}. It is a probability: give a number between 0 and 1.")
    return threshold


class Smoothd(Transform):
    """Blur `pred` with a Gaussian."""

    def __init__(self, sigma_px: float) -> None:
        if sigma_px < 0:
            raise InputError(f"smoothing_px is {sigma_px}. Give a width in pixels, or 0 for none.")
        self.sigma_px = sigma_px

    def __call__(self, data: Case) -> Case:
        return {**data, "pred": smooth(data["pred"][0], self.sigma_px)[None]}


class FindPeaksd(Transform):
    """Add `points`: the local maxima of `pred` above a threshold, at sub-pixel positions."""

    def __init__(self, threshold: float) -> None:
        self.threshold = _checked(threshold)

    def __call__(self, data: Case) -> Case:
        return {**data, "points": find_peaks(data["pred"][0], threshold=self.threshold)}


class MergeTwinsd(Transform):
    """Of two `points` within `reach_px`, keep the higher, unless `pred` falls by the share `dip` between them."""

    def __init__(self, reach_px: float = 10.0, dip: float = 0.15) -> None:
        self.reach_px = reach_px
        self.dip = dip

    def __call__(self, data: Case) -> Case:
        return {**data, "points": merge_twins(data["points"], data["pred"][0], reach_px=self.reach_px, dip=self.dip)}


class ExtendedMaximad(Transform):
    """Add `points` by the paper's rule: the centres of extended maxima of `height` (H) above `threshold` (T)."""

    def __init__(self, height: float, threshold: float) -> None:
        self.height = height
        self.threshold = _checked(threshold)

    def __call__(self, data: Case) -> Case:
        return {**data, "points": extended_maxima(data["pred"][0], height=self.height, threshold=self.threshold)}


class ToFilePointsd(Transform):
    """Add `prediction`: those `points` that lie on imaged retina, in the file's pixels."""

    def __call__(self, data: Case) -> Case:
        x, y = np.rint(data["points"][:, :2]).astype(int).T
        points = data["points"][data["valid"][:, y, x].any(axis=0)]
        points[:, :2] = data["grid"].to_file(points[:, :2])
        return {**data, "prediction": Prediction(points, data["region"])}
