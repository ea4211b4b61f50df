"""Appearances beyond the plain eye's. Each is asked for by name, so that some can be held out of training."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from monai_retina.lesions.simulator.anatomy import Anatomy
from monai_retina.lesions.simulator.canvas import EyeCanvas, bell, step
from monai_retina.lesions.simulator.tissue import Tissue

Look = Callable[[EyeCanvas, Anatomy, np.ndarray, Tissue, Tissue], tuple[Tissue, Tissue]]
"""From the canvas, the anatomy, the lesions' border map and the IR and AF tissue, to the changed IR and AF tissue."""

DRAWING_MM_PER_PX = 0.02


def _pale(canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue) -> tuple[Tissue, Tissue]:
    """Atrophy that is grey in AF, unevenly so, and often darkest just inside its border."""
    bare = canvas.between(0.42, 0.76) * np.exp(
        canvas.between(0.03, 0.2) * canvas.clouds(canvas.between(0.8, 2.5))
        + canvas.between(0.02, 0.12) * canvas.clouds(canvas.between(0.12, 0.4))
    )
    edge = bell(border_mm, canvas.between(0.08, 0.35)) * step(canvas.noise(1.2) + 0.5, 0.8)
    bare = np.minimum(bare, 0.84) * (1 - canvas.between(0, 0.4) * edge)
    return ir, replace(af, bare=bare, remnants=0.6 * af.remnants)


def _granular(
    canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue
) -> tuple[Tissue, Tissue]:
    """Atrophy strewn with grains that still fluoresce, and with clumps of pigment."""
    zone = step(canvas.noise(canvas.between(0.8, 2)) + canvas.between(-0.5, 1.5), 0.7)
    grains = zone * step(canvas.clouds(canvas.log_between(0.06, 0.22)) - canvas.between(0.2, 1.2), 0.5)
    clumps = step(canvas.clouds(canvas.between(0.15, 0.6)) - canvas.between(0.8, 2), 0.4)
    af_bare = (af.bare + (1 - af.bare) * canvas.between(0.3, 0.9) * grains) * (1 - canvas.between(0, 0.6) * clumps)
    ir_bare = ir.bare * (1 - canvas.between(0, 0.3) * grains) * (1 - canvas.between(0, 0.4) * clumps)
    return replace(ir, bare=ir_bare), replace(af, bare=af_bare)


def _choroidal(
    canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue
) -> tuple[Tissue, Tissue]:
    """Large choroidal vessels show through the atrophy. In AF they can be as bright as the retina, or dark."""
    vessels = _choroidal_vessels(canvas) * step(canvas.noise(2) + canvas.between(0, 1.5), 0.7)
    vessels *= step(-border_mm - canvas.between(0, 0.2), 0.1)
    if canvas.chance(0.8):
        af_bare = af.bare + (np.minimum(af.bare + canvas.between(0.15, 0.6), 1.05) - af.bare) * vessels
    else:
        af_bare = af.bare * (1 - canvas.between(0.2, 0.55) * vessels)
    return replace(ir, bare=ir.bare * (1 + canvas.between(-0.35, 0.2) * vessels)), replace(af, bare=af_bare)


def _flecked(
    canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue
) -> tuple[Tissue, Tissue]:
    """Living epithelium with a net of small dots, as over pseudodrusen, and bright flecks along the lesions."""
    zone = step(canvas.between(2, 5) - canvas.distance_mm(canvas.point_within(1.5)) + canvas.noise(2), 1)
    dots = zone * np.tanh(canvas.clouds(canvas.between(0.08, 0.17)))
    junction = bell(border_mm, canvas.between(0.1, 0.45)) * step(canvas.clouds(0.2) - canvas.between(0, 1.2), 0.5)
    af_healthy = af.healthy * np.exp(canvas.between(0.04, 0.22) * dots + canvas.between(0, 0.45) * junction)
    return replace(ir, healthy=ir.healthy * np.exp(canvas.between(0, 0.14) * dots)), replace(af, healthy=af_healthy)


