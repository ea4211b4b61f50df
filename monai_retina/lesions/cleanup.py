"""Tidying a boolean lesion mask."""

import cv2
import numpy as np

from monai_retina.lesions.measures import find_lesions


def unsupported(mask: np.ndarray, support: np.ndarray) -> np.ndarray:
    """The lesions of `mask` that share no pixel with `support`."""
    lesions = find_lesions(mask)
    return np.append(False, ~lesions.touching(support))[lesions.labels]


def edgeless(mask: np.ndarray, image: np.ndarray, min_step: float) -> np.ndarray:
    """The lesions of `mask` across whose outline no channel of `image` (C, H, W) changes by `min_step`.

    The step is the difference between the means of two bands, three pixels wide, just inside and just outside.
    """
    lesions, square = find_lesions(mask), np.ones((7, 7), np.uint8)
    inside = lesions.labels * (cv2.erode(mask.astype(np.uint8), square) == 0)
    outside = cv2.dilate(lesions.labels.astype(np.float32), square).astype(int) * ~mask

    def means(band: np.ndarray) -> np.ndarray:
        within, count = band > 0, len(lesions.area_px) + 1
        sums = np.array([np.bincount(band[within], plane[within], count) for plane in image])
        with np.errstate(invalid="ignore"):  # An empty band gives NaN, and its lesion stays.
            return sums / np.bincount(band[within], minlength=count)

    return (np.abs(means(inside) - means(outside)).max(axis=0) < min_step)[lesions.labels]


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
