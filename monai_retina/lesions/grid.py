"""The working grid on which lesions are found, and the way back to the pixels of the user's file."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.field import information_bar_top

FIELD_UM = 8832.0
"""The nominal width of a 30° fundus image."""
LONGEST_SIDE_PX = 2048


@dataclass(frozen=True)
class Grid:
    """A resampling of a file's first `rows` rows, those above any information bar, to `shape`."""

    file_shape: tuple[int, int]
    rows: int
    shape: tuple[int, int]

    def from_file(self, image: np.ndarray) -> np.ndarray:
        """Resample an image, or a mask to the share of each pixel that it covers. The result is float32."""
        return _resize(image[: self.rows], self.shape)

    def to_file(self, values: np.ndarray, *, fill: float) -> np.ndarray:
        """Resample a 2-D map to the file's pixels, with `fill` in the information bar."""
        height, width = self.file_shape
        return np.pad(_resize(values, (self.rows, width)), ((0, height - self.rows), (0, 0)), constant_values=fill)


def working_grid(image: np.ndarray, um_per_px: float | None, *, field_px: int, enlarge: bool = True) -> Grid:
    """The grid on which 30° spans `field_px` pixels. Without a scale, the picture's longer side is taken as 30°."""
    rows, width = information_bar_top(image), image.shape[1]
    zoom = field_px / FIELD_UM * (um_per_px or nominal_um_per_px(image))
    zoom = min(zoom, LONGEST_SIDE_PX / max(rows, width), np.inf if enlarge else 1)
    return Grid((len(image), width), rows, (max(1, round(rows * zoom)), max(1, round(width * zoom))))


def nominal_um_per_px(image: np.ndarray) -> float:
    """The scale of a picture that spans 30°. It sizes filters when the scale is unknown, and never a measure."""
    return FIELD_UM / max(information_bar_top(image), image.shape[1])


def central_disc(image: np.ndarray, share: float) -> np.ndarray:
    """A mask of the central circle whose diameter is `share` of the picture's shorter side."""
    rows, width = information_bar_top(image), image.shape[1]
    y, x = np.ogrid[: len(image), :width]
    return (x - (width - 1) / 2) ** 2 + (y - (rows - 1) / 2) ** 2 <= (share * min(rows, width) / 2) ** 2


def _resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    method = cv2.INTER_AREA if shape[1] < image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(np.asarray(image, np.float32), shape[::-1], interpolation=method)
