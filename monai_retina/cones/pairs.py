"""Whether a confocal and a split image show one place."""

import cv2
import numpy as np
from scipy import fft
from scipy.spatial import KDTree

SLACK_PX = 3
"""Simultaneous images disagree on a cone's centre by up to this much."""
FEWEST_CONES = 10
_BANDS_PX = ((1.2, 3.5), (2.5, 7.0))
_LEAST_DEVIATIONS = 4.2


def textures_agree(confocal: np.ndarray, split: np.ndarray) -> bool:
    """Whether the split image follows the confocal's slope along x better in place than at any chance offset.

    Either sign will do, for either polarity and for cones that are dark.
    """
    slope = cv2.Sobel(confocal, cv2.CV_32F, 1, 0)
    near = np.arange(-SLACK_PX, SLACK_PX + 1)
    for band in _BANDS_PX:
        first, second = (fft.rfft2(_even_detail(image, *band)) for image in (slope, split))
        by_offset = fft.irfft2(first * second.conj(), split.shape)
        if np.abs(by_offset[np.ix_(near, near)]).max() > _LEAST_DEVIATIONS * by_offset.std():
            return True
    return False


def _even_detail(image: np.ndarray, fine_px: float, coarse_px: float) -> np.ndarray:
    detail = cv2.GaussianBlur(image, (0, 0), fine_px) - cv2.GaussianBlur(image, (0, 0), coarse_px)
    return detail / np.sqrt(cv2.blur(detail * detail, (27, 27)) + 1e-6)


def cones_disagree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each image alone shows x, y cones, and these coincide no more often than they do when moved apart."""
    fewer, more = sorted((first, second), key=len)
    if len(fewer) < FEWEST_CONES:
        return False
    tree = KDTree(more)

    def matched(shift: tuple[int, int]) -> float:
        return float(np.mean(tree.query(fewer + np.array(shift))[0] < SLACK_PX))

    chance = float(np.mean([matched(shift) for shift in ((11, 4), (-7, 13), (-15, -6), (5, -17))]))
    deviation = np.sqrt(max(chance * (1 - chance), 0.05) / len(fewer))
    return bool(matched((0, 0)) - chance < max(4 * deviation, 0.15 * (1 - chance)))
