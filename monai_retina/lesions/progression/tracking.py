"""From the rows of a manifest to the tables and pictures of each eye's growth."""

import datetime
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from monai_retina.errors import InputError, WriteError
from monai_retina.evaluation.folder import overlay_path
from monai_retina.evaluation.scores import carry_columns
from monai_retina.evaluation.status import DOUBTFUL, FAILED, has_draft
from monai_retina.evaluation.task import Cells, class_cell, class_names, class_stem
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.dates import is_in_future
from monai_retina.files.manifest import Row
from monai_retina.files.messages import without_folders
from monai_retina.files.output import write_bytes
from monai_retina.files.row import MODEL, USER
from monai_retina.files.staging import staged
from monai_retina.files.tables import write_table
from monai_retina.lesions.doubt import POSSIBLE
from monai_retina.lesions.progression import Progression, Visit, follow_classes, follow_eye
from monai_retina.lesions.progression.growth import span_fault
from monai_retina.lesions.progression.masks import Segment, SeriesMasks
from monai_retina.lesions.progression.pictures import animation, frame, growth_figure
from monai_retina.lesions.progression.report import EyeResult, write_progression_report
from monai_retina.lesions.task import Lesions
from monai_retina.reports import REPORT_NAME, encode
from monai_retina.reports.batch import batch_notes, row_title

VISITS_NAME, EYES_NAME = "progression.csv", "eyes.csv"
VISIT_COLUMNS = (
    "status",
    "area_mm2",
    "cumulative_area_mm2",
    "new_area_mm2",
    "rate_mm2_per_day",
    "label_source",
    "message",
    "flags",
)


def track_rows(
    rows: Sequence[Row],
    out: Path,
    *,
    overwrite: bool = False,
    keep_doubtful: bool = False,
    segment: Segment | None = None,
    settings: Mapping[str, Any] | None = None,
) -> int:
    """Follow every eye of a manifest. A visit's mask is its label if it has one, and else comes from `segment`.

    Such a mask is saved, and manifest.csv lists them all. One that has been reviewed in `out` since is used as it is.

    `settings` are those of `segment`, for the report. A doubtful visit stays out of growth, unless `keep_doubtful`.
    """
    rows, manifest = _refuse_strays(rows), rows[0].manifest or Path()
    if not any(row.date or row.problems for row in rows):
        raise InputError(f"{manifest} gives no visit a date. Add a date column, such as 2024-03-31.")
    if segment is None and not any(row.label or row.problems for row in rows):
        raise InputError(f"{manifest} gives no visit a mask. Fill the label column, or add --bundle lesion_network.")
    pictures = [
        path
        for stem, series in _group_by_eye(rows).items()
        for name in class_names(series[0])
        for path in _picture_paths(Path(), stem, series, name)
    ]
    names = [VISITS_NAME, EYES_NAME, REPORT_NAME, *map(str, pictures)]
    inputs = [path for row in rows for path in row.files]
    with staged(out, "track", names, overwrite=overwrite, inputs=inputs) as staging:
        masks, stage = SeriesMasks(staging, rows, segment, overwrite=overwrite), staging.folder
        with tqdm(total=len(rows), desc="Tracking", unit="visit", disable=None) as progress:
            results = [
                result
                for stem, series in _group_by_eye(masks.rows).items()
                for result in _track_eye(series, stem, stage, masks, progress.update, keep_doubtful=keep_doubtful)
            ]
        masks.list_all()
        visits = [cells for result in results for cells in result.visits]
        write_table(stage / VISITS_NAME, carry_columns(visits, rows))
        write_table(stage / EYES_NAME, [result.cells for result in results])
        measured = [cells for cells in visits if cells.get("mask_source")]
        notes = batch_notes(rows, unscaled=len({cells["id"] for cells in measured if not cells["um_per_px"] > 0}))
        used = {"Manifest": manifest.name, "Masks": ", ".join(sorted({each["mask_source"] for each in measured}))}
        write_progression_report(stage / REPORT_NAME, results, notes=notes, settings={**used, **(settings or {})})
    for cells in visits:
        for remark in filter(None, (cells["message"], cells["flags"])):
            print(remark if f"({cells['id']})" in remark else f"{row_title(cells)}: {remark}", file=sys.stderr)
    return int(not all(map(has_draft, visits)))


