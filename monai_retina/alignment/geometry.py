"""Affine maps as 3×3 matrices on (x, y, 1), with whole numbers at pixel centres."""

import cv2
import numpy as np


def similarity(*, scale: float = 1.0, degrees: float = 0.0, shift: np.ndarray | tuple = (0.0, 0.0)) -> np.ndarray:
    """Scale and turn about (0, 0), then shift. A positive angle is clockwise on the screen."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    return np.array([[cos, -sin, shift[0]], [sin, cos, shift[1]], [0.0, 0.0, 1.0]])


def transform_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def fit_affine(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The least-squares affine map between two (N, 2) sets of points."""
    solution = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), target, rcond=None)[0]
    return np.vstack([solution.T, (0.0, 0.0, 1.0)])


def scale_of(matrix: np.ndarray) -> float:
    return float(np.sqrt(abs(np.linalg.det(matrix[:2, :2]))))


def rotation_of(matrix: np.ndarray) -> float:
    """In degrees, clockwise on the screen."""
    return float(np.degrees(np.arctan2(matrix[1, 0] - matrix[0, 1], matrix[0, 0] + matrix[1, 1])))


def stretch_of(matrix: np.ndarray) -> float:
    """The long axis over the short axis of the ellipse that a circle becomes."""
    return float(np.linalg.cond(matrix[:2, :2]))


def spread_of(points: np.ndarray) -> np.ndarray:
    """The standard deviations of (N, 2) points along their long and their short axis."""
    return np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / np.sqrt(len(points))


def shrink(image: np.ndarray, factor: float) -> tuple[np.ndarray, np.ndarray]:
    """Average an image down by `factor`, if that is clearly under 1. Return it with the map from old to new pixels."""
    if factor > 0.8:
        return image, np.eye(3)
    height, width = image.shape[:2]
    size = max(1, round(width * factor)), max(1, round(height * factor))
    x, y = size[0] / width, size[1] / height
    matrix = np.array([[x, 0.0, (x - 1) / 2], [0.0, y, (y - 1) / 2], [0.0, 0.0, 1.0]])
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA), matrix


def resample(image: np.ndarray, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Carry an image through `matrix` onto a grid of `shape` without aliasing. Its edge is repeated outside."""
    small, to_small = shrink(image, scale_of(matrix))
    rest = matrix @ np.linalg.inv(to_small)
    return cv2.warpAffine(small, rest[:2], shape[::-1], flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def resample_mask(mask: np.ndarray, matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Carry a boolean mask through `matrix`. Nearest neighbours neither shrink nor grow a small spot on average."""
    return cv2.warpAffine(mask.view(np.uint8), matrix[:2], shape[::-1], flags=cv2.INTER_NEAREST).view(bool)
