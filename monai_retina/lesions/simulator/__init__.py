"""Simulated infrared (IR) and autofluorescence (AF) images of eyes with atrophy, whose true masks are known.

Each image is a product of random layers with wide ranges. The aim is for real images to fall inside that range,
and not for each image to pass for real. Atrophy around the disc is drawn, but is not labelled as lesion.
"""

from dataclasses import dataclass

import numpy as np

from monai_retina.lesions.simulator.anatomy import draw_anatomy
from monai_retina.lesions.simulator.atrophy import KINDS, draw_atrophy
from monai_retina.lesions.simulator.camera import canvas_to_image, draw_pose, photograph, view
from monai_retina.lesions.simulator.canvas import FIELD_MM, Canvas
from monai_retina.lesions.simulator.tissue import Tissue, autofluorescence, infrared

__all__ = ["GROWTHS", "KINDS", "Eye", "Visit", "border_advance_mm", "simulate_eye", "spurt_visit"]

GROWTHS = ("steady", "spurt", "none")
SPEED_MM_PER_YEAR = (0.02, 0.06)
SPURT_MM = 0.1


@dataclass(frozen=True)
class Visit:
    """One visit's 8-bit images. The mask and the fovea (x, y) are on the IR image.

    Attributes:
        area_mm2: The area of all the atrophy, whether or not the image covers it.
        af_to_ir: The 3×3 matrix that takes AF pixels (x, y, 1) to IR pixels.
        eye_to_ir: The same, from a frame that all of this eye's visits share.
    """

    ir: np.ndarray
    af: np.ndarray
    mask: np.ndarray
    um_per_px: float
    area_mm2: float
    fovea: tuple[float, float]
    af_to_ir: np.ndarray
    eye_to_ir: np.ndarray


@dataclass(frozen=True)
class Eye:
    """An eye that can be photographed any number of times."""

    canvas: Canvas
    border_mm: np.ndarray
    ir: Tissue
    af: Tissue

    def visit(self, *, advance_mm: float = 0.0, aligned: bool = False) -> Visit:
        """Photograph the eye once its lesions' borders have advanced. It moves between IR and AF unless `aligned`."""
        canvas, border = self.canvas, self.border_mm - np.float32(advance_mm)
        size = round(FIELD_MM / canvas.mm_per_px)
        pose = draw_pose(canvas, shift_mm=0.45, degrees=4)
        movement = np.eye(3) if aligned else draw_pose(canvas, shift_mm=0.4, degrees=5, zoom=0.02)
        to_ir, to_af = canvas_to_image(canvas, pose, size), canvas_to_image(canvas, movement @ pose, size)
        x, y, _ = to_ir @ [(canvas.side - 1) / 2, (canvas.side - 1) / 2, 1]
        return Visit(
            ir=photograph(view(self.ir.render(canvas, border), to_ir, size), canvas.rng, glare=True),
            af=photograph(view(self.af.render(canvas, border), to_af, size), canvas.rng, glare=False),
            mask=view(border, to_ir, size) < 0,
            um_per_px=1000 * canvas.mm_per_px,
            area_mm2=int(np.count_nonzero(border < 0)) * canvas.mm_per_px**2,
            fovea=(float(x), float(y)),
            af_to_ir=to_ir @ np.linalg.inv(to_af),
            eye_to_ir=to_ir,
        )


def simulate_eye(rng: np.random.Generator, *, size: int = 768, kind: str = "mixed", right_eye: bool = True) -> Eye:
    """Draw an eye of one of `KINDS`, whose images span 30° in `size` pixels."""
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    canvas = Canvas(rng, FIELD_MM / size)
    anatomy = draw_anatomy(canvas, right_eye=right_eye)
    ir, af = infrared(canvas, anatomy), autofluorescence(canvas, anatomy, palest=0.5 if kind == "spots" else 0.66)
    return Eye(canvas, draw_atrophy(canvas, anatomy, kind), ir, af)


def spurt_visit(visits: int) -> int:
    """The index of the first visit that shows a growth spurt."""
    return max(1, int(0.6 * visits))


def border_advance_mm(rng: np.random.Generator, years: np.ndarray, growth: str) -> np.ndarray:
    """How far the borders have advanced at each visit, for one of `GROWTHS`."""
    if growth not in GROWTHS:
        raise ValueError(f"growth must be one of {', '.join(GROWTHS)}, not {growth!r}.")
    advance = years * rng.uniform(*SPEED_MM_PER_YEAR) * (growth != "none")
    if growth == "spurt":
        advance[spurt_visit(len(years)) :] += SPURT_MM
    return advance
