"""What the lesion models see: local equalisations for the forest, relative brightness for the network."""

from collections.abc import Sequence

import cv2
import numpy as np

PAPER_WINDOWS_PX = (15, 31, 151, 301)
PAPER_IMAGE_PX = 768
CLIP_LIMIT = 0.008
"""The share of a window's pixels at which a grey level's count is cut. OpenCV then adds the excess to every level,
so this matches the 0.01 of scikit-image, which adds it only to the levels under the limit."""
WELL_LIT = 0.6
"""What `relative_brightness` makes of its reference."""


def equalisations(image: np.ndarray, windows_px: Sequence[int] = PAPER_WINDOWS_PX) -> np.ndarray:
    """Adaptive histogram equalisations of a 2-D image, one for each window, as uint8 (windows, H, W).

    These are the features of Ometto et al. (2020). The windows are sizes on their 768-pixel images, and are scaled
    with the image's longer side.
    """
    grey = _stretch(image)
    zoom = max(image.shape) / PAPER_IMAGE_PX
    return np.stack([_equalise(grey, max(2, round(window * zoom))) for window in windows_px])


def relative_brightness(image: np.ndarray, field: np.ndarray) -> np.ndarray:
    """A 2-D image relative to its well-lit retina, shifted and scaled to about zero mean and unit spread.

    The reference is the 80th centile within the boolean `field`, which dark atrophy moves little even when it fills
    most of the picture. Contrast is left as it is: stretching it would turn a healthy eye's texture into lesions.
    """
    reference = float(np.percentile(image[field], 80)) if field.any() else 0.0
    if reference <= 0:
        return np.zeros_like(image)
    return WELL_LIT + 3 * (np.minimum(image / reference, 2.5) - 1)


def fill_margins(image: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Continue an image (C, H, W) beyond the boolean `field` with its nearest pixels.

    Beside a black margin, plain retina looks like bright atrophy. The field's blurred rim is replaced too.
    """
    core = cv2.erode(field.astype(np.uint8), np.ones((5, 5), np.uint8))
    if core.all() or not core.any():
        return image
    _, nearest = cv2.distanceTransformWithLabels(1 - core, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return image[:, core > 0].take(nearest.astype(np.intp) - 1, axis=1)


def _equalise(grey: np.ndarray, window_px: int) -> np.ndarray:
    height, width = grey.shape
    padded = cv2.copyMakeBorder(grey, 0, -height % window_px, 0, -width % window_px, cv2.BORDER_REFLECT_101)
    tiles = (padded.shape[1] // window_px, padded.shape[0] // window_px)
    return _stretch(cv2.createCLAHE(CLIP_LIMIT * 256, tiles).apply(padded)[:height, :width])


def _stretch(image: np.ndarray) -> np.ndarray:
    return cv2.normalize(image, np.empty(image.shape, np.uint8), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
