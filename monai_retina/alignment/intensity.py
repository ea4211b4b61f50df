"""The alignment of Ometto et al. (2020): optimise an affine map on the normalised intensities themselves."""

import cv2
import numpy as np

from monai_retina.alignment.geometry import resample, similarity
from monai_retina.alignment.orientation import View

STEPS = 100
LEVELS_PX = (96, 192, 384)


def match_intensities(fixed: View, moving: View) -> np.ndarray | None:
    """Return the map from the moving view to the fixed one, or None where the optimiser diverges.

    It starts with the two fields laid over each other. OpenCV's correlation optimiser stands in for MATLAB's
    monomodal one: both minimise the squared difference of normalised intensities, from coarse to fine.
    """
    matrix = similarity(scale=fixed.extent_px / moving.extent_px, shift=fixed.centre) @ similarity(shift=-moving.centre)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, STEPS, 1e-5)
    for extent_px in LEVELS_PX:
        (fixed_image, from_fixed), (moving_image, from_moving) = _level(fixed, extent_px), _level(moving, extent_px)
        backwards = (from_moving @ np.linalg.inv(from_fixed @ matrix))[:2].astype(np.float32)
        try:
            _, backwards = cv2.findTransformECC(fixed_image, moving_image, backwards, cv2.MOTION_AFFINE, stop)
        except cv2.error:
            return None
        matrix = np.linalg.inv(np.vstack([backwards, (0, 0, 1)]) @ from_fixed) @ from_moving
    return matrix


def _level(view: View, extent_px: int) -> tuple[np.ndarray, np.ndarray]:
    scale = extent_px / view.extent_px
    height, width = np.ceil(np.array(view.image.shape) * scale).astype(int)
    matrix = similarity(scale=scale)
    return resample(view.image, matrix, (height, width)), matrix
