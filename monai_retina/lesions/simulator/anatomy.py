"""What both modalities see of an eye: its disc, vessels and choroid."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.lesions.simulator.canvas import CANVAS_MM, EyeCanvas, Point

STEP_MM = 0.14
THINNEST_MM = 0.022
AVASCULAR_MM = 0.45
DRAWING_PX = 1500


@dataclass(frozen=True)
class Anatomy:
    """Layers on the canvas. The two `*_mm` maps are distances from a border, negative inside."""

    disc_centre: Point
    disc_mm: np.ndarray
    peripapillary_mm: np.ndarray
    vessels: np.ndarray
    choroid: np.ndarray


def draw_anatomy(canvas: EyeCanvas, *, right_eye: bool) -> Anatomy:
    nasal = 1 if right_eye else -1
    centre = (nasal * canvas.between(3.9, 4.9), canvas.between(-0.8, 0.2))
    radius = canvas.between(0.65, 1.0)
    disc = canvas.distance_mm(centre, stretch=canvas.between(1, 1.2)) - radius + 0.02 * canvas.noise(0.4)
    crescent = disc
    if canvas.chance(0.55):
        shifted = (centre[0] - nasal * canvas.between(0, 0.35), centre[1] + canvas.between(-0.2, 0.2))
        crescent = canvas.distance_mm(shifted, stretch=1.1) - radius - canvas.between(0, 0.4)
        crescent = np.minimum(disc, crescent + canvas.between(0.02, 0.12) * canvas.clouds(0.6))
    choroid = np.maximum(canvas.ridges(canvas.between(0.5, 1.1), 0.22), 0.7 * canvas.ridges(0.4, 0.25))
    return Anatomy(centre, disc, crescent, _draw_vessels(canvas, complex(*centre)), choroid - choroid.mean())


def _draw_vessels(canvas: EyeCanvas, disc: complex) -> np.ndarray:
    """How much light the vessels block, from 0 to 1."""
    px_per_mm = DRAWING_PX / CANVAS_MM
    side = round(px_per_mm * canvas.width_mm)
    drawing = np.zeros((side, side), np.uint8)
    for start, end, width_mm in sorted(_vessel_segments(canvas, disc), key=lambda segment: segment[2]):
        a, b = (point * px_per_mm + (1 + 1j) * side / 2 for point in (start, end))
        opacity = 255 * min(1.0, 0.25 + width_mm / 0.12)
        thickness = max(1, round(width_mm * px_per_mm))
        cv2.line(drawing, (round(a.real), round(a.imag)), (round(b.real), round(b.imag)), opacity, thickness)
    return canvas.blur(canvas.fit(drawing).astype(np.float32) / 255, 0.012)


def _vessel_segments(canvas: EyeCanvas, disc: complex) -> Iterator[tuple[complex, complex, float]]:
    """Grow the arcades, and the vessels that run straight out from the disc, with their branches."""
    temporal = cmath.phase(-disc)
    calibre, winding = canvas.between(0.8, 1.3), canvas.between(0.08, 0.28)
    # Each is a position, a heading, a width, and the radius at which the vessel circles the fovea (0 if it does not).
    growing = [
        (disc, temporal + side * canvas.between(1.0, 1.6), calibre * width, canvas.between(2.5, 4.3))
        for side in (-1, 1)
        for width in (0.135, 0.1)
    ]
    growing += [(disc, temporal + canvas.between(1.7, 4.6), calibre * canvas.between(0.06, 0.11), 0) for _ in range(6)]
    growing += [(disc, temporal + canvas.between(-0.7, 0.7), canvas.between(0.03, 0.05), 0) for _ in range(3)]
    while growing:
        position, heading, width, orbit = growing.pop()
        bend = 0.0
        while width > THINNEST_MM and AVASCULAR_MM < abs(position) < 0.7 * canvas.width_mm:
            bend = 0.4 * bend + winding * canvas.rng.standard_normal() * (0.05 / width) ** 0.5
            if orbit:
                heading += 0.22 * math.sin(_arcade_heading(position, disc, orbit) - heading)
            end = position + cmath.rect(STEP_MM, heading + bend)
            yield position, end, width
            position, heading, width = end, heading + 0.3 * bend, width - 0.0007
            if width > 0.03 and canvas.chance(0.11):
                turn = canvas.between(0.6, 1.3) * (1 if canvas.chance(0.5) else -1)
                growing.append((position, heading + turn, width * canvas.between(0.4, 0.7), 0))
                width *= 0.95


def _arcade_heading(position: complex, disc: complex, orbit_mm: float) -> float:
    """Round the fovea and away from the disc, opening out on the temporal side."""
    outward = position / abs(position)
    around = outward * 1j * math.copysign(1, (position / disc).imag)
    temporal = max(0.0, -(outward / disc * abs(disc)).real)
    return cmath.phase(around + outward * (0.35 * (orbit_mm - abs(position)) + 2.5 * temporal))
