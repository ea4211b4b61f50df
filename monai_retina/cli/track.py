"""`track`: the area of atrophy over each eye's visits, and its growth per year."""

import datetime
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from monai_retina.errors import InputError
from monai_retina.evaluation.folder import overlay_path, write_overlay
from monai_retina.evaluation.scores import carry_columns
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.manifest import Row, read_manifest
from monai_retina.files.output import claim_output, write_bytes
from monai_retina.files.tables import write_table
from monai_retina.lesions.progression import Visit, follow_eye
from monai_retina.lesions.progression.pictures import animation, frame, growth_figure
from monai_retina.lesions.progression.report import EyeResult, write_progression_report
from monai_retina.lesions.task import Lesions
from monai_retina.reports import REPORT_NAME
from monai_retina.reports.batch import batch_notes

VISITS_NAME, EYES_NAME = "progression.csv", "eyes.csv"
VISIT_COLUMNS = (
    *("subject", "eye", "date", "id", "status"),
    *("area_mm2", "cumulative_area_mm2", "new_area_mm2", "rate_mm2_per_day", "message", "flags"),
)

Segment = Callable[[Acquisition], Prediction]


def run(
    manifest: Path,
    out: Path,
    *,
    overwrite: bool = False,
    segment: Segment | None = None,
    settings: Mapping[str, Any] | None = None,
) -> int:
    """Follow every eye of a manifest. A visit's mask is its label if it has one, and else comes from `segment`.

    `settings` are those of `segment`, for the report.
    """
    out, rows = Path(out), _refuse_strays(read_manifest(manifest))
    if not any(row.date or row.problems for row in rows):
        raise InputError(f"{manifest} gives no visit a date. Add a date column, such as 2024-03-31.")
    if segment is None and not any(row.label or row.problems for row in rows):
        raise InputError(f"{manifest} gives no visit a mask. Fill the label column, or add --bundle lesion_network.")
    eyes = _group_by_eye(rows)
    pictures = [path for stem, series in eyes.items() for path in _picture_paths(Path(), stem, series)]
    inputs = [path for row in rows for path in row.files]
    claim_output(out, [VISITS_NAME, EYES_NAME, REPORT_NAME, *map(str, pictures)], overwrite=overwrite, inputs=inputs)
    with tqdm(total=len(rows), desc="Tracking", unit="visit", disable=None) as progress:
        results = [_track_eye(series, stem, out, segment, progress.update) for stem, series in eyes.items()]
    visits = [cells for result in results for cells in result.visits]
    write_table(out / VISITS_NAME, carry_columns(visits, rows))
    write_table(out / EYES_NAME, [result.cells for result in results])
    measured = [cells for cells in visits if cells["status"] == "ok"]
    unscaled = sum(not cells["um_per_px"] > 0 for cells in measured)
    used = {"Manifest": Path(manifest).name, "Masks": ", ".join(sorted({each["mask_source"] for each in measured}))}
    write_progression_report(
        out / REPORT_NAME, results, notes=batch_notes(rows, unscaled=unscaled), settings={**used, **(settings or {})}
    )
    for cells in visits:
        for remark in filter(None, (cells["message"], cells["flags"])):
            print(remark if f"({cells['id']})" in remark else f"{cells['id']}: {remark}", file=sys.stderr)
    return int(len(measured) < len(visits))


def _refuse_strays(rows: Sequence[Row]) -> list[Row]:
    """A cell left empty among filled ones would quietly take its visit out of its series."""
    with_eye, named = {row.subject for row in rows if row.eye}, any(row.subject for row in rows)

    def checked(row: Row) -> Row:
        empty = "subject" if named and not row.subject else "eye" if row.subject in with_eye and not row.eye else ""
        problem = (
            f"The {empty} cell is empty, unlike the other visits'. Fill it in, so that the visit joins its series."
        )
        return replace(row, problems=(*row.problems, problem)) if empty else row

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


def _picture_paths(out: Path, stem: str, rows: Sequence[Row]) -> list[Path]:
    """The figure, the animation, and each visit's frame."""
    return [*(out / "figures" / f"{stem}.{kind}" for kind in ("png", "gif")), *(overlay_path(out, r.id) for r in rows)]


def _track_eye(
    rows: Sequence[Row], stem: str, out: Path, segment: Segment | None, advance: Callable[[], object]
) -> EyeResult:
    identity = {"subject": rows[0].subject, "eye": rows[0].eye}
    table: dict[str, dict[str, Any]] = {
        row.id: dict.fromkeys(VISIT_COLUMNS) | identity | {"date": row.date, "id": row.id} for row in rows
    }
    visits = []
    for row in rows:
        try:
            visits.append(_load_visit(row, segment))
        except InputError as error:
            table[row.id] |= {"status": "failed", "message": str(row.error(str(error)))}
        advance()
    figure, gif, *_ = paths = _picture_paths(out, stem, rows)
    for path in paths:
        path.unlink(missing_ok=True)  # an earlier run's picture could be taken for this one's
    name = " ".join(filter(None, identity.values())) or "Unnamed eye"
    result = EyeResult(name, identity | {"status": "failed", "visits": len(rows), "visits_used": 0}, [*table.values()])
    if visits:
        progression = follow_eye(visits)
        for row_id, cells in progression.visits.items():
            table[row_id] |= cells
        frames = {change.placed.visit.id: frame(change) for change in progression.changes}
        for row_id, rgb in frames.items():
            write_overlay(out, row_id, rgb)
        write_bytes(figure, growth_figure(progression))
        write_bytes(gif, animation(list(frames.values())))
        result.cells |= {"status": "ok"} | progression.eye
        result.figure, result.frames = figure, {row_id: overlay_path(out, row_id) for row_id in frames}
    result.cells |= _eye_remarks(result)
    return result


def _eye_remarks(result: EyeResult) -> dict[str, str]:
    """Whoever reads only eyes.csv must still learn what was wrong with the visits."""
    flags = [
        f"{cells['id']}: {remark}"
        for cells in result.visits
        for remark in (["left out"] if cells["status"] != "ok" else [cells["flags"], cells["message"]])
        if remark
    ]
    message = "" if result.cells["visits_used"] > 1 else "Growth needs usable visits on two dates."
    return {"message": message, "flags": "; ".join(flags)}


def _load_visit(row: Row, segment: Segment | None) -> Visit:
    acquisition = load_acquisition(row)
    if row.date is None:
        raise row.error("the date cell is empty. Give the day of the visit, such as 2024-03-31.")
    if row.label is not None:
        prediction, source = Lesions().read_drawing(acquisition), f"label on {row.label_on or acquisition.first}"
    elif segment is not None:
        prediction, source = segment(acquisition), "bundle"
    else:
        raise row.error("the label cell is empty. Give a mask, or add --bundle lesion_network.")
    region = Lesions().region(acquisition, prediction)
    if not region.any():
        raise row.error("the image is black, or the roi holds none of it. Export it again.")
    image, modalities = acquisition.images[acquisition.first], tuple(acquisition.images)
    return Visit(row.id, row.date, image, prediction.value & region, region, acquisition.um_per_px, modalities, source)
