"""Measure fine-tuning of `AtrophyNet` through MONAI's trainer: its time, and what it gains.

    python scripts/weights/lesion_tuning.py simulated [--steps N]
    python scripts/weights/lesion_tuning.py color DATA [--steps N] [--from-scratch]

`simulated` tunes on five IR + AF pairs with a look that training lacked, twice, since later folds of a study find
their tokens remembered. `color` is a four-fold study, by eye, of color_ga/ in DATA. No weights are kept.
"""

import argparse
import csv
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lesion_examples import IGNORE, random_crop
from lesion_reading import WEIGHTS, prepare, read_eye, shipped_network
from lesion_scores import dice
from monai.data import DataLoader, Dataset
from monai.engines import PrepareBatchExtraInput, SupervisedTrainer
from monai.handlers import LrScheduleHandler
from monai.transforms import Compose, Randomizable
from monai.utils import set_determinism
from monai_retina.networks.atrophy_files import read_parts
from monai_retina.parts import ConvMuon, MaskedLoss, WarmDecay

from monai_retina.files.images import read_image, read_mask
from monai_retina.lesions.augment import random_lighting
from monai_retina.lesions.grid import nominal_um_per_px
from monai_retina.lesions.simulator import simulate_eye
from monai_retina.networks.atrophy import AtrophyNet
from monai_retina.transforms.recurring import RandRecurringd

BATCH_SIZE = 6
Labelled = tuple[dict[str, np.ndarray], float, np.ndarray]
"""Images by modality, their scale, and the mask."""


class RandCropd(Randomizable):
    """The bundle's augmentation: one modality of a pair at times, a random view, and random lighting."""

    def __init__(self, modalities: int) -> None:
        self.modalities = modalities

    def __call__(self, data: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        image, label = random_crop(data["image"], data["label"], self.R, zoom=2.0, degrees=25)
        kept = [self.R.randint(self.modalities)] if self.R.rand() < 0.6 else range(self.modalities)
        parts = [
            random_lighting(part, self.R) if index in kept else np.zeros_like(part)
            for index, part in enumerate(np.split(image, self.modalities))
        ]
        return {"image": np.concatenate(parts), "label": label}


def train(network: AtrophyNet, eyes: Sequence[Labelled], steps: int, *, fine_tune: bool) -> None:
    set_determinism(0)
    cases: list[dict[str, Any]] = []
    for images, um_per_px, mask in eyes:
        prepared = prepare(network.channels, images, um_per_px)
        label = np.where(prepared.valid, prepared.grid.from_file(mask), IGNORE)[None]
        cases.append({"image": prepared.image, "label": label})
    dataset = Dataset(cases, RandRecurringd(Compose([RandCropd(len(network.channels))])))
    sampler = torch.utils.data.RandomSampler(dataset, replacement=True, num_samples=steps * BATCH_SIZE)
    optimizer = ConvMuon(network.parameters(), lr=0.006)
    schedule = WarmDecay(optimizer, 1, steps, fine_tune=fine_tune)
    SupervisedTrainer(
        "cpu",
        1,
        DataLoader(dataset, batch_size=BATCH_SIZE, sampler=sampler),
        network.to(memory_format=torch.channels_last),
        optimizer,
        MaskedLoss(dice_weight=0.5),
        prepare_batch=PrepareBatchExtraInput("recurring"),
        train_handlers=[LrScheduleHandler(schedule, epoch_level=False, print_lr=False)],
        decollate=False,
    ).run()
    network.eval()


def score(network: AtrophyNet, eyes: Sequence[Labelled]) -> list[tuple[float, list[str]]]:
    """Each eye's Dice, and its reasons for doubt."""
    readings = [read_eye(network, images, um_per_px) for images, um_per_px, _ in eyes]
    return [(dice(each.mask, eye[2]), each.reasons) for each, eye in zip(readings, eyes, strict=True)]


def describe(scores: Sequence[tuple[float, list[str]]]) -> str:
    dices, reasons = zip(*scores, strict=True)
    counts = dict(Counter(reason for each in reasons for reason in each))
    return (
        f"mean Dice {np.mean(dices):.3f}, worst {min(dices):.2f}, "
        f"{sum(map(bool, reasons))} of {len(dices)} doubtful {counts}"
    )


def simulated(steps: int) -> None:
    eyes = []
    for number in range(15):
        eye = simulate_eye(np.random.default_rng([6, number]), size=384, kind="geographic", looks=["bleeding"])
        visit = eye.visit(aligned=True)
        eyes.append(({"ir": visit.ir / np.float32(255), "af": visit.af / np.float32(255)}, visit.um_per_px, visit.mask))
    print(f"Before: {describe(score(shipped_network(), eyes[5:]))}")
    for tokens in ("new", "remembered"):
        network, start = shipped_network(), time.perf_counter()
        train(network, eyes[:5], steps, fine_tune=True)
        print(f"{steps} steps, tokens {tokens}, {torch.get_num_threads()} threads: {time.perf_counter() - start:.0f} s")
    print(f"After: {describe(score(network, eyes[5:]))}")


def color(data: Path, steps: int, *, fine_tune: bool) -> None:
    folder = data / "color_ga"
    with (folder / "all.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    subjects = sorted({row["subject"] for row in rows})
    folds: list[list[Labelled]] = [[], [], [], []]
    for row in rows:
        image = read_image(folder / row["color"], color=True)
        eye = ({"color": image}, nominal_um_per_px(image), read_mask(folder / row["label"]))
        folds[subjects.index(row["subject"]) % len(folds)].append(eye)
    scores = []
    for held_out in folds:
        set_determinism(0)
        network = AtrophyNet(["color"], channels={"color": 3})
        if fine_tune:
            start_from_ir(network)
        train(network, [eye for fold in folds if fold is not held_out for eye in fold], steps, fine_tune=fine_tune)
        scores += score(network, held_out)
        print(f"So far: {describe(scores)}", flush=True)


def start_from_ir(network: AtrophyNet) -> None:
    stored = {key.replace("branches.ir.", "branches.color."): value for key, value in read_parts(WEIGHTS).items()}
    fitting = {key: stored[key] for key, value in network.state_dict().items() if stored[key].shape == value.shape}
    network.load_state_dict(fitting, strict=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["simulated", "color"])
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--from-scratch", action="store_true")
    arguments = parser.parse_args()
    if arguments.study == "color":
        color(arguments.data, arguments.steps, fine_tune=not arguments.from_scratch)
    else:
        simulated(arguments.steps)


if __name__ == "__main__":
    main()