def _refuse_strays(rows: Sequence[Row]) -> list[Row]:
    """A cell left empty among filled ones would quietly take its visit out of its series."""
    with_eye, named = {row.subject for row in rows if row.eye}, any(row.subject for row in rows)

    def checked(row: Row) -> Row:
        empty = "subject" if named and not row.subject else "eye" if row.subject in with_eye and not row.eye else ""
        problem = (
            f"The {empty} cell is empty, unlike the other visits'. Fill it in, so that the visit joins its series."
        )
        return row.with_problem(problem) if empty else row

    return [checked(row) for row in rows]


def _group_by_eye(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Each eye's rows in order of date, under a name for its files that no other eye shares."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(rows, key=lambda row: (row.subject, row.eye, row.date or datetime.date.max, row.id)):
        groups.setdefault((row.subject, row.eye), []).append(row)
    return {
        "_".join([str(number), *re.findall(r"\w+", f"{subject[:40]} {eye}")]): series
        for number, ((subject, eye), series) in enumerate(groups.items(), start=1)
    }


def _picture_paths(out: Path, stem: str, rows: Sequence[Row], class_name: str) -> list[Path]:
    """One class's figure, its animation, and each visit's frame."""
    stem = class_stem(replace(rows[0], id=stem), class_name)
    frames = [overlay_path(out, class_stem(row, class_name)) for row in rows]
    return [out / "figures" / f"{stem}.png", out / "figures" / f"{stem}.gif", *frames]


def _track_eye(
    rows: Sequence[Row],
    stem: str,
    out: Path,
    masks: SeriesMasks,
    advance: Callable[[], object],
    *,
    keep_doubtful: bool,
) -> list[EyeResult]:
    """One result for each class."""
    visits, states = [], {}
    for row in rows:
        try:
            if row.ungradable:
                states[row.id] = {"status": DOUBTFUL, "message": row.doubt, "label_source": row.label_source}
            else:
                visit, states[row.id] = _load_visit(row, masks)
                visits.append(visit)
        except WriteError:
            raise
        except InputError as error:
            states[row.id] = {"status": FAILED, "message": without_folders(str(row.error(str(error))), [row])}
        advance()
    sure = [visit for visit in visits if keep_doubtful or "status" not in states[visit.id]]
    progressions = _follow(sure, rows[0].classes)
    drafted = progressions if len(sure) == len(visits) else _follow(visits, rows[0].classes)
    return [
        _write_eye(rows, name, states, progression, with_drafts, _picture_paths(out, stem, rows, name))
        for name, progression, with_drafts in zip(class_names(rows[0]), progressions, drafted, strict=True)
    ]


def _follow(visits: Sequence[Visit], classes: Sequence[str]) -> Sequence[Progression | None]:
    if not visits:
        return [None] * max(len(classes), 1)
    return follow_classes(visits, len(classes)) if classes else [follow_eye(visits)]


def _write_eye(
    rows: Sequence[Row],
    class_name: str,
    states: Mapping[str, Cells],
    progression: Progression | None,
    drafted: Progression | None,
    paths: Sequence[Path],
) -> EyeResult:
    """`states` give a status to the visits that are not ok. `drafted` is the progression with doubtful ones too."""
    identity = {"subject": rows[0].subject, "eye": rows[0].eye, **class_cell(class_name)}
    table = {
        row.id: identity | {"date": row.date, "id": row.id} | dict.fromkeys(VISIT_COLUMNS) | states.get(row.id, {})
        for row in rows
    }
    name = " ".join(filter(None, identity.values())) or "Unnamed eye"
    result = EyeResult(name, identity | {"status": "failed", "visits": len(rows), "visits_used": 0}, [*table.values()])
    if progression:
        figure, gif, *frame_paths = paths
        path_of = dict(zip(table, frame_paths, strict=True))
        for row_id, cells in progression.visits.items():
            table[row_id] |= cells | (states.get(row_id, {}) if has_draft(cells) else {})
        frames = {change.placed.visit.id: frame(change) for change in progression.changes}
        for row_id, rgb in frames.items():
            write_bytes(path_of[row_id], encode(rgb))
        write_bytes(figure, growth_figure(progression))
        write_bytes(gif, animation(list(frames.values())))
        result.cells |= {"status": "ok"} | progression.eye
        result.figure, result.frames = figure, {row_id: path_of[row_id] for row_id in frames}
    result.cells |= _eye_remarks(result)
    if doubtful := sum(cells["status"] == DOUBTFUL for cells in result.visits):
        result.cells |= {"visits_doubtful": doubtful} | _with_drafts(drafted)
        rests_on_doubt = any(cells["status"] == DOUBTFUL and cells.get("mask_source") for cells in result.visits)
        if result.cells["visits_used"] < 2 or rests_on_doubt:
            result.cells["status"] = DOUBTFUL
    if mistyped := [row.id for row in rows if row.date and is_in_future(row.date)]:
        # That visit did take place, so a rate without it is not the eye's.
        result.cells |= {name: math.nan for name in result.cells if name.endswith("_per_year")}
        message = f"The date of {' and '.join(mistyped)} is in the future, so no yearly rate is given. Correct it."
        result.cells |= {"status": "failed", "message": message}
    return result


def _with_drafts(drafted: Progression | None) -> Cells:
    """Doubt falls on the worst disease, so the growth that the drafts would give stands beside the main one."""
    names = {
        "growth_mm2_per_year": "growth_with_drafts_mm2_per_year",
        "sqrt_growth_mm_per_year": "sqrt_growth_with_drafts_mm_per_year",
    }
    return {new: drafted.eye[name] for name, new in names.items()} if drafted else {}


def _eye_remarks(result: EyeResult) -> dict[str, str]:
    """Whoever reads only eyes.csv must still learn what was wrong with the visits."""
    flags = [
        f"{cells['id']}: {remark}"
        for cells in result.visits
        for remark in (["left out"] if cells["status"] == FAILED else [cells["flags"], cells["message"]])
        if remark
    ]
    message = "Growth needs usable visits on two dates."
    if result.cells["visits_used"] > 1:
        message = span_fault((result.cells["last_date"] - result.cells["first_date"]).days)
    return {"message": message, "flags": "; ".join(flags)}


def _load_visit(row: Row, masks: SeriesMasks) -> tuple[Visit, Cells]:
    """The visit, its `label_source` and, if it is doubtful, its status, message and bounds."""
    acquisition = load_acquisition(row)
    if row.date is None:
        raise row.error("the date cell is empty. Give the day of the visit, such as 2024-03-31.")
    if row.label is not None:
        prediction, source = Lesions().read_label(acquisition), f"label on {row.label_on or acquisition.first}"
    else:
        prediction, source = masks.draft(acquisition), "bundle"
    region = Lesions().region(acquisition, prediction)
    if not region.any():
        raise row.error("the image is black, or the roi holds none of it. Export it again.")
    state: Cells = {"label_source": row.label_source or USER if row.label else MODEL}
    if doubt := (row.doubt if row.label else prediction.doubt):
        measures = Lesions().measure(acquisition, prediction)
        bounds = {name: measures.get(name) for name in Lesions.bound_columns}
        state |= {"status": DOUBTFUL, "message": doubt} | bounds
    visit = Visit(
        id=row.id,
        date=row.date,
        image=acquisition.images[acquisition.first],
        mask=prediction.value & region,
        region=region,
        um_per_px=acquisition.um_per_px,
        modalities=tuple(acquisition.images),
        source=source,
        classes=prediction.classes,
        possible=None if prediction.probability is None else prediction.probability > 255 * POSSIBLE,
        scale_source=row.scale_source,
        flags=tuple(acquisition.flags),
        label_source=state["label_source"],
    )
    return visit, state
