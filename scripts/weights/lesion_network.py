"""Make the weights of bundles/lesion_network, through its train.json.

    python scripts/weights/lesion_network.py DATA WORK

DATA holds ir_pairs/ and ir_healthy/, and WORK is a scratch folder. The network learns from simulated eyes, from the
real IR images marked for training, and from simulated lesions painted on those. A second, shorter stage has new
eyes, wider views and more IR without lesions. A third teaches the IR branch alone that a bright, uneven or
tessellated fundus is not atrophy, and is averaged with the second. Each stage gives its last step's weights.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from monai_retina.cli.simulate_lesions import write_visit
from monai_retina.files.images import image_hash, read_image, write_image
from monai_retina.files.manifest import Row, write_manifest
from monai_retina.files.output import write_json
from monai_retina.lesions.simulator import Eye, simulate_eye
from monai_retina.lesions.simulator.canvas import FIELD_MM, Canvas, step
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
    gleaming: bool = False
    averaged: bool = False


# The first stage sees black margins unfilled, as the network will where a margin is taken for retina.
UNFILLED = read_config(BUNDLE, "train")["preprocessing"]["transforms"][:-1]
IR_BRANCH_ONLY = {"optimizer#params": "$@network.branches['ir'].parameters()"}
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
    Stage(
        range(3300, 3900),
        ("geographic", "mixed", "healthy", "spots", "spots", "geographic", "healthy"),
        ("ir", "ir", "ir af", "ir", "ir"),
        {"epochs": 40, "crop_px": 288, "learning_rate": 0.008, "fine_tune": True, "seed": 2, **IR_BRANCH_ONLY},
        gleaming=True,
        averaged=True,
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


def with_gleam(row: Row, out: Path, number: int) -> Row:
    """The row with patches of sheen, and choroid showing through, on its IR. Neither has a sharp edge."""
    image = read_image(row.images["ir"])
    frame = Canvas(np.random.default_rng([ENTROPY, number, 2]), FIELD_MM / 384, FIELD_MM)
    fibres = cv2.blur(frame.clouds(0.12), (int(frame.between(3, 25)), 1)).T[:: frame.rng.choice([-1, 1])]
    fibres = (fibres if frame.chance(0.5) else fibres.T) / fibres.std()
    patches = step(frame.clouds(frame.log_between(1.2, 5)) - frame.between(0, 1.3), frame.between(0.4, 1.2))
    patches = frame.blur(patches, frame.between(0.06, 0.25))
    sheen = frame.between(0.1, 0.85) * patches * (1 + frame.between(0, 0.35) * fibres)
    vessels = frame.blur(np.exp(-np.abs(frame.noise(frame.between(0.3, 0.9))) / frame.between(0.2, 0.6)), 0.04)
    choroid = frame.between(-0.4, 0.4) * vessels * step(frame.noise(4), 1) * frame.chance(0.5)
    gain = np.exp(sheen + choroid + frame.between(0, 0.3) * frame.noise(4)).astype(np.float32)
    lit = image * cv2.resize(gain, image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    lit = lit / np.percentile(lit, frame.between(85, 100))
    path = out / f"gleam{number}.png"
    write_image(path, np.ceil(255 * lit.clip(0, 1) ** frame.log_between(0.8, 1.5)).astype(np.uint8))
    return replace(row, images=row.images | {"ir": path})


def write_data(data: Path, work: Path, stage: Stage) -> Path:
    work.mkdir(parents=True, exist_ok=True)
    rows = simulated_rows(data, work, stage) + real_rows(data, work)
    if stage.gleaming:
        rows += [replace(row, id=f"{row.id}_again") for row in rows if not row.id.startswith("sim")]
        rows = [with_gleam(row, work, number) if number % 4 else row for number, row in enumerate(rows)]
    write_manifest(work / "manifest.csv", rows)
    return work / "manifest.csv"


def train(manifest: Path, out: Path, stage: Stage) -> int:
    return run_bundle(BUNDLE, ["train"], [], {"manifest": manifest, "output_dir": out, **stage.settings})


def ship(trained: Path, data: Path, *, averaged: bool) -> None:
    """Copy the weights as float16, or their mean with the bundle's, and list the real images that they learned from."""
    weights = torch.load(trained / "models" / "model.pt", weights_only=True)
    if averaged:
        earlier = torch.load(BUNDLE / "models" / "model.pt", weights_only=True)
        weights = {name: (value + earlier[name].float()) / 2 for name, value in weights.items()}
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
        ship(work / "trained", data, averaged=stage.averaged)
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
