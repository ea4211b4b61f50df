"""Tidying a boolean lesion mask."""

import cv2
import numpy as np

from monai_retina.lesions.measures import find_lesions


def unsupported(mask: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The lesions of `mask` that share no pixel with `support`."""
    lesions = find_lesions(mask)
    return np.append(False, ~lesions.touching(support))[lesions.labels]


def fill_holes(mask: np.ndarray, max_area_px: float) -> np.ndarray:
    """Fill enclosed gaps of at most `max_area_px`. Larger ones are spared islands, and stay.

    A gap that reaches the image's edge is not enclosed. One that gets out only between diagonal neighbours is.
    """
    outside = np.pad(~mask, 1, constant_values=True).view(np.uint8)
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(outside, connectivity=4)
    filled = stats[:, cv2.CC_STAT_AREA] <= max_area_px
    filled[gaps[0, 0]] = False
    return mask | filled[np.asarray(gaps[1:-1, 1:-1], np.int32)]


def open_mask(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """Remove whatever a disc of this radius does not fit into. A radius of 0 changes nothing."""
    return _with_disc(mask, cv2.MORPH_OPEN, radius_px)


def close_mask(mask: np.ndarray, radius_px: int) -> np.ndarray:
    """Bridge the gaps that a disc of this radius does not fit into. A radius of 0 changes nothing."""
    return _with_disc(mask, cv2.MORPH_CLOSE, radius_px)


def _with_disc(mask: np.ndarray, operation: int, radius_px: int) -> np.ndarray:
    if radius_px == 0:
        return mask
    y, x = np.ogrid[-radius_px : radius_px + 1, -radius_px : radius_px + 1]
    disc = (x**2 + y**2 <= radius_px**2).astype(np.uint8)
    # Repeating the edge keeps closing from joining a lesion to it, and opening from wearing away one that it cuts.
    margin = 2 * radius_px
    padded = np.pad(mask, margin, mode="edge").astype(np.uint8)
    return cv2.morphologyEx(padded, operation, disc)[margin:-margin, margin:-margin].astype(bool)
