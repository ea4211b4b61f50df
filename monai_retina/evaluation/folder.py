"""A folder of predictions: each row's files and overlay, summary.csv, manifest.csv, scores.csv and the report."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from monai_retina.errors import InputError, WriteError
from monai_retina.evaluation.comparison_report import region_notes
from monai_retina.evaluation.reviewed import keep_drafts, reviewed_note
from monai_retina.evaluation.scores import (
    SCORES_NAME,
    carry_columns,
    score_row,
    summarise_methods,
    unscored_label,
    write_scores,
)
from monai_retina.evaluation.scores_report import score_headlines, score_sections
from monai_retina.evaluation.status import DOUBTFUL, FAILED, OK, shown
from monai_retina.evaluation.task import Cells, Prediction, Task, as_graded, by_class, class_cell, class_names
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.manifest import MANIFEST_NAME, Row, write_manifest
from monai_retina.files.messages import without_folders
from monai_retina.files.output import write_bytes
from monai_retina.files.row import MODEL
from monai_retina.files.tables import write_table
from monai_retina.reports import REPORT_NAME, Section, Settings, encode, write_report
from monai_retina.reports.batch import batch_notes, batch_sections
from monai_retina.reports.wording import is_empty

SUMMARY_NAME = "summary.csv"
OVERLAYS_FOLDER = "overlays"
_LISTED_FILES = ("label", "roi", "gradable")
_LISTED_CELLS = ("label_on", "origin", "fovea", "fovea_source", "eye_by_disc")


@dataclass
class Figures:
    """The figures of one class of one row. `flags` say why they need a look."""

    measures: dict[str, float] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)


@dataclass
class Outcome:
    """What became of one row. It holds no array and no absolute path, so it can be kept, sent and resumed.

    Attributes:
        status: "ok", "doubtful" or "failed".
        message: Why it is not ok.
        figures: By the name of their class, which is empty in a run without classes.
        listed: What the manifest of the predictions changes in the row. Files are named without their folder.
    """

    id: str
    status: str = OK
    message: str = ""
    figures: dict[str, Figures] = field(default_factory=dict)
    listed: dict[str, Any] = field(default_factory=dict)

    @property
    def scored(self) -> bool:
        return any(own.scores for own in self.figures.values())

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=np.generic.item)

    @classmethod
    def from_json(cls, text: str) -> "Outcome":
        stored = json.loads(text)
        return cls(**stored | {"figures": {name: Figures(**own) for name, own in stored["figures"].items()}})


def overlay_path(out: Path, row_id: str) -> Path:
    return out / OVERLAYS_FOLDER / f"{row_id}.jpg"


def write_overlay(out: Path, row_id: str, rgb: np.ndarray) -> None:
    write_bytes(overlay_path(out, row_id), encode(rgb))


def result_names(task: Task, rows: Sequence[Row]) -> list[str]:
    """Every file that may be written or removed for these rows, relative to the folder."""
    names = [SUMMARY_NAME, MANIFEST_NAME, SCORES_NAME, REPORT_NAME]
    return names + [name for row in rows for name in _row_names(task, row)]


def record(
    task: Task,
    acquisition: Acquisition,
    prediction: Prediction,
    out: Path,
    *,
    label: Prediction | None = None,
    keep_doubtful: bool = False,
) -> Outcome:
    """Measure a prediction, score it if given a label, and write its files and its overlay."""
    doubt = acquisition.row.doubt if acquisition.row.ungradable else prediction.doubt  # A grader's word comes first.
    labels = by_class(task, acquisition.row, label) if label else {}
    graded, figures = as_graded(acquisition, label), {}
    for name, part in by_class(task, acquisition.row, prediction).items():
        measures = task.measure(acquisition, part)
        own_measures = shown(task, replace(acquisition.row, doubt=doubt), measures, keep_doubtful=keep_doubtful)
        figures[name] = Figures(own_measures, flags=[*task.flags(measures), *acquisition.flags])
        if labels:
            own = labels[name].value
            figures[name].scores = task.score(graded, own, part) | unscored_label(task, graded, own, part.region)
    write_overlay(out, acquisition.row.id, task.overlay(graded, prediction, label))
    # What described the row's earlier label says nothing of this one.
    row = replace(acquisition.row, gradable=None)
    written = task.write(replace(acquisition, row=row), prediction, out)
    listed = {name: getattr(written, name) for name in _LISTED_CELLS}
    if acquisition.exif_view:
        listed["exif_view"] = acquisition.exif_view
    for name in _LISTED_FILES:
        if (path := getattr(written, name)) and (name == "label" or path != getattr(row, name)):
            listed[name] = path.name
    return Outcome(row.id, DOUBTFUL if doubt else OK, doubt, figures, listed)


def record_label(task: Task, acquisition: Acquisition, label: Prediction, out: Path) -> Outcome:
    """Measure the label that a row has from a person, and write its overlay."""
    row, figures = acquisition.row, {}
    for name, part in by_class(task, row, label).items():
        measures = task.measure(acquisition, part)
        flags = [] if row.ungradable else [*task.flags(measures), *acquisition.flags]
        figures[name] = Figures(shown(task, row, measures, keep_doubtful=False), flags=flags)
    write_overlay(out, row.id, task.overlay(acquisition, label))
    return Outcome(row.id, DOUBTFUL if row.doubt else OK, row.doubt, figures)


def record_failure(task: Task, row: Row, message: str, out: Path) -> Outcome:
    """Note that a row failed, and remove any of its files that were staged before it did."""
    for name in _row_names(task, row):
        (out / name).unlink(missing_ok=True)
    return Outcome(
        row.id, FAILED, without_folders(message, [row], [out]), {name: Figures() for name in class_names(row)}
    )


def _record_reviewed(task: Task, row: Row, out: Path) -> Outcome:
    try:
        acquisition = load_acquisition(row)
        label = task.read_label(acquisition) if row.label else task.nothing(acquisition, None)
        return record_label(task, acquisition, label, out)
    except WriteError:
        raise
    except InputError as error:
        return record_failure(task, row, str(row.error(str(error))), out)


def score_rows(task: Task, rows: Sequence[Row], outcomes: Sequence[Outcome], method: str) -> list[Cells]:
    """The rows of scores.csv. A labelled row that failed is among them, with the worst scores."""
    return [
        score_row(task, row, name, method, own.scores, status=outcome.status, message=outcome.message)
        for row, outcome in _pair(rows, outcomes)
        if outcome.scored or (outcome.status == FAILED and row.label)
        for name, own in outcome.figures.items()
    ]


def write_results(
    task: Task,
    rows: Sequence[Row],
    outcomes: Sequence[Outcome],
    out: Path,
    *,
    title: str,
    method: str,
    settings: Mapping[str, Any],
    notes: Sequence[str] = (),
    reviewed: Sequence[Row] = (),
    home: Path | None = None,
) -> list[Outcome]:
    """Write the tables and the report beside the rows' files, and return the outcomes that summary.csv shows.

    Rows without an outcome are taken to have been skipped for want of a label, and are counted in the report.

    Args:
        reviewed: Rows that keep the label which they have, with its figures. Only scores.csv has their new drafts.
        home: Where the files will lie, if `out` is a stage.
    """
    drafted, home = _pair(rows, outcomes), home or out
    listed = {row.id: (_listed(row, outcome, home), outcome) for row, outcome in drafted}
    keep_drafts(out, [row for row, _ in listed.values()], task)
    listed |= {row.id: (row, _record_reviewed(task, row, out)) for row in reviewed}
    if reviewed:
        notes = [*notes, reviewed_note(reviewed)]
        print(notes[-1])
    pairs = list(listed.values())
    summary = _write_summary(task, pairs, out)
    write_manifest(out / MANIFEST_NAME, [row for row, _ in pairs], folder=home)
    scores = score_rows(task, rows, outcomes, method) if any(outcome.scored for outcome in outcomes) else []
    if scores:
        write_scores(out, rows, scores)

    dice = {(score["id"], score.get("class")): score["dice"] for score in scores}
    unscaled = sum(outcome.status != FAILED and not row.um_per_px for row, outcome in pairs)
    studies = summarise_methods(task, scores)
    overview, *details = batch_sections(
        [cells | {"dice": dice.get((cells["id"], cells.get("class")))} for cells in summary],
        main=shown_measures(task, summary),
        kept=task.kept_when_doubtful,
        file=SUMMARY_NAME,
        picture=lambda cells: overlay_path(out, cells["id"]),
        legend=task.legend(rows[0].classes, labelled=bool(scores)),
        notes=[
            *batch_notes(rows, unscaled=unscaled, unlabelled=len(rows) - len(drafted)),
            *region_notes(task, studies),
            *notes,
        ],
        headlines=score_headlines(task, studies),
    )
    sections = [overview, *score_sections(task, studies), *details, Section("Settings", [Settings(settings)])]
    write_report(out / REPORT_NAME, title, sections, subtitle=method)
    return [outcome for _, outcome in pairs]


def shown_measures(task: Task, table: Sequence[Cells]) -> list[str]:
    """The task's main measures, without the amount that needs no scale if every row has a better one."""
    done = [cells for cells in table if cells["status"] == OK]
    *scaled, unscaled = task.amount_columns
    all_scaled = any(not any(is_empty(cells[name]) for cells in done) for name in scaled)
    return [name for name in task.main_measures if name != unscaled or not all_scaled]


