"""`check`: list every problem in a manifest and its files."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from monai_retina.cli.options import Parser, add_manifest
from monai_retina.errors import InputError
from monai_retina.files.acquisition import Acquisition, inspect_acquisition
from monai_retina.files.classes import read_class_mask
from monai_retina.files.images import image_hash, read_mask
from monai_retina.files.manifest import Row, read_manifest
from monai_retina.files.points import POINT_SUFFIXES, read_landmarks, read_marks
from monai_retina.jobs import task_for_label
from monai_retina.reports.wording import count


def add_arguments(parser: Parser) -> None:
    add_manifest(parser)


def run(manifest: Path) -> int:
    """Print the problems, which would fail a row, then notes on what may be unintended. Return 1 if any row fails."""
    rows = read_manifest(manifest)
    problems: list[str] = []
    flags: list[str] = []
    failing = 0
    uses: dict[str, list[str]] = defaultdict(list)
    for row in tqdm(rows, desc="Checking", unit="row", disable=None):
        acquisition, found = inspect_acquisition(row)
        found += _annotation_problems(acquisition)
        problems += [str(row.error(problem)) for problem in dict.fromkeys(found)]
        failing += bool(found)
        flags += [f"line {row.line} ({row.id}): {flag}." for flag in acquisition.flags]
        for modality in filter(acquisition.images.__contains__, row.images):
            uses[image_hash(acquisition.images[modality])].append(f"line {row.line} ({modality})")
    for line in (*problems, *(f"Note: {note}" for note in (*flags, *_notes(rows, list(uses.values()))))):
        print(line)
    verdict = f"{count(len(problems), 'problem')} in {count(failing, 'row')}" if problems else "no problems"
    print(f"Checked {count(len(rows), 'row')}: {verdict}.")
    return int(bool(problems))


def _annotation_problems(acquisition: Acquisition) -> Iterator[str]:
    for read in (_read_label, _read_landmarks):
        try:
            read(acquisition)
        except InputError as error:
            yield str(error)


def _read_label(acquisition: Acquisition) -> None:
    """Read the label as every other command does or, where an image would not load, on its own."""
    row = acquisition.row
    if row.label is None:
        return
    if acquisition.images and len(acquisition.images) >= len(row.images):
        task_for_label(row.label).read_label(acquisition)
    elif row.label.suffix.lower() in POINT_SUFFIXES:
        read_marks(row.label, origin=row.origin, classes=row.classes)
    elif row.classes:
        read_class_mask(row.label, row.classes)
    else:
        read_mask(row.label)


def _read_landmarks(acquisition: Acquisition) -> None:
    if acquisition.row.landmarks:
        read_landmarks(acquisition.row.landmarks)


def _notes(rows: list[Row], uses: list[list[str]]) -> Iterator[str]:
    for places in uses:
        if len(places) > 1:
            yield f"the same image is at {', '.join(places)}."
    spellings = defaultdict(set)
    for row in rows:
        spellings[row.subject.casefold().lstrip("0")].add(row.subject)
    for alike in spellings.values():
        if len(alike) > 1:
            yield f"{' and '.join(map(repr, sorted(alike)))} count as different subjects."
    if len({task_for_label(row.label).name for row in rows if row.label}) > 1:
        yield "some labels are coordinate files and some are masks. A run takes one kind."
    if unscaled := sum(row.um_per_px is None for row in rows):
        yield (
            f"{count(unscaled, 'row')} without a scale, so measures in µm and mm will be empty. "
            "Give `um_per_px`, or `px_per_degree` with `axial_length_mm`."
        )
    if unlabelled := sum(row.label is None for row in rows):
        yield f"{count(unlabelled, 'row')} without a label, which training and scoring will skip."
