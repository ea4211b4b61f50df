"""Score a predicted lesion mask against a manual one, by pixels and by lesions."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from monai_retina.lesions.measures import find_lesions
from monai_retina.ratios import dice, pixel_area_mm2, ratio

# Each class runs from its first diameter up to its second. A lesion's is that of the circle with its area.
SIZES_UM = {"small": (0, 300), "medium": (300, 1000), "large": (1000, math.inf)}
RATES = ("accuracy", "sensitivity", "specificity", "dice")
PIXEL_COUNTS = ("tp_px", "fp_px", "fn_px", "tn_px")
LESION_COUNTS = tuple(
    f"{kind}_{size}lesions"
    for size in ("", *(f"{size}_" for size in SIZES_UM))
    for kind in ("manual", "found", "false")
)


def score_masks(
    manual: np.ndarray, predicted: np.ndarray, region: np.ndarray, *, um_per_px: float | None = None
) -> dict[str, float]:
    """Score the part of two boolean masks that lies in `region`.

    An eye without lesions has no sensitivity, and Dice 1 if none is predicted, else 0. A manual lesion is found
    when the prediction overlaps it; a predicted one is false when it overlaps no manual one.
    """
    manual, predicted = manual & region, predicted & region
    tp, manual_px, predicted_px, region_px = (
        int(np.count_nonzero(pixels)) for pixels in (manual & predicted, manual, predicted, region)
    )
    fp, fn = predicted_px - tp, manual_px - tp
    counts = (tp, fp, fn, region_px - tp - fp - fn)
    return {
        **_rates(*counts),
        "manual_area_px": manual_px,
        "predicted_area_px": predicted_px,
        "manual_area_mm2": manual_px * pixel_area_mm2(um_per_px),
        "predicted_area_mm2": predicted_px * pixel_area_mm2(um_per_px),
        **dict(zip(PIXEL_COUNTS, counts, strict=True)),
        **dict(zip(LESION_COUNTS, _count_lesions(manual, predicted, um_per_px), strict=True)),
    }


def pool_scores(scores: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return the rates over all pixels of all images, and the lesion counts' totals.

    Totals by size are NaN unless every image has a scale.
    """
    totals = {column: sum(score[column] for score in scores) for column in PIXEL_COUNTS + LESION_COUNTS}
    return _rates(*(totals[column] for column in PIXEL_COUNTS)) | {column: totals[column] for column in LESION_COUNTS}


def _rates(tp: float, fp: float, fn: float, tn: float) -> dict[str, float]:
    pixels = tp + fp + fn + tn
    return {
        "accuracy": ratio(tp + tn, pixels),
        "sensitivity": ratio(tp, tp + fn),
        "specificity": ratio(tn, tn + fp),
        "dice": dice(tp, fp, fn) if pixels else math.nan,
    }


def _count_lesions(manual: np.ndarray, predicted: np.ndarray, um_per_px: float | None) -> list[float]:
    """Return the counts in the order of LESION_COUNTS."""
    drawn, detected = find_lesions(manual), find_lesions(predicted)
    areas_px = (drawn.area_px, drawn.area_px[drawn.touching(predicted)], detected.area_px[~detected.touching(manual)])
    counts: list[float] = [len(areas) for areas in areas_px]
    if not um_per_px:
        return counts + [math.nan] * (len(counts) * len(SIZES_UM))
    diameters_um = [2 * np.sqrt(areas / math.pi) * um_per_px for areas in areas_px]
    return counts + [
        int(((diameters >= least) & (diameters < most)).sum())
        for least, most in SIZES_UM.values()
        for diameters in diameters_um
    ]
