import datetime
import math
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from monai_retina.alignment.geometry import similarity, transform_points
from monai_retina.lesions.progression import Visit, follow_eye
from monai_retina.lesions.simulator import simulate_eye

UM_PER_PX = 20.0
DISC = [(200.3, 190.4, 1.0)]


@cache
def retina(seed=1):
    return simulate_eye(np.random.default_rng(seed), size=384, kind="healthy").visit().ir / np.float32(255)


def visit(year, discs=DISC, *, zoom=1.0, degrees=0.0, shift=(0, 0), columns=None, seed=1, **changes):
    """A view of one retina with discs of (x, y, radius in mm). `columns` is how much of it was imaged."""
    side = round(384 * zoom)
    matrix = similarity(scale=zoom, degrees=degrees, shift=np.add(shift, side / 2)) @ similarity(shift=(-192, -192))
    image = cv2.warpAffine(retina(seed), matrix[:2], (side, side))
    image[:, columns or side :] = 0
    y, x = np.ogrid[:side, :side]
    mask = np.zeros((side, side), bool)
    for *centre, radius_mm in discs:
        column, row = transform_points(matrix, np.array(centre))
        mask |= np.hypot(x - column, y - row) < radius_mm * 1000 / UM_PER_PX * zoom
    region = image > 0
    date = datetime.date(2021 + year, 1, 1)
    return replace(Visit(f"v{year}", date, image, mask & region, region, UM_PER_PX / zoom, ("ir",), "label"), **changes)


def column(progression, name):
    return [progression.visits[row_id][name] for row_id in sorted(progression.visits)]


@pytest.mark.parametrize("zoom", [1, 2, 0.75])
def test_a_disc_that_grows_by_a_tenth_gives_the_known_rates_in_any_order(zoom):
    result = follow_eye([visit(1, [(200.3, 190.4, 1.1)], zoom=zoom, degrees=7, shift=(15, -9)), visit(0)])
    assert result.eye["growth_mm2_per_year"] == pytest.approx(0.6597, rel=0.01)
    assert result.eye["sqrt_growth_mm_per_year"] == pytest.approx(0.1772, rel=0.01)
    assert result.eye["perimeter_adjusted_growth_mm_per_year"] == pytest.approx(0.1, rel=0.01)
    assert result.visits["v1"]["new_area_mm2"] == pytest.approx(0.6597, rel=0.02)
    assert result.visits["v1"]["rate_mm2_per_day"] == pytest.approx(0.6597 / 365, rel=0.01)
    assert column(result, "flags") == ["", ""]


def test_a_lesion_once_seen_stays_in_the_cumulative_area_and_is_new_only_once():
    spot = [*DISC, (100, 100, 0.3)]
    result = follow_eye([visit(0), visit(1, spot, degrees=3), visit(2, shift=(8, 8)), visit(3, spot)])
    assert column(result, "area_mm2") == pytest.approx(math.pi * np.array([1, 1.09, 1, 1.09]), rel=0.01)
    assert column(result, "cumulative_area_mm2") == pytest.approx(math.pi * np.array([1, 1.09, 1.09, 1.09]), rel=0.02)
    assert column(result, "new_lesions")[1:] == [1, 0, 0]


@pytest.mark.parametrize("narrow", [0, 1, 2])
def test_a_narrow_field_is_neither_growth_nor_shrinkage(narrow):
    discs = [*DISC, (300, 100, 0.3)]
    result = follow_eye(
        [visit(year, discs, degrees=year, columns=220 if year == narrow else None) for year in range(3)]
    )
    assert column(result, "rate_mm2_per_day")[1:] == pytest.approx([0, 0], abs=0.03 / 365)
    assert column(result, "new_area_mm2")[1:] == pytest.approx([0, 0], abs=0.06)
    assert result.eye["growth_mm2_per_year"] == pytest.approx(0, abs=0.02)
    assert (result.eye["new_lesions"], result.eye["visits_used"]) == (0, 2)
    assert "field" in result.visits[f"v{narrow}"]["flags"]


def test_the_cut_edge_of_a_lesion_is_no_part_of_its_growing_border():
    result = follow_eye([visit(0), visit(1, [(200.3, 190.4, 1.1)], columns=201)])
    assert result.eye["growth_mm2_per_year"] == pytest.approx(0.33, rel=0.03)
    assert result.eye["perimeter_adjusted_growth_mm_per_year"] == pytest.approx(0.1, rel=0.04)


@pytest.mark.parametrize("stranger", [0, 1, 2])
def test_a_visit_of_another_eye_spoils_no_other(stranger):
    visits = [visit(year, [(200.3, 190.4, 1 + year / 10)], seed=5 if year == stranger else 1) for year in range(3)]
    result = follow_eye(visits)
    assert column(result, "status") == ["failed" if year == stranger else "ok" for year in range(3)]
    assert result.eye == pytest.approx(follow_eye(visits[:stranger] + visits[stranger + 1 :]).eye, nan_ok=True)


def test_a_visit_beyond_the_baseline_goes_through_its_neighbour():
    right = visit(2)
    right.image[:, :200] = right.region[:, :200] = right.mask[:, :200] = 0
    assert column(follow_eye([visit(0, columns=190), visit(1), right]), "status") == ["ok"] * 3


@pytest.mark.parametrize("wrong", [0, 2])
def test_a_scale_that_the_others_contradict_is_flagged_and_replaced(wrong):
    result = follow_eye(
        [visit(year, zoom=2, um_per_px=UM_PER_PX) if year == wrong else visit(year) for year in range(3)]
    )
    assert column(result, "area_mm2") == pytest.approx([math.pi] * 3, rel=0.01)
    assert ["contradicted" in flags for flags in column(result, "flags")] == [year == wrong for year in range(3)]


def test_a_slightly_contradicted_scale_is_kept_beside_the_registered_area():
    cells = follow_eye([visit(0), visit(1, zoom=1.04, um_per_px=UM_PER_PX)]).visits["v1"]
    assert (cells["area_mm2"], cells["registered_area_mm2"]) == pytest.approx((math.pi * 1.04**2, math.pi), rel=0.01)
    assert "contradicted" in cells["flags"]


def test_without_a_scale_growth_is_in_baseline_pixels():
    result = follow_eye([visit(0, um_per_px=None), visit(1, [(200.3, 190.4, 1.1)], zoom=2, um_per_px=None)])
    assert all(math.isnan(value) for name, value in result.eye.items() if "_mm" in name)
    assert all(math.isnan(value) for name, value in result.visits["v1"].items() if "_mm" in name)
    assert result.eye["growth_px_per_year"] == pytest.approx(0.6597 / 0.02**2, rel=0.01)


def test_a_second_visit_on_one_date_is_measured_but_does_not_count():
    result = follow_eye([visit(0), visit(1), visit(1, [(200.3, 190.4, 1.5)], id="v1b")])
    assert ["same date" in message for message in column(result, "message")] == [False, True, True]
    assert math.isnan(result.visits["v1b"]["rate_mm2_per_day"])
    assert (result.eye["growth_mm2_per_year"], result.eye["visit_ids"]) == (0, "v0; v1")


def test_changes_of_modality_and_source_and_shrinkage_are_flagged():
    later = visit(1, [(200.3, 190.4, 0.8)], modalities=("af",), source="bundle")
    flags = follow_eye([visit(0), later]).visits["v1"]["flags"]
    assert all(words in flags for words in ("from ir to af", "from label to bundle", "shrank"))
