"""Random views and degradations of AOSLO images, for training."""

import cv2
import numpy as np


def random_view(
    rng: np.random.RandomState, shape: tuple[int, int], centre: np.ndarray, *, size: int, zoom: float, angle_deg: float
) -> np.ndarray:
    """A 2×3 map from an image onto a square crop: mirrored at random along each axis, turned and zoomed.

    The crop lies around `centre` (x, y), moved so that it overhangs the image by a few pixels at most.
    """
    angle = np.deg2rad(angle_deg)
    linear = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear *= 2 * rng.randint(2, size=2) - 1
    last = np.array(shape[::-1]) - 1
    margin = np.minimum(0.45 * size / zoom, last / 2)
    centre = margin + centre / np.maximum(last, 1) * (last - 2 * margin)
    return np.column_stack([linear, (size - 1) / 2 - linear @ centre])


def noise_image(rng: np.random.RandomState, shape: tuple[int, int], sigma_px: float) -> np.ndarray:
    """Gaussian noise of unit deviation, blurred by `sigma_px`."""
    noise: np.ndarray = np.random.default_rng(rng.randint(2**31)).standard_normal(shape, dtype=np.float32)
    if sigma_px > 0.3:
        noise = cv2.GaussianBlur(noise, (0, 0), sigma_px)
    return noise / noise.std()


def empty_image(rng: np.random.RandomState, shape: tuple[int, int], max_blur_px: float) -> np.ndarray:
    """8-bit noise of any blur and contrast, with no cones in it. Most has a grain about as coarse as cones are."""
    sigma_px = np.exp(rng.triangular(np.log(0.25), np.log(min(2.7, max_blur_px)), np.log(max_blur_px)))
    return np.rint(128 + rng.uniform(1, 6) ** 2 * noise_image(rng, shape, sigma_px)).clip(1, 255) / 255


def degrade(rng: np.random.RandomState, image: np.ndarray, *, blur_px: float, noise: float) -> np.ndarray:
    """A random gamma, then blur, shading and noise. `noise` is its greatest share of the image's deviation."""
    image = np.maximum(image, 0) ** np.float32(np.exp(rng.uniform(-0.4, 0.4)))
    sigma = rng.uniform(0, blur_px)
    if sigma > 0.4:
        image = cv2.GaussianBlur(image, (0, 0), sigma)
    grain = rng.uniform(0, noise) * noise_image(rng, image.shape, rng.uniform(0, 1.2))
    shading = cv2.resize(noise_image(rng, (4, 4), 0), image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return image + (grain + 1.5 * rng.rand() ** 3 * shading) * image.std()
