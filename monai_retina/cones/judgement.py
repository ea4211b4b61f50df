"""From the judge's maps and the detector's peaks to the gradable map, and the reasons to doubt a result."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

CELL_PX = 8
"""The side of the squares that the judge answers for."""
MODALITIES = ("confocal", "split")
KINDS = (*MODALITIES, "fundus")

CANDIDATE_SCORE, SURE_SCORE = 0.12, 0.5
"""A peak between the two is marginal."""
FEWEST_MARGINAL = 6
_CLEAR_MEAN_SCORE = 0.5
_WINDOW_CELLS = 2.5


@dataclass(frozen=True)
class Verdict:
    """The judge's probabilities for the cells of one image: `gradable` (rows, columns), and one such for each kind."""

    gradable: np.ndarray
    kinds: np.ndarray


def gradable_cells(verdicts: Mapping[str, Verdict], candidates: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """The probability that each cell is gradable, given the peaks over `CANDIDATE_SCORE` as rows of x, y and score.

    One clear image of a pair is enough, unless the peaks there are mostly marginal: then it shows no mosaic either.
    `imaged` is the share of each cell that shows retina.
    """
    maps = [verdict.gradable for verdict in verdicts.values()]
    best, worst = np.maximum.reduce(maps), np.minimum.reduce(maps)
    if len(maps) > 1:
        best = np.where(_mean_score(candidates, best.shape) < _CLEAR_MEAN_SCORE, worst, best)
    return cv2.GaussianBlur(best * imaged, (0, 0), 0.8) / (cv2.GaussianBlur(imaged, (0, 0), 0.8) + 1e-6)


def _mean_score(candidates: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The mean score of the peaks around each cell. Where there are next to none, it tends to 1."""
    column, row = ((candidates[:, :2] + 0.5) // CELL_PX).astype(int).T
    index = np.ravel_multi_index((row, column), shape, mode="clip")
    total, count = (
        cv2.GaussianBlur(np.bincount(index, weights, shape[0] * shape[1]).reshape(shape) + 0.01, (0, 0), _WINDOW_CELLS)
        for weights in (candidates[:, 2], np.ones(len(index)))
    )
    return total / count


def kind_doubt(modality: str, verdict: Verdict, imaged: np.ndarray) -> str:
    """Why an image is not what its column says, or nothing. `imaged` is the share of each cell that counts."""
    if (verdict.kinds[KINDS.index("fundus")] * imaged).sum() > 0.6 * imaged.sum():
        return f"the {modality} image looks like a fundus picture, not adaptive optics"
    (other,) = set(MODALITIES) - {modality}
    # Confocal and split can be told apart only where cells show.
    clear = imaged * (verdict.gradable > 0.5)
    if clear.sum() > 0.25 * imaged.sum() and (verdict.kinds[KINDS.index(other)] * clear).sum() > 0.7 * clear.sum():
        return f"the {modality} image looks like a {other} image: check the columns"
    return ""


def coverage_doubt(gradable_percent: float, least_percent: float) -> str:
    if not gradable_percent < least_percent:
        return ""
    return (
        f"only {int(gradable_percent)}% of the retina is gradable: the rest is blurred, saturated, shadowed, noisy or "
        "unresolved"
    )


def marginal_doubt(scores: np.ndarray, most_percent: float) -> str:
    """`scores` are those of the peaks over `CANDIDATE_SCORE` on gradable retina."""
    marginal = np.count_nonzero(scores < SURE_SCORE)
    if marginal < FEWEST_MARGINAL or 100 * marginal <= most_percent * len(scores):
        return ""
    return f"{100 * marginal / len(scores):.0f}% of the possible cones are marginal, so the count may be far out"
