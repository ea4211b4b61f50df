import math

import numpy as np
import pytest
from scipy.spatial import ConvexHull, Delaunay, Voronoi

from monai_retina.cones import mosaic as mosaic_module
from monai_retina.cones.measures import measure_mosaic
from monai_retina.cones.mosaic import tessellate

FRAME = np.ones((170, 200), bool)


def lattice_px():
    """Cones 5 µm apart in a frame of 100 × 85 µm, at 0.5 µm/px."""
    i, j = np.mgrid[:20, :20].reshape(2, -1)
    return np.column_stack([1 + 5 * i + 2.5 * (j % 2), 1 + 2.5 * math.sqrt(3) * j]) / 0.5 - 0.5


def measure(points, region=FRAME, um_per_px=0.5):
    return measure_mosaic(tessellate(np.array(points, float).reshape(-1, 2), region), um_per_px)


@pytest.mark.parametrize("decimals", [3, 15])
def test_hexagonal_lattice(decimals):
    measures = measure(lattice_px().round(decimals))
    expected = {
        "cones": 400,
        "bound_cones": 324,
        "voronoi_area_um2": 21.6506,
        "bound_density_per_mm2": 46188.02,
        "unbound_density_per_mm2": 47058.82,
        "nnd_um": 5,
        "icd_um": 5,
        "farthest_um": 5,
        "unbound_nnd_um": 5,
        "six_sided_percent": 100,
    }
    assert {name: measures[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert all(math.isnan(value) for name, value in measures.items() if name.endswith("regularity"))


def test_cells_of_a_square_lattice_have_four_sides():
    mosaic = tessellate(np.mgrid[5:200:10, 5:170:10].reshape(2, -1).T.astype(float), FRAME)
    assert mosaic.bound.sum() == 18 * 15
    assert set(mosaic.sides[mosaic.bound]) == {4}
    np.testing.assert_allclose(mosaic.area_px[mosaic.bound], 100)


@pytest.mark.parametrize("whole_pixels", [False, True])
def test_agrees_with_cells_built_one_by_one(whole_pixels):
    points = np.random.default_rng(1).random((900, 2)) * (199, 169)
    mosaic = tessellate(points.round() if whole_pixels else points, FRAME)
    voronoi = Voronoi(mosaic.points)
    for index, region in enumerate(voronoi.point_region):
        cell = voronoi.regions[region]
        vertices = voronoi.vertices[cell].round(9)
        bound = -1 not in cell and (vertices > -0.5).all() and (vertices < (199.5, 169.5)).all()
        assert mosaic.bound[index] == bound
        if bound:
            assert mosaic.area_px[index] == pytest.approx(ConvexHull(vertices).volume)
            assert mosaic.sides[index] == len(cell)


def test_spacing_and_regularity_use_the_right_cones():
    points = np.random.default_rng(2).random((300, 2)) * (199, 169)
    mosaic = tessellate(points, FRAME)
    starts, neighbours = Delaunay(mosaic.points).vertex_neighbor_vertices
    groups = np.split(neighbours, starts[1:-1])
    distances = [
        np.hypot(*(mosaic.points[group] - point).T) for point, group in zip(mosaic.points, groups, strict=True)
    ]
    nnd, icd, farthest = (np.array([reduce(each) for each in distances]) / 2 for reduce in (np.min, np.mean, np.max))
    measures = measure(points)
    for name, values in {"nnd_um": nnd, "icd_um": icd, "farthest_um": farthest}.items():
        assert measures[name] == pytest.approx(values[mosaic.bound].mean())
        assert measures[f"unbound_{name}"] == pytest.approx(values.mean())
    assert measures["nnd_regularity"] == pytest.approx(nnd.mean() / nnd.std(ddof=1))
    assert measures["icd_regularity"] == pytest.approx(icd[mosaic.bound].mean() / icd[mosaic.bound].std(ddof=1))


@pytest.mark.parametrize(
    ("points", "cones"),
    [
        ([], 0),
        ([(9, 9)], 1),
        ([(9, 9), (20, 30)], 2),
        ([(9, 9)] * 5, 1),
        ([(n, 9) for n in range(9, 19)], 10),
        ([(9 + 7.1 * n, 9 + 3.3 * n) for n in range(10)], 10),
    ],
)
def test_without_a_triangle_only_count_and_unbound_density_are_defined(points, cones):
    measures = measure(points)
    defined = {name for name, value in measures.items() if not math.isnan(value)}
    assert defined == {"cones", "unbound_density_per_mm2", "bound_cones", "region_px", "region_mm2"}
    assert measures["unbound_density_per_mm2"] == pytest.approx(cones / 0.0085)


def test_duplicates_and_order_change_nothing():
    points = np.random.default_rng(3).integers(0, 170, (300, 2))
    assert measure(np.vstack([points[::-1], points[:50]])) == measure(points)


def test_two_tiles_measure_as_one_does():
    region = np.hstack([FRAME, ~FRAME, FRAME])
    one, both = measure(lattice_px()), measure([lattice_px(), np.add(lattice_px(), (400, 0))], region)
    assert both["bound_cones"] == 2 * one["bound_cones"]
    for name in ("bound_density_per_mm2", "unbound_density_per_mm2", "unbound_farthest_um"):
        assert both[name] == pytest.approx(one[name], rel=0.01)


def test_without_a_scale_physical_measures_are_empty():
    measures = measure(lattice_px(), um_per_px=None)
    assert all(math.isnan(value) for name, value in measures.items() if name.endswith(("_um", "_um2", "_mm2")))
    assert measures["nnd_px"] == pytest.approx(10)


@pytest.mark.parametrize("seed", range(4))
def test_tiles_give_the_cells_of_one_triangulation(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    points = rng.random((6000, 2)) ** (1 + seed / 2) * (199, 169)
    points = points[np.hypot(*(points - 60).T) > 30]
    region = FRAME.copy()
    region[:, 120:135] = False
    whole = tessellate(points, region)
    monkeypatch.setattr(mosaic_module, "CONES_PER_TILE", 100)
    tiled = tessellate(points, region)
    for name in ("bound", "nearest_px", "mean_distance_px", "farthest_px"):
        np.testing.assert_allclose(getattr(tiled, name), getattr(whole, name))
    for name in ("area_px", "sides"):
        np.testing.assert_allclose(getattr(tiled, name)[whole.bound], getattr(whole, name)[whole.bound])