def _row_names(task: Task, row: Row) -> list[str]:
    return [*task.file_names(row), str(overlay_path(Path(), row.id))]


def _pair(rows: Sequence[Row], outcomes: Sequence[Outcome]) -> list[tuple[Row, Outcome]]:
    """In the manifest's order, whatever order the outcomes came in."""
    by_id = {outcome.id: outcome for outcome in outcomes}
    return [(row, by_id[row.id]) for row in rows if row.id in by_id]


def _write_summary(task: Task, pairs: Sequence[tuple[Row, Outcome]], out: Path) -> list[Cells]:
    """Write summary.csv, and return its rows without the columns that were carried along."""
    summary = summary_rows(task, pairs)
    write_table(out / SUMMARY_NAME, carry_columns(summary, [row for row, _ in pairs]))
    return summary


def summary_rows(task: Task, pairs: Sequence[tuple[Row, Outcome]]) -> list[Cells]:
    parts = [(row, outcome, name, own) for row, outcome in pairs for name, own in outcome.figures.items()]
    measures = dict.fromkeys(measure for *_, own in parts for measure in own.measures) or task.main_measures
    return [
        {"id": row.id, **class_cell(name), "status": outcome.status, "message": outcome.message}
        | {measure: own.measures.get(measure) for measure in measures}
        | {"um_per_px": row.um_per_px, "scale_source": row.scale_source, "label_source": row.label_source}
        | {"flags": "; ".join(own.flags)}
        for row, outcome, name, own in parts
    ]


def _listed(row: Row, outcome: Outcome, out: Path) -> Row:
    """The row with its prediction as its label. A failed row has none: its own label must not pass for one."""
    cells: dict[str, Any] = {"label": None, "label_on": "", "origin": None, "gradable": None} | outcome.listed
    cells |= {name: out.absolute() / outcome.listed[name] for name in _LISTED_FILES if name in outcome.listed}
    cells |= {"label_source": MODEL if cells["label"] else ""}
    return replace(row, **cells, doubt=outcome.message if outcome.status == DOUBTFUL else "")
