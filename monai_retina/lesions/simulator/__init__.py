"""Simulated infrared (IR) and autofluorescence (AF) images of eyes with atrophy, whose true masks are known.

Each image is a product of random layers with wide ranges. The aim is for real images to fall inside that range,
and not for each image to pass for real. Atrophy around the disc is drawn, but is not labelled as lesion.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from monai_retina.lesions.simulator.anatomy import draw_anatomy
from monai_retina.lesions.simulator.atrophy import KINDS, draw_atrophy, scatter_scars
from monai_retina.lesions.simulator.camera import canvas_to_image, draw_pose, photograph, view
from monai_retina.lesions.simulator.canvas import CANVAS_MM, FIELD_MM, EyeCanvas, Point
from monai_retina.lesions.simulator.flaws import FLAWS
from monai_retina.lesions.simulator.looks import LOOKS
from monai_retina.lesions.simulator.tissue import Tissue, autofluorescence, infrared

__all__ = [
    "FLAWS",
    "GROWTHS",
    "KINDS",
    "LOOKS",
    "Eye",
    "SimulatedVisit",
    "border_advance_mm",
    "simulate_eye",
    "spurt_visit",
]

GROWTHS = ("steady", "spurt", "none")
SPEED_MM_PER_YEAR = (0.02, 0.06)
SPURT_MM = 0.1
WIDE_CANVAS_MM = 19.0


@dataclass(frozen=True)
class SimulatedVisit:
    """One visit's 8-bit images. The mask, the fovea and the disc's centre (x, y) are in the IR image's pixels.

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
    fovea: Point
    disc: Point
    af_to_ir: np.ndarray
    eye_to_ir: np.ndarray


@dataclass(frozen=True)
class Eye:
    """An eye that can be photographed any number of times."""

    canvas: EyeCanvas
    border_mm: np.ndarray
    ir: Tissue
    af: Tissue
    disc_mm: Point

    def visit(
        self, *, advance_mm: float = 0.0, aligned: bool = False, centre_mm: Point = (0, 0), flaws: Collection[str] = ()
    ) -> SimulatedVisit:
        """Photograph the eye once its lesions' borders have advanced. It moves between IR and AF unless `aligned`.

        Args:
            centre_mm: Where the camera aims, from the fovea; `disc_mm` gives a disc-centred view. To aim more than
                1.3 mm off along either axis, the eye must be `wide`.
            flaws: Any of `FLAWS`, for both images.
        """
        _check_names("flaws", flaws, FLAWS)
        if max(map(abs, centre_mm)) > (self.canvas.width_mm - FIELD_MM) / 2:
            raise ValueError(f"A view centred at {centre_mm} mm leaves this eye. Aim nearer, or simulate a wide eye.")
        canvas, border = self.canvas, self.border_mm - np.float32(advance_mm)
        size = round(FIELD_MM / canvas.mm_per_px)
        pose = draw_pose(canvas, shift_mm=0.45, degrees=4)
        pose[:2, 2] -= pose[:2, :2] @ centre_mm
        movement = np.eye(3) if aligned else draw_pose(canvas, shift_mm=0.4, degrees=5, zoom=0.02)
        to_ir, to_af = canvas_to_image(canvas, pose, size), canvas_to_image(canvas, movement @ pose, size)
        ir = photograph(view(self.ir.render(canvas, border), to_ir, size), canvas.rng, glare=True)
        af = photograph(view(self.af.render(canvas, border), to_af, size), canvas.rng, glare=False)
        for name, flaw in FLAWS.items():
            if name in flaws:
                ir, af = flaw(ir, canvas.rng), flaw(af, canvas.rng)
        return SimulatedVisit(
            ir=ir,
            af=af,
            mask=view(border, to_ir, size) < 0,
            um_per_px=1000 * canvas.mm_per_px,
            area_mm2=int(np.count_nonzero(border < 0)) * canvas.mm_per_px**2,
            fovea=self._on_image((0, 0), to_ir),
            disc=self._on_image(self.disc_mm, to_ir),
            af_to_ir=to_ir @ np.linalg.inv(to_af),
            eye_to_ir=to_ir,
        )

    def _on_image(self, point_mm: Point, to_image: np.ndarray) -> Point:
        column, row = np.divide(point_mm, self.canvas.mm_per_px) + (self.canvas.side - 1) / 2
        x, y, _ = to_image @ [column, row, 1]
        return float(x), float(y)


def simulate_eye(
    rng: np.random.Generator,
    *,
    size: int = 768,
    kind: str = "mixed",
    right_eye: bool = True,
    looks: Collection[str] = (),
    scars: bool = False,
    wide: bool = False,
) -> Eye:
    """Draw an eye of one of `KINDS`, whose images span 30° in `size` pixels.

    Args:
        looks: Any of `LOOKS`. They change how the eye looks, and leave its anatomy and lesions as they are.
        scars: Whether to add round lesions outside the macula too.
        wide: Whether to draw enough retina for views as far off centre as the disc. It takes three times as long.
    """
    _check_names("looks", looks, LOOKS)
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    canvas = EyeCanvas(rng, FIELD_MM / size, WIDE_CANVAS_MM if wide else CANVAS_MM)
    anatomy = draw_anatomy(canvas, right_eye=right_eye)
    ir, af = infrared(canvas, anatomy), autofluorescence(canvas, anatomy, palest=0.5 if kind == "spots" else 0.66)
    border = draw_atrophy(canvas, anatomy, kind)
    if scars:
        border = scatter_scars(canvas, anatomy, border)
    for name, look in LOOKS.items():
        if name in looks:
            ir, af = look(canvas, anatomy, border, ir, af)
    return Eye(canvas, border, ir, af, anatomy.disc_centre)


def _check_names(argument: str, given: Collection[str], known: Collection[str]) -> None:
    if not set(given) <= set(known):
        raise ValueError(f"{argument} must be a list of some of {', '.join(known)}, not {given!r}.")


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
