"""From marks to heat maps, and from heat maps to cones."""

import cv2
import numpy as np
from scipy.spatial import KDTree

_POINTS_AT_ONCE = 5000  # Bounds the memory that a montage's heat map takes.
_EDGE_INSET_PX, _EDGE_SCORE = 0.05, 0.6
"""What a peak on the outermost pixel needs. The network draws such cones inwards, and guesses at those it half sees."""


def smooth(heat: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(heat, (2 * int(np.ceil(2 * sigma_px)) + 1,) * 2, sigma_px) if sigma_px > 0 else heat


def find_peaks(heat: np.ndarray, *, threshold: float) -> np.ndarray:
    """Local maxima above a threshold, as rows of x, y and height. A parabola along each axis places them."""
    tops = np.flatnonzero(heat >= cv2.dilate(heat, np.ones((3, 3), np.uint8)).clip(min=threshold))
    y, x = np.divmod(tops, heat.shape[1])
    framed = cv2.copyMakeBorder(heat, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(np.nan,))
    dy, dx = np.indices((3, 3)).reshape(2, 9, 1)
    above_left, above, above_right, left, top, right, _, below, _ = framed[y + dy, x + dx].astype(float)
    # Of equal neighbours only the first in reading order counts, so that a flat top is one cone.
    first = (top != left) & (top != above) & (top != above_left) & (top != above_right)
    return np.column_stack([x + _vertex(left, top, right), y + _vertex(above, top, below), top])[first]


def _vertex(before: np.ndarray, top: np.ndarray, after: np.ndarray) -> np.ndarray:
    bend = 2 * top - before - after
    return np.divide(after - before, 2 * bend, out=np.zeros_like(top), where=bend > 0)


def merge_twins(peaks: np.ndarray, heat: np.ndarray, *, reach_px: float, dip: float) -> np.ndarray:
    """Drop each peak that has a higher one within `reach_px` and no real valley on the line between them.

    A large cone's broad top can hold two maxima as far apart as neighbours in the fovea, so distance
    alone cannot tell. A valley is real when it is lower than the lesser peak by the share `dip`.
    """

    def height_at(points: np.ndarray) -> np.ndarray:
        x, y = np.rint(points).astype(np.intp).T
        return heat.take(np.ravel_multi_index((y, x), heat.shape, mode="clip"))

    floor = (1 - dip) * peaks[:, 2]
    around = [height_at(peaks[:, :2] + step) for step in ((2, 0), (-2, 0), (0, 2), (0, -2))]
    broad = np.flatnonzero(np.maximum.reduce(around) > 0.9 * floor)  # Spares dense mosaics the search.
    first, second = broad[KDTree(peaks[broad, :2], balanced_tree=False).query_pairs(reach_px, output_type="ndarray").T]
    line = np.linspace(peaks[first, :2], peaks[second, :2], 7)[1:-1]
    lesser = np.where(peaks[first, 2] < peaks[second, 2], first, second)
    return np.delete(peaks, lesser[height_at(line).min(axis=1) > floor[lesser]], axis=0)


def centred_inside(peaks: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Say for each peak whether its cone's centre lies on the map.

    A cone just beyond the edge leaves a maximum on the outermost pixel too. A Gaussian through that pixel and
    the next two inwards tells where its top is.
    """
    keep = np.ones(len(peaks), bool)
    if min(heat.shape) < 3:
        return keep
    x, y = np.rint(peaks[:, :2]).astype(int).T
    for lines, across, along in ((heat, y, x), (heat.T, x, y)):
        for edge, inwards in ((0, 1), (len(lines) - 1, -1)):
            on_edge = np.flatnonzero(across == edge)
            outer, middle, inner = (np.log(lines[edge + step * inwards, along[on_edge]] + 1e-6) for step in range(3))
            bend = 2 * middle - outer - inner
            keep[on_edge] &= (
                (bend > 0) & (peaks[on_edge, 2] > _EDGE_SCORE) & (1 + _vertex(outer, middle, inner) > _EDGE_INSET_PX)
            )
    return keep


def extended_maxima(probability: np.ndarray, *, height: float, threshold: float) -> np.ndarray:
    """The detection rule of Cunefare et al. (2017), as rows of x, y and peak probability.

    Regions are the maxima that remain when all of less than `height` are levelled. Each whose peak exceeds
    `threshold` gives a cone at its centre.
    """
    from scipy import ndimage
    from skimage.morphology import local_maxima, reconstruction

    levelled = reconstruction(probability - height, probability) if height > 0 else probability
    count, regions, _, centres = cv2.connectedComponentsWithStats(local_maxima(levelled).view(np.uint8))
    inside = regions > 0
    peaks = ndimage.maximum(probability[inside], regions[inside], np.arange(1, count)) if count > 1 else []
    found = np.column_stack([centres[1:], peaks])
    return found[found[:, 2] > threshold]


def mark_sigmas(points: np.ndarray, *, share: float, limits_px: tuple[float, float]) -> np.ndarray:
    """Each mark's heat-map width: a share of the mean distance to its three nearest neighbours."""
    if len(points) < 4:
        return np.full(len(points), limits_px[1])
    return np.clip(share * KDTree(points).query(points, k=4)[0][:, 1:].mean(axis=1), *limits_px)


def heat_map(points: np.ndarray, sigmas_px: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A Gaussian of height 1 on each point; where they overlap, the greater."""
    heat = np.zeros(shape[0] * shape[1], np.float32)
    narrowest_first = np.argsort(sigmas_px)
    for start in range(0, len(points), _POINTS_AT_ONCE):
        chosen = narrowest_first[start : start + _POINTS_AT_ONCE]
        centres, sigmas = points[chosen, :, None], sigmas_px[chosen, None, None]
        reach = int(np.ceil(3 * sigmas.max()))
        pixels = np.rint(centres).astype(int) + np.arange(-reach, reach + 1)
        bells = np.exp(-0.5 * ((pixels - centres) / sigmas) ** 2).astype(np.float32)
        inside = np.clip(pixels, 0, np.array([[shape[1] - 1], [shape[0] - 1]]))
        bells *= pixels == inside
        index = inside[:, 1, :, None] * shape[1] + inside[:, 0, None, :]
        np.maximum.at(heat, index.ravel(), (bells[:, 1, :, None] * bells[:, 0, None, :]).ravel())
    return heat.reshape(shape)
