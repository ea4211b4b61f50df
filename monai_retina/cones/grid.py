"""The grid that detection works on: an image without its black margin, at the scale that the network learned."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.decoded import MAX_PIXELS

_AXIS_LAG_PX = 4
_AXIS_SAMPLES = 30_000


@dataclass(frozen=True)
class ConeGrid:
    """A box of the file, (x, y, width, height), resized to `size`, (width, height), and perhaps then transposed."""

    box: tuple[int, int, int, int]
    size: tuple[int, int]
    transposed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.size if self.transposed else self.size[::-1]

    def resample(self, image: np.ndarray) -> np.ndarray:
        """An image or a boolean mask of the file, on this grid."""
        resized = self._resize(image)
        return np.ascontiguousarray(resized.T) if self.transposed else resized

    def _resize(self, image: np.ndarray) -> np.ndarray:
        x, y, width, height = self.box
        image = image[y : y + height, x : x + width]
        if self.size == (width, height):
            return image
        if image.dtype == bool:
            return cv2.resize(image.view(np.uint8), self.size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        return cv2.resize(image, self.size, interpolation=cv2.INTER_AREA if self.size[0] < width else cv2.INTER_CUBIC)

    def mask_to_file(self, mask: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        """A boolean mask on this grid, in the pixels of a file of `shape`. It is false outside the box."""
        x, y, width, height = self.box
        mask = np.ascontiguousarray(mask.T if self.transposed else mask)
        if self.size != (width, height):
            mask = cv2.resize(mask.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
        return np.pad(mask, ((y, shape[0] - y - height), (x, shape[1] - x - width)))

    def from_file(self, points: np.ndarray) -> np.ndarray:
        return self._swap((points - self.box[:2] + 0.5) * self._zoom - 0.5)

    def to_file(self, points: np.ndarray) -> np.ndarray:
        inside = np.clip((self._swap(points) + 0.5) / self._zoom - 0.5, 0, np.subtract(self.box[2:], 1))
        return inside + self.box[:2]

    def _swap(self, points: np.ndarray) -> np.ndarray:
        return points[:, ::-1] if self.transposed else points

    @property
    def _zoom(self) -> np.ndarray:
        return np.divide(self.size, self.box[2:])


def working_grid(
    imaged: np.ndarray, um_per_px: float | None, *, working_um_per_px: float | None, kept_um_per_px: Sequence[float]
) -> ConeGrid:
    """The box around `imaged`, resized to the working scale unless its own is unknown or in the kept range."""
    x, y, width, height = cv2.boundingRect(imaged.view(np.uint8))
    if width == 0:
        height, width = imaged.shape
    zoom = 1.0
    if um_per_px and working_um_per_px and not kept_um_per_px[0] <= um_per_px <= kept_um_per_px[1]:
        zoom = um_per_px / working_um_per_px
    size = (max(round(width * zoom), 1), max(round(height * zoom), 1))
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(
            f"At {um_per_px} µm/px the image would be enlarged to {size[0]} × {size[1]} pixels, past the limit of "
            f"{MAX_PIXELS:,}. Check um_per_px, or cut the montage into parts."
        )
    return ConeGrid((x, y, width, height), size)


def is_split_along_y(image: np.ndarray, grid: ConeGrid) -> bool:
    """Whether a split detector's bright and dark sides lie above each other, rather than side by side.

    The detector records a slope, so its image varies most along its own axis. Exact black is not imaged.
    """
    x, y, width, height = grid.box
    image = image[y : y + height, x : x + width]
    lag = max(round(_AXIS_LAG_PX * width / grid.size[0]), 1)
    step = 1 + int((image.size / _AXIS_SAMPLES) ** 0.5)
    near, far = slice(None, -lag, step), slice(lag, None, step)
    here, right, below = image[near, near], image[near, far], image[far, near]
    imaged = (here > 0) & (right > 0) & (below > 0)
    return bool(np.abs(below - here).sum(where=imaged) > np.abs(right - here).sum(where=imaged))