def _gleaming(
    canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue
) -> tuple[Tissue, Tissue]:
    """Patches of sheen in IR, and the choroid showing through a thin fundus. Neither has a sharp edge."""
    fibres = cv2.blur(canvas.clouds(0.12), (1 + round(canvas.between(0.05, 0.6) / canvas.mm_per_px), 1))
    fibres = (fibres if canvas.chance(0.5) else fibres.T) / fibres.std()
    patches = step(canvas.clouds(canvas.log_between(1.2, 5)) - canvas.between(0, 1.3), canvas.between(0.4, 1.2))
    patches = canvas.blur(patches, canvas.between(0.06, 0.25))
    sheen = canvas.between(0.1, 0.75) * patches * (1 + canvas.between(0, 0.3) * fibres)
    choroid = canvas.blur(_choroidal_vessels(canvas), 0.05) * step(canvas.noise(4), 1) * canvas.chance(0.6)
    ir_front = ir.front * np.exp(sheen + canvas.between(-0.4, 0.3) * choroid + canvas.between(0, 0.2) * canvas.noise(4))
    af_healthy = af.healthy * (1 - canvas.between(0, 0.15) * choroid)
    return replace(ir, front=ir_front), replace(af, healthy=af_healthy)


def _faint(canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue) -> tuple[Tissue, Tissue]:
    """Atrophy that fades, in places, until it barely differs from the retina around it."""
    contrast = 1 - canvas.between(0.6, 0.95) * step(canvas.noise(2.5) + 0.5, 0.5)
    return replace(ir, bare=1 + (ir.bare - 1) * contrast), replace(af, bare=1 + (af.bare - 1) * contrast)


def _bleeding(
    canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue
) -> tuple[Tissue, Tissue]:
    """A patch of blood, which is dark in both modalities and is not atrophy."""
    distance = canvas.distance_mm(canvas.point_within(2.5), stretch=canvas.log_between(0.6, 1.6))
    blood = step(canvas.between(0.4, 1.3) - distance + 0.15 * canvas.clouds(0.7), canvas.between(0.05, 0.25))
    ir_front = ir.front * (1 - canvas.between(0.2, 0.5) * blood)
    return replace(ir, front=ir_front), replace(af, front=af.front * (1 - canvas.between(0.5, 0.85) * blood))


def _hazy(canvas: EyeCanvas, anatomy: Anatomy, border_mm: np.ndarray, ir: Tissue, af: Tissue) -> tuple[Tissue, Tissue]:
    """A cataract, which blurs the eye and veils it in scattered light."""
    blur_mm, veil = canvas.between(0.04, 0.11), canvas.between(0.3, 0.65)

    def veiled(tissue: Tissue) -> Tissue:
        healthy, bare, front = (
            veil + (1 - veil) * canvas.blur(layer, blur_mm) for layer in (tissue.healthy, tissue.bare, tissue.front)
        )
        return replace(tissue, healthy=healthy, bare=bare, front=front, edge_mm=blur_mm)

    return veiled(ir), veiled(af)


def _choroidal_vessels(canvas: EyeCanvas) -> np.ndarray:
    """Winding tubes from 0 to 1, which run roughly side by side and cross now and then."""
    side = round(canvas.width_mm / DRAWING_MM_PER_PX)
    drawing = np.zeros((side, side), np.uint8)
    course, spread = canvas.between(0, np.pi), canvas.between(0.2, 1.2)
    winding, calibre_mm = canvas.between(0.1, 0.4), canvas.between(0.05, 0.16)
    count = round(canvas.width_mm**2 * canvas.between(0.06, 0.2) / calibre_mm)
    for brightness in np.sort(canvas.rng.uniform(110, 255, count)):
        turns = np.convolve(canvas.rng.standard_normal(36), np.ones(5) / 5, "valid")
        headings = course + spread * canvas.rng.standard_normal() + 1.5 * winding * turns.cumsum()
        path = (0.09 / DRAWING_MM_PER_PX * np.exp(1j * headings)).cumsum()
        points = np.column_stack([path.real, path.imag]) + canvas.rng.uniform(0, side, 2)
        thickness = max(1, round(calibre_mm * canvas.log_between(0.5, 1.5) / DRAWING_MM_PER_PX))
        cv2.polylines(drawing, [points.round().astype(np.int32)], False, (float(brightness),), thickness)
    return canvas.blur(canvas.fit(drawing).astype(np.float32) / 255, canvas.between(0.015, 0.04))


LOOKS: dict[str, Look] = {
    "pale": _pale,
    "granular": _granular,
    "choroidal": _choroidal,
    "flecked": _flecked,
    "gleaming": _gleaming,
    "faint": _faint,
    "bleeding": _bleeding,
    "hazy": _hazy,
}
"""In the order in which they are applied."""
