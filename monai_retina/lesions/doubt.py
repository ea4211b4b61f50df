"""When an outline of atrophy should not be trusted. Each rule returns its reason, or None."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monai_retina.lesions.cleanup import open_mask
from monai_retina.ratios import pixel_area_mm2

KNOWN_MODALITIES = ("ir", "af")
"""The modalities whose look, fovea and disc the shipped weights know."""
APPEARANCES = (*KNOWN_MODALITIES, "other")

SURE, POSSIBLE = 0.8, 0.2
"""The probabilities that give an area's low and high bound."""
NEGLIGIBLE_MM2 = 0.2
"""What both limits allow beyond their share of the area, so that an eye with next to nothing passes."""
DISPUTED_SHARE = 0.07
DISPUTED_RADIUS_UM = 90.0
"""A difference narrower than twice this is not a dispute: the coarser model cannot see it."""
BOUNDS_SHARE = 0.3
SATURATED_SHARE = 0.3
UNLIKELY = 0.1
DARK_ROI = 0.6


@dataclass(frozen=True)
class AreaBounds:
    """An outline's area, the part of it that is surely lesion, and all that may be. This is no confidence interval."""

    low_mm2: float
    area_mm2: float
    high_mm2: float


def area_bounds(probability: np.ndarray, mask: np.ndarray, region: np.ndarray, um_per_px: float | None) -> AreaBounds:
    """Bounds that always hold the area of `mask` within `region`. All are (H, W). Without a scale they are NaN."""
    parts = (mask & (probability >= SURE), mask, mask | (probability > POSSIBLE))
    return AreaBounds(*(np.count_nonzero(part & region) * pixel_area_mm2(um_per_px) for part in parts))


def wide_bounds(bounds: AreaBounds) -> str | None:
    if bounds.high_mm2 - bounds.low_mm2 > BOUNDS_SHARE * bounds.area_mm2 + NEGLIGIBLE_MM2:
        return "the model is unsure of much of the outline, so the area's bounds are wide"
    return None


def disputed_mm2(first: np.ndarray, second: np.ndarray, um_per_px: float) -> float:
    """The area that one boolean mask has and the other lacks, without slivers along borders and the smallest spots."""
    radius_px = round(DISPUTED_RADIUS_UM / um_per_px)
    disputed = open_mask(first & ~second, radius_px) | open_mask(second & ~first, radius_px)
    return np.count_nonzero(disputed) * pixel_area_mm2(um_per_px)


def disagreement(first: np.ndarray, second: np.ndarray, um_per_px: float) -> str | None:
    """Judge the two models' own boolean masks. Next to nothing in both is agreement."""
    either_mm2 = np.count_nonzero(first | second) * pixel_area_mm2(um_per_px)
    if disputed_mm2(first, second, um_per_px) > DISPUTED_SHARE * either_mm2 + NEGLIGIBLE_MM2:
        return "the two models disagree on where the atrophy is"
    return None


def saturation(modality: str, image: np.ndarray, field: np.ndarray) -> str | None:
    """Judge how much of the retina is at the image's top level, which some devices put a little under white.

    Args:
        modality: The image's column, for the message.
        image: (H, W) or (H, W, 3), from 0 to 1, before any resampling.
        field: (H, W), true on the retina that is analysed.
    """
    values = _grey(image, field)
    share = np.mean(values >= 0.99 * np.percentile(values, 98)) if values.size else 0.0
    return f"{share:.0%} of the {modality} image is saturated" if share > SATURATED_SHARE else None


def wrong_appearance(modality: str, probabilities: Sequence[float] | np.ndarray) -> str | None:
    """Judge the probability of each of `APPEARANCES` for the image in a column. NaN, for no image, passes."""
    if modality not in KNOWN_MODALITIES or not probabilities[APPEARANCES.index(modality)] < UNLIKELY:
        return None
    likeliest = APPEARANCES[int(np.argmax(probabilities))]
    if likeliest in KNOWN_MODALITIES:
        return f"the image in the {modality} column looks like {likeliest}"
    return f"the {modality} image does not look like a fundus, or shows too little of one"


def dark_roi(image: np.ndarray, field: np.ndarray, roi: np.ndarray) -> str | None:
    """Brightness is taken relative to the `roi`, so one that holds little but dark atrophy would look healthy."""
    inside = _grey(image, field & roi)
    if inside.size and np.percentile(inside, 80) < DARK_ROI * np.percentile(_grey(image, field), 80):
        return "the roi holds too little well-lit retina to judge brightness by: draw it wider"
    return None


def _grey(image: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The brightness of every other row's and column's pixel within a mask."""
    values = image[::2, ::2][where[::2, ::2]]
    return values if values.ndim == 1 else values.mean(axis=1)
