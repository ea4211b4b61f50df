"""From heat maps to cones in the pixels of the user's file. With classes, a cell is one peak, of its highest class."""

import numpy as np
from monai.config import KeysCollection

from monai_retina.alignment.geometry import transform_points
from monai_retina.cones.coverage import inside
from monai_retina.cones.peaks import centred_inside, extended_maxima, find_peaks, merge_twins, smooth
from monai_retina.data.case import Data, case_of
from monai_retina.errors import SettingError
from monai_retina.transforms.base import ArrayTransformd
from monai_retina.transforms.register import as_array


def _checked(threshold: float) -> float:
    if not 0 < threshold < 1:
        raise SettingError(f"peak_threshold is {threshold}. It is a probability: give a number between 0 and 1.")
    return threshold


def any_class(heat: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(heat[0] if len(heat) == 1 else heat.max(axis=0), np.float32)


class Smoothd(ArrayTransformd):
    """Blur each channel with a Gaussian. Unlike MONAI's, it does not darken the edge, where cones are counted too."""

    def __init__(self, keys: KeysCollection = "pred", sigma_px: float = 0.5, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)
        if sigma_px < 0:
            raise SettingError(f"smoothing_px is {sigma_px}. Give a width in pixels, or 0 for none.")
        self.sigma_px = sigma_px

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            planes = [smooth(plane, self.sigma_px) for plane in data[key].astype(np.float32, copy=False)]
            data[key] = planes[0][None] if len(planes) == 1 else np.stack(planes)  # A montage is not copied.


class FindPeaksd(ArrayTransformd):
    """Add `peaks`: the local maxima of one key above a threshold, as rows of sub-pixel x, y and height."""

    def __init__(self, keys: KeysCollection = "pred", threshold: float = 0.35) -> None:
        super().__init__(keys)
        self.threshold = _checked(threshold)

    def apply(self, data: Data) -> None:
        (key,) = self.keys
        data["peaks"] = find_peaks(any_class(data[key]), threshold=self.threshold)


class MergeTwinsd(ArrayTransformd):
    """Of two `peaks` within `reach_px`, keep the higher, unless the map falls by the share `dip` between them."""

    def __init__(self, keys: KeysCollection = "pred", reach_px: float = 10.0, dip: float = 0.15) -> None:
        super().__init__(keys)
        self.reach_px = reach_px
        self.dip = dip

    def apply(self, data: Data) -> None:
        (key,) = self.keys
        data["peaks"] = merge_twins(data["peaks"], any_class(data[key]), reach_px=self.reach_px, dip=self.dip)


class DropBeyondEdged(ArrayTransformd):
    """Drop the `peaks` of cones whose centres lie beyond the image's edge, which would raise a small crop's count."""

    def __init__(self, keys: KeysCollection = "pred") -> None:
        super().__init__(keys)

    def apply(self, data: Data) -> None:
        (key,) = self.keys
        if "peaks" in data:
            peaks = as_array(data["peaks"])
            data["peaks"] = peaks[centred_inside(peaks, any_class(data[key]))]


class ExtendedMaximad(ArrayTransformd):
    """Add `peaks` by the paper's rule: the centres of extended maxima of `height` (H) above `threshold` (T)."""

    def __init__(self, keys: KeysCollection = "pred", height: float = 0.1, threshold: float = 0.5) -> None:
        super().__init__(keys)
        self.height = height
        self.threshold = _checked(threshold)

    def apply(self, data: Data) -> None:
        (key,) = self.keys
        data["peaks"] = extended_maxima(any_class(data[key]), height=self.height, threshold=self.threshold)


class ToFilePointsd(ArrayTransformd):
    """Add `cones`: the `peaks` that lie on imaged retina, as rows of x and y in the file's pixels, score and class.

    Where there is a `label`, it and the map become masks of where they exceed one half, as MONAI's metrics need.
    """

    def __init__(self, keys: KeysCollection = "pred") -> None:
        super().__init__(keys)

    def apply(self, data: Data) -> None:
        (key,) = self.keys
        case, peaks = case_of(data), data["peaks"]
        case.check_outputs(len(data[key]))
        x, y = np.rint(peaks[:, :2]).astype(int).T
        cones = np.column_stack([peaks, data[key][:, y, x].argmax(axis=0) + 1])[data["valid"][:, y, x].any(axis=0)]
        if case.moved is not None:
            cones[:, :2] = transform_points(case.moved, cones[:, :2])
            cones = cones[inside(cones, np.broadcast_to(True, case.grid.shape))]
        cones[:, :2] = case.grid.to_file(cones[:, :2])
        data["cones"] = cones
        if case.label is not None:
            data.update({name: (as_array(data[name]) > 0.5).view(np.uint8) for name in (key, "label")})
