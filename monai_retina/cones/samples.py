"""Training samples of the patch networks of Cunefare et al. (2017, 2018)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PATCH_PX = 33


def voronoi_negatives(marks: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """One random point (x, y) on each finite edge of the marks' Voronoi diagram: as far from cones as points get."""
    from scipy.spatial import QhullError, Voronoi

    try:
        diagram = Voronoi(marks)
    except (QhullError, ValueError):  # too few marks, or all on one line
        return np.empty((0, 2))
    edges = np.array(diagram.ridge_vertices)
    start, end = diagram.vertices[edges[(edges >= 0).all(axis=1)].T]
    return start + rng.rand(len(start), 1) * (end - start)


def patch_centres(marks: np.ndarray, labelled: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Whole-pixel rows of x, y and class (1 for a cone, 0 for a Voronoi edge), within the labelled region."""
    negatives = voronoi_negatives(marks, rng)
    classes = np.repeat([1, 0], [len(marks), len(negatives)])
    centres = np.column_stack([np.rint(np.concatenate([marks, negatives])), classes])
    centres = centres[((centres[:, :2] >= 0) & (centres[:, :2] < labelled.shape[::-1])).all(axis=1)].astype(int)
    return centres[labelled[centres[:, 1], centres[:, 0]]]


def patch_views(image: np.ndarray) -> np.ndarray:
    """A view (H, W, C, 33, 33) of the patch around each pixel of an image (C, H, W), mirrored at its edges."""
    half = PATCH_PX // 2
    padded = np.pad(image, ((0, 0), (half, half), (half, half)), mode="symmetric")
    return np.moveaxis(sliding_window_view(padded, (PATCH_PX, PATCH_PX), axis=(1, 2)), 0, 2)
