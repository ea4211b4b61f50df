"""The cone density map, its peak and its centroid (Reiniger et al. 2021, as in ConeMapper)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from monai_retina.cones.coverage import inside
from monai_retina.cones.mosaic import Mosaic
from monai_retina.ratios import pixel_area_mm2

NEAREST_CONES = 150
CENTROID_LEVEL = 0.8
FLAT_RANGE = 0.01
MIN_NODES = 1000
PEAK_CANDIDATES = 4
PLACES_AT_ONCE = 5000
HIDING_RADIUS_CONES = 3
HIDING_LEVEL = 0.5


@dataclass(frozen=True)
class DensityMap:
    """Cones per square pixel at the nodes of a grid, each the middle of a square of `step_px`.

    Attributes:
        nodes: (rows, columns, 2) x, y.
        values: (rows, columns), NaN outside the region.
        approximate: Where an unbound cone was among the nearest, and gave way to a farther one.
        peak_density: The greatest density, sought between the nodes too.
        peak: Its x, y. NaN on a flat map, as are `centroid` and `centroid_density`.
        peak_hidden: Whether the peak may lie on retina that is not gradable. It and the centroid are then not given.
    """

    step_px: int
    nodes: np.ndarray
    values: np.ndarray
    approximate: np.ndarray
    peak_density: float
    peak_approximate: bool
    peak: np.ndarray
    centroid: np.ndarray
    centroid_density: float
    peak_hidden: bool = False


class LocalDensity:
    """150 over the summed Voronoi area of the 150 nearest bound cones, at any place."""

    def __init__(self, mosaic: Mosaic) -> None:
        self.bound = KDTree(mosaic.points[mosaic.bound])
        self.unbound = KDTree(mosaic.points[~mosaic.bound])
        self.area_px = mosaic.area_px[mosaic.bound]

    def at(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the cones per square pixel at each x, y, and whether that is approximate."""
        density, reach = np.empty((2, len(places)))
        for start in range(0, len(places), PLACES_AT_ONCE):
            batch = np.s_[start : start + PLACES_AT_ONCE]
            distances, nearest = self.bound.query(places[batch], k=NEAREST_CONES, workers=-1)
            density[batch], reach[batch] = NEAREST_CONES / self.area_px[nearest].sum(axis=1), distances[:, -1]
        return density, self.unbound.query(places)[0] < reach


def map_density(mosaic: Mosaic) -> DensityMap | None:
    """Return the density map, or None with under 150 bound cones.

    Each value averages a disc some 13 cones across, so nodes one or two cones apart lose nothing.
    """
    if mosaic.bound.sum() < NEAREST_CONES:
        return None
    local, step = LocalDensity(mosaic), _step_px(mosaic)
    height, width = mosaic.region.shape
    nodes = _grid(np.arange(step // 2, width, step), np.arange(step // 2, height, step))
    known = mosaic.region[step // 2 :: step, step // 2 :: step]
    if not known.any():
        return None
    values, approximate = np.full(known.shape, np.nan), np.zeros(known.shape, bool)
    places = nodes[known]
    values[known], approximate[known] = local.at(places)

    candidates = _around(places[np.argsort(values[known])[-PEAK_CANDIDATES:]], step, mosaic.region)
    densities, is_approximate = local.at(candidates)
    best = densities.argmax()
    peak, peak_density, least = candidates[best], float(densities[best]), float(values[known].min())
    if peak_density - least < FLAT_RANGE * peak_density:
        peak = centroid = np.full(2, np.nan)
        centroid_density = math.nan
    else:
        centroid = _centroid(np.vstack([places, peak]), np.append(values[known], peak_density))
        centroid_density = float(local.at(centroid.round()[None])[0][0])
    return DensityMap(
        step, nodes, values, approximate, peak_density, bool(is_approximate[best]), peak, centroid, centroid_density
    )


def with_hidden_retina(density: DensityMap, hidden: np.ndarray) -> DensityMap:
    """Give up the peak and the centroid if they may lie in the boolean `hidden`, as in an unresolved fovea.

    That takes a patch over six cones wide, which a capillary's shadow is not, beside at least half the peak's density.
    """
    if not hidden.any():
        return density
    radius_px = HIDING_RADIUS_CONES / math.sqrt(float(np.nanmedian(density.values)))
    cores = cv2.distanceTransform(hidden.view(np.uint8), cv2.DIST_L2, 3) > radius_px
    x, y = density.nodes[density.values > HIDING_LEVEL * density.peak_density].T
    to_core_px = cv2.distanceTransform((~cores).view(np.uint8), cv2.DIST_L2, 3)[y, x]
    if not (to_core_px < 2 * radius_px + density.step_px).any():
        return density
    nowhere = np.full(2, np.nan)
    return replace(density, peak=nowhere, centroid=nowhere, centroid_density=math.nan, peak_hidden=True)


def measure_density(density: DensityMap | None, um_per_px: float | None) -> dict[str, float]:
    """Return the peak cone density (PCD) and the cone density centroid (CDC), as columns of measures.csv."""
    columns = ("peak_density_per_mm2", "peak_x_px", "peak_y_px", "peak_approximate")
    centroid_columns = ("centroid_density_per_mm2", "centroid_x_px", "centroid_y_px")
    if density is None or density.peak_hidden:
        return dict.fromkeys(columns + centroid_columns, math.nan)
    mm2 = pixel_area_mm2(um_per_px)
    peak = (density.peak_density / mm2, *density.peak.tolist(), int(density.peak_approximate))
    centroid = (density.centroid_density / mm2, *density.centroid.tolist())
    return dict(zip(columns + centroid_columns, peak + centroid, strict=True))


def tabulate_density(density: DensityMap, um_per_px: float | None) -> Iterator[dict[str, float]]:
    """Yield a table row for each of the map's nodes on the retina."""
    known, mm2 = ~np.isnan(density.values), pixel_area_mm2(um_per_px)
    columns = (density.nodes, density.values, density.approximate.astype(int))
    for (x, y), value, approximate in zip(*(column[known].tolist() for column in columns), strict=True):
        yield {"x": x, "y": y, "density_per_mm2": value / mm2, "cones_per_px": value, "approximate": approximate}


def _step_px(mosaic: Mosaic) -> int:
    """Return a step that gives a node to every second cone, or up to two to each if the densest cones need that."""
    areas = mosaic.area_px[mosaic.bound]
    region_px = np.count_nonzero(mosaic.region)
    nodes = max(len(areas) / 2, MIN_NODES, region_px / (9 * np.percentile(areas, 5)))
    affordable = max(2 * len(areas), 20 * MIN_NODES)
    return max(round(math.sqrt(region_px / min(nodes, affordable))), 1)


def _grid(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(x, y), axis=-1)


def _around(nodes: np.ndarray, step: int, region: np.ndarray) -> np.ndarray:
    """Return the region's pixels within a step of the nodes, thinned out where the step is long."""
    stride = math.ceil(step / 8)
    offsets = np.arange(-(step // stride), step // stride + 1) * stride
    places = np.unique((nodes[:, None, None] + _grid(offsets, offsets)).reshape(-1, 2), axis=0)
    return places[inside(places, region)]


def _centroid(places: np.ndarray, densities: np.ndarray) -> np.ndarray:
    high = densities > CENTROID_LEVEL * densities.max()
    return np.average(places[high], axis=0, weights=densities[high] - densities.min())
