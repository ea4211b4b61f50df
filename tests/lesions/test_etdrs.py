import math

import numpy as np
import pytest

from monai_retina.lesions.etdrs import COLUMNS, sector_areas

FRAME = np.ones((560, 600), bool)


def areas(mask=FRAME, region=FRAME, um_per_px=11.5, fovea=(300, 280), eye="OD"):
    return sector_areas(mask, region, um_per_px, fovea=fovea, eye=eye)


def unknown(sectors):
    return {name.removeprefix("etdrs_").removesuffix("_mm2") for name, area in sectors.items() if math.isnan(area)}


def test_sector_areas():
    assert list(areas().values()) == pytest.approx([0.7854] + [1.5708] * 4 + [5.3014] * 4, rel=0.01)


@pytest.mark.parametrize(
    ("x", "y", "eye", "sector"),
    [
        (400, 280, "OD", "inner_nasal"),
        (400, 280, "OS", "inner_temporal"),
        (100, 280, "OS", "outer_nasal"),
        (300, 80, "OS", "outer_superior"),
        (300, 380, "", "inner_inferior"),
        (310, 280, "OD", "centre"),
    ],
)
def test_which_sector(x, y, eye, sector):
    mask = ~FRAME
    mask[y, x] = True
    assert [name for name, area in areas(mask, eye=eye).items() if area > 0] == [f"etdrs_{sector}_mm2"]


def test_unseen_sectors_do_not_pass_as_zero():
    region = FRAME.copy()
    region[:40] = False
    assert unknown(areas(~FRAME, region)) == {"outer_superior"}
    assert unknown(areas(~FRAME, fovea=(380, 280))) == {"outer_nasal"}
    for lacking in ({"fovea": (-900, 280)}, {"fovea": None}, {"um_per_px": None}):
        assert len(unknown(areas(**lacking))) == len(COLUMNS)


def test_nasal_and_temporal_need_the_eye():
    assert unknown(areas(eye="")) == {"inner_nasal", "inner_temporal", "outer_nasal", "outer_temporal"}
