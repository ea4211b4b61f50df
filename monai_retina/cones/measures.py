"""Density, spacing and regularity of a cone mosaic, as Metricks (Cooper et al.) defines them."""

import math

import numpy as np

from monai_retina.cones.mosaic import Mosaic
from monai_retina.ratios import pixel_area_mm2, ratio

# Below this share of the mean, a standard deviation is only the rounding of coordinates.
LEAST_VARIATION = 1e-3


def measure_mosaic(mosaic: Mosaic, um_per_px: float | None) -> dict[str, float]:
    """Return the measures of docs/measures.md. Those that are undefined, or need a missing scale, are NaN."""
    um = um_per_px or math.nan
    mm2 = pixel_area_mm2(um_per_px)
    bound = mosaic.bound
    areas, sides = mosaic.area_px[bound], mosaic.sides[bound]
    region_px = int(np.count_nonzero(mosaic.region))
    bound_density, unbound_density = ratio(1, _mean(areas)), ratio(len(mosaic.points), region_px)
    return {
        "cones": len(mosaic.points),
        "bound_density_per_mm2": bound_density / mm2,
        "unbound_density_per_mm2": unbound_density / mm2,
        "density_difference_percent": 100 * (ratio(bound_density, unbound_density) - 1),
        "nnd_um": _mean(mosaic.nearest_px[bound]) * um,
        "icd_um": _mean(mosaic.mean_distance_px[bound]) * um,
        "farthest_um": _mean(mosaic.farthest_px[bound]) * um,
        "voronoi_area_um2": _mean(areas) * um**2,
        "six_sided_percent": 100 * _mean(sides == 6),
        "unbound_nnd_um": _mean(mosaic.nearest_px) * um,
        "unbound_icd_um": _mean(mosaic.mean_distance_px) * um,
        "unbound_farthest_um": _mean(mosaic.farthest_px) * um,
        "area_regularity": _regularity(areas),
        "sides_regularity": _regularity(sides),
        "nnd_regularity": _regularity(mosaic.nearest_px),
        "icd_regularity": _regularity(mosaic.mean_distance_px[bound]),
        "nnd_px": _mean(mosaic.nearest_px[bound]),
        "bound_cones": len(areas),
        "region_px": region_px,
        "region_mm2": region_px * mm2,
    }


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return ratio(float(known.sum()), len(known))


def _regularity(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return math.nan
    mean, sd = float(known.mean()), float(known.std(ddof=1))
    return mean / sd if sd > LEAST_VARIATION * mean else math.nan
