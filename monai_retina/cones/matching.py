"""Score detected cones against manual marks, by the rule of Cunefare et al., Sci. Rep. 7:6620 (2017)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from monai_retina.cones.coverage import inside
from monai_retina.ratios import dice, ratio

MAX_DISTANCE_UM = 8.0
SPACING_SHARE = 0.75
BORDER_PX = 7
UNSCALED_DISTANCE_PX = 16.0


@dataclass(frozen=True)
class Matches:
    """Indices of the points that count: `pairs` is (N, 2) mark and detection, `missed` marks, `false` detections."""

    pairs: np.ndarray
    missed: np.ndarray
    false: np.ndarray

    def scores(self) -> dict[str, float]:
        """An undefined rate is NaN. Finding nothing where nothing is marked has Dice 1."""
        matched = len(self.pairs)
        return _scores(matched, matched + len(self.missed), matched + len(self.false))


def match_distance_px(marks: np.ndarray, um_per_px: float | None) -> float:
    """Return the smaller of 8 µm and 0.75 × the marks' median nearest-neighbour distance.

    A limit that cannot be known (no scale, or under two distinct marks) is left out. With neither, it is 16 px.
    """
    limits = [MAX_DISTANCE_UM / um_per_px] if um_per_px else []
    distinct = distinct_points(marks)
    if len(distinct) > 1:
        distances, _ = KDTree(distinct).query(distinct, k=[2])
        limits.append(SPACING_SHARE * float(np.median(distances)))
    return min(limits, default=UNSCALED_DISTANCE_PX)


def match_cones(
    marks: np.ndarray,
    detections: np.ndarray,
    shape: tuple[int, ...],
    *,
    um_per_px: float | None = None,
    region: np.ndarray | None = None,
    distance_px: float | None = None,
) -> Matches:
    """Pair each mark with its nearest detection; where several take the same one, the closest keeps it.

    After pairing, points under 7 px from the image's edge or outside `region` are dropped, with their partners.

    Args:
        marks: (N, 2) x, y.
        detections: (M, 2) x, y. Further columns are ignored.
        shape: The image's height and width.
        distance_px: `match_distance_px` of the marks, for a search that scores the same marks many times.
    """
    if distance_px is None:
        distance_px = match_distance_px(marks, um_per_px)
    pairs = _pair(marks[:, :2], detections[:, :2], distance_px)
    missed, false = _counted(marks, shape, region), _counted(detections, shape, region)
    both_count = missed[pairs[:, 0]] & false[pairs[:, 1]]
    missed[pairs[:, 0]] = False
    false[pairs[:, 1]] = False
    return Matches(pairs[both_count], np.flatnonzero(missed), np.flatnonzero(false))


def distinct_points(points: np.ndarray) -> np.ndarray:
    """Return each x, y once, sorted, so that results do not depend on the order of a file's rows."""
    # Sorting complex numbers is several times faster than np.unique along an axis.
    as_complex = np.ascontiguousarray(points[:, :2], dtype=np.float64).view(np.complex128)
    return np.unique(as_complex).view(np.float64).reshape(-1, 2)


def _scores(matched: float, manual: float, predicted: float) -> dict[str, float]:
    return {
        "tpr": ratio(matched, manual),
        "fdr": ratio(predicted - matched, predicted),
        "dice": dice(matched, predicted - matched, manual - matched),
        "manual_cones": manual,
        "predicted_cones": predicted,
    }


def _pair(marks: np.ndarray, detections: np.ndarray, distance_px: float) -> np.ndarray:
    reach = math.nextafter(distance_px, math.inf)  # the tree's bound is exclusive
    distances, nearest = KDTree(detections, balanced_tree=False).query(marks, distance_upper_bound=reach)
    closest_first = np.argsort(distances, kind="stable")[: np.isfinite(distances).sum()]
    taken, first_claim = np.unique(nearest[closest_first], return_index=True)
    return np.column_stack([closest_first[first_claim], taken])


def _counted(points: np.ndarray, shape: tuple[int, ...], region: np.ndarray | None) -> np.ndarray:
    x, y = points[:, 0], points[:, 1]
    counted = (x >= BORDER_PX) & (x <= shape[1] - 1 - BORDER_PX) & (y >= BORDER_PX) & (y <= shape[0] - 1 - BORDER_PX)
    return counted if region is None else counted & inside(points, region)
