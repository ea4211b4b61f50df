"""Who made a row's label: the model or a person, by the record in the label's folder and by the manifest's word."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.classes import read_class_mask
from monai_retina.files.images import read_mask
from monai_retina.files.ledger import DRAFTS_FOLDER, Ledger, draft_name, file_hash, read_ledger
from monai_retina.files.points import POINT_STYLES, Marks, is_points_name, read_marks
from monai_retina.files.row import ACCEPTED, CORRECTED, MODEL, USER, Row

SAME_PLACE_PX = 0.05
"""A tool that saves points again may round them by this much."""


def with_sources(rows: Iterable[Row]) -> list[Row]:
    """Settle each row's `label_source`, which comes in as typed. A person's label is not doubtful."""
    ledger_of = cache(read_ledger)
    settled = []
    for row in rows:
        label = row.label
        if label is None:
            row = replace(row, label_source="") if row.label_source else row
        elif label.parent.name == DRAFTS_FOLDER and draft_name(label.name) in ledger_of(label.parents[1]):
            row = _with_source(row, MODEL)
        elif draft_name(label.name) in ledger_of(label.parent):
            row = _with_edited_twin(row, label, ledger_of(label.parent))
            files = [path for path in (row.label, row.roi, row.gradable) if path]
            is_edited = any(_is_edited(row, path, ledger_of(path.parent)) for path in files)
            row = _with_source(row, CORRECTED if is_edited else MODEL)
        else:
            row = _with_source(row, USER)
        settled.append(replace(row, doubt=f"ungradable: {row.ungradable}") if row.ungradable else row)
    return settled


def draft_of(path: Path) -> Path:
    """Where the model's version of a file is kept, if it has one."""
    return path.parent / draft_name(path.name)


def point_file_origins(row: Row) -> dict[str, int]:
    """Each name that a file of the row's predicted points may have, with the index of its first pixel."""
    stems = [row.id, *(f"{row.id}_class{number}" for number, _ in enumerate(row.classes, 1))]
    return {stem + style.ending: style.origin for stem in stems for style in POINT_STYLES.values()}


def is_new(marks: Marks, earlier: Marks) -> np.ndarray:
    """Say for each mark whether `earlier` lacks one of its class in its place."""
    return _distances(marks, earlier) > _rounding_px(marks)


def are_same(marks: Marks, earlier: Marks) -> bool:
    """Whatever their order."""
    if len(marks.points) != len(earlier.points):
        return False
    return not is_new(marks, earlier).any() and not (_distances(earlier, marks) > _rounding_px(marks)).any()


def _rounding_px(marks: Marks) -> float:
    """Some tools store only whole pixels."""
    return (0.5 if np.array_equal(marks.points, marks.points.round()) else SAME_PLACE_PX) + 1e-6


def _distances(marks: Marks, others: Marks) -> np.ndarray:
    from scipy.spatial import KDTree

    def placed(each: Marks) -> np.ndarray:
        return np.column_stack([each.points, np.zeros(len(each.points)) if each.classes is None else each.classes])

    return KDTree(placed(others)).query(placed(marks), p=np.inf)[0]


def _with_source(row: Row, found: str) -> Row:
    typed = row.label_source.casefold()
    if typed not in ("", MODEL, ACCEPTED, CORRECTED, USER):
        if found == USER:  # The user's own column of that name.
            row = replace(row, extra=row.extra | {"manifest_label_source": row.label_source})
        else:
            row = row.with_problem(f"In `label_source`, '{row.label_source}' is unknown. Write {ACCEPTED} or {MODEL}.")
        typed = ""
    is_honoured = typed in (ACCEPTED, CORRECTED) or (typed == MODEL and found == USER)
    source = typed if is_honoured and found != CORRECTED else found
    return replace(row, label_source=source, doubt="" if source in (ACCEPTED, CORRECTED) else row.doubt)


def _with_edited_twin(row: Row, label: Path, ledger: Ledger) -> Row:
    """`--format` writes the points twice, and a person may have corrected the file that is not the label."""
    if not is_points_name(label.name):
        return row
    for name, origin in point_file_origins(row).items():
        if name == label.name or draft_name(name) not in ledger:
            continue
        twin = replace(row, label=label.with_name(name), origin=origin, classes=())
        if not _is_edited(twin, label.with_name(name), ledger):
            continue
        if _is_edited(row, label, ledger):
            return row.with_flag(f"{name} was changed too, but the label is {label.name}")
        if row.classes:
            return row.with_problem(f"{name} was changed, but only {label.name} holds the classes. Correct that file.")
        return twin
    return row


def _is_edited(row: Row, path: Path, ledger: Ledger) -> bool:
    """Whether a file's points or pixels differ from its draft's. Saving it again changes neither."""
    drafted = ledger.get(draft_name(path.name))
    if drafted is None or file_hash(path) in (drafted.sha256, ""):
        return False
    both = (path, draft_of(path))
    if file_hash(both[1]) != drafted.sha256:
        return True
    try:
        if is_points_name(path.name):
            return not are_same(*(read_marks(each, origin=row.origin, classes=row.classes) for each in both))
        has_classes = row.classes and path == row.label
        now, draft = (read_class_mask(each, row.classes) if has_classes else read_mask(each) for each in both)
        return not np.array_equal(now, draft)
    except InputError:  # Somebody's work, which fails its row when it is loaded.
        return True
