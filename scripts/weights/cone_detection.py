"""The recipe of the shipped cone weights.

    python scripts/weights/cone_detection.py DATA WORK_FOLDER [--first-stage BUNDLE]

The detector learns in two stages, each through the bundle's train.json on a manifest of real, altered and simulated
images: mosaics from scratch (cone_detection.json), then faint and diseased ones (cone_disease.json). The judge
learns last (cone_judge.py). The result is stored in bundles/cone_detection.
"""

import argparse
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from cone_judge import train_judge
from cone_lessons import (
    DISEASE_REMIXED,
    DISEASE_SIMULATED,
    REMIXED,
    SIMULATED,
    Remixed,
    Simulated,
    remixed_lessons,
    simulated_lessons,
)
from cone_remix import real_pairs
from tqdm import tqdm

from monai_retina.cli.simulate_cones import pair_row, write_pair
from monai_retina.cones.simulator import SimulatedPair
from monai_retina.data.seen import SEEN_FILE
from monai_retina.files.manifest import write_manifest
from monai_retina.networks.judge import MosaicJudge
from monai_retina.networks.weights import WEIGHTS_FILE
from monai_retina.shipped import find_bundle
from monai_retina.workflows.launch import run_bundle


@dataclass(frozen=True)
class Stage:
    """One training of the detector. Its overlay lies beside this file."""

    overlay: str
    seed: int
    simulated: Simulated
    remixed: Remixed


STAGES = {
    "mosaics": Stage("cone_detection.json", 0, SIMULATED, REMIXED),
    "disease": Stage("cone_disease.json", 1, DISEASE_SIMULATED, DISEASE_REMIXED),
}
PEAK_THRESHOLD = 0.225
"""Chosen on moorfields/, where Dice is level from 0.2 to 0.25, and on the Duke tuning subjects."""
SECOND_STAGE_SHARE = 0.7
"""The shipped weights lie this far from the first stage's to the second's, which does better on moorfields/."""


def lessons(stage: Stage, duke_manifest: Path) -> Iterator[tuple[str, str, SimulatedPair]]:
    """Subject, sort and images. Altered images keep their real subject, so none of a tuning subject is learned."""
    rng = np.random.default_rng(stage.seed)
    for subject, real in real_pairs(duke_manifest):
        yield from ((subject, *lesson) for lesson in remixed_lessons(stage.remixed, real, rng))
    yield from (("simulated", *lesson) for lesson in simulated_lessons(stage.simulated, rng))
    yield from (("simulated_tuning", *lesson) for lesson in simulated_lessons(stage.simulated, rng, share=0.04))


def prepare(stage: Stage, duke_manifest: Path, manifest: Path) -> None:
    """The rows have no scale, so that the network also sees cones at the sizes that unscaled images bring."""
    manifest.parent.mkdir(parents=True, exist_ok=True)
    rows = []
    for index, (subject, sort, pair) in enumerate(tqdm(lessons(stage, duke_manifest), "Preparing", disable=None)):
        row = pair_row(manifest.parent, f"{index:05}_{sort}", subject, sort, None)
        rows.append(replace(row, images={name: row.images[name] for name in pair.images}))
        write_pair(rows[-1], pair)
    write_manifest(manifest, rows)


def train_stage(stage: Stage, start: str | Path, data: Path, work: Path) -> Path:
    """Train from the bundle `start`, and return the trained one."""
    manifest, trained = work / "lessons" / "manifest.csv", work / "trained"
    if not manifest.exists():
        prepare(stage, data / "duke" / "train.csv", manifest)
    settings = {"manifest": manifest, "output_dir": trained, "overwrite": True}
    if status := run_bundle(str(start), ["train"], [Path(__file__).with_name(stage.overlay)], settings):
        raise SystemExit(status)
    return trained


def ship(first: Path, second: Path, judge: MosaicJudge, bundle: Path) -> None:
    """Store the blended weights as float16, with the hashes of the images learned from and the threshold."""
    before, after = (torch.load(stage / WEIGHTS_FILE, weights_only=True) for stage in (first, second))
    weights = {name: torch.lerp(before[name].float(), value, SECOND_STAGE_SHARE) for name, value in after.items()}
    weights |= judge.state_dict(prefix="judge.")
    torch.save({name: value.half().contiguous() for name, value in weights.items()}, bundle / WEIGHTS_FILE)
    shutil.copyfile(second / SEEN_FILE, bundle / SEEN_FILE)
    config = bundle / "configs" / "inference.json"
    text = re.sub(r'(?<="peak_threshold": )[\d.]+', str(PEAK_THRESHOLD), config.read_text(encoding="utf-8"))
    config.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds duke/ and ir_pairs/")
    parser.add_argument("work", type=Path, help="a folder for the training images and the full training runs")
    parser.add_argument("--first-stage", type=Path, metavar="BUNDLE", help="its result, such as version 0.1.0")
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work.absolute()
    first = arguments.first_stage or train_stage(STAGES["mosaics"], "cone_detection", data, work / "mosaics")
    second = train_stage(STAGES["disease"], first, data, work / "disease")
    ship(first, second, train_judge(data), find_bundle("cone_detection"))


if __name__ == "__main__":
    main()
