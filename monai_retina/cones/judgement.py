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
_FEWEST_CELLS = 100
_FEW_PEAKS = 0.02  # in a cell
_MOSAIC_SCORES, _MOSAIC_LOG_ODDS = (0.6, 0.68), 7.0
"""Over this range of the peaks' local mean score, the evidence for a gradable cell grows to its most."""


@dataclass(frozen=True)
class Verdict:
    """What is known of the cells of one image.

    Attributes:
        gradable: The judge's probability, (rows, columns).
        kinds: One such map for each of `KINDS`.
        brightness: The mean of the normalised image.
    """

    gradable: np.ndarray
    kinds: np.ndarray
    brightness: np.ndarray


def cell_means(image: np.ndarray) -> np.ndarray:
    """The mean of a float32 or 8-bit image in each cell. Beyond its edge lies 0."""
    if any(side % CELL_PX for side in image.shape):
        image = np.pad(image, [(0, -side % CELL_PX) for side in image.shape])
    return cv2.resize(image, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)


def gradable_cells(verdicts: Mapping[str, Verdict], candidates: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """The probability that each cell is gradable.

    One clear image of a pair is enough, unless the peaks there are mostly marginal: then it shows no mosaic either.
    A dense mosaic of sure cones is evidence too, and outweighs a judge that hesitates. Few cones are none either way.

    Args:
        candidates: The peaks over `CANDIDATE_SCORE`, as rows of x, y and score.
        imaged: The share of each cell that shows retina.
    """
    maps = [verdict.gradable for verdict in verdicts.values()]
    best = np.maximum.reduce(maps)
    column, row = ((candidates[:, :2] + 0.5) // CELL_PX).astype(int).T
    index = np.ravel_multi_index((row, column), best.shape, mode="clip")
    total, count = (
        np.bincount(index, weights, best.size).reshape(best.shape).astype(np.float32)
        for weights in (candidates[:, 2], None)
    )

    def mean_score(window_cells: float, *, without_peaks: float) -> np.ndarray:
        return (_blur(total, window_cells) + _FEW_PEAKS * without_peaks) / (_blur(count, window_cells) + _FEW_PEAKS)

    if len(maps) > 1:
        best = np.where(mean_score(2.5, without_peaks=1) < SURE_SCORE, np.minimum.reduce(maps), best)
    sureness = np.minimum(mean_score(1.5, without_peaks=0) + 0.02, mean_score(4, without_peaks=0))
    evidence = np.interp(sureness, _MOSAIC_SCORES, (0, _MOSAIC_LOG_ODDS))
    # Peaks under a vessel may be sure too, but there they are fewer, or the image is darker, than around it.
    evidence *= np.interp(_blur(total, 1) / (_blur(total, 4) + 1e-6), (0.78, 0.92), (0, 1))
    if "confocal" in verdicts:
        shade = cv2.erode(_blur(verdicts["confocal"].brightness, 0.8), np.ones((3, 3), np.uint8))
        evidence *= np.interp(shade, (-0.55, -0.35), (0, 1))
    odds = best * np.exp(evidence, dtype=np.float32)
    return _without_islands(_blur(imaged * odds / (odds + 1 - best), 1) / (_blur(imaged, 1) + 1e-6), imaged)


def _without_islands(gradable: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    """A small clear spot amid retina that is not gradable is likelier to be chance."""
    _, parts, sizes, _ = cv2.connectedComponentsWithStats((gradable > 0.5).view(np.uint8))
    small = sizes[:, cv2.CC_STAT_AREA] < min(_FEWEST_CELLS, 0.02 * imaged.sum())
    small[0] = False
    return gradable * ~small[np.asarray(parts, np.intp)]


def _blur(cells: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(cells, (0, 0), sigma)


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
        f"only {gradable_percent:.1f}% of the retina is gradable: the rest is blurred, saturated, shadowed, noisy or "
        "unresolved"
    )


def marginal_doubt(scores: np.ndarray, most_percent: float) -> str:
    """`scores` are those of the peaks over `CANDIDATE_SCORE` on gradable retina."""
    marginal = np.count_nonzero(scores < SURE_SCORE)
    if marginal < FEWEST_MARGINAL or 100 * marginal <= most_percent * len(scores):
        return ""
    return f"{100 * marginal / len(scores):.0f}% of the possible cones are marginal, so the count may be far out"
