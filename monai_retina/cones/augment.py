"""Random views and degradations of AOSLO images, for training."""

import cv2
import numpy as np


def random_view(
    rng: np.random.RandomState, shape: tuple[int, int], centre: np.ndarray, *, size: int, zoom: float, turn_deg: float
) -> np.ndarray:
    """A 2×3 map from an image onto a square crop: mirrored, turned by right angles and a little more, and zoomed.

    The crop lies around `centre` (x, y), moved so that it overhangs the image by a few pixels at most.
    """
    angle = np.deg2rad(90 * rng.randint(4) + rng.uniform(-turn_deg, turn_deg))
    linear = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear[:, 0] *= rng.choice([-1, 1])
    last = np.array(shape[::-1]) - 1
    margin = np.minimum(0.45 * size / zoom, last / 2)
    centre = margin + centre / np.maximum(last, 1) * (last - 2 * margin)
    return np.column_stack([linear, (size - 1) / 2 - linear @ centre])


def noise_image(rng: np.random.RandomState, shape: tuple[int, int], sigma_px: float) -> np.ndarray:
    """Gaussian noise of unit deviation, blurred by `sigma_px`."""
    noise = np.random.default_rng(rng.randint(2**31)).standard_normal(shape, dtype=np.float32)
    if sigma_px > 0.3:
        noise = cv2.GaussianBlur(noise, (0, 0), sigma_px)
    return noise / noise.std()


def degrade(rng: np.random.RandomState, image: np.ndarray, *, blur_px: float, noise: float) -> np.ndarray:
    """A random gamma, then blur and noise up to the given amounts. `noise` is a share of the image's deviation."""
    image = np.maximum(image, 0) ** np.float32(np.exp(rng.uniform(-0.4, 0.4)))
    sigma = rng.uniform(0, blur_px)
    if sigma > 0.4:
        image = cv2.GaussianBlur(image, (0, 0), sigma)
    return image + noise_image(rng, image.shape, rng.uniform(0, 1.2)) * np.float32(rng.uniform(0, noise) * image.std())
