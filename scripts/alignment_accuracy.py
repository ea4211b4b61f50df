"""Measure the figures of docs/alignment.md: python scripts/alignment_accuracy.py DATA_FOLDER"""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from monai_retina.alignment import METHODS, AlignmentError, align
from monai_retina.alignment.geometry import fit_affine, resample, resample_mask, similarity, transform_points
from monai_retina.files.fundus import blank_information_bar
from monai_retina.files.images import read_image
from monai_retina.files.points import read_landmarks
from monai_retina.lesions.simulator import simulate_eye

ALLOWED_PX = 3
LANDMARK_EYES = [[24], [27], [32, 34, 38], [52], [58], [68], [84], [101], [102]]

# The fixed and the moving image, the fixed and the moving landmarks, and the error that no affine map can avoid.
Case = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]


def read(path: Path) -> np.ndarray:
    return blank_information_bar(read_image(path))


def mean_error(matrix: np.ndarray, fixed: np.ndarray, moving: np.ndarray) -> float:
    return float(np.linalg.norm(transform_points(matrix, moving) - fixed, axis=1).mean())


def score(title: str, cases: Iterable[Case], method: str = "gradients") -> None:
    errors = []
    for fixed, moving, fixed_points, moving_points, floor in cases:
        try:
            errors.append(mean_error(align(fixed, moving, method=method).matrix, fixed_points, moving_points) - floor)
        except AlignmentError:
            errors.append(np.nan)
    found = np.array(errors)
    right, wrong = found[found <= ALLOWED_PX], np.sum(found > ALLOWED_PX)
    spread = f"; error mean {right.mean():.2f}, worst {right.max():.2f} px" if len(right) else ""
    print(f"{title}: {len(right)} right, {np.isnan(found).sum()} refused, {wrong} wrong{spread}", flush=True)


def landmark_cases(folder: Path) -> Iterator[Case]:
    for number in itertools.chain(*LANDMARK_EYES):
        fixed, moving = read_landmarks(folder / f"{number}.csv")
        images = read(folder / f"{number}_fixed.png"), read(folder / f"{number}_moving.png")
        yield *images, fixed, moving, mean_error(fit_affine(moving, fixed), fixed, moving)


def disturbed(cases: Iterable[Case], rng: np.random.Generator) -> Iterator[Case]:
    """Ten of each: turned by up to 15°, resized by 0.7 to 1.4, and cut to between 50% and 100% of each side."""
    for fixed, moving, fixed_points, moving_points, _ in cases:
        best, size = fit_affine(moving_points, fixed_points), np.array(moving.shape[::-1])
        for _ in range(10):
            scale, kept = np.exp(rng.uniform(-0.35, 0.35)), rng.uniform(0.5, 1)
            centre = size / 2 * (1 + rng.uniform(-0.8, 0.8, 2) * (1 - kept))
            width, height = (size * scale * kept).astype(int)
            turn = similarity(scale=scale, degrees=rng.uniform(-15, 15), shift=(width / 2, height / 2))
            change = turn @ similarity(shift=-centre)
            reached = resample_mask(np.ones(moving.shape, bool), change, (height, width))
            points = transform_points(change, moving_points)
            seen = ((points > 0) & (points < (width, height))).all(axis=1)
            if seen.sum() >= 5:
                floor = mean_error(best, fixed_points[seen], moving_points[seen])
                yield (
                    fixed,
                    resample(moving, change, (height, width)) * reached,
                    fixed_points[seen],
                    points[seen],
                    floor,
                )


def simulated(across: str, rng: np.random.Generator) -> Iterator[Case]:
    points = np.stack(np.meshgrid(*[np.linspace(96, 672, 5)] * 2), axis=-1).reshape(-1, 2)
    for _ in range(40):
        eye = simulate_eye(rng)
        first = eye.visit()
        moving, truth = first.af, first.af_to_ir
        if across == "visits":
            later = eye.visit(advance_mm=0.2)
            moving, truth = later.ir, first.eye_to_ir @ np.linalg.inv(later.eye_to_ir)
        yield first.ir / np.float32(255), moving / np.float32(255), transform_points(truth, points), points, 0.0


def count_aligned(title: str, pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
    accepted = []
    for fixed, moving in pairs:
        try:
            accepted.append(bool(align(fixed, moving)))
        except AlignmentError:
            accepted.append(False)
    print(f"{title}: {sum(accepted)} of {len(accepted)} accepted", flush=True)


def main(data: Path) -> None:
    for method in METHODS:
        score(f"Landmark pairs, {method}", landmark_cases(data / "landmarks"), method)
    rng = np.random.default_rng(2020)
    score("Landmark pairs, disturbed", disturbed(landmark_cases(data / "landmarks"), rng))
    for across in ("modalities", "visits"):
        score(f"Simulated, across {across}", simulated(across, rng))
    patterns = [f"ir_pairs/{eye}_[ms]*" for eye in ("ALB_OD", "AMD_OD1", "AMD_OD3", "H_OD")]
    patterns += [f"ir_healthy/example{number}_*" for number in range(1, 5)] + ["ga_series/*.jpg"]
    eyes = [[read(path) for path in sorted(data.glob(pattern))] for pattern in patterns]
    count_aligned("One eye, both ways round", (pair for eye in eyes for pair in itertools.permutations(eye, 2)))
    for numbers in LANDMARK_EYES:
        eyes.append([read(path) for number in numbers for path in sorted(data.glob(f"landmarks/{number}_*.png"))])
    strangers = (pair for two in itertools.combinations(eyes, 2) for pair in itertools.product(*two))
    count_aligned("Different eyes", strangers)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
