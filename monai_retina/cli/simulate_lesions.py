"""`simulate lesions`: IR and AF images with true masks, for one visit or a series."""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from monai_retina.errors import InputError
from monai_retina.files.classes import write_class_mask
from monai_retina.files.images import write_image
from monai_retina.files.manifest import Row, write_manifest
from monai_retina.files.staging import staged
from monai_retina.lesions.simulator import GROWTHS, KINDS, SimulatedVisit, border_advance_mm, simulate_eye, spurt_visit
from monai_retina.lesions.simulator.stargardt import CLASSES, simulate_stargardt

CHOICES = (*KINDS, "stargardt")
FIRST_VISIT = datetime.date(2015, 1, 1)
DAYS_PER_YEAR = 365.25
SIZES_PX = range(64, 4097)
PARTS = ("ir", "af", "ir_label")


def run(
    out: Path,
    *,
    subjects: int = 4,
    visits: int = 1,
    size: int = 768,
    kind: str = "mixed",
    growth: str = "steady",
    months: float = 42,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write one eye per subject, with `visits` spread evenly over `months`, and `manifest.csv`.

    Without classes, the manifest also gives each visit's `true_area_mm2`. With `growth="spurt"` it marks the
    visit after the spurt.
    """
    _check(subjects=subjects, visits=visits, size=size, kind=kind, growth=growth, months=months, seed=seed)
    names = [f"sim{number + 1:02d}" for number in range(subjects)]
    ids = [[name if visits == 1 else f"{name}_v{index + 1:02d}" for index in range(visits)] for name in names]
    files = [f"{row_id}_{part}.png" for series in ids for row_id in series for part in PARTS]
    days = np.linspace(0, months / 12 * DAYS_PER_YEAR, visits).round()
    rows = []
    with (
        staged(out, "simulate", ["manifest.csv", *files], overwrite=overwrite) as staging,
        tqdm(total=subjects * visits, desc="Simulating", unit="visit", disable=None) as progress,
    ):
        for number, name in enumerate(names):
            rng, side = np.random.default_rng([seed, number]), ("OD", "OS")[number % 2]
            series = _series(rng, days / DAYS_PER_YEAR, size=size, kind=kind, growth=growth, right_eye=side == "OD")
            for index, (visit, classes) in enumerate(series):
                date = FIRST_VISIT + datetime.timedelta(days=days[index])
                row = write_visit(visit, staging.folder, ids[number][index], name, side, date)
                if classes is not None and row.label:
                    write_class_mask(row.label, classes)
                    row = replace(row, classes=CLASSES, extra={"simulated": "yes"})
                if growth == "spurt":
                    row.extra["spurt"] = "yes" if index == spurt_visit(visits) else "no"
                rows.append(row)
                progress.update()
        write_manifest(staging.folder / "manifest.csv", rows)
    return 0


def _series(
    rng: np.random.Generator, years: np.ndarray, *, size: int, kind: str, growth: str, right_eye: bool
) -> Iterator[tuple[SimulatedVisit, np.ndarray | None]]:
    """One eye's visits, each with its class numbers if the kind has classes."""
    if kind == "stargardt":
        graded = simulate_stargardt(rng, size=size, right_eye=right_eye)
        return (graded.visit(advance_mm=advance) for advance in border_advance_mm(rng, years, growth))
    eye = simulate_eye(rng, size=size, kind=kind, right_eye=right_eye)
    return ((eye.visit(advance_mm=advance), None) for advance in border_advance_mm(rng, years, growth))


def write_visit(
    visit: SimulatedVisit, out: Path, row_id: str, subject: str, eye: str = "", date: datetime.date | None = None
) -> Row:
    """Write a visit's images and mask, and return its manifest row."""
    paths = {part: out / f"{row_id}_{part}.png" for part in PARTS}
    for path, image in zip(paths.values(), (visit.ir, visit.af, visit.mask), strict=True):
        write_image(path, image)
    return Row(
        id=row_id,
        images={"ir": paths["ir"], "af": paths["af"]},
        subject=subject,
        eye=eye,
        date=date,
        label=paths["ir_label"],
        label_on="ir",
        um_per_px=round(visit.um_per_px, 6),
        fovea=(round(visit.fovea[0], 2), round(visit.fovea[1], 2)),
        extra={"simulated": "yes", "true_area_mm2": f"{visit.area_mm2:.5f}"},
    )


def _check(*, subjects: int, visits: int, size: int, kind: str, growth: str, months: float, seed: int) -> None:
    requirements = [
        (subjects >= 1, f"--subjects must be at least 1, not {subjects}."),
        (visits >= 1, f"--visits must be at least 1, not {visits}."),
        (size in SIZES_PX, f"--size must be from {SIZES_PX[0]} to {SIZES_PX[-1]} pixels, not {size}."),
        (kind in CHOICES, f"--kind must be one of {', '.join(CHOICES)}, not {kind!r}."),
        (growth in GROWTHS, f"--growth must be one of {', '.join(GROWTHS)}, not {growth!r}."),
        (0 < months <= 120, f"--months must be above 0 and at most 120, not {months}."),
        (visits <= 1 + 30 * months, f"{visits} visits on different days do not fit in {months} months."),
        (seed >= 0, f"--seed must not be negative, but is {seed}."),
    ]
    for met, message in requirements:
        if not met:
            raise InputError(message)
