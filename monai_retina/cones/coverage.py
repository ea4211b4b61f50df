"""Which pixels of an adaptive-optics image show retina."""

from collections.abc import Iterable

import cv2
import numpy as np

MIN_GAP_WIDTH_PX = 5
MIN_GAP_AREA_PX = 400


def imaged_region(images: Iterable[np.ndarray]) -> np.ndarray:
    """Return a boolean (H, W) mask that is false in a montage's black margins and gaps.

    A gap is exactly 0 in every image, at least 5 px wide and 400 px in area. Smaller black spots are clipped
    dark retina. Black rows and columns around the picture are margin however thin they are.
    """
    lit = np.logical_or.reduce([image != 0 for image in images])
    if lit.all():
        return lit
    left, top, width, height = cv2.boundingRect(lit.view(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    imaged = np.zeros_like(lit)
    imaged[box] = True
    if width * height - np.count_nonzero(lit) >= MIN_GAP_AREA_PX:
        imaged[box] = ~_gaps(~lit[box])
    return imaged


def inside(points: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Say for each x, y point whether its pixel belongs to the boolean `region`. Points off the image do not."""
    height, width = region.shape
    x, y = points[:, 0] + 0.5, points[:, 1] + 0.5
    within = (x > 0) & (x < width) & (y > 0) & (y < height)
    within[within] = region[y[within].astype(np.intp), x[within].astype(np.intp)]
    return within


def _gaps(black: np.ndarray) -> np.ndarray:
    square = np.ones((MIN_GAP_WIDTH_PX, MIN_GAP_WIDTH_PX), np.uint8)
    wide = cv2.morphologyEx(black.view(np.uint8), cv2.MORPH_OPEN, square)
    outlines, _ = cv2.findContours(wide, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(wide, [outline for outline in outlines if _is_spot(outline)], -1, [0], cv2.FILLED)
    return wide.view(bool)


def _is_spot(outline: np.ndarray) -> bool:
    """Whether this is the outer outline, which runs anticlockwise, of a patch too small for a gap."""
    area = -cv2.contourArea(outline, oriented=True)
    # The outline joins pixel centres, so it cuts off half of each pixel that it passes.
    return area > 0 and area + cv2.arcLength(outline, closed=True) / 2 + 1 < MIN_GAP_AREA_PX
