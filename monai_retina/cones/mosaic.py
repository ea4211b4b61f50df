"""The Voronoi cell and the neighbours of every cone, from the Delaunay triangulation."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError

from monai_retina.cones.coverage import inside
from monai_retina.cones.matching import distinct_points

SHORTEST_SIDE_PX = 1e-6
CONES_PER_TILE = 8000
HALO_SPACINGS = 4
FIELDS = {"bound": bool, "area": float, "sides": int, "nearest": float, "mean": float, "farthest": float}
CELL = np.dtype([*FIELDS.items(), ("reach", float)])
NEXT, PREVIOUS = [1, 2, 0], [2, 0, 1]


@dataclass(frozen=True)
class Mosaic:
    """The distinct cones of the boolean `region`, with one entry for each cone in every other array.

    A cone is bound when its Voronoi cell is finite and all its vertices lie in the region. `area_px` and `sides`
    mean something for bound cones only. The distances are NaN for a cone without neighbours.
    """

    region: np.ndarray
    points: np.ndarray
    bound: np.ndarray
    area_px: np.ndarray
    sides: np.ndarray
    nearest_px: np.ndarray
    mean_distance_px: np.ndarray
    farthest_px: np.ndarray


def tessellate(points: np.ndarray, region: np.ndarray) -> Mosaic:
    """Describe the x, y `points` that lie in the boolean `region`. Cones are not neighbours across a gap in it."""
    points = distinct_points(points[inside(points, region)])
    describe = partial(_cells, region=region, has_gaps=not region.all())
    if len(points) <= 2 * CONES_PER_TILE:
        cells = describe(points)
    else:
        cells = _in_tiles(describe, points, spacing_px=math.sqrt(np.count_nonzero(region) / len(points)))
    return Mosaic(region, points, *(cells[name] for name in FIELDS))


def _in_tiles(describe: Callable[[np.ndarray], np.ndarray], points: np.ndarray, *, spacing_px: float) -> np.ndarray:
    """Return the cells that one triangulation would give, in linear time and a fraction of its memory.

    Only cones within twice a cell's reach can shape it, so a tile's small cells are exact. The other cells get
    one more triangulation, of just their cones and those nearby.
    """
    side, halo = spacing_px * math.sqrt(CONES_PER_TILE), spacing_px * HALO_SPACINGS
    cells = np.zeros(len(points), CELL)
    for column, in_column in _bands(points[:, 0], side, halo):
        for tile, in_row in _bands(points[column, 1], side, halo):
            cones, own = column[tile], in_column[tile] & in_row
            cells[cones[own]] = describe(points[cones])[own]
    unsettled = ~(2 * cells["reach"] < halo)
    distances, _ = KDTree(points[unsettled]).query(points, distance_upper_bound=halo)
    nearby = np.isfinite(distances)
    cells[unsettled] = describe(points[nearby])[unsettled[nearby]]
    return cells


def _bands(values: np.ndarray, width: float, halo: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the indices of the values in and beside each band, and which of those are in it."""
    bands = np.floor(values / width)
    for band in np.unique(bands):
        members = np.flatnonzero(np.abs(values - (band + 0.5) * width) <= width / 2 + halo)
        yield members, bands[members] == band


def _cells(points: np.ndarray, *, region: np.ndarray, has_gaps: bool) -> np.ndarray:
    """Return a CELL for each cone. Its reach is the distance to its farthest vertex: infinite for an open cell."""
    triangles, across = _triangulate(points)
    centres, shares = _circumcentres(points, triangles)
    # Each edge once. It lies opposite `corner` in `triangle`, and `other` is the triangle beyond it, or -1.
    triangle, corner = np.nonzero(across < np.arange(len(triangles))[:, None])
    other = across[triangle, corner]
    edges = np.column_stack([triangles[triangle, (corner + step) % 3] for step in (1, 2)])

    cells = np.zeros(len(points), CELL)
    radii = np.hypot(*(centres - points[triangles[:, 0]]).T)
    reach = np.zeros(len(points))
    np.maximum.at(reach, triangles.ravel(), np.repeat(np.nan_to_num(radii, nan=np.inf), 3))
    reach[edges[other < 0]] = reach[reach == 0] = np.inf
    cells["reach"], cells["bound"] = reach, np.isfinite(reach)
    cells["bound"][triangles[~inside(centres, region)]] = False
    cells["area"] = np.bincount(triangles.ravel(), shares.ravel(), minlength=len(points))
    # Four cones on one circle, as is common with whole-pixel marks, share a vertex: the edge between is no side.
    is_side = _lengths(centres, triangle, other) > SHORTEST_SIDE_PX
    cells["sides"] = np.bincount(edges[is_side].ravel(), minlength=len(points))
    if has_gaps:
        for share in (0.25, 0.5, 0.75):
            edges = edges[inside(share * points[edges[:, 0]] + (1 - share) * points[edges[:, 1]], region)]
    cells["nearest"], cells["mean"], cells["farthest"] = _neighbour_distances(points, edges)
    return cells


def _triangulate(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's corners and the triangles opposite them: none, for under three cones or a line."""
    none = np.empty((0, 3), np.intp)
    if len(points) < 3:
        return none, none
    try:
        delaunay = Delaunay(points - points.mean(axis=0))
    except QhullError:
        return none, none
    return delaunay.simplices, delaunay.neighbors


def _circumcentres(points: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each triangle's Voronoi vertex (NaN if it is flat), and the signed area that it gives each corner."""
    x, y = points[:, 0][triangles], points[:, 1][triangles]
    dx, dy = x[:, NEXT] - x[:, PREVIOUS], y[:, NEXT] - y[:, PREVIOUS]
    twice_area = np.abs(dx[:, :1] * dy[:, 1:2] - dy[:, :1] * dx[:, 1:2])
    twice_area[twice_area == 0] = np.nan
    cotangent = -(dx[:, NEXT] * dx[:, PREVIOUS] + dy[:, NEXT] * dy[:, PREVIOUS]) / twice_area
    weight = (dx**2 + dy**2) * cotangent
    offsets = [np.einsum("ij,ij->i", weight, values - values[:, :1]) for values in (x, y)]
    centres = points[triangles[:, 0]] + np.column_stack(offsets) / (2 * twice_area)
    return centres, (weight[:, NEXT] + weight[:, PREVIOUS]) / 8


def _neighbour_distances(points: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    """Return each cone's least, mean and greatest distance to a neighbour."""
    cones, lengths = edges.ravel(), np.repeat(_lengths(points, edges[:, 0], edges[:, 1]), 2)
    neighbours = np.bincount(cones, minlength=len(points))
    nearest, farthest = np.full(len(points), np.inf), np.zeros(len(points))
    np.minimum.at(nearest, cones, lengths)
    np.maximum.at(farthest, cones, lengths)
    mean = np.bincount(cones, lengths, minlength=len(points)) / np.maximum(neighbours, 1)
    return [np.where(neighbours > 0, distances, np.nan) for distances in (nearest, mean, farthest)]


def _lengths(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    x, y = points.T
    return np.hypot(x[start] - x[end], y[start] - y[end])
