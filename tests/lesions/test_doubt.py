import math

import numpy as np
import pytest

from monai_retina.lesions import doubt

FIELD = np.ones((300, 300), bool)
RAMP = np.tile(np.linspace(0.2, 0.9, 300, dtype=np.float32), (300, 1))
UM_PER_PX = 20


def disc(radius_px, x=150):
    rows, columns = np.indices(FIELD.shape)
    return np.hypot(columns - x, rows - 150) < radius_px


def test_bounds_are_the_sure_and_the_possible_area_within_the_region():
    probability, region = np.array([[0.9, 0.6, 0.3, 0.1, 0.9]]), np.array([[True] * 4 + [False]])
    assert doubt.area_bounds(probability, probability > 0.5, region, 1000) == doubt.AreaBounds(1, 2, 3)
    assert math.isnan(doubt.area_bounds(probability, probability > 0.5, region, None).low_mm2)


def test_bounds_hold_an_area_that_cleaning_changed():
    bounds = doubt.area_bounds(np.zeros((2, 2)), FIELD[:2, :2], FIELD[:2, :2], 1000)
    assert bounds == doubt.AreaBounds(0, 4, 4)


@pytest.mark.parametrize(
    ("areas", "wide"), [((9.5, 10, 10.5), False), ((6, 10, 12), True), ((0, 0, 0.04), False), ((0, 0, 2), True)]
)
def test_wide_bounds(areas, wide):
    assert bool(doubt.wide_bounds(doubt.AreaBounds(*areas))) == wide


@pytest.mark.parametrize(
    ("first", "second", "disagree"),
    [
        (disc(60), disc(57), False),
        (disc(0), disc(0), False),
        (disc(5), disc(0), False),
        (disc(60), disc(42), True),
        (disc(0), disc(25), True),
        (disc(40, x=80), disc(40, x=220), True),
    ],
)
def test_disagreement(first, second, disagree):
    assert bool(doubt.disagreement(first, second, UM_PER_PX)) == disagree


def test_saturation_is_found_under_white_and_under_lettering():
    assert doubt.saturation("af", RAMP, FIELD) is None
    clipped = RAMP.clip(max=0.55)
    clipped[:2, :20] = 1
    assert doubt.saturation("af", clipped, FIELD) == "51% of the af image is saturated"
    assert doubt.saturation("af", clipped, FIELD & (RAMP < 0.5)) is None


@pytest.mark.parametrize(
    ("modality", "probabilities", "reason"),
    [
        ("ir", (0.4, 0.6, 0), None),
        ("ir", (0.01, 0.99, 0), "the image in the ir column looks like af"),
        ("af", (0, 0.01, 0.99), "the af image does not look like a fundus, or shows too little of one"),
        ("af", (math.nan,) * 3, None),
        ("color", (0, 0, 1), None),
    ],
)
def test_appearance(modality, probabilities, reason):
    assert doubt.wrong_appearance(modality, probabilities) == reason


def test_a_roi_within_dark_atrophy_is_doubted():
    image = np.where(disc(60), 0.2, 0.7)
    assert "draw it wider" in doubt.dark_roi(image, FIELD, disc(62))
    assert doubt.dark_roi(image, FIELD, disc(90)) is None
