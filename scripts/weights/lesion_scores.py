"""Measure the figures on the page of bundles/lesion_network.

    python scripts/weights/lesion_scores.py DATA [--only TABLE ...] [--bundle FOLDER] [--test]

DATA holds the real images. The test images are scored only with --test, once the weights are final.
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import skimage.data
import torch
from lesion_examples import LESION_FREE, LOOK_CHANCES

from monai_retina.api import LesionSegmenter
from monai_retina.files.images import read_image, read_mask
from monai_retina.lesions.doubt import AreaBounds
from monai_retina.lesions.measures import find_lesions
from monai_retina.lesions.simulator import LOOKS, SimulatedVisit, simulate_eye
from monai_retina.ratios import pixel_area_mm2


@dataclass(frozen=True)
class Reading:
    """In the file's pixels. Without reasons, the row is `ok`."""

    mask: np.ndarray
    bounds: AreaBounds
    reasons: list[str]
    fovea: tuple[float, float] | None


Reader = Callable[[dict[str, np.ndarray], float], Reading]
"""From aligned images by modality, and their scale, to the reading."""

EYES = 20
INPUTS = (("ir", "af"), ("af",), ("ir",))
AF_UM_PER_PX, IR_UM_PER_PX, MAIA_UM_PER_PX = 5.75, 11.5, 10.25
REAL_AF = {
    "af_pale/eye.png": (0.29, 0.565),
    "ga_series/visit1.jpg": (0.495, 0.497),
    "ga_series/visit2.jpg": (0.502, 0.505),
    "ga_series/visit3.jpg": (0.511, 0.5),
}
"""With each one's model-labelled fovea, as shares of its width."""
UNSEEN_IR = ("ALB_OD_spectralis.tif", "ALB_OD_maia.png", "AMD_OD3_spectralis.tif", "AMD_OD3_maia.png")


def read_eye(segmenter: LesionSegmenter, images: dict[str, np.ndarray], um_per_px: float) -> Reading:
    found = segmenter.analyse(um_per_px=um_per_px, aligned=True, **images)
    low, high = found.bounds
    bounds = AreaBounds(low, found.prediction.sum() * pixel_area_mm2(um_per_px), high)
    return Reading(found.prediction, bounds, found.reason.split("; ") if found.reason else [], found.fovea)


def dice(mask: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (mask & truth).sum() / (mask.sum() + truth.sum()))


def summary(reading: Reading) -> str:
    bounds, status = reading.bounds, "; ".join(reading.reasons) or "ok"
    return f"{bounds.area_mm2:.3f} mm² ({bounds.low_mm2:.2f} to {bounds.high_mm2:.2f}), {status}"


