"""Measure the figures on the cone bundle's page, as Markdown rows.

    python scripts/weights/cone_checks.py DATA [CHECK ...] [--bundle FOLDER]

DATA holds the real sets. `duke`, `views` and `partners` score the test manifests: never choose anything by them.
`cohort`, `fine_tuning` and `moorfields_study` train, for a few minutes each.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from cone_gradable_checks import crops, faults, gradable, lost_cones, mismatches
from cone_studies import Figures, cohort, fine_tuning, moorfields_study

from monai_retina.api import ConeDetector
from monai_retina.cones.matching import match_cones
from monai_retina.cones.simulator import KINDS, simulate_pair, to_bytes
from monai_retina.cones.simulator.textures import smooth_noise, unit
from monai_retina.cones.task import Cones
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest

BLURS_PX = (0.1, 0.5, 0.7, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 12, 20)
MODES = {"confocal": ("confocal",), "split": ("split",), "fused": ("confocal", "split")}
PENN_CLEAR = {
    "penn_0069": np.s_[200:600, 330:700],
    "penn_0070": np.s_[160:480, 100:560],
    "penn_0075": np.s_[130:500, 320:750],
}
PENN_DARK = np.s_[190:370, 200:290]


@dataclass(frozen=True)
class Example:
    images: dict[str, np.ndarray]
    marks: np.ndarray
    um_per_px: float | None

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.images.values())).shape

    def changed(self, change: Callable[[np.ndarray], np.ndarray], marks: np.ndarray) -> "Example":
        return replace(self, images={name: change(image) for name, image in self.images.items()}, marks=marks)

    def resized(self, zoom: float) -> "Example":
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        marks = (self.marks + 0.5) * zoom - 0.5
        other = self.changed(lambda image: cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method), marks)
        return replace(other, um_per_px=self.um_per_px and self.um_per_px / zoom)


VIEWS: dict[str, Callable[[Example], Example]] = {
    "mirrored": lambda e: e.changed(np.fliplr, e.marks * (-1, 1) + (e.shape[1] - 1, 0)),
    "turned by 90°": lambda e: e.changed(np.rot90, e.marks[:, ::-1] * (1, -1) + (0, e.shape[1] - 1)),
    "with inverted contrast": lambda e: e.changed(lambda image: 1 - image, e.marks),
    "resized by 0.6, scale given": lambda e: e.resized(0.6),
    "resized by 2, scale given": lambda e: e.resized(2),
    "resized by 0.7, no scale": lambda e: replace(e.resized(0.7), um_per_px=None),
    "resized by 1.5, no scale": lambda e: replace(e.resized(1.5), um_per_px=None),
}


def duke_test(data: Path, modality: str) -> list[Example]:
    acquisitions = map(load_acquisition, read_manifest(data / "duke" / f"{modality}_test.csv"))
    return [Example(each.images, Cones().read_label(each).value, each.um_per_px) for each in acquisitions]


def mean_dice(detect: ConeDetector, examples: list[Example]) -> str:
    scores = [
        match_cones(e.marks, detect(um_per_px=e.um_per_px, **e.images), e.shape, um_per_px=e.um_per_px).scores()["dice"]
        for e in examples
    ]
    return f"{np.mean(scores):.4f}"


def noise_image(shape: tuple[int, ...], blur_px: float, rng: np.random.Generator) -> np.ndarray:
    return to_bytes(0.5 + 0.11 * unit(smooth_noise((shape[0], shape[1]), blur_px, rng)))


def duke(data: Path, bundle: str) -> Figures:
    for modality in ("split", "confocal"):
        detect, examples = ConeDetector(bundle), duke_test(data, modality)
        doubtful = sum(detect.analyse(um_per_px=e.um_per_px, **e.images).status != "ok" for e in examples)
        yield f"{modality}_test.csv", f"{mean_dice(detect, examples)}, {doubtful} of {len(examples)} doubtful"


def views(data: Path, bundle: str) -> Figures:
    detect, examples = ConeDetector(bundle), duke_test(data, "split")
    for name, view in VIEWS.items():
        yield f"split_test.csv {name}", mean_dice(detect, [view(example) for example in examples])


def partners(data: Path, bundle: str) -> Figures:
    detect, rng = ConeDetector(bundle), np.random.default_rng(1)
    for real, other in (("split", "confocal"), ("confocal", "split")):
        examples = duke_test(data, real)
        for blur_px in (0.1, 1.5, 3):
            pairs = [replace(e, images={**e.images, other: noise_image(e.shape, blur_px, rng)}) for e in examples]
            yield f"{real}_test.csv with a partner of noise, blur {blur_px} px", mean_dice(detect, pairs)


def noise(data: Path, bundle: str) -> Figures:
    detect, rng = ConeDetector(bundle), np.random.default_rng(2)
    for mode, names in MODES.items():
        blurs = np.repeat(BLURS_PX, 10)
        found = [detect.analyse(**{name: noise_image((200, 200), blur, rng) for name in names}) for blur in blurs]
        counts = [len(each.prediction) for each in found]
        passed = [len(each.prediction) for each in found if each.status == "ok"]
        flat = len(detect(**{name: np.full((200, 200), 128, np.uint8) for name in names}))
        yield (
            f"Cones in {len(blurs)} noise images, {mode}",
            f"most {max(counts)}, over 5 in {sum(n > 5 for n in counts)}, mean {np.mean(counts):.2f}; flat {flat}; "
            f"{len(passed)} ok, with at most {max(passed, default=0)}",
        )


def penn(data: Path, bundle: str) -> Figures:
    detect = ConeDetector(bundle)
    for row in read_manifest(data / "penn" / "pairs.csv"):
        pair = load_acquisition(row)
        found = {mode: detect(**{name: pair.images[name] for name in names}) for mode, names in MODES.items()}
        boxes = [("whole", np.s_[:, :], "confocal"), ("clear part", PENN_CLEAR[row.id], "confocal")]
        if row.id == "penn_0069":
            boxes += [("dark patch", PENN_DARK, "confocal"), ("dark patch", PENN_DARK, "split")]
        for part, box, alone in boxes:
            region = np.zeros(pair.shape, bool)
            region[box] = True
            scores = match_cones(found[alone], found["fused"], pair.shape, region=region).scores()
            counts = f"{scores['predicted_cones']} and {scores['manual_cones']} cones"
            yield f"{row.id}, {part}: fused against {alone}", f"{scores['dice']:.3f} ({counts})"


def layout(data: Path, bundle: str) -> Figures:
    images = load_acquisition(read_manifest(data / "penn" / "pairs.csv")[0]).images
    whole = ConeDetector(bundle)(**images)
    others = {
        "inside a 301 px black margin": ConeDetector(bundle)(**{k: np.pad(v, 301) for k, v in images.items()})
        - (301, 301, 0),
        "in tiles of 256 px": ConeDetector(bundle, tile_px=256)(**images),
    }
    for name, cones in others.items():
        same = len(match_cones(whole + 7, cones + 7, (10_000, 10_000), distance_px=0.5).pairs)
        yield f"penn_0069 {name}", f"{len(cones)} cones, {same} within 0.5 px of the plain {len(whole)}"


def simulated(data: Path, bundle: str) -> Figures:
    detect, rng = ConeDetector(bundle), np.random.default_rng(3)
    for name, kind in KINDS.items():
        pairs = [simulate_pair(kind, (200, 200), rng) for _ in range(40)]
        cohorts = [[Example({n: p.images[n] for n in names}, p.cones, 0.5) for p in pairs] for names in MODES.values()]
        yield f"Simulated {name}: {', '.join(MODES)}", " | ".join(mean_dice(detect, each) for each in cohorts)


CHECKS = {
    each.__name__: each
    for each in (
        *(duke, views, partners, noise, penn, layout, simulated),
        *(gradable, lost_cones, faults, mismatches, crops, cohort, fine_tuning, moorfields_study),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(CHECKS)}; by default all")
    parser.add_argument("--bundle", default="cone_detection")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "This result is doubtful")  # Scores count every draft.
    for check in [CHECKS[name] for name in arguments.checks or CHECKS]:
        for name, figure in check(arguments.data, arguments.bundle):
            print(f"| {name} | {figure} |", flush=True)


if __name__ == "__main__":
    main()
