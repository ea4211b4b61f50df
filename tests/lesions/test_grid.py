import numpy as np
import pytest

from monai_retina.lesions.augment import random_view
from monai_retina.lesions.grid import FundusGrid, central_disc, working_grid


def lit(rows, columns):
    return np.random.default_rng(0).uniform(0.4, 0.6, (rows, columns)).astype(np.float32)


@pytest.mark.parametrize(
    ("image", "um_per_px", "shape"),
    [
        (lit(768, 768), 11.5, (384, 384)),
        (lit(400, 200), 11.5, (200, 100)),
        (lit(400, 200), None, (384, 192)),
        (np.pad(lit(768, 768), ((0, 100), (0, 0))), None, (384, 384)),
        (np.pad(lit(300, 300), 200), None, (384, 384)),
    ],
    ids=["30 degrees", "a crop", "no scale", "information bar", "black frame"],
)
def test_the_grid_follows_the_scale_or_else_the_picture(image, um_per_px, shape):
    assert working_grid(image, um_per_px, field_px=384).shape == shape


@pytest.mark.parametrize("image", [lit(1001, 777), np.pad(lit(200, 230), ((40, 9), (70, 30)))])
def test_a_mask_returns_to_its_place_with_its_area(image):
    y, x = np.indices(image.shape)
    mask = np.hypot(x - 150, y - 120) < 40
    grid = working_grid(image, None, field_px=384)
    back = grid.to_file(grid.from_file(mask)) > 0.5
    assert back.sum() == pytest.approx(mask.sum(), rel=0.01)
    assert np.argwhere(back).mean(axis=0) == pytest.approx([120, 150], abs=0.1)


def test_the_central_field_ignores_the_information_bar():
    disc = central_disc(np.pad(lit(768, 768), ((0, 100), (0, 0))), 0.75)
    assert disc.sum() == pytest.approx(np.pi * 288**2, rel=0.001)
    assert np.argwhere(disc).mean(axis=0) == pytest.approx([383.5, 383.5])


@pytest.mark.parametrize("seed", range(5))
def test_a_random_view_keeps_shapes_and_shows_the_images_middle(seed):
    matrix = random_view((60, 80), np.random.RandomState(seed), size_px=96, zoom=1.5, degrees=25)
    stretches = np.linalg.svd(matrix[:, :2], compute_uv=False)
    assert stretches[0] == pytest.approx(stretches[1])
    assert 1 / 1.5 <= stretches[0] <= 1.5
    assert matrix @ [40, 30, 1] == pytest.approx([48, 48], abs=48)


def test_a_point_returns_to_the_files_pixels():
    grid = FundusGrid((300, 400), (slice(20, 220), slice(100, 400)), (100, 150))
    assert grid.point_to_file((0, 10)) == (100.5, 40.5)
    assert grid.file_px_per_px == 2


def test_a_roi_narrows_the_grid_and_leaves_its_scale():
    roi = np.zeros((400, 400), bool)
    roi[100:300, 40:140] = True
    grid = working_grid(lit(400, 400), None, field_px=200, roi=roi)
    assert (grid.box, grid.shape) == (np.s_[100:300, 40:140], (100, 50))
