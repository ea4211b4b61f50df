"""A single raw frame, before registration and averaging have taken out its noise."""

import cv2
import numpy as np

from monai_retina.cones.simulator.textures import log_uniform, unit


def single_frame(image: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Add a scanner's noise, which is drawn out along each line and may alternate from one line to the next.

    Args:
        image: Grey, float32.
        noise: Its deviation, against the image's.
    """
    white = rng.standard_normal(image.shape, dtype=np.float32)
    lines = cv2.GaussianBlur(white, (0, 1), log_uniform(rng, 0.3, 3))
    lines -= rng.uniform(0, 0.7) * np.roll(lines, 1, axis=0)
    sparks = np.maximum(rng.standard_normal(image.shape, dtype=np.float32) - 2.3, 0)
    return image + noise * float(image.std()) * unit(unit(lines) + rng.uniform(0, 0.5) * unit(sparks))
