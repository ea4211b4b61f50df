from dataclasses import replace

import numpy as np
import pytest

from monai_retina.cones.contrast import normalise_contrast
from monai_retina.cones.grid import ConeGrid, is_split_along_y, working_grid
from monai_retina.cones.peaks import find_peaks, heat_map
from monai_retina.cones.simulator import KINDS, simulate_pair


@pytest.mark.parametrize("um_per_px", [None, 0.2, 0.5, 1.2])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_spot_keeps_its_place_through_cropping_and_resampling(um_per_px, transposed):
    imaged = np.zeros((120, 200), bool)
    imaged[10:101, 33:190] = True
    spot = np.array([[141.3, 52.8]])
    grid = working_grid(imaged, um_per_px, working_um_per_px=0.47, kept_um_per_px=(0.41, 0.57))
    grid = replace(grid, transposed=transposed)
    assert grid.resample(imaged).shape == grid.shape
    found = find_peaks(grid.resample(heat_map(spot, np.array([4.0]), imaged.shape)), threshold=0.5)[:, :2]
    np.testing.assert_allclose(grid.to_file(found), spot, atol=0.3)
    np.testing.assert_allclose(grid.to_file(grid.from_file(spot)), spot)


def test_contrast_ignores_brightness_gain_and_margins():
    image = np.random.default_rng(0).uniform(0.2, 0.8, (90, 130)).astype(np.float32)
    plain = normalise_contrast(image)
    np.testing.assert_allclose(normalise_contrast(0.1 * image + 0.5), plain, atol=1e-3)
    valid = np.ones(image.shape, bool)
    valid[:, :40] = False
    masked = normalise_contrast(image * valid, valid)
    assert not masked[:, :40].any()
    np.testing.assert_allclose(masked[:, 40:], plain[:, 40:], atol=0.15)
    assert not normalise_contrast(np.full((20, 30), 0.4, np.float32)).any()


def test_the_split_axis_is_found_whatever_the_black_gaps():
    image = simulate_pair(KINDS["healthy"], (200, 200), np.random.default_rng(0)).images["split"] / np.float32(255)
    image[np.arange(200) % 30 < 10] = 0
    whole = ConeGrid((0, 0, 200, 200), (200, 200))
    assert not is_split_along_y(image, whole)
    assert is_split_along_y(image.T, whole)
