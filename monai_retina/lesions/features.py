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
CONTRAST = 3.0
"""How far below `WELL_LIT` it puts black."""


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
    return WELL_LIT + CONTRAST * (np.minimum(image / reference, 2.5) - 1)


def fill_margins(image: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Continue an image (C, H, W) beyond the boolean `field` with its nearest pixels.

    Beside a black margin, plain retina looks like bright atrophy. The field's blurred rim is replaced too.
    """
    core = cv2.erode(field.astype(np.uint8), np.ones((5, 5), np.uint8))
    if core.all() or not core.any():
        return image
    _, nearest = cv2.distanceTransformWithLabels(1 - core, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return image[:, core > 0].take(nearest.astype(np.intp) - 1, axis=1)


def erase_graphics(image: np.ndarray) -> np.ndarray:
    """Paint over white or black lettering, lines and scale bars with the retina around them.

    Ink has the image's most extreme level and an edge sharper than the eye's optics allow, and is either a thin
    stroke or an exact rectangle. Atrophy that is clipped to white or black has no such shape, and stays.

    Args:
        image: (H, W) or (H, W, 3), from 0 to 1.
    """
    grey = np.asarray(image if image.ndim == 2 else image.max(axis=2), np.float32)
    if not grey.any():
        return image
    grey = grey / grey.max()
    ink = _ink(grey, grey >= 0.88) | _ink(1 - grey, grey <= 0.06)
    if not ink.any():
        return image
    covered = cv2.dilate(ink.view(np.uint8), np.ones((5, 5), np.uint8))
    planes = [cv2.inpaint(plane, covered, 2, cv2.INPAINT_NS) for plane in cv2.split(np.asarray(image, np.float32))]
    return np.dstack(planes).reshape(image.shape)


def _ink(brightness: np.ndarray, extreme: np.ndarray) -> np.ndarray:
    """The patches of `extreme` that stand out of `brightness` as graphics do."""
    square, side = np.ones((3, 3), np.uint8), min(brightness.shape)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(extreme.view(np.uint8))
    rim = extreme & (cv2.erode(extreme.view(np.uint8), square) == 0)
    drop = (brightness - cv2.erode(brightness, square))[rim]
    sharp = np.bincount(labels[rim], drop, count) > 0.22 * np.bincount(labels[rim], minlength=count)
    ink = np.zeros(extreme.shape, bool)
    for label in np.flatnonzero(sharp & (boxes[:, 2:4].max(axis=1) >= 5)):
        left, top, width, height, area = boxes[label]
        box = np.s_[top : top + height, left : left + width]
        patch = labels[box] == label
        thickness = 2 * cv2.distanceTransform(np.pad(patch, 1).view(np.uint8), cv2.DIST_L2, 3).max() - 1
        is_stroke = thickness <= max(3, side / 100)
        is_bar = thickness <= side / 20 and area >= 0.97 * width * height
        if max(width, height) >= 2.5 * thickness and (is_stroke or is_bar):
            ink[box] |= patch
    return ink


def _equalise(grey: np.ndarray, window_px: int) -> np.ndarray:
    height, width = grey.shape
    padded = cv2.copyMakeBorder(grey, 0, -height % window_px, 0, -width % window_px, cv2.BORDER_REFLECT_101)
    tiles = (padded.shape[1] // window_px, padded.shape[0] // window_px)
    return _stretch(cv2.createCLAHE(CLIP_LIMIT * 256, tiles).apply(padded)[:height, :width])


def _stretch(image: np.ndarray) -> np.ndarray:
    return cv2.normalize(image, np.empty(image.shape, np.uint8), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
