"""From maps of probabilities to tidy masks in the pixels of the user's file.

With classes, a pixel is lesion by the sum of their probabilities, and belongs to the likeliest.
"""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np
from monai.config import KeysCollection

from monai_retina.data.case import Data, case_of
from monai_retina.errors import SettingError
from monai_retina.evaluation.task import by_class
from monai_retina.lesions.cleanup import close_mask, fill_holes, open_mask, unsupported
from monai_retina.lesions.grid import nominal_um_per_px
from monai_retina.lesions.task import Lesions
from monai_retina.ratios import pixel_area_mm2
from monai_retina.transforms.base import ArrayTransformd


def _radius(name: str, radius_px: int) -> int:
    if not isinstance(radius_px, int | float) or radius_px not in range(101):
        raise SettingError(f"{name} is {radius_px!r}. Give a radius in whole pixels up to 100, or 0 to skip the step.")
    return int(radius_px)


def _probability(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value < 1:
        raise SettingError(f"{name} is {value!r}. It is a probability: give a number from 0 to below 1.")
    return value


class DropUnsupportedd(ArrayTransformd):
    """Zero each patch above `threshold` that nowhere exceeds `confidence`. The others keep their outline."""

    def __init__(
        self,
        keys: KeysCollection = "pred",
        threshold: float = 0.5,
        confidence: float = 0.9,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.threshold = _probability("lesion_threshold", threshold)
        self.confidence = _probability("lesion_confidence", confidence)

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            lesion = data[key].sum(axis=0)
            data[key] = data[key] * ~unsupported(lesion > self.threshold, lesion > self.confidence)


class ToFileMaskd(ArrayTransformd):
    """Resample probabilities to the file's pixels, and make a mask of 0 and 1 for each class within the region.

    Any `label` becomes such masks too, and `mask` the region that is scored.
    """

    def __init__(self, keys: KeysCollection = "pred", threshold: float = 0.5) -> None:
        super().__init__(keys)
        self.threshold = _probability("lesion_threshold", threshold)

    def apply(self, data: Data) -> None:
        case = case_of(data)
        for key in self.key_iterator(data):
            case.check_outputs(len(data[key]))
            planes = case.to_file(data[key])
            masks = ((planes.sum(axis=0) > self.threshold) & case.region)[None]
            if len(planes) > 1:
                masks = masks & (planes.argmax(axis=0) == np.arange(len(planes))[:, None, None])
            data[key], data[f"{key}_in_file"] = masks.view(np.uint8), True
        if case.label is not None:
            parts = by_class(Lesions(), case.acquisition.row, case.label).values()
            scored = case.region if case.acquisition.roi is None else case.region & case.acquisition.roi
            data["label"] = np.stack([part.value for part in parts]).view(np.uint8)
            data["mask"] = scored[None]


class _TidyMasksd(ArrayTransformd):
    """Changes each class's mask by itself. A class grows only into pixels that no other has."""

    on_working_grid: ClassVar[bool] = False

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            masks = data[key] > 0.5
            for mask in masks:
                others = masks.any(axis=0) & ~mask
                mask[:] = self.tidy(mask, data) & ~others
            data[key] = masks.view(np.uint8)

    @abstractmethod
    def tidy(self, mask: np.ndarray, data: Data) -> np.ndarray: ...


class FillSmallHolesd(_TidyMasksd):
    """Fill holes of at most `max_hole_mm2`; None fills all. Without a scale, the image counts as 30°."""

    def __init__(
        self, keys: KeysCollection = "pred", max_hole_mm2: float | None = 0.005, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        if max_hole_mm2 is not None and not (isinstance(max_hole_mm2, int | float) and max_hole_mm2 >= 0):
            raise SettingError(f"max_hole_mm2 is {max_hole_mm2!r}. Give an area such as 0.005, or 0 to fill no hole.")
        self.max_hole_mm2 = math.inf if max_hole_mm2 is None else max_hole_mm2

    def tidy(self, mask: np.ndarray, data: Data) -> np.ndarray:
        if "case" in data:
            acquisition = case_of(data).acquisition
            um_per_px = acquisition.um_per_px or nominal_um_per_px(acquisition.images[acquisition.first])
        else:
            um_per_px = nominal_um_per_px(np.ones(mask.shape, np.float32))
        return fill_holes(mask, self.max_hole_mm2 / pixel_area_mm2(um_per_px))


class OpenMaskd(_TidyMasksd):
    """Open masks with a disc."""

    def __init__(self, keys: KeysCollection = "pred", radius_px: int = 1, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)
        self.radius_px = _radius("opening_px", radius_px)

    def tidy(self, mask: np.ndarray, data: Data) -> np.ndarray:
        return open_mask(mask, self.radius_px)


class CloseMaskd(_TidyMasksd):
    """Close masks with a disc."""

    def __init__(self, keys: KeysCollection = "pred", radius_px: int = 1, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)
        self.radius_px = _radius("closing_px", radius_px)

    def tidy(self, mask: np.ndarray, data: Data) -> np.ndarray:
        return close_mask(mask, self.radius_px)
