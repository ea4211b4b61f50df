"""Make the weights of bundles/lesion_network, through its train.json.

    python scripts/weights/lesion_network.py DATA WORK

DATA holds ir_pairs/ and ir_healthy/, and WORK is a scratch folder. The network learns from simulated eyes, from the
real IR images marked for training, and from simulated lesions painted on those. A second, shorter stage has new
eyes, wider views and more IR without lesions. The last step's weights are kept: no checkpoint is chosen by a score.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from monai_retina.commands.simulate_lesions import write_visit
from monai_retina.files.images import image_hash, read_image, write_image
from monai_retina.files.manifest import Row, write_manifest
from monai_retina.files.output import write_json
from monai_retina.lesions.simulator import Eye, simulate_eye
from monai_retina.lesions.simulator.tissue import macular_pigment
from monai_retina.workflows.config import read_config
from monai_retina.workflows.launch import run_bundle

BUNDLE = Path(__file__).parents[2] / "bundles" / "lesion_network"
ENTROPY = 20200921  # keeps these eyes apart from those of `simulate lesions`, whatever its seed
REAL_REPEATS = 15
MACULAS = (
    "ir_pairs/H_OD_spectralis.tif",
    "ir_pairs/H_OD_maia.png",
    "ir_healthy/example1_mac.tif",
    "ir_healthy/example2_mac.tif",
)
DISCS = ("ir_healthy/example1_onh.tif", "ir_healthy/example2_onh.tif")
ATROPHY = ("ir_pairs/AMD_OD1_spectralis.tif", "ir_pairs/AMD_OD1_label.png")


@dataclass(frozen=True)
class Stage:
    """One training. Its eyes, by number, take turns through `kinds` and `inputs`."""

    eyes: range
    kinds: tuple[str, ...]
    inputs: tuple[str, ...]
    settings: dict[str, Any]


# The first stage sees black margins unfilled, as the network will where a margin is taken for retina.
UNFILLED = read_config(BUNDLE, "train")["preprocessing"]["transforms"][:-1]
STAGES = (
    Stage(
        range(2100),
        ("geographic", "mixed", "geographic", "spots", "geographic", "mixed", "healthy"),
        ("ir af", "af", "ir af"),
        {"epochs": 110, "batch_size": 8, "learning_rate": 0.004, "preprocessing#transforms": UNFILLED},
    ),
    Stage(
        range(2100, 3300),
        ("geographic", "mixed", "healthy", "spots", "geographic", "mixed", "healthy"),
        ("ir", "af", "ir af", "ir", "ir af"),
        {"epochs": 50, "crop_px": 288, "learning_rate": 0.008, "fine_tune": True, "seed": 1},
    ),
)


def simulated_rows(data: Path, out: Path, stage: Stage) -> list[Row]:
    """One eye in six is painted on a real image."""
    backdrops = [read_image(data / name) for name in MACULAS]
    rows = []
    for number in tqdm(stage.eyes, desc="Simulating", disable=None):
        rng = np.random.default_rng([ENTROPY, number, 1])
        eye = simulate_eye(rng, size=384, kind=stage.kinds[number % len(stage.kinds)], right_eye=rng.random() < 0.5)
        if number % 6 == 0:
            eye = painted_on(eye, backdrops[rng.integers(len(backdrops))])
        name = f"sim{number}"
        row = write_visit(eye.visit(aligned=True), out, name, name)
        images = {modality: row.images[modality] for modality in stage.inputs[number % len(stage.inputs)].split()}
        rows.append(replace(row, images=images, aligned=True, label_on=""))
    return rows


def painted_on(eye: Eye, real: np.ndarray) -> Eye:
    """The eye's lesions behind a real IR image's vessels, disc and texture. With a dark fovea, it serves as AF too."""
    front = eye.canvas.fit(cv2.copyMakeBorder(real, *[len(real) // 7] * 4, cv2.BORDER_REFLECT)) / float(np.median(real))
    return replace(
        eye,
        ir=replace(eye.ir, healthy=eye.canvas.full(1), front=front),
        af=replace(eye.af, front=front * macular_pigment(eye.canvas)),
    )


def real_rows(data: Path, out: Path) -> list[Row]:
    rows = []
    for name in MACULAS + DISCS:
        empty = out / f"{Path(name).stem}_label.png"
        write_image(empty, np.zeros(read_image(data / name).shape, bool))
        rows.append(Row(Path(name).stem, {"ir": data / name}, label=empty))
    rows.append(Row("atrophy", {"ir": data / ATROPHY[0]}, label=data / ATROPHY[1]))
    return [replace(row, id=f"{row.id}_{copy}", subject=row.id) for row in rows for copy in range(REAL_REPEATS)]


def write_data(data: Path, work: Path, stage: Stage) -> Path:
    work.mkdir(parents=True, exist_ok=True)
    write_manifest(work / "manifest.csv", simulated_rows(data, work, stage) + real_rows(data, work))
    return work / "manifest.csv"


def train(manifest: Path, out: Path, stage: Stage) -> int:
    return run_bundle(BUNDLE, ["train"], [], {"manifest": manifest, "output_dir": out, **stage.settings})


def ship(trained: Path, data: Path) -> None:
    """Copy the weights as float16, and list the real images that they learned from."""
    weights = torch.load(trained / "models" / "model.pt", weights_only=True)
    (BUNDLE / "models").mkdir(exist_ok=True)
    torch.save({name: value.half() for name, value in weights.items()}, BUNDLE / "models" / "model.pt")
    hashes = [image_hash(read_image(data / name)) for name in (*MACULAS, *DISCS, ATROPHY[0])]
    write_json(BUNDLE / "models" / "seen_images.json", sorted(hashes))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    for number, stage in enumerate(STAGES, start=1):
        work = arguments.work.resolve() / f"stage{number}"
        if status := train(write_data(data, work, stage), work / "trained", stage):
            return status
        ship(work / "trained", data)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
