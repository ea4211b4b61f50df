"""Ratios, with one rule for those that are undefined."""

import math


def ratio(numerator: float, denominator: float) -> float:
    """Divide, giving NaN where the denominator is 0."""
    return numerator / denominator if denominator else math.nan


def pixel_area_mm2(um_per_px: float | None) -> float:
    """Return one pixel's area, or NaN without a scale."""
    return (um_per_px / 1000) ** 2 if um_per_px else math.nan


def dice(matched: float, false: float, missed: float) -> float:
    """Return Dice's coefficient, which is 1 where nothing was there and nothing was found."""
    total = 2 * matched + false + missed
    return 2 * matched / total if total else 1.0