def as_float(visit: SimulatedVisit, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    return {name: getattr(visit, name) / np.float32(255) for name in names}


def real_af(read: Reader, data: Path) -> None:
    for name in REAL_AF:
        truth = read_mask(data / f"{name[:-4]}_label.png")
        reading = read({"af": read_image(data / name)}, AF_UM_PER_PX)
        score = f", Dice {dice(reading.mask[: len(truth)], truth):.3f}" if truth.any() else ""
        print(f"{name}: mask {truth.sum() * pixel_area_mm2(AF_UM_PER_PX):.2f} mm²{score}, {summary(reading)}")


def real_ir(read: Reader, data: Path) -> None:
    names = [real.name for real in LESION_FREE] + [f"ir_pairs/{name}" for name in UNSEEN_IR]
    for name in [*names, "ir_healthy/example4_mac.tif", "ir_healthy/example4_onh.tif"]:
        um_per_px = MAIA_UM_PER_PX if "maia" in name else IR_UM_PER_PX
        print(f"{name}: {summary(read({'ir': read_image(data / name)}, um_per_px))}")


def test_ir(read: Reader, data: Path) -> None:
    for path in sorted((data / "ir_healthy").glob("example3_*.tif")):
        reading = read({"ir": read_image(path)}, IR_UM_PER_PX)
        print(f"{path.name}: {summary(reading)}, fovea {reading.fovea}")


def steadiness(read: Reader, data: Path) -> None:
    """A lesion is new when it shares no pixel with the unchanged image's outline."""
    for name in REAL_AF:
        image = read_image(data / name)
        image = image[: image.shape[1]]
        first = read({"af": image}, AF_UM_PER_PX)
        for change, changed, mask in changes(image, first.mask):
            reading = read({"af": changed}, AF_UM_PER_PX)
            lesions = find_lesions(reading.mask)
            new_mm2 = np.bincount(lesions.labels.ravel())[1:][~lesions.touching(mask)] * pixel_area_mm2(AF_UM_PER_PX)
            share = f"{reading.mask.sum() / first.mask.sum() - 1:+.1%}" if first.mask.any() else "no lesion before"
            print(f"{name}, {change}: {share}, new lesions of {new_mm2.round(3)} mm², {summary(reading)}")


def changes(image: np.ndarray, mask: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for degrees in (-4, 4):
        matrix = cv2.getRotationMatrix2D((len(image) / 2, len(image) / 2), degrees, 1)
        turned, moved = (cv2.warpAffine(np.float32(each), matrix, image.shape) for each in (image, mask))
        yield f"turned by {degrees}°", turned, moved > 0.5
    yield "mirrored", image[:, ::-1].copy(), mask[:, ::-1]
    for gamma in (0.8, 1.25):
        yield f"gamma {gamma}", image**gamma, mask


def appearances(read: Reader, data: Path) -> None:
    """Real images in the wrong column, and real pictures that are no fundus."""
    ir = [*sorted((data / "ir_pairs").glob("*_spectralis.tif")), *sorted((data / "ir_healthy").glob("example[124]*"))]
    cones = [min((data / name).rglob("*.[tp][in][fg]")) for name in ("noisy", "moorfields", "penn")]
    photographs = [getattr(skimage.data, name)() / np.float32(255) for name in ("camera", "coins", "moon", "page")]
    others = [*map(read_image, cones), *photographs]
    groups = {
        "AF given as ir": [{"ir": read_image(data / name)} for name in REAL_AF],
        "IR given as af": [{"af": read_image(path)} for path in ir],
        "no fundus": [{"af": image} for image in others],
    }
    for group, rows in groups.items():
        readings = [read(images, 8832 / next(iter(images.values())).shape[1]) for images in rows]
        caught = sum(any("look" in reason for reason in reading.reasons) for reading in readings)
        print(f"{group}: {caught} of {len(rows)} doubted for their look")


def fovea(read: Reader, data: Path) -> None:
    """Real images are cut to three quarters of their width at each corner. Simulated views aim up to 3.5 mm off."""
    errors_um = []
    for name, shares in REAL_AF.items():
        image = read_image(data / name)
        width = image.shape[1]
        for left, top in width // 4 * np.array([(0, 0), (0, 1), (1, 0), (1, 1)]):
            crop = image[top : top + 3 * width // 4, left : left + 3 * width // 4]
            truth = width * np.array(shares) - (left, top)
            errors_um.append(fovea_error_um(read({"af": crop}, AF_UM_PER_PX), truth, AF_UM_PER_PX))
    print(f"real AF, corner crops: {describe_errors(errors_um)}")
    for name in ("example4_mac.tif", "example4_onh.tif"):
        reading = read({"ir": read_image(data / "ir_healthy" / name)}, IR_UM_PER_PX)
        print(f"{name}: fovea {reading.fovea}")
    visits = []
    for number in range(EYES):
        rng = np.random.default_rng([7, number])
        eye = simulate_eye(rng, size=384, kind=("geographic", "healthy")[number % 2], wide=True)
        visits.append(eye.visit(aligned=True, centre_mm=tuple(rng.uniform(-3.5, 3.5, 2))))
    for name in ("af", "ir"):
        errors_um = [fovea_error_um(read(as_float(v, (name,)), v.um_per_px), v.fovea, v.um_per_px) for v in visits]
        print(f"simulated {name}, off centre: {describe_errors(errors_um)}")


def fovea_error_um(reading: Reading, truth: np.ndarray | tuple[float, float], um_per_px: float) -> float | None:
    return None if reading.fovea is None else math.dist(reading.fovea, truth) * um_per_px


def describe_errors(errors_um: list[float | None]) -> str:
    given = [error for error in errors_um if error is not None]
    spread = f", median {np.median(given):.0f} µm, worst {max(given):.0f} µm" if given else ""
    return f"given in {len(given)} of {len(errors_um)}, {sum(error <= 400 for error in given)} within 400 µm{spread}"


def simulated(read: Reader, data: Path) -> None:
    for kind in ("spots", "geographic", "healthy"):
        eyes = (simulate_eye(np.random.default_rng([1, number]), kind=kind) for number in range(EYES))
        visits = [eye.visit(aligned=True) for eye in eyes]
        for names in INPUTS:
            readings = [read(as_float(visit, names), visit.um_per_px) for visit in visits]
            doubtful = sum(bool(reading.reasons) for reading in readings)
            print(f"simulated {kind}, {' + '.join(names)}: {describe(visits, readings)}, {doubtful} doubtful")


def describe(visits: list[SimulatedVisit], readings: list[Reading]) -> str:
    """A lesion is found, and a detection true, when they share a pixel."""
    pairs = [(visit.mask, reading.mask) for visit, reading in zip(visits, readings, strict=True)]
    false = sum((~find_lesions(mask).touching(truth)).sum() for truth, mask in pairs)
    found = np.concatenate([find_lesions(truth).touching(mask) for truth, mask in pairs])
    if not found.size:
        return f"{false / EYES:.2f} false an eye, at most {max(each.bounds.area_mm2 for each in readings):.3f} mm²"
    return (
        f"{found.mean():.1%} of {found.size} lesions found, {false / EYES:.2f} false an eye, mean Dice "
        f"{np.mean([dice(*pair) for pair in pairs]):.3f}"
    )


def held_out_visits(look: str | None, seed: int) -> Iterator[SimulatedVisit]:
    """Eyes with geographic atrophy, some of the looks that training had, and `look`."""
    for number in range(EYES):
        rng = np.random.default_rng([seed, list(LOOKS).index(look) if look else len(LOOKS), number])
        looks = [name for name, chance in LOOK_CHANCES.items() if rng.random() < chance] + ([look] if look else [])
        yield simulate_eye(rng, size=384, kind="geographic", looks=looks).visit(aligned=True)


def doubt(read: Reader, data: Path, seed: int = 5) -> None:
    """An outline is bad when its area is more than 10% out, or its Dice is under 0.85."""
    for look in [None, *(name for name in LOOKS if name not in LOOK_CHANCES)]:
        outcomes = []
        for visit in held_out_visits(look, seed):
            true_mm2 = visit.mask.sum() * pixel_area_mm2(visit.um_per_px)
            for name in ("af", "ir"):
                reading = read(as_float(visit, (name,)), visit.um_per_px)
                bounds = reading.bounds
                bad = abs(bounds.area_mm2 - true_mm2) > 0.1 * true_mm2 or dice(reading.mask, visit.mask) < 0.85
                outcomes.append((bad, bool(reading.reasons), bounds.low_mm2 <= true_mm2 <= bounds.high_mm2))
        bad, doubted, held = np.array(outcomes).T
        print(
            f"{look or 'looks of training'}: {doubted[bad].sum()} of {bad.sum()} bad outlines caught, "
            f"{doubted[~bad].sum()} of {(~bad).sum()} good ones withheld, bounds hold {held.sum()} of {len(held)}"
        )


def speed(read: Reader, data: Path) -> None:
    visit = simulate_eye(np.random.default_rng(0)).visit(aligned=True)
    for names in INPUTS[:2]:
        seconds = []
        for _ in range(8):
            start = time.perf_counter()
            read(as_float(visit, names), visit.um_per_px)
            seconds.append(time.perf_counter() - start)
        print(f"{' + '.join(names)}, 768², {torch.get_num_threads()} threads: median {np.median(seconds[1:]):.2f} s")


TABLES = {
    table.__name__: table for table in (real_af, real_ir, steadiness, appearances, fovea, simulated, doubt, speed)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=TABLES, default=TABLES)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--test", action="store_true")
    arguments = parser.parse_args()
    read = partial(read_eye, LesionSegmenter(arguments.bundle))
    for name in arguments.only:
        TABLES[name](read, arguments.data)
    if arguments.test:
        test_ir(read, arguments.data)


if __name__ == "__main__":
    main()
