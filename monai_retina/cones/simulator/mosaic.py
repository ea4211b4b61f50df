"""Where the cells of a simulated retina lie."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial import KDTree

from monai_retina.cones.simulator.kinds import Kind, Range
from monai_retina.cones.simulator.textures import Shape, log_uniform, patches, sample

ROD_FREE_SPACING_UM = 5.5


@dataclass(frozen=True)
class SimulatedMosaic:
    """Cells as (N, 2) x, y points. They run on a little past the image's edges.

    Attributes:
        radius_px: Of a typical cone's inner segment.
        irregularity: The relative spread of cones' sizes and shapes.
        look_alikes: Bumps that resemble cones in the split image only.
    """

    shape: Shape
    cones: np.ndarray
    radius_px: float
    irregularity: float
    look_alikes: np.ndarray
    rods: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    rod_spacing_px: float = 0.0


def grow_mosaic(kind: Kind, shape: Shape, um_per_px: float, rng: np.random.Generator) -> SimulatedMosaic:
    spacing_px = log_uniform(rng, *kind.spacing_um) / um_per_px
    radius_px = min(rng.uniform(*kind.radius_um) / um_per_px, rng.uniform(0.4, 0.48) * spacing_px)
    disorder = rng.uniform(*kind.disorder)
    look_alike_share = 1 - 1 / (1 + rng.uniform(*kind.look_alikes))
    # In disorder, cells push each other only as far as they touch.
    cells = pack(shape, spacing_px, (1 - disorder) * 1.08 * spacing_px + disorder * 2.1 * radius_px, rng)
    lost = patches(shape, rng.uniform(*kind.lost_in_patches), rng.uniform(15, 45), rng)
    cells = cells[rng.random(len(cells)) >= np.maximum(sample(lost, cells), rng.uniform(*kind.lost_singly))]
    is_cone = rng.random(len(cells)) >= look_alike_share
    mosaic = SimulatedMosaic(shape, cells[is_cone], radius_px, 0.04 + 0.11 * disorder, cells[~is_cone])
    if kind.rod_gaps is None:
        return add_rods(mosaic, spacing_px, um_per_px, rng, kind.rod_spacing_um)
    gaps = _empty_places(cells, round(rng.uniform(*kind.rod_gaps) * is_cone.sum()), radius_px, rng)
    ringed = replace(mosaic, cones=np.vstack([mosaic.cones, gaps]))
    return replace(add_rods(ringed, spacing_px, um_per_px, rng, kind.rod_spacing_um), cones=mosaic.cones)


def _empty_places(cells: np.ndarray, count: int, radius_px: float, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` random places among the cells where one more would fit."""
    if count == 0:
        return np.empty((0, 2))
    places = rng.uniform(cells.min(axis=0), cells.max(axis=0), (20 * count, 2))
    places = places[KDTree(cells).query(places)[0] > 1.6 * radius_px][: 2 * count]
    crowded = KDTree(places).query_pairs(1.5 * radius_px, output_type="ndarray")[:, 1]
    return np.delete(places, crowded, axis=0)[:count]


def add_rods(
    mosaic: SimulatedMosaic,
    cone_spacing_px: float,
    um_per_px: float,
    rng: np.random.Generator,
    spacing_um: Range = Kind.rod_spacing_um,
) -> SimulatedMosaic:
    """Put rods between the cones, if their spacing leaves room. Rods at a cone's edge form a ring around it."""
    if cone_spacing_px * um_per_px < ROD_FREE_SPACING_UM:
        return mosaic
    spacing_px = rng.uniform(*spacing_um) / um_per_px
    rods = pack(mosaic.shape, spacing_px, spacing_px, rng)
    if len(mosaic.cones):
        clearance_px = 0.75 * mosaic.radius_px + 0.3 * spacing_px
        distance, nearest = KDTree(mosaic.cones).query(rods)
        centres, outward = mosaic.cones[nearest], np.maximum(clearance_px / distance, 1)[:, None]
        rods = (centres + outward * (rods - centres))[distance > clearance_px - 0.35 * spacing_px]
    return replace(mosaic, rods=rods, rod_spacing_px=spacing_px)


def pack(shape: Shape, spacing_px: float, repulsion_px: float, rng: np.random.Generator) -> np.ndarray:
    """Points as dense as a hexagonal lattice of `spacing_px`, shaken, then pushed towards `repulsion_px` apart."""
    margin_px = 2 * spacing_px
    half = int((np.hypot(*shape) / 2 + 2 * margin_px) / spacing_px / 0.75) + 1
    row, column = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1)
    lattice = spacing_px * (column + row % 2 / 2 + 1j * row * 0.75**0.5 + rng.random() + 1j * rng.random())
    lattice *= np.exp(1j * rng.uniform(0, np.pi))
    extent = np.array(shape[::-1]) + 2 * margin_px
    points = np.column_stack([lattice.real, lattice.imag]) + extent / 2
    points = points[((points >= 0) & (points < extent)).all(axis=1)]
    points += rng.normal(0, rng.uniform(0.25, 0.6) * spacing_px, points.shape)
    for _ in range(3):
        first, second = KDTree(points).query_pairs(repulsion_px + 0.4 * spacing_px, output_type="ndarray").T
        for _ in range(5):
            apart = points[first] - points[second]
            distance = np.hypot(*apart.T) + 1e-9
            push = 0.4 * np.maximum(repulsion_px / distance - 1, 0) * apart.T
            for axis in (0, 1):
                points[:, axis] += np.bincount(first, push[axis], len(points))
                points[:, axis] -= np.bincount(second, push[axis], len(points))
    return points - margin_px
