"""Local contrast normalisation, which makes images from different instruments alike."""

import cv2
import numpy as np

_BLOCK_PX = 4
_LIMIT = 6.0


def normalise_contrast(
    image: np.ndarray, valid: np.ndarray | None = None, *, mean_px: float = 12.0, spread_px: float = 32.0
) -> np.ndarray:
    """Subtract the local mean and divide by the local standard deviation.

    Args:
        image: Grey, float32.
        valid: Where there is retina. Other pixels take no part and become 0.
        mean_px: Sigma of the Gaussian window of the mean.
        spread_px: Sigma of the window of the deviation. It is wide, so that a patch without cones stays flat.

    Returns:
        Values within ±6. A flat image gives exactly 0, which the network reads as a missing modality.
    """
    mask = None if valid is None or valid.all() else valid.view(np.uint8)
    low, high, _, _ = cv2.minMaxLoc(image, mask)
    if high <= low:
        return np.zeros_like(image)
    weight = None if mask is None else _blocks(mask.astype(np.float32))
    size = image.shape[::-1]
    detail = image - cv2.resize(_local_mean(image if mask is None else image * mask, weight, mean_px), size)
    if mask is not None:
        detail *= mask
    variance = _local_mean(detail * detail, weight, spread_px)
    detail *= cv2.resize(1 / np.sqrt(variance + np.float32((2e-3 * (high - low)) ** 2)), size)
    return np.clip(detail, -_LIMIT, _LIMIT, out=detail)


def _blocks(image: np.ndarray) -> np.ndarray:
    """Means of small blocks: wide windows are computed on these, at a sixteenth of the cost."""
    height, width = image.shape
    return cv2.resize(image, (-(-width // _BLOCK_PX), -(-height // _BLOCK_PX)), interpolation=cv2.INTER_AREA)


def _local_mean(image: np.ndarray, weight: np.ndarray | None, sigma_px: float) -> np.ndarray:
    sigma = sigma_px / _BLOCK_PX
    window = (2 * round(2.5 * sigma) + 1,) * 2
    mean = cv2.GaussianBlur(_blocks(image), window, sigma)
    return mean if weight is None else mean / np.maximum(cv2.GaussianBlur(weight, window, sigma), 1e-6)
