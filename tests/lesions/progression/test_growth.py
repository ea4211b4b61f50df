import math

import numpy as np
import pytest
from scipy import stats

from monai_retina.lesions.progression.growth import find_spurts, slope_per_year


def test_the_slope_and_its_interval_are_those_of_linear_regression():
    days, areas = np.array([0.0, 100, 365, 500, 900]), np.array([1.0, 1.4, 1.9, 2.6, 3.3])
    line = stats.linregress(days / 365.25, areas)
    margin = stats.t.ppf(0.975, 3) * line.stderr
    assert slope_per_year(days, areas) == pytest.approx((line.slope, line.slope - margin, line.slope + margin))


def test_two_visits_give_no_interval_and_one_gives_no_slope():
    assert slope_per_year(np.array([0, 730.5]), np.array([1.0, 4])) == pytest.approx(
        (1.5, math.nan, math.nan), nan_ok=True
    )
    assert math.isnan(slope_per_year(np.zeros(1), np.ones(1)).value)


@pytest.mark.parametrize(
    ("visits", "change", "expected"),
    [(slice(12, None), 1, [12]), (slice(19, None), 1, [19]), (12, 1, []), (12, -1, []), (12, 0, [])],
)
def test_only_a_lasting_leap_is_a_spurt(visits, change, expected):
    areas = 5 + 0.05 * np.arange(20) + np.random.default_rng(0).normal(0, 0.02, 20)
    areas[visits] += change
    found = find_spurts(np.full(19, 30), np.diff(areas) / 30, areas[1:])
    assert (np.flatnonzero(found) + 1).tolist() == expected
