"""The examples that the lesion models learn from: simulated eyes, real IR images, and lesions painted on those."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from monai_retina.files.images import read_image, read_mask
from monai_retina.lesions.augment import random_view
from monai_retina.lesions.features import fill_margins, relative_brightness
from monai_retina.lesions.simulator import Eye, SimulatedVisit, simulate_eye
from monai_retina.lesions.simulator.canvas import FIELD_MM, Point, step
from monai_retina.lesions.simulator.tissue import macular_pigment

ENTROPY = 20200921  # keeps these eyes apart from those of `simulate lesions`, whatever its seed
FIELD_PX = 384
CROP_PX = 224
IGNORE = -1.0
KINDS = ("geographic", "mixed", "geographic", "spots", "geographic", "healthy", "geographic", "mixed", "healthy")
LOOK_CHANCES = {"pale": 0.4, "granular": 0.3, "choroidal": 0.45, "flecked": 0.3, "gleaming": 0.45}
"""The simulator's other looks are held out, to measure doubt on."""
FLAW_CHANCES = {"saturated": 0.1, "noisy": 0.2, "graphics": 0.15}


@dataclass(frozen=True)
class RealImage:
    """A real IR image of a right eye. Its model-labelled fovea and disc are shares of its width."""

    name: str
    fovea: Point
    disc: Point
    width_mm: float = FIELD_MM
    label: str | None = None


LESION_FREE = (
    RealImage("ir_pairs/H_OD_spectralis.tif", (0.495, 0.5), (0.957, 0.436)),
    RealImage("ir_pairs/H_OD_maia.png", (0.5, 0.51), (0.893, 0.464), width_mm=10.5),
    RealImage("ir_healthy/example1_mac.tif", (0.5, 0.5), (0.97, 0.446)),
    RealImage("ir_healthy/example2_mac.tif", (0.5, 0.5), (1.0, 0.436)),
    RealImage("ir_healthy/example1_onh.tif", (0.125, 0.525), (0.596, 0.471)),
    RealImage("ir_healthy/example2_onh.tif", (0.14, 0.493), (0.646, 0.443)),
)
REAL = (
    *LESION_FREE,
    RealImage("ir_pairs/AMD_OD1_spectralis.tif", (0.5, 0.5), (0.97, 0.41), label="ir_pairs/AMD_OD1_label.png"),
)


@dataclass(frozen=True)
class Example:
    """One view on the working grid.

    Attributes:
        image: (2, H, W), IR then AF, as the network takes them. A missing one is all zero.
        truth: (1, H, W), the share of each pixel that is lesion, or `IGNORE`.
        landmarks: (2, 2), the fovea and the disc as x, y. They may lie outside the image.
        source: `simulated`, `painted` or `real`.
    """

    image: np.ndarray
    truth: np.ndarray
    landmarks: np.ndarray
    source: str


def simulated_examples(data: Path, number: int) -> list[Example]:
    """Two views of one eye. One eye in five is painted on a real image, and one in five is seen far off centre."""
    rng = np.random.default_rng([ENTROPY, number, 3])
    backdrop = LESION_FREE[rng.integers(len(LESION_FREE))] if number % 5 == 0 else None
    wide = number % 5 == 1 if backdrop is None else backdrop.fovea[0] < 0.4
    kind = KINDS[number % len(KINDS)]
    looks = [name for name in _some(LOOK_CHANCES, rng) if (name, kind) != ("pale", "spots")]
    scars = kind != "healthy" and rng.random() < 0.2
    eye = simulate_eye(rng, size=FIELD_PX, kind=kind, looks=looks, scars=scars, wide=wide)
    if backdrop is not None:
        eye = _painted_on(eye, read_image(data / backdrop.name), backdrop)
    examples = []
    for _ in range(2):
        if backdrop is not None:
            centre = (0.5 - np.array(backdrop.fovea)) * backdrop.width_mm
        elif wide:
            centre = np.array(eye.disc_mm) * rng.uniform(0.6, 1) if rng.random() < 0.6 else rng.uniform(-3.8, 3.8, 2)
        else:
            centre = rng.uniform(-1.2, 1.2, 2)
        advance_mm = 0.0 if kind in ("spots", "healthy") else max(0.0, rng.uniform(-0.15, 0.2))
        flaws = _some(FLAW_CHANCES, rng)
        visit = eye.visit(aligned=True, advance_mm=advance_mm, centre_mm=(centre[0], centre[1]), flaws=flaws)
        examples.append(_from_visit(visit, eye, advance_mm, rng, "simulated" if backdrop is None else "painted"))
    return examples


def real_example(data: Path, number: int) -> Example:
    """A random view of one of the real images."""
    rng = np.random.default_rng([ENTROPY, number, 4])
    real = REAL[number % len(REAL)]
    image = read_image(data / real.name)
    mask = read_mask(data / real.label) if real.label else np.zeros(image.shape, bool)
    side = round(FIELD_PX * real.width_mm / FIELD_MM)
    ir, truth = (cv2.resize(x.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA) for x in (image, mask))
    ir = np.clip(ir * rng.uniform(0.9, 1.3), 0.01, 1)
    return _random_view([ir, 0 * ir], truth, side * np.array([real.fovea, real.disc]), rng, "real")


