"""Lesion shapes, as a map of the distance to the nearest border in millimetres, negative inside.

A lesion whose border has advanced by g mm is `map < g`, so one map holds a whole series of visits.
"""

import numpy as np

from monai_retina.lesions.simulator.anatomy import Anatomy
from monai_retina.lesions.simulator.canvas import EyeCanvas, Point

KINDS = ("mixed", "spots", "geographic", "healthy")
FAR_MM = 1.0
SPOT_RADIUS_MM = (0.05, 0.15)


def draw_atrophy(canvas: EyeCanvas, anatomy: Anatomy, kind: str) -> np.ndarray:
    """`spots` are 100 to 300 µm across, `geographic` has large patches, mostly confluent, and `mixed` has both."""
    border = canvas.full(FAR_MM)
    if kind == "healthy":
        return border
    if kind != "spots":
        border = _confluent(canvas) if canvas.chance(0.7 if kind == "geographic" else 0.3) else _multifocal(canvas)
        border = _spare_islands(canvas, _roughen(canvas, border))
    spots = canvas.rng.integers(0, 4) if kind == "geographic" else canvas.rng.integers(6, 26)
    _add_spots(canvas, border, int(spots), anatomy)
    return np.maximum(border, -2 * anatomy.peripapillary_mm.clip(max=FAR_MM) + 0.1)


def scatter_scars(canvas: EyeCanvas, anatomy: Anatomy, border: np.ndarray) -> np.ndarray:
    """Return `border` with round scars anywhere on the canvas, and not only in the macula."""
    scars = canvas.full(FAR_MM)
    for _ in range(round(canvas.width_mm**2 * canvas.between(0.01, 0.08))):
        centre = canvas.point_within(canvas.width_mm / 2)
        _add_disc(canvas, scars, centre, canvas.log_between(0.1, 0.8), oval=canvas.between(1, 1.6))
    scars = np.maximum(scars + 0.03 * canvas.clouds(0.5), 0.4 - anatomy.peripapillary_mm)
    return np.minimum(border, scars)


def _add_disc(canvas: EyeCanvas, border: np.ndarray, centre: Point, radius_mm: float, *, oval: float = 1.0) -> None:
    """Join a disc to `border`, in place. `oval` is the ratio of its axes, which leaves its area as it is."""
    x, y = canvas.axis_mm - centre[0], canvas.axis_mm - centre[1]
    columns, rows = (slice(*np.searchsorted(axis, [-radius_mm - FAR_MM, radius_mm + FAR_MM])) for axis in (x, y))
    turned = (x[None, columns] + 1j * y[rows, None]) * complex(np.exp(1j * canvas.between(0, np.pi)))
    distance = np.sqrt(turned.real**2 * oval + turned.imag**2 / oval) - radius_mm
    np.minimum(border[rows, columns], distance, out=border[rows, columns])


def _confluent(canvas: EyeCanvas) -> np.ndarray:
    """Lobes that have run together, with satellites."""
    border, extent, middle = canvas.full(FAR_MM), canvas.between(0.6, 3.3), canvas.point_within(0.7)
    lobe = canvas.between(0.25, 0.85)
    for _ in range(round(canvas.between(1, 3.5) / lobe**2)):
        radius = extent * lobe * canvas.between(0.6, 1.1)
        _add_disc(canvas, border, canvas.point_within(extent - radius, middle), radius, oval=canvas.between(1, 1.4))
    for _ in range(canvas.rng.integers(0, 9) if canvas.chance(0.6) else 0):
        _add_disc(canvas, border, canvas.point_within(min(extent + 0.8, 3.4)), canvas.log_between(0.12, 0.45))
    return border


def _multifocal(canvas: EyeCanvas) -> np.ndarray:
    border, extent, middle = canvas.full(FAR_MM), canvas.between(1.3, 2.9), canvas.point_within(0.6)
    for _ in range(round(canvas.log_between(4, 70))):
        centre = canvas.point_within(extent, middle)
        _add_disc(canvas, border, centre, canvas.log_between(0.15, 0.6), oval=canvas.between(1, 1.7))
    return border


def _roughen(canvas: EyeCanvas, border: np.ndarray) -> np.ndarray:
    roughness = canvas.between(0.02, 0.11) * canvas.clouds(0.6) + canvas.between(0.003, 0.04) * canvas.clouds(0.17)
    return border + roughness


def _spare_islands(canvas: EyeCanvas, border: np.ndarray) -> np.ndarray:
    """Leave healthy tissue inside the atrophy: at the fovea, in islands and in strands between lobes."""
    spared = canvas.full(FAR_MM)
    if canvas.chance(0.3):
        _add_disc(canvas, spared, canvas.point_within(0.2), canvas.between(0.25, 0.75), oval=canvas.between(1, 1.6))
    for _ in range(canvas.rng.integers(0, 9) if canvas.chance(0.5) else 0):
        _add_disc(canvas, spared, canvas.point_within(2.3), canvas.log_between(0.08, 0.3), oval=canvas.between(1, 3))
    if canvas.chance(0.45):
        strands = 0.4 * np.abs(canvas.noise(0.9)) - canvas.between(0.05, 0.12) * (canvas.noise(1.0) - 0.1)
        spared = np.minimum(spared, strands)
    return np.maximum(border, -spared - 0.03 * canvas.clouds(0.3))


def _add_spots(canvas: EyeCanvas, border: np.ndarray, count: int, anatomy: Anatomy) -> None:
    """Add separate spots, and a quarter as many that appear only once borders have advanced."""
    radii = [canvas.between(*SPOT_RADIUS_MM) for _ in range(count)]
    radii += [-canvas.between(0.02, 0.08) for _ in range(count // 4)]
    extent = canvas.between(2.0, 3.3)
    for radius in radii:
        for centre in [canvas.point_within(extent) for _ in range(8)]:
            column, row = np.searchsorted(canvas.axis_mm, centre)
            if min(border[row, column], anatomy.peripapillary_mm[row, column]) > abs(radius) + 0.15:
                _add_disc(canvas, border, centre, radius, oval=canvas.between(1, 1.4))
                break
