"""What an image holds besides retina: stuck pixels, dropped lines, burnt-in bars and a montage's ground."""

import cv2
import numpy as np

LINE_PX = 20
"""Retina holds no run this long of the image's very whitest, or of black."""
_LETTERING_PX = 40
_RINGING_PX = 16
_SAMPLES = 40_000
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def clean_image(image: np.ndarray, imaged: np.ndarray, roi: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the image with stuck pixels and thin lines filled in, and the part of `imaged` that shows retina.

    Args:
        image: Grey, float32. It is left as it is.
        imaged: Where the image is not a black margin or gap.
        roi: Outside it, whatever is flat is ground. Retina there stays, as the context of the cones inside.
    """
    low, high = usual_range(image, imaged if roi is None else imaged & roi)
    if high <= low:
        return image, imaged
    retina = imaged if roi is None else imaged & ~_ground(image, roi, high - low)
    white = _runs((image == image.max()) & retina)
    faulty = _stuck(image, low, high) | _runs((image == 0) & retina) | white
    if white.any():
        bars = _opened(white, 3, 3)
        lettering = (image == image.max()) & _grown(bars, _LETTERING_PX)
        retina = retina & ~_grown(bars | lettering, 1)
    if not retina.all():
        retina = _opened(retina, 7, 7)  # Lettering on a black ground is no retina either.
    faulty &= retina
    if faulty.any():
        image = _filled(image, faulty, retina & ~faulty)
    return image, retina


def without_line_noise(image: np.ndarray, retina: np.ndarray) -> np.ndarray:
    """Average across the scan lines of a raw frame, whose noise would else make results depend on the first row.

    Any other image is returned itself.
    """
    if min(image.shape) < LINE_PX:
        return image
    step = 1 + int((image.size / _SAMPLES) ** 0.5)

    height, width = image.shape
    counted = cv2.erode(retina.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)[:-2:step, :-2:step]

    def change(down: int, right: int) -> float:
        there = image[down : height - 2 + down : step, right : width - 2 + right : step]
        return float(np.abs(image[:-2:step, :-2:step] - there).sum(where=counted))

    for down, right in ((1, 0), (0, 1)):
        # In a picture of retina, the next line is much more alike than the one after it.
        if change(down, right) > max(0.9 * change(2 * down, 2 * right), 1.4 * change(right, down)):
            return cv2.GaussianBlur(image, (1 + 2 * right, 1 + 2 * down), 0)
    return image


def usual_range(image: np.ndarray, region: np.ndarray) -> tuple[float, float]:
    """The values between which all but the most extreme pixels of a region lie."""
    step = 1 + int((image.size / _SAMPLES) ** 0.5)
    values = image[::step, ::step][region[::step, ::step]]
    if not len(values):
        return 0.0, 0.0
    low, high = np.quantile(values, (0.003, 0.997))
    return float(low), float(high)


def _stuck(image: np.ndarray, low: float, high: float) -> np.ndarray:
    """Pixels far beyond the image's range, and single ones that stand out more sharply than optics allow."""
    span = high - low
    most, least = cv2.dilate(image, _NEIGHBOURS), cv2.erode(image, _NEIGHBOURS)
    excess = cv2.max(image - most, least - image)
    stuck = excess > 0.25 * span
    stuck[stuck] = excess[stuck] > 2.5 * (most[stuck] - least[stuck])
    return stuck | (image > high + 3 * span) | (image < low - span)


def _ground(image: np.ndarray, roi: np.ndarray, span: float) -> np.ndarray:
    """What is flat outside the roi, with the fringe in which JPEG rings."""
    flat = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8)) < 0.03 * span
    return _grown(flat & ~roi, _RINGING_PX) & ~roi


def _runs(mask: np.ndarray) -> np.ndarray:
    if np.count_nonzero(mask) < LINE_PX:
        return np.zeros_like(mask)
    return _opened(mask, 1, LINE_PX + 1) | _opened(mask, LINE_PX + 1, 1)


def _opened(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((height, width), np.uint8)).view(bool)


def _grown(mask: np.ndarray, reach_px: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * reach_px + 1,) * 2, np.uint8)).view(bool)


def _filled(image: np.ndarray, faulty: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """Each faulty pixel becomes the mean of the sound ones in the smallest square that holds some."""
    filled, waiting = image.copy(), faulty.copy()
    weight = sound.astype(np.float32)
    for side in (3, 7, 21, 63):
        share = cv2.blur(weight, (side, side))
        reached = waiting & (share > 0.1)
        filled[reached] = cv2.blur(image * weight, (side, side))[reached] / share[reached]
        waiting &= ~reached
        if not waiting.any():
            break
    return filled
