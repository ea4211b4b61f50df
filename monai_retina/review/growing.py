"""Growing a region from a seed by its grey level, as graders do in RegionFinder."""

import cv2
import numpy as np
from skimage.segmentation import flood

SMOOTHING_PX = 1.0


def smoothed(image: np.ndarray) -> np.ndarray:
    """An image as grey, without the noise through which a region would leak or break up."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    return cv2.GaussianBlur(grey, (0, 0), SMOOTHING_PX)


def grow_region(grey: np.ndarray, seed: tuple[int, int], *, tolerance: float, field: np.ndarray) -> np.ndarray:
    """The pixels of `field` that are joined to the seed's (row, column) and within `tolerance` of its level.

    Holes stay, since a spared island is no lesion.
    """
    alike = (np.abs(grey - grey[seed]) <= tolerance) & field
    return flood(alike, seed, connectivity=1) if alike[seed] else np.zeros_like(alike)
