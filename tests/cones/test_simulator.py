from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from monai_retina.cones.simulator import KINDS, simulate_pair
from monai_retina.cones.simulator.mosaic import grow_mosaic
from monai_retina.cones.simulator.textures import sample, spots

SHAPE = (150, 220)


def simulate(kind, seed=0, **options):
    return simulate_pair(kind, SHAPE, np.random.default_rng(seed), **options)


def spacing_px(points):
    return np.median(KDTree(points).query(points, k=[2])[0])


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_is_repeatable_and_fills_a_non_square_image(name):
    pair, again = simulate(KINDS[name]), simulate(KINDS[name])
    assert (pair.cones >= 0).all() and (pair.cones <= (219, 149)).all()
    for modality in ("confocal", "split"):
        image = pair.images[modality]
        assert image.shape == SHAPE and image.dtype == np.uint8 and image.min() > 0
        np.testing.assert_array_equal(image, again.images[modality])


@pytest.mark.parametrize(("spacing_um", "um_per_px"), [(2.0, 0.5), (6.0, 0.25), (8.0, 1.0)])
def test_healthy_density_is_that_of_a_hexagonal_mosaic(spacing_um, um_per_px):
    cones = simulate(replace(KINDS["healthy"], spacing_um=(spacing_um, spacing_um)), um_per_px=um_per_px).cones
    wanted_px = spacing_um / um_per_px
    assert len(cones) == pytest.approx(149 * 219 / (0.866 * wanted_px**2), rel=0.15)
    assert spacing_px(cones) == pytest.approx(wanted_px, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_healthy_cones_are_bright_in_confocal_and_bright_on_the_right_in_split(seed):
    pair = simulate(KINDS["healthy"], seed)
    step = np.array([0.25 * spacing_px(pair.cones), 0])
    confocal, split = pair.images["confocal"], pair.images["split"]
    assert np.mean(sample(confocal, pair.cones) > sample(confocal, pair.cones + 2 * step)) > 0.9
    assert np.mean(sample(split, pair.cones + step) > sample(split, pair.cones - step)) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_achromatopsia_cones_are_dark_gaps_among_rods(seed):
    pair = simulate(replace(KINDS["achromatopsia"], rod_free=None, rod_gaps=None), seed)
    assert sample(pair.images["confocal"], pair.cones).mean() < 0.8 * pair.images["confocal"].mean()


def test_in_achromatopsia_many_gaps_among_the_rods_hold_no_cone():
    kinds = (KINDS["achromatopsia"], replace(KINDS["achromatopsia"], rod_gaps=None))
    gappy, plain = (grow_mosaic(kind, SHAPE, 0.5, np.random.default_rng(0)) for kind in kinds)
    np.testing.assert_array_equal(gappy.cones, plain.cones)
    places = np.mgrid[0:220:3, 0:150:3].reshape(2, -1).T
    places = places[KDTree(plain.cones).query(places)[0] > 1.5 * plain.radius_px]
    empty = [(KDTree(each.rods).query(places)[0] > 0.7 * each.radius_px).mean() for each in (gappy, plain)]
    assert empty[0] > 0.05 + empty[1]


def test_rods_cover_look_alikes_but_not_cones():
    mosaic = grow_mosaic(KINDS["hard_achromatopsia"], SHAPE, 0.5, np.random.default_rng(0))
    rods = KDTree(mosaic.rods)
    assert np.median(rods.query(mosaic.look_alikes)[0]) < 0.6 * rods.query(mosaic.cones)[0].min()


def test_a_retina_without_cones_still_gives_images():
    pair = simulate(replace(KINDS["sparse"], lost_singly=(1.0, 1.0)))
    assert pair.cones.shape == (0, 2)
    assert all(image.std() > 1 for image in pair.images.values())


def test_a_spot_is_centred_on_its_point_and_does_not_wrap_round():
    image = spots((20, 40), np.array([[30.25, 8.5], [-1.0, 8.0]]), np.array([1.5, 1.0]), np.ones(2))
    y, x = np.indices((20, 20))
    right = image[:, 20:]
    assert (np.average(x + 20, weights=right), np.average(y, weights=right)) == pytest.approx((30.25, 8.5), abs=0.01)
