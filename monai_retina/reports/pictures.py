"""Turning arrays and plots into the pictures of a report."""

import io
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from monai_retina.reports.blocks import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EMBEDDED_SIDE_PX = 720  # of a square; other shapes get as many pixels
# Full colour resolution, or JPEG would smear the thin coloured marks of an overlay into grey.
JPEG_OPTIONS = [cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]


def to_rgb(image: np.ndarray) -> np.ndarray:
    """A new (H, W, 3) uint8 array from a grey or RGB image that is uint8, bool, or float in 0..1."""
    if image.dtype != np.uint8:
        image = cv2.convertScaleAbs(np.clip(image, 0, 1, dtype=np.float32), alpha=255)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image.copy()


def shrink(image: np.ndarray, max_side_px: int) -> np.ndarray:
    """A uint8 or float image with its longer side at most `max_side_px`; the same array if it fits already."""
    height, width = image.shape[:2]
    scale = max_side_px / max(height, width)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def encode(rgb: np.ndarray) -> bytes:
    """An RGB uint8 picture as JPEG, which is several times faster and smaller than PNG on retinal images."""
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), JPEG_OPTIONS)[1].tobytes()


def embed(image: np.ndarray, caption: str = "", *, warning: str = "") -> Picture:
    """Any image that `to_rgb` takes, made small enough for a page."""
    height, width = image.shape[:2]
    long_side_px = round(EMBEDDED_SIDE_PX * math.sqrt(max(width / height, height / width)))
    return Picture(encode(shrink(to_rgb(image), long_side_px)), "image/jpeg", caption, warning, width / height)


def embed_file(path: Path, caption: str = "", *, warning: str = "") -> Picture:
    """A picture that we wrote earlier."""
    return embed(np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)), caption, warning=warning)


def new_plot(rows: int = 1, columns: int = 1, *, size_inches: tuple[float, float] = (6, 3.8)) -> tuple["Figure", Any]:
    """A matplotlib figure and its axes in the reports' style. No pyplot, so no window and no global state.

    Give a user's text to matplotlib with `parse_math=False`, or put it in the caption.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=size_inches, dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns)
    for plot in figure.axes:
        plot.spines[["top", "right"]].set_visible(False)
        plot.grid(color="#e4e8ec", linewidth=0.8)
        plot.set_axisbelow(True)
    return figure, axes


def embed_plot(figure: "Figure", caption: str = "") -> Picture:
    """A plot as PNG. Its `data` can also be written to a file as it is."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return Picture(buffer.getvalue(), "image/png", caption, width_over_height=figure.bbox.width / figure.bbox.height)
