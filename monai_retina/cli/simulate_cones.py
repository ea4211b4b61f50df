"""`simulate cones`: labelled confocal and split-detector pairs, and their manifest."""

from pathlib import Path

import numpy as np
from tqdm import tqdm

from monai_retina.cones.simulator import KINDS, SimulatedPair, simulate_pair
from monai_retina.cones.simulator.rods import CLASSES, simulate_cones_and_rods
from monai_retina.errors import InputError
from monai_retina.files.images import write_image
from monai_retina.files.manifest import Row, write_manifest
from monai_retina.files.points import write_points
from monai_retina.files.staging import staged

MIXED = ("healthy", "achromatopsia", "patchy")
WITH_RODS = "cones_and_rods"
CHOICES = (*KINDS, WITH_RODS, "mixed")
SMALLEST_PX = 32


def run(
    out: Path,
    *,
    subjects: int = 4,
    images: int = 2,
    size: int = 200,
    kind: str = "healthy",
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write `images` pairs of `size` x `size` pixels for each subject. With `mixed`, subjects take `MIXED` in turn."""
    if kind not in CHOICES:
        raise InputError(f"There is no kind of retina '{kind}'. Choose from {', '.join(CHOICES)}.")
    if min(subjects, images) < 1 or size < SMALLEST_PX or seed < 0:
        raise InputError(f"Give at least 1 subject and 1 image, a size of {SMALLEST_PX} or more, and a seed from 0 up.")
    rows = []
    for subject in range(subjects):
        own_kind = MIXED[subject % len(MIXED)] if kind == "mixed" else kind
        um_per_px = round(np.random.default_rng([seed, subject]).uniform(0.42, 0.54), 4)
        name = f"sim{subject + 1:02}"
        rows += [pair_row(Path(), f"{name}_{image + 1:02}", name, own_kind, um_per_px) for image in range(images)]
    names = ["manifest.csv", *(path.name for row in rows for path in row.files)]
    rng = np.random.default_rng([seed, *kind.encode()])
    with staged(out, "simulate", names, overwrite=overwrite) as staging:
        rows = [pair_row(staging.folder, row.id, row.subject, row.extra["kind"], row.um_per_px) for row in rows]
        for row in tqdm(rows, desc="Simulating", unit="pair", disable=None):
            assert row.um_per_px is not None
            if kind == WITH_RODS:
                write_pair(row, simulate_cones_and_rods((size, size), rng, um_per_px=row.um_per_px))
            else:
                write_pair(row, simulate_pair(KINDS[row.extra["kind"]], (size, size), rng, um_per_px=row.um_per_px))
        write_manifest(staging.folder / "manifest.csv", rows)
    return 0


def pair_row(out: Path, row_id: str, subject: str, kind: str, um_per_px: float | None) -> Row:
    """The manifest row of a simulated pair whose files lie in `out`."""
    return Row(
        id=row_id,
        images={modality: out / f"{row_id}_{modality}.png" for modality in ("confocal", "split")},
        subject=subject,
        label=out / f"{row_id}_coords.csv",
        origin=0,
        um_per_px=um_per_px,
        classes=CLASSES if kind == WITH_RODS else (),
        extra={"kind": kind, "simulated": "yes"},
    )


def write_pair(row: Row, pair: SimulatedPair) -> None:
    """Write the images and the label that the row names."""
    assert row.label is not None
    for modality, path in row.images.items():
        write_image(path, pair.images[modality])
    if pair.rods is None:
        write_points(row.label, pair.cones)
    else:
        classes = np.repeat(CLASSES, [len(pair.cones), len(pair.rods)]).tolist()
        write_points(row.label, np.concatenate([pair.cones, pair.rods]), classes=classes)
