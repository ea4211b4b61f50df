"""Refine a map by matching small blocks one by one, and judge it by how many of them agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.alignment.geometry import fit_affine, scale_of, similarity, spread_of, stretch_of, transform_points
from monai_retina.alignment.orientation import View

GRID_PX = 384
BLOCK_PX = 32
REACH_PX = 12
TOLERANCE_PX = 2.0
# Between different eyes, about 6 blocks and 6% of the rest agree by chance.
LEAST_BLOCKS = 10
LEAST_SHARE = 0.13
LEAST_SPREAD = 0.6
MOST_STRETCH = 1.2


@dataclass(frozen=True)
class Fit:
    """How well two images bear out a map.

    Attributes:
        blocks: The blocks of the overlap that were matched, each on its own.
        agreeing: Those whose best match lies where the map puts it.
        spread: How widely they lie across the overlap: about 1 when evenly, near 0 when in one corner or line.
        residual_px: Their median distance from the map, in the fixed image's pixels.
    """

    blocks: int = 0
    agreeing: int = 0
    spread: float = 0.0
    residual_px: float = float("nan")

    @property
    def share(self) -> float:
        return self.agreeing / max(self.blocks, 1)

    @property
    def needed(self) -> int:
        return round(LEAST_BLOCKS + LEAST_SHARE * self.blocks)

    @property
    def fault(self) -> str:
        """Why the map cannot be trusted, or nothing where it can."""
        if not self.blocks:
            return "they have no detail in common"
        if self.agreeing < self.needed:
            return f"only {self.agreeing} of {self.blocks} blocks agree on the best fit, and {self.needed} must"
        if self.spread < LEAST_SPREAD:
            return "the fit holds in only one part of their overlap"
        return ""


@dataclass(frozen=True)
class BlockMatches:
    """Block centres and their best matches, as (N, 2) points on a grid that `from_fixed` lays over the fixed view."""

    centres: np.ndarray
    found: np.ndarray
    from_fixed: np.ndarray

    def judge(self, agree: np.ndarray, errors_px: np.ndarray, fixed: View) -> Fit:
        if agree.sum() < 3:
            return Fit(len(agree), int(agree.sum()))
        spread = spread_of(self.centres[agree]).prod() / max(spread_of(self.centres).prod(), 1.0)
        residual = np.median(errors_px[agree]) / scale_of(self.from_fixed @ fixed.from_file)
        return Fit(len(agree), int(agree.sum()), float(np.sqrt(spread)), float(residual))


def refine(fixed: View, moving: View, matrix: np.ndarray) -> tuple[np.ndarray, Fit]:
    """Improve a rough map from the moving view to the fixed one. A hopeless one is given up after one round."""
    fit = Fit()
    for _ in range(4):
        matches = match_blocks(fixed, moving, matrix)
        agree = _consensus(matches)
        if agree.sum() < LEAST_BLOCKS:
            return matrix, Fit(len(agree), int(agree.sum()))
        correction = _robust_affine(matches.found[agree], matches.centres[agree])
        corrected = transform_points(correction, matches.found)
        improved = np.linalg.inv(matches.from_fixed) @ correction @ matches.from_fixed @ matrix
        if np.linalg.det(improved) <= 0 or stretch_of(improved) > MOST_STRETCH:
            return matrix, Fit(len(agree))
        matrix, fit = improved, matches.judge(agree, np.linalg.norm(corrected - matches.centres, axis=1), fixed)
        if fit.agreeing < fit.needed / 2 or np.linalg.norm(corrected - matches.found, axis=1).mean() < 0.4:
            break
    return matrix, fit


def judge(fixed: View, moving: View, matrix: np.ndarray) -> Fit:
    """Test a map that was found by other means, leaving it as it is."""
    matches = match_blocks(fixed, moving, matrix)
    errors = np.linalg.norm(matches.found - matches.centres, axis=1)
    return matches.judge(errors < TOLERANCE_PX, errors, fixed)


def match_blocks(fixed: View, moving: View, matrix: np.ndarray) -> BlockMatches:
    """Lay both views on one grid and find where each block of the fixed one lies in the moving one."""
    from_fixed, shape = _grid(fixed, moving, matrix)
    fixed_field, fixed_inside = fixed.orientations(from_fixed, shape)
    moving_field, moving_inside = moving.orientations(from_fixed @ matrix, shape)
    usable = cv2.blur((fixed_inside & moving_inside).astype(np.float32), (BLOCK_PX, BLOCK_PX)) > 0.6
    centres, found = [], []
    for y in range(REACH_PX, shape[0] - BLOCK_PX - REACH_PX + 1, BLOCK_PX):
        for x in range(REACH_PX, shape[1] - BLOCK_PX - REACH_PX + 1, BLOCK_PX):
            if not usable[y + BLOCK_PX // 2, x + BLOCK_PX // 2]:
                continue
            block = fixed_field[y : y + BLOCK_PX, x : x + BLOCK_PX]
            area = moving_field[y - REACH_PX : y + BLOCK_PX + REACH_PX, x - REACH_PX : x + BLOCK_PX + REACH_PX]
            shift = _peak(cv2.matchTemplate(area, block, cv2.TM_CCORR))
            if shift is not None:
                centres.append((x + (BLOCK_PX - 1) / 2, y + (BLOCK_PX - 1) / 2))
                found.append((centres[-1][0] + shift[0], centres[-1][1] + shift[1]))
    return BlockMatches(np.reshape(centres, (-1, 2)), np.reshape(found, (-1, 2)), from_fixed)


def _grid(fixed: View, moving: View, matrix: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """A grid over the overlap, on which the narrower of the two fields is GRID_PX across."""
    height, width = moving.image.shape
    corners = transform_points(matrix, np.array([(0, 0), (width, 0), (0, height), (width, height)], float))
    low = np.maximum(corners.min(axis=0), 0)
    high = np.minimum(corners.max(axis=0), fixed.image.shape[::-1])
    scale = GRID_PX / min(fixed.extent_px, moving.extent_px * scale_of(matrix))
    size = np.maximum(np.round((high - low) * scale / BLOCK_PX), 1).astype(int) * BLOCK_PX + 2 * REACH_PX
    return similarity(scale=scale, shift=size / 2 - scale * (low + high) / 2), (int(size[1]), int(size[0]))


def _peak(scores: np.ndarray) -> tuple[float, float] | None:
    """The shift of the highest score, between pixels by a parabola. None where a block has no detail."""
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if best < 1.0:
        return None
    return _summit(scores[y], x) - REACH_PX, _summit(scores[:, x], y) - REACH_PX


def _summit(scores: np.ndarray, index: int) -> float:
    if not 0 < index < len(scores) - 1:
        return float(index)
    before, best, after = scores[index - 1 : index + 2].tolist()
    return index + (after - before) / (4 * best - 2 * before - 2 * after + 1e-9)


def _consensus(matches: BlockMatches) -> np.ndarray:
    """The blocks that agree on one smooth map: affine by RANSAC, then bent a little, since the retina is curved."""
    shifts = matches.found - matches.centres
    within_reach = np.abs(shifts).max(axis=1, initial=0) < REACH_PX  # a peak on the rim of the search is no peak
    agree = np.zeros(len(shifts), bool)
    if within_reach.sum() < 4:
        return agree
    _, inliers = cv2.estimateAffine2D(
        matches.centres[within_reach],
        matches.found[within_reach],
        ransacReprojThreshold=TOLERANCE_PX,
        confidence=0.9999,
    )
    agree[within_reach] = inliers.ravel()
    x, y = ((matches.centres - matches.centres.mean(axis=0)) / (GRID_PX / 2)).T
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    stiffness = np.diag([1e-6, 1e-6, 1e-6, 0.2, 0.2, 0.2])
    for _ in range(4):
        weights = np.linalg.solve(terms[agree].T @ terms[agree] + stiffness, terms[agree].T @ shifts[agree])
        agree = within_reach & (np.linalg.norm(terms @ weights - shifts, axis=1) < TOLERANCE_PX)
    return agree


def _robust_affine(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least squares without the points that lie far off, such as those on the rim of a lesion that has grown."""
    matrix = fit_affine(source, target)
    for _ in range(3):
        errors = np.linalg.norm(transform_points(matrix, source) - target, axis=1)
        near = errors <= 3 * np.median(errors)
        matrix = fit_affine(source[near], target[near])
    return matrix
