"""Random fields and drawing helpers for simulated AOSLO images. All arrays are float32, (row, column)."""

from collections.abc import Callable

import cv2
import numpy as np

Shape = tuple[int, int]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma_px)


def smear(image: np.ndarray, sigma_px: float, rng: np.random.Generator) -> np.ndarray:
    """Blur by a Gaussian drawn out along a random direction, as residual aberration and eye motion do."""
    long_px = sigma_px * rng.uniform(1, 1.6)
    reach = int(3 * long_px) + 1
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi))
    kernel = np.exp(-0.5 * ((turned.real / long_px) ** 2 + (turned.imag / sigma_px) ** 2))
    return cv2.filter2D(image, -1, (kernel / kernel.sum()).astype(np.float32))


def slope(image: np.ndarray, angle: float) -> np.ndarray:
    """The derivative along `angle` (radians from the x axis), which is what a split detector records."""
    along_x, along_y = (cv2.Sobel(image, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    return float(np.cos(angle)) * along_x + float(np.sin(angle)) * along_y


def unit(image: np.ndarray) -> np.ndarray:
    """Zero mean and unit standard deviation; a flat image gives zeros."""
    return (image - image.mean()) / (image.std() + 1e-12)


def smooth_noise(shape: Shape, sigma_px: float, rng: np.random.Generator) -> np.ndarray:
    """Gaussian-blurred noise of unit variance. Broad noise is drawn on a coarser grid, so it costs no more."""
    step = max(sigma_px / 2, 1.0)
    height, width = (int(side / step) + 2 for side in shape)
    coarse = blur(rng.standard_normal((height + 12, width + 12), dtype=np.float32), sigma_px / step)
    coarse = coarse[6:-6, 6:-6] / coarse.std()
    return cv2.resize(coarse, None, fx=step, fy=step, interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]]


def streaks(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Noise drawn out along one direction, like a layer of fibres, of unit variance."""
    noise = smooth_noise(shape, 2, rng)
    across = rng.uniform(0.5, 1.3)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)
    source = np.diag([across, across / rng.uniform(3, 8)]) @ turn
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(noise, source, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)


def patches(shape: Shape, share: float, sigma_px: float, rng: np.random.Generator) -> np.ndarray:
    """Soft-edged patches, 1 inside and 0 outside, that cover about `share` of the image."""
    if share <= 0:
        return np.zeros(shape, np.float32)
    field = smooth_noise(shape, sigma_px, rng) + 0.25 * smooth_noise(shape, sigma_px / 3, rng)
    return np.clip(0.5 + 3 * (field - float(np.quantile(field[::4, ::4], 1 - share))), 0, 1)


def vessels(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """The thickness, 0 to 1, of a few winding capillaries: about one for each 200 x 200 pixels."""
    canvas = np.zeros(shape, np.float32)
    for _ in range(rng.poisson(shape[0] * shape[1] / 250**2)):
        headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.18, 40))
        path = np.cumsum(10 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        path += rng.uniform((0, 0), shape[::-1]) - path[20]
        cv2.polylines(canvas, [path.astype(np.int32)], False, (rng.uniform(0.4, 1),), int(rng.integers(6, 26)))
    return blur(canvas, rng.uniform(2.5, 7))


def sample(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixel nearest to each x, y point."""
    x, y = np.clip(np.rint(points), 0, np.array(image.shape[1::-1]) - 1).astype(int).T
    return image[y, x]


def stamp(
    shape: Shape, points: np.ndarray, reach_px: float, profile: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Add up a small picture around each x, y point.

    Args:
        profile: Takes offsets x (N, 1, K) and y (N, K, 1) from the points, and gives (N, K, K) values.
    """
    offsets = np.arange(-int(reach_px) - 1, int(reach_px) + 2)
    columns, rows = (np.rint(points[:, axis, None]).astype(int) + offsets for axis in (0, 1))
    x, y = (columns - points[:, :1]).astype(np.float32), (rows - points[:, 1:]).astype(np.float32)
    # Whatever falls outside the image lands in a one-pixel frame, which is cut off.
    height, width = shape[0] + 2, shape[1] + 2
    index = np.clip(rows + 1, 0, height - 1)[:, :, None] * width + np.clip(columns + 1, 0, width - 1)[:, None, :]
    canvas = np.bincount(index.ravel(), profile(x[:, None, :], y[:, :, None]).ravel(), height * width)
    return canvas.reshape(height, width)[1:-1, 1:-1].astype(np.float32)


def per_point(values: np.ndarray) -> np.ndarray:
    """One value for each point, shaped for use in a `stamp` profile."""
    return values.astype(np.float32)[:, None, None]


def spots(shape: Shape, points: np.ndarray, sigmas_px: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """A Gaussian spot on each point."""
    spread, height = per_point(-0.5 / sigmas_px**2), per_point(heights)
    reach_px = 3 * sigmas_px.max(initial=0)
    return stamp(shape, points, reach_px, lambda x, y: height * np.exp(spread * x * x) * np.exp(spread * y * y))


def within(points: np.ndarray, shape: Shape) -> np.ndarray:
    """The x, y points that lie on the image."""
    return points[((points >= 0) & (points <= np.array(shape[::-1]) - 1)).all(axis=1)]
