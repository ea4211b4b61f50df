"""Pictures of lesion masks over a fundus image."""

import math
from collections.abc import Mapping

import cv2
import numpy as np

from monai_retina.lesions.etdrs import RADII_UM
from monai_retina.reports.canvas import VIOLET, WHITE, Canvas, Colour


def draw_lesions(image: np.ndarray, masks: Mapping[Colour, np.ndarray], region: np.ndarray) -> Canvas:
    """Outline the part of each mask that lies in `region`, in its colour, and the region's edge.

    Nothing is filled, since a reader judges an outline by the texture inside it.
    """
    canvas = Canvas(image)
    canvas.outline(region, VIOLET)
    for colour, mask in masks.items():
        canvas.outline(mask & region, colour)
    return canvas


def draw_fovea(canvas: Canvas, fovea: tuple[float, float]) -> None:
    """Mark the fovea with a small cross, so that a reader can check one that was found."""
    centre = canvas.place(np.array([fovea]))[0].tolist()
    cv2.drawMarker(canvas.rgb, centre, WHITE, cv2.MARKER_CROSS, max(canvas.size) // 50, canvas.line_px)


def draw_etdrs_grid(canvas: Canvas, fovea: tuple[float, float], um_per_px: float) -> None:
    centre = (np.array(fovea) + 0.5) * canvas.zoom
    radii = np.array(RADII_UM) / um_per_px * canvas.zoom[0]
    for radius in radii:
        cv2.circle(canvas.rgb, centre.astype(int).tolist(), round(radius), WHITE, canvas.line_px, cv2.LINE_AA)
    for diagonal in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) / math.sqrt(2):
        start, end = ((centre + radius * diagonal).astype(int).tolist() for radius in (radii[0], radii[-1]))
        cv2.line(canvas.rgb, start, end, WHITE, canvas.line_px, cv2.LINE_AA)
