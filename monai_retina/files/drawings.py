"""Masks that are drawings of something other than areas: outlines, or a dot for each cone."""

import math
from pathlib import Path

import cv2
import numpy as np

from monai_retina.errors import InputError

# A pen is some 3 px wide or, on a large picture, up to the lesser of a share of its side and a width on the retina.
_PEN_PX = 3.5
_PEN_SHARE = 0.014
_PEN_UM = 125.0
_LEAST_ENCLOSED = 2.2
_LEAST_OUTLINED_SHARE = 0.02
_DOT_UM = 25.0
_LEAST_DOTS = 30
DOTS_REMEDY = "If dots mark cones, save their x and y as CSV, as ImageJ's Find Maxima does with the output type List."


def require_areas(path: Path, mask: np.ndarray, um_per_px: float | None) -> None:
    """Refuse a boolean mask that holds outlines or dots."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return
    _, patches, stats, _ = cv2.connectedComponentsWithStats(mask[y : y + height, x : x + width].view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    if _are_dots(areas, um_per_px):
        raise InputError(f"{path} holds {len(areas):,} dots, not areas. {DOTS_REMEDY}")
    pen_px = max(_PEN_PX, min(_PEN_SHARE * max(mask.shape), _PEN_UM / um_per_px if um_per_px else math.inf))
    boxes = stats[:, cv2.CC_STAT_WIDTH].astype(float) * stats[:, cv2.CC_STAT_HEIGHT]
    is_sparse = _LEAST_ENCLOSED * areas < boxes[1:]
    for number in 1 + np.flatnonzero(is_sparse & (boxes[1:] >= max(64, _LEAST_OUTLINED_SHARE * areas.sum()))):
        left, top, width, height, _ = stats[number]
        if _is_outline(np.pad(patches[top : top + height, left : left + width] == number, 1), pen_px):
            raise InputError(
                f"{path} holds an outline, near x={x + left + width // 2}, y={y + top + height // 2}, and only the "
                "line itself would be measured. Fill it in, leaving spared islands black."
            )


def _are_dots(areas: np.ndarray, um_per_px: float | None) -> bool:
    """Many patches that are too small for lesions or, without a scale, small and nearly all of one size."""
    if len(areas) < _LEAST_DOTS:
        return False
    if um_per_px:
        return bool(areas.max() <= max(1, math.pi * (_DOT_UM / 2 / um_per_px) ** 2))
    usual = np.median(areas)
    return bool(usual <= 100 and np.mean(areas == usual) > 0.7)


def _is_outline(patch: np.ndarray, pen_px: float) -> bool:
    """Whether a patch is a line of even width that runs around far more than it covers."""
    drawn, area = patch.view(np.uint8), np.count_nonzero(patch)
    edges, _ = cv2.findContours(drawn, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    width = 2 * area / sum(cv2.arcLength(edge, closed=True) for edge in edges)
    widest = 2 * cv2.distanceTransform(drawn, cv2.DIST_L2, 5).max() - 1
    if width > pen_px or widest > 1.5 * width + 2:
        return False
    if max(map(cv2.contourArea, edges)) > _LEAST_ENCLOSED * area:
        return True
    # A gap, or the picture's edge, may leave it open. Then it must be thinner and longer to count.
    return bool(cv2.contourArea(cv2.convexHull(np.concatenate(edges))) > 2 * _LEAST_ENCLOSED * area)
