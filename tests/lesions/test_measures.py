import math

import numpy as np
import pytest
from skimage.measure import perimeter_crofton

from monai_retina.lesions.measures import drop_small_lesions, find_lesions, measure_lesions, perimeters_px

FRAME = np.ones((300, 400), bool)


def disc(x, y, radius):
    rows, columns = np.indices(FRAME.shape)
    return np.hypot(columns - x, rows - y) <= radius


def test_a_disc_of_one_millimetre():
    together, _ = measure_lesions(disc(250, 150, 100), FRAME, 10, fovea=(100, 150))
    expected = {
        "area_mm2": math.pi,
        "sqrt_area_mm": math.sqrt(math.pi),
        "perimeter_mm": 2 * math.pi,
        "circularity": 1,
        "foveal_distance_mm": 0.5,
        "lesions": 1,
        "lesions_at_edge": 0,
    }
    assert {name: together[name] for name in expected} == pytest.approx(expected, rel=0.01)


def test_a_spared_island_is_no_area_and_its_border_counts():
    ring = disc(200, 150, 100) & ~disc(200, 150, 50)
    together, _ = measure_lesions(ring, FRAME, 10, fovea=(200, 150))
    assert together["area_mm2"] == pytest.approx(0.75 * math.pi, rel=0.01)
    assert together["perimeter_mm"] == pytest.approx(3 * math.pi, rel=0.01)
    assert together["foveal_distance_mm"] == pytest.approx(0.5, rel=0.01)


def test_perimeters_agree_with_scikit_image():
    lesions = find_lesions(np.random.default_rng(0).random((30, 40)) < 0.3)
    expected = [perimeter_crofton(lesions.labels == number) for number in range(1, len(lesions.area_px) + 1)]
    np.testing.assert_allclose(perimeters_px(lesions), expected)


def test_single_lesions_come_largest_first_and_add_up():
    mask = disc(50, 40, 10) | disc(250, 150, 60) | disc(399, 280, 5)
    together, singles = measure_lesions(mask, FRAME, 10, fovea=(250, 160))
    assert [(lesion["y"], lesion["at_edge"]) for lesion in singles] == [(150, 0), (40, 0), (280, 1)]
    assert together["foveal_distance_mm"] == singles[0]["foveal_distance_mm"] == 0
    for name in ("area_mm2", "perimeter_mm"):
        assert sum(lesion[name] for lesion in singles) == pytest.approx(together[name])


def test_the_region_cuts_a_lesion_and_hides_a_fovea():
    region = FRAME.copy()
    region[:, 200:] = False
    together, _ = measure_lesions(disc(199.5, 150, 100), region, 10, fovea=(210, 150))
    assert together["area_mm2"] == pytest.approx(math.pi / 2, rel=0.01)
    assert together["lesions_at_edge"] == 1
    assert math.isnan(together["foveal_distance_mm"])


def test_an_eye_without_lesions():
    together, singles = measure_lesions(~FRAME, FRAME, 10, fovea=(200, 150))
    assert (together["area_mm2"], together["perimeter_mm"], together["lesions"], singles) == (0, 0, 0, [])
    assert math.isnan(together["circularity"]) and math.isnan(together["foveal_distance_mm"])


def test_lesions_that_meet_at_a_corner_are_one():
    mask = np.eye(6, dtype=bool)
    mask[0, 5] = True
    np.testing.assert_array_equal(drop_small_lesions(mask, 6), np.eye(6, dtype=bool))
