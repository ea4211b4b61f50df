"""From a map of probabilities to a tidy mask in the pixels of the user's file."""

import math

from monai.transforms import Transform

from monai_retina.errors import InputError
from monai_retina.evaluation.task import Prediction
from monai_retina.lesions.cleanup import close_mask, fill_holes, open_mask, unsupported
from monai_retina.lesions.grid import nominal_um_per_px
from monai_retina.parts.cases import Case
from monai_retina.ratios import pixel_area_mm2


def _radius(name: str, radius_px: int) -> int:
    if not isinstance(radius_px, int | float) or radius_px not in range(101):
        raise InputError(f"{name} is {radius_px!r}. Give a radius in whole pixels up to 100, or 0 to skip the step.")
    return int(radius_px)


def _probability(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value < 1:
        raise InputError(f"{name} is {value!r}. It is a probability: give a number from 0 to below 1.")
    return value


class DropDoubtfuld(Transform):
    """Zero each patch of `pred` above `threshold` that nowhere exceeds `confidence`. The others keep their outline."""

    def __init__(self, threshold: float, confidence: float) -> None:
        self.threshold = _probability("lesion_threshold", threshold)
        self.confidence = _probability("lesion_confidence", confidence)

    def __call__(self, data: Case) -> Case:
        pred = data["pred"][0]
        doubtful = unsupported(pred > self.threshold, pred > self.confidence)
        return {**data, "pred": (pred * ~doubtful)[None]}


class ToFileMaskd(Transform):
    """Add `mask`: where `pred`, resampled to the file's pixels, exceeds `threshold` within `region`."""

    def __init__(self, threshold: float = 0.5) -> None:
        self.threshold = _probability("lesion_threshold", threshold)

    def __call__(self, data: Case) -> Case:
        return {**data, "mask": (data["grid"].to_file(data["pred"][0]) > self.threshold) & data["region"]}


class FillHolesd(Transform):
    """Fill the holes in `mask` of at most `max_hole_mm2`; None fills all. Without a scale, the image counts as 30°."""

    def __init__(self, max_hole_mm2: float | None) -> None:
        if max_hole_mm2 is not None and not (isinstance(max_hole_mm2, int | float) and max_hole_mm2 >= 0):
            raise InputError(f"max_hole_mm2 is {max_hole_mm2!r}. Give an area such as 0.005, or 0 to fill no hole.")
        self.max_hole_mm2 = math.inf if max_hole_mm2 is None else max_hole_mm2

    def __call__(self, data: Case) -> Case:
        acquisition = data["acquisition"]
        um_per_px = acquisition.um_per_px or nominal_um_per_px(acquisition.images[acquisition.first])
        return {**data, "mask": fill_holes(data["mask"], self.max_hole_mm2 / pixel_area_mm2(um_per_px))}


class OpenMaskd(Transform):
    """Open `mask` with a disc whose radius is in the file's pixels."""

    def __init__(self, radius_px: int) -> None:
        self.radius_px = _radius("opening_px", radius_px)

    def __call__(self, data: Case) -> Case:
        return {**data, "mask": open_mask(data["mask"], self.radius_px)}


class CloseMaskd(Transform):
    """Close `mask` with a disc whose radius is in the file's pixels."""

    def __init__(self, radius_px: int) -> None:
        self.radius_px = _radius("closing_px", radius_px)

    def __call__(self, data: Case) -> Case:
        return {**data, "mask": close_mask(data["mask"], self.radius_px)}


class ToPredictiond(Transform):
    """Add `prediction`: `mask` within `region`."""

    def __call__(self, data: Case) -> Case:
        return {**data, "prediction": Prediction(data["mask"] & data["region"], data["region"])}
