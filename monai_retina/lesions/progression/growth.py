"""Growth per year from a series of areas, and the visits at which it leaps."""

import math
from typing import NamedTuple

import numpy as np

DAYS_PER_YEAR = 365.25
# Over fewer days, growth is smaller than the error of an outline. Over more, a year has been mistyped.
SPAN_DAYS = (60, 50 * DAYS_PER_YEAR)
LEAST_INTERVALS_FOR_SPURTS = 4


class Slope(NamedTuple):
    """A change per year with its 95% confidence interval."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def over(self, divisor: float) -> "Slope":
        return Slope(*(each / divisor for each in self)) if divisor > 0 else Slope()


def span_fault(days: float) -> str:
    """Why visits that span these days give no yearly rate, if they do not."""
    if days < SPAN_DAYS[0]:
        return f"The visits span {days:.0f} days, and a yearly rate needs {SPAN_DAYS[0]}. Check the dates."
    if days > SPAN_DAYS[1]:
        return f"The visits span {days / DAYS_PER_YEAR:.0f} years, so no yearly rate is given. Check the dates."
    return ""


def slope_per_year(days: np.ndarray, values: np.ndarray) -> Slope:
    """The least-squares slope, which for two visits is their difference over their time. The interval needs three."""
    if len(days) < 2 or span_fault(np.ptp(days)):
        return Slope()
    years, change = (days - days.mean()) / DAYS_PER_YEAR, values - values.mean()
    slope = float(years @ change / (years @ years))
    if len(days) == 2:
        return Slope(slope)
    from scipy.special import stdtrit

    freedom = len(days) - 2
    error = math.sqrt(np.sum((change - slope * years) ** 2) / freedom / (years @ years))
    margin = float(stdtrit(freedom, 0.975)) * error
    return Slope(slope, slope - margin, slope + margin)


def find_spurts(days: np.ndarray, rates_per_day: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Say for each interval between visits whether the lesions grew far faster in it than usual, and stayed so.

    A spurt is at least three times the median rate. The area that it adds beyond that rate is at least 2% of the
    lesion and five robust standard deviations, and over half of it lasts: one bad mask is a spike and not a spurt.

    Args:
        days: The length of each interval.
        areas: The lesion area at the end of each.
    """
    if len(days) < LEAST_INTERVALS_FOR_SPURTS:
        return np.zeros(len(days), bool)
    usual = max(float(np.median(rates_per_day)), 0.0)
    excess = (rates_per_day - usual) * days
    noise = 1.4826 * np.median(np.abs(excess))
    level = np.append(0, np.cumsum(excess))
    lasting = np.array(
        [level[end : end + 2].min() - level[max(end - 2, 0) : end].max() for end in range(1, len(level))]
    )
    return (rates_per_day > 3 * usual) & (excess > np.maximum(5 * noise, 0.02 * areas)) & (lasting > excess / 2)
