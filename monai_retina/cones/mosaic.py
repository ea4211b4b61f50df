"""The Voronoi cell and the neighbours of every cone, from one Delaunay triangulation."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay, QhullError

from monai_retina.cones.coverage import inside
from monai_retina.cones.matching import distinct_points

SHORTEST_SIDE_PX = 1e-6
TRIANGLES_AT_ONCE = 50_000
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
    triangles, across = _triangulate(points)
    centres = np.empty((len(triangles), 2))
    area_px = np.zeros(len(points))
    for start in range(0, len(triangles), TRIANGLES_AT_ONCE):
        batch = np.s_[start : start + TRIANGLES_AT_ONCE]
        centres[batch], shares = _circumcentres(points, triangles[batch])
        np.add.at(area_px, triangles[batch].ravel(), shares.ravel())

    # Each edge once. It lies opposite `corner` in `triangle`, and `other` is the triangle beyond it, or -1.
    triangle, corner = np.nonzero(across < np.arange(len(triangles))[:, None])
    other = across[triangle, corner]
    edges = np.column_stack([triangles[triangle, (corner + step) % 3] for step in (1, 2)])

    bound = np.bincount(triangles.ravel(), minlength=len(points)) > 0
    bound[edges[other < 0]] = False
    bound[triangles[~inside(centres, region)]] = False
    # Four cones on one circle, as is common with whole-pixel marks, share a vertex: the edge between is no side.
    is_side = _lengths(centres, triangle, other) > SHORTEST_SIDE_PX
    sides = np.bincount(edges[is_side].ravel(), minlength=len(points))
    return Mosaic(region, points, bound, area_px, sides, *_neighbour_distances(points, edges, region))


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


def _neighbour_distances(points: np.ndarray, edges: np.ndarray, region: np.ndarray) -> list[np.ndarray]:
    """Return each cone's least, mean and greatest distance to a neighbour."""
    if not region.all():
        for share in (0.25, 0.5, 0.75):
            edges = edges[inside(share * points[edges[:, 0]] + (1 - share) * points[edges[:, 1]], region)]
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
