"""The rows of a result folder that a person has worked on, which a later run leaves as they are."""

import filecmp
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.evaluation.regions import region_name
from monai_retina.evaluation.task import Task
from monai_retina.files.label_sources import point_file_origins
from monai_retina.files.ledger import DRAFTS_FOLDER, LEDGER_NAME, draft_name
from monai_retina.files.manifest import MANIFEST_NAME, Row, read_manifest
from monai_retina.files.output import writing
from monai_retina.files.points import is_points_name
from monai_retina.files.row import BY_GRADER, MODEL, USER
from monai_retina.files.staging import Staging, listing
from monai_retina.files.tables import read_table
from monai_retina.reports.wording import count

REVIEW_WRITER = "review"
_LABEL_CELLS = ("label", "roi", "gradable", "label_on", "origin", "exif_view", "label_source", "doubt", "ungradable")


def keep_drafts(folder: Path, written: Iterable[Row], task: Task) -> None:
    """Copy those of the rows' files in `folder` that a person may edit, so that the model's version is never lost."""
    drafts = folder / DRAFTS_FOLDER
    with writing(drafts):
        drafts.mkdir(exist_ok=True)
        for row in written:
            listed = [path.name for path in (row.label, row.roi, row.gradable) if path]
            for name in task.file_names(row):
                if (name in listed or is_points_name(name)) and (folder / name).exists():
                    shutil.copyfile(folder / name, drafts / name)
    if not any(drafts.iterdir()):
        drafts.rmdir()


def label_names(task: Task, row: Row) -> list[str]:
    """The names that a row's label may have in a result folder, in any tool's format, with what goes with it."""
    twins = [name for name in point_file_origins(row) if task.is_label(Path(name))]
    return list(dict.fromkeys([*task.file_names(row), *twins]))


def leave_reviewed(staging: Staging, task: Task, rows: Sequence[Row], *, passes_on: bool = False) -> list[Row]:
    """Have the staging leave the files of the folder's reviewed rows, and return those rows.

    One that is among `rows` takes its other cells, such as its scale, from there. One that is not stays as it was.

    Args:
        passes_on: Whether the folder's manifest also lists the labels that its run was given, which lie elsewhere.
    """
    now = {row.id.casefold(): row for row in rows}
    reviewed = []
    for old in _earlier_rows(staging):
        new = now.get(old.id.casefold())
        is_given = passes_on and old.label is not None and old.label.parent.resolve() != staging.out.resolve()
        if not _is_reviewed(staging, old) or (is_given and not old.ungradable):
            continue
        if fault := _misfit(task, old, new, rows[0]):
            raise InputError(f"{old.id} has been reviewed in {staging.out}, but {fault}. Use another --out.")
        names = label_names(task, old)
        staging.leave([*names, *map(draft_name, names)])
        reviewed.append(_updated(old, new) if new else old)
    return reviewed


def reviewed_note(rows: Sequence[Row]) -> str:
    ids = [row.id for row in rows]
    return f"Kept {count(len(ids), 'reviewed row')}, not redrafted: {listing(ids)}."


def _earlier_rows(staging: Staging) -> list[Row]:
    manifest = staging.out / MANIFEST_NAME
    try:
        return read_manifest(manifest) if manifest.is_file() and not _is_untouched(staging) else []
    except InputError as error:
        if not (staging.out / LEDGER_NAME).exists():
            return []
        raise InputError(f"{error} That file says which rows have been reviewed, so mend it first.") from error


def _is_untouched(staging: Staging) -> bool:
    """Whether the folder lists only drafts, all as they were written. This is quicker than reading its rows."""
    drafted = [name.partition("/")[2] for name in staging.ledger if name.startswith(draft_name(""))]
    if not drafted or not all(map(staging.is_unchanged, [MANIFEST_NAME, *drafted])):
        return False
    records = read_table(staging.out / MANIFEST_NAME).records()
    return all(cells.get("label_source") in ("", MODEL) and not cells.get("ungradable_reason") for cells in records)


def _is_reviewed(staging: Staging, row: Row) -> bool:
    # To delete a label is to ask for a new draft.
    if row.label and not row.label.exists() and row.label.parent.resolve() == staging.out.resolve():
        return False
    if row.ungradable or row.label is None:
        return bool(row.ungradable)
    if row.label_source == USER and not staging.has_written:  # Without a record, it may as well be an old draft.
        entry = staging.ledger.get(row.label.name)
        return entry is not None and entry.writer == REVIEW_WRITER
    return row.label_source != MODEL


def _misfit(task: Task, old: Row, new: Row | None, example: Row) -> str:
    if old.label and not task.is_label(old.label):
        return f"its label is not one of {task.name}"
    if old.classes != example.classes:
        return "with other classes than this run's"
    if new and old.images and new.images and not _is_same_image(*(next(iter(r.images.values())) for r in (old, new))):
        return "on another image than this run gives that id"
    return ""


def _is_same_image(old: Path, new: Path) -> bool:
    """The images' folder may have moved."""
    return filecmp.cmp(old, new) if old.is_file() and new.is_file() else old.name == new.name


def _updated(old: Row, new: Row) -> Row:
    row = replace(new, **{name: getattr(old, name) for name in _LABEL_CELLS})
    if old.roi is None:
        row = replace(row, roi=new.roi)
    elif new.roi not in (None, old.roi) and old.roi.name != region_name(old.id):
        row = row.with_flag("the roi has changed, but a reviewed row keeps its own: delete its label for a new draft")
    if old.fovea and (old.fovea_source == BY_GRADER or not new.fovea):
        row = replace(row, fovea=old.fovea, fovea_source=old.fovea_source)
    if new.um_per_px is None:
        row = replace(row, um_per_px=old.um_per_px)
    return replace(row, eye_by_disc=old.eye_by_disc)
