"""Random views of a training image, for the lesion network."""

import cv2
import numpy as np

from monai_retina.lesions.features import WELL_LIT


def random_view(
    shape: tuple[int, ...], rng: np.random.RandomState, *, size_px: int, zoom: float, degrees: float
) -> np.ndarray:
    """The 2×3 map from an image of this shape to a mirrored, turned and rescaled square of it.

    Args:
        zoom: The largest factor by which the image is enlarged or reduced.
        degrees: The largest rotation, apart from an occasional quarter turn.
    """
    scale = zoom ** rng.triangular(-1, 0, 1)
    extent = np.array(shape[::-1])
    # Views reach a little over the edge, or the rim of the image, with the disc and the shadows, is seldom seen.
    slack = np.abs(extent - size_px / scale) / 2
    centre = (extent - 1) / 2 + np.clip(rng.uniform(-1.4, 1.4, 2), -1, 1) * slack + rng.uniform(-4, 4, 2)
    angle = rng.uniform(-degrees, degrees) + 90 * (rng.rand() < 0.25)
    turn = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2] * rng.choice([-1, 1], 2)
    return np.column_stack([turn, (size_px - 1) / 2 - turn @ centre])


def random_lighting(image: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Change the contrast, shading, sharpness and noise of one modality's normalised channels (C, H, W)."""
    channels, height, width = image.shape
    shading = cv2.resize(rng.normal(0, 0.12, (3, 3)).astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    contrast = np.exp(rng.triangular(-0.75, 0, 0.45) + rng.normal(0, 0.06, (channels, 1, 1))).astype(np.float32)
    level = (rng.normal(0, 0.2) + rng.normal(0, 0.06, (channels, 1, 1))).astype(np.float32)
    if rng.rand() < 0.4:
        sigma, amount = rng.uniform(0.5, 1.3), rng.choice([1.0, -0.8])  # a negative amount sharpens
        image = image + float(amount) * (np.stack([cv2.GaussianBlur(plane, (0, 0), sigma) for plane in image]) - image)
    image = (image - WELL_LIT) * contrast + (WELL_LIT + level + shading)
    if rng.rand() < 0.25:
        image += rng.uniform(0, 0.15) * np.random.default_rng(rng.randint(2**31)).standard_normal(image.shape, "f")
    return image
