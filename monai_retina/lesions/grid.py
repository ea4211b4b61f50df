"""The working grid on which lesions are found, and the way back to the pixels of the user's file."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.files.fundus import fundus_field, information_bar_top

FIELD_UM = 8832.0
"""The nominal width of a 30° fundus image."""
LONGEST_SIDE_PX = 2048
FRAMED_SHARE = 0.85


@dataclass(frozen=True)
class FundusGrid:
    """A resampling of the rows and columns in `box` to `shape`."""

    file_shape: tuple[int, int]
    box: tuple[slice, slice]
    shape: tuple[int, int]

    def from_file(self, image: np.ndarray) -> np.ndarray:
        """Resample an image, or a mask to the share of each pixel that it covers. The result is float32."""
        return _resize(image[self.box], self.shape)

    def to_file(self, values: np.ndarray) -> np.ndarray:
        """Resample a 2-D map to the file's pixels, with 0 outside the box."""
        restored = np.zeros(self.file_shape, np.float32)
        restored[self.box] = _resize(values, restored[self.box].shape)
        return restored

    def point_to_file(self, point: tuple[float, float]) -> tuple[float, float]:
        """Take x, y on the grid to the file's pixels."""
        rows, columns = (range(side)[span] for side, span in zip(self.file_shape, self.box, strict=True))
        x = columns.start + (point[0] + 0.5) * len(columns) / self.shape[1] - 0.5
        y = rows.start + (point[1] + 0.5) * len(rows) / self.shape[0] - 0.5
        return x, y

    @property
    def file_px_per_px(self) -> float:
        """How many of the file's pixels one of the grid's spans."""
        return len(range(self.file_shape[1])[self.box[1]]) / self.shape[1]


def working_grid(
    image: np.ndarray, um_per_px: float | None, *, field_px: int, enlarge: bool = True, roi: np.ndarray | None = None
) -> FundusGrid:
    """The grid on which 30° spans `field_px` pixels. Without a scale, the picture's longer side is taken as 30°.

    A boolean `roi` narrows the grid to the rectangle around it, so nothing further out reaches a model.
    """
    box = _picture_box(image)
    rows, width = image[box].shape[:2]
    zoom = field_px / FIELD_UM * (um_per_px or FIELD_UM / max(rows, width))
    if roi is not None and roi[box].any():
        left, top, width, rows = cv2.boundingRect(roi[box].astype(np.uint8))
        left, top = left + box[1].start, top + box[0].start
        box = slice(top, top + rows), slice(left, left + width)
    zoom = min(zoom, LONGEST_SIDE_PX / max(rows, width), np.inf if enlarge else 1)
    return FundusGrid(image.shape[:2], box, (max(1, round(rows * zoom)), max(1, round(width * zoom))))


def nominal_um_per_px(image: np.ndarray) -> float:
    """The scale of a picture that spans 30°. It sizes filters when the scale is unknown, and never a measure."""
    return FIELD_UM / max(image[_picture_box(image)].shape[:2])


def central_disc(image: np.ndarray, share: float) -> np.ndarray:
    """A mask of the central circle whose diameter is `share` of the picture's shorter side."""
    rows, width = information_bar_top(image), image.shape[1]
    y, x = np.ogrid[: len(image), :width]
    return (x - (width - 1) / 2) ** 2 + (y - (rows - 1) / 2) ** 2 <= (share * min(rows, width) / 2) ** 2


def _picture_box(image: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of the picture: not its information bar, nor a frame. A narrow margin is part of it."""
    rows, width = information_bar_top(image), image.shape[1]
    left, top, across, down = cv2.boundingRect(fundus_field(image).view(np.uint8))
    if 0 < across * down < FRAMED_SHARE * rows * width:
        return slice(top, top + down), slice(left, left + across)
    return slice(0, rows), slice(0, width)


def _resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    method = cv2.INTER_AREA if shape[1] < image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(np.asarray(image, np.float32), shape[::-1], interpolation=method)
