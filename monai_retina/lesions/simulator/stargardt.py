"""Stargardt disease, whose graders tell definitely from questionably decreased autofluorescence."""

from dataclasses import dataclass, replace

import numpy as np

from monai_retina.lesions.simulator import Eye, SimulatedVisit, simulate_eye
from monai_retina.lesions.simulator.camera import view
from monai_retina.lesions.simulator.canvas import step
from monai_retina.lesions.simulator.tissue import Tissue

CLASSES = ("ddaf", "qdaf")


@dataclass(frozen=True)
class StargardtEye:
    """Nearly black atrophy, class 1, within an uneven halo that keeps the share `halo_level` of its AF, class 2."""

    eye: Eye
    halo_mm: np.ndarray
    halo_level: float

    def visit(self, *, advance_mm: float = 0.0) -> tuple[SimulatedVisit, np.ndarray]:
        """The visit, whose mask and area are those of class 1, and each pixel's class on the IR image."""
        outer_mm = self.eye.border_mm - self.halo_mm - np.float32(advance_mm)
        af = _dimmed(self.eye.af, 1 - (1 - self.halo_level) * step(-outer_mm, 0.03))
        visit = replace(self.eye, af=af).visit(advance_mm=advance_mm)
        within_halo = view(outer_mm, visit.eye_to_ir, len(visit.mask)) < 0
        return visit, np.where(visit.mask, 1, 2 * within_halo).astype(np.uint8)


def simulate_stargardt(rng: np.random.Generator, *, size: int = 768, right_eye: bool = True) -> StargardtEye:
    eye = simulate_eye(rng, size=size, kind="geographic", right_eye=right_eye)
    canvas = eye.canvas
    bare = eye.af.bare * np.float32(canvas.between(0.05, 0.15) / eye.af.bare.mean())
    af = replace(eye.af, bare=bare, rim=0 * eye.af.rim, remnants=0 * eye.af.remnants, fading=0 * eye.af.fading)
    halo_mm = canvas.between(0.4, 0.8) * np.exp(0.25 * canvas.clouds(1.5))
    return StargardtEye(replace(eye, af=af), halo_mm, canvas.between(0.45, 0.6))


def _dimmed(tissue: Tissue, transmission: np.ndarray) -> Tissue:
    return replace(tissue, healthy=tissue.healthy * transmission)