def random_crop(
    image: np.ndarray, truth: np.ndarray, rng: np.random.RandomState, *, zoom: float, degrees: float
) -> tuple[np.ndarray, np.ndarray]:
    """A training crop of an image (C, H, W), and of its truth (1, H, W) with `IGNORE` beyond the edge."""
    matrix = random_view(image.shape[1:], rng, size_px=CROP_PX, zoom=zoom, degrees=degrees)

    def warp(plane: np.ndarray, outside: float) -> np.ndarray:
        return cv2.warpAffine(plane, matrix, (CROP_PX, CROP_PX), borderValue=(outside,))

    target = warp(np.maximum(truth[0], 0), 0)
    target[warp((truth[0] < 0).astype(np.float32), 1) > 0.01] = IGNORE
    return np.stack([warp(plane, 0) for plane in image]), target[None]


def _some(chances: dict[str, float], rng: np.random.Generator) -> list[str]:
    return [name for name, chance in chances.items() if rng.random() < chance]


def _from_visit(visit: SimulatedVisit, eye: Eye, advance_mm: float, rng: np.random.Generator, source: str) -> Example:
    border_mm = cv2.warpAffine(eye.border_mm, visit.eye_to_ir[:2], visit.mask.shape, borderMode=cv2.BORDER_REFLECT)
    truth = np.clip(0.5 - (border_mm - advance_mm) / eye.canvas.mm_per_px, 0, 1)
    planes = [visit.ir / np.float32(255), visit.af / np.float32(255)]
    return _random_view(planes, truth, np.array([visit.fovea, visit.disc]), rng, source)


def _painted_on(eye: Eye, image: np.ndarray, real: RealImage) -> Eye:
    """The eye's lesions behind a real IR image's vessels and texture. With a dark fovea and disc, it is AF too."""
    canvas = eye.canvas
    side = round(real.width_mm / canvas.mm_per_px)
    image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA) / float(np.median(image))
    shift = np.column_stack([np.eye(2), (canvas.side - 1) / 2 - side * np.array(real.fovea)])
    front = cv2.warpAffine(image, shift, (canvas.side, canvas.side), borderMode=cv2.BORDER_REFLECT)
    x, y = np.subtract(real.disc, real.fovea) * real.width_mm
    from_disc_mm = canvas.distance_mm((x, y)) - canvas.between(0.8, 1.0)
    flat = np.minimum(front / canvas.blur(front, 0.5).clip(min=0.05), 1.15) ** canvas.between(1, 2)
    af_front = flat * macular_pigment(canvas) * (1 - canvas.between(0.65, 0.95) * step(-from_disc_mm, 0.1))
    gleam = canvas.blur(eye.ir.front, 0.3).clip(0.8, 1.6) ** canvas.between(0, 1)
    return replace(
        eye,
        border_mm=np.maximum(eye.border_mm, 0.3 - from_disc_mm),
        ir=replace(eye.ir, healthy=eye.ir.healthy ** canvas.between(0, 0.6), front=front * gleam),
        af=replace(eye.af, front=af_front),
        disc_mm=(x, y),
    )


def _random_view(
    planes: list[np.ndarray], truth: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator, source: str
) -> Example:
    """Mirror, turn, rescale, crop and regrade images from 0 to 1, then normalise them as the bundle does."""
    side = len(truth)
    width, height = rng.choice([224, 256, 288, 320], 2) if rng.random() < 0.45 else (FIELD_PX, FIELD_PX)
    zoom = np.exp(rng.triangular(-0.15, 0, 0.3))
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, 5), zoom)[:, :2] * [rng.choice([-1, 1]), 1]
    slack = np.maximum(side - np.array([width, height]) / zoom, 0) / 2
    centre = (side - 1) / 2 + rng.uniform(-1, 1, 2) * slack
    matrix = np.column_stack([turn, (np.array([width, height]) - 1) / 2 - turn @ centre])

    def warp(plane: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        return cv2.warpAffine(plane.astype(np.float32), matrix, (int(width), int(height)), flags=method)

    valid = warp(np.all([plane > 0 for plane in planes if plane.any()], axis=0) | _inner(side)) > 0.99
    graded = [warp(plane, cv2.INTER_CUBIC).clip(0, 1) ** np.exp(rng.triangular(-0.45, 0, 0.4)) for plane in planes]
    image = fill_margins(np.stack([relative_brightness(plane, valid) for plane in graded]), valid)
    target = np.where(valid, warp(truth), IGNORE)[None]
    return Example(image.astype(np.float16), target.astype(np.float16), landmarks @ turn.T + matrix[:, 2], source)


def _inner(side: int) -> np.ndarray:
    """The middle of an image, which no margin reaches: what is black there is retina, or ink."""
    y, x = np.ogrid[:side, :side]
    return np.hypot(x - side / 2, y - side / 2) < 0.45 * side
