import math

import numpy as np
import pytest

from monai_retina.cones.density import map_density, measure_density
from monai_retina.cones.mosaic import tessellate

FRAME = np.ones((150, 190), bool)


def lattice(spacing):
    i, j = np.mgrid[-40:40, -40:40].reshape(2, -1)
    return np.column_stack([i + j % 2 / 2, j * math.sqrt(3) / 2]) * spacing


def test_a_flat_map_has_a_peak_density_but_no_place():
    measures = measure_density(map_density(tessellate(lattice(10), FRAME)), 0.5)
    assert measures["peak_density_per_mm2"] == pytest.approx(46188.02)
    assert all(math.isnan(measures[name]) for name in ("peak_x_px", "centroid_x_px", "centroid_density_per_mm2"))


def test_too_few_cones_give_no_map():
    density = map_density(tessellate(lattice(16), FRAME))
    assert density is None
    assert all(map(math.isnan, measure_density(density, 0.5).values()))


def test_peak_and_centroid_agree_with_the_map_of_every_pixel():
    points = lattice(4)
    points *= 1 + np.hypot(*points.T)[:, None] / 100
    points += np.random.default_rng(0).normal((110, 65), 0.4, points.shape)
    mosaic = tessellate(points, FRAME)
    density = map_density(mosaic)

    cones, areas = mosaic.points[mosaic.bound], mosaic.area_px[mosaic.bound]
    across = (np.arange(190)[:, None] - cones[:, 0]) ** 2
    nearest = [np.argpartition(across + (y - cones[:, 1]) ** 2, 150)[:, :150] for y in range(150)]
    full = 150 / areas[np.array(nearest)].sum(axis=2)
    high = full > 0.8 * full.max()
    centroid = np.average(np.argwhere(high)[:, ::-1], axis=0, weights=full[high] - full.min())

    np.testing.assert_allclose(density.values, full[density.nodes[..., 1], density.nodes[..., 0]])
    assert density.peak_density == pytest.approx(full.max(), rel=0.001)
    assert math.dist(density.centroid, centroid) < 0.5
    assert math.dist(density.centroid, (110, 65)) < 2  # half the spacing
    assert density.centroid_density == pytest.approx(full[65, 110], rel=0.01)
    assert density.approximate[0].all() and not density.peak_approximate


def test_a_small_island_in_a_wide_field_gets_its_peak_from_few_nodes():
    island = lattice(5)
    island = island[np.hypot(*island.T) < 60] + (1700, 400)
    density = map_density(tessellate(island, np.ones((3000, 3000), bool)))
    assert density.values.size < 25_000
    assert density.peak_density == pytest.approx(2 / (math.sqrt(3) * 25))


def test_the_map_leaves_out_what_is_not_retina():
    region = FRAME.copy()
    region[:, 120:] = False
    density = map_density(tessellate(lattice(6), region))
    np.testing.assert_array_equal(np.isnan(density.values), density.nodes[..., 0] >= 120)
