import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from monai_retina.lesions.cleanup import close_mask, fill_holes, open_mask, unsupported

MASKS = arrays(bool, st.tuples(st.integers(1, 14), st.integers(1, 14)), fill=st.nothing())


def test_one_supported_pixel_saves_its_whole_lesion():
    chance = np.array([[0.6, 0.95, 0.1, 0.6, 0.8]])
    assert unsupported(chance > 0.5, chance > 0.9).tolist() == [[False, False, False, True, True]]


def test_small_holes_fill_and_spared_islands_stay():
    mask = np.zeros((30, 30), bool)
    mask[2:28, 2:28] = True
    mask[5:7, 5:7] = mask[12:17, 12:17] = False
    assert [26**2 - fill_holes(mask, area).sum() for area in (3, 4, 24, 25)] == [29, 25, 25, 0]


@given(MASKS)
def test_filling_every_hole_agrees_with_scipy(mask):
    assert np.array_equal(fill_holes(mask, math.inf), ndimage.binary_fill_holes(mask))


@given(MASKS, st.integers(0, 3))
def test_opening_only_removes_and_closing_only_adds(mask, radius):
    assert not (open_mask(mask, radius) & ~mask).any()
    assert not (mask & ~close_mask(mask, radius)).any()


def test_opening_removes_a_speck_and_closing_bridges_a_crack_but_not_to_the_edge():
    mask = np.zeros((20, 20), bool)
    mask[1:10, 1:19] = mask[15, 15] = True
    mask[:, 9] = False
    assert not open_mask(mask, 1)[15, 15]
    assert open_mask(mask, 1)[5, 5]
    assert close_mask(mask, 1)[5, 9]
    assert not close_mask(mask, 2)[0].any()
