"""What alignment sees of an image: the direction of its edges, whichever side of them is the brighter."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.alignment.geometry import resample, resample_mask, shrink, similarity
from monai_retina.files.fundus import fundus_field

LARGEST_EXTENT_PX = 768
EDGE_SIGMA_PX = 1.0


@dataclass(frozen=True)
class View:
    """An image cut to its imaged field, grey, and no larger than alignment needs.

    `from_file` takes the file's pixels to the view's, and `extent_px` is the root of the field's area.
    """

    image: np.ndarray
    field: np.ndarray
    from_file: np.ndarray
    extent_px: float

    @classmethod
    def of(cls, image: np.ndarray) -> "View | None":
        """Return None for an image with next to no field."""
        field = fundus_field(image).view(np.uint8)
        extent = np.sqrt(cv2.countNonZero(field))
        if extent < 32:
            return None
        x, y, width, height = cv2.boundingRect(field)
        box = np.s_[y : y + height, x : x + width]
        grey = image if image.ndim == 2 else image[..., 1]  # vessels have most contrast in green
        small, to_small = shrink(np.ascontiguousarray(grey[box], np.float32), LARGEST_EXTENT_PX / extent)
        inside = resample_mask(field[box].view(bool), to_small, small.shape)
        return cls(small, inside, to_small @ similarity(shift=(-x, -y)), float(np.sqrt(np.count_nonzero(inside))))

    @property
    def centre(self) -> np.ndarray:
        return (np.array(self.image.shape[::-1]) - 1) / 2

    def orientations(self, matrix: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the orientation field on another grid, and where it holds. The field's own rim is left out."""
        reached = resample_mask(self.field, matrix, shape).view(np.uint8)
        inside = cv2.erode(reached, np.ones((11, 11), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
        return orientation_field(resample(self.image, matrix, shape), inside.view(bool)), inside.view(bool)


def orientation_field(image: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Return (H, W, 2) vectors at twice the gradient's angle, so that inverted contrast gives the same field.

    Their length nears 1 on edges that stand out from their surroundings, so that a faint vessel in a dark corner
    counts as much as the rim of a large lesion.
    """
    smooth = cv2.GaussianBlur(image, (0, 0), EDGE_SIGMA_PX)
    weight = inside.astype(np.float32)
    share = 1 / (_surround(weight) + 1e-3)
    dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0) * weight, cv2.Sobel(smooth, cv2.CV_32F, 0, 1) * weight
    dx -= _surround(dx) * share  # shading is no edge
    dy -= _surround(dy) * share
    xx, yy = dx * dx, dy * dy
    energy = (xx + yy) * weight
    gain = weight / (energy + _surround(energy) * share + 1e-7)
    field = cv2.merge([(xx - yy) * gain, 2 * dx * dy * gain])
    bias = _surround(field, 41)  # scan lines and parallel vessels would match anywhere
    return field - bias * cv2.merge([weight, weight])


def _surround(values: np.ndarray, size_px: int = 21) -> np.ndarray:
    return cv2.blur(values, (size_px, size_px))
