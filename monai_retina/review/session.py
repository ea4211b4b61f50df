"""A folder under review: its rows in the order of need, and the saving of each decision."""

import datetime
import getpass
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_retina.errors import InputError
from monai_retina.evaluation.folder import SUMMARY_NAME, Outcome, record_label, summary_rows
from monai_retina.evaluation.reviewed import REVIEW_WRITER, label_names
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.cells import parse_small_number
from monai_retina.files.locking import only_run_in
from monai_retina.files.manifest import MANIFEST_NAME, Row, amended_manifest, read_manifest
from monai_retina.files.output import write_text
from monai_retina.files.points import is_points_name
from monai_retina.files.row import ACCEPTED, CORRECTED, MODEL, USER
from monai_retina.files.staging import Staging, files_under
from monai_retina.files.tables import Sheet, amended_text, read_table
from monai_retina.jobs import task_for_rows
from monai_retina.review.decisions import UNGRADABLE, logged, read_decisions
from monai_retina.review.pages import Answer, Page, load_page

_LABEL_COLUMNS = ("label", "roi", "gradable_map", "label_on", "origin")
_FOVEA_COLUMNS = ("fovea_x", "fovea_y", "fovea_source")


class Session:
    """Holds the folder's lock until it is closed. Each decision is on disk, whole, when its method returns.

    Attributes:
        rows: Those that await a decision first, and among them the doubtful ones.
    """

    def __init__(self, folder: Path, grader: str, *, job: str = "") -> None:
        self.folder, self.grader = folder.resolve(), grader
        with ExitStack() as held:
            held.enter_context(only_run_in(self.folder))
            rows = read_manifest(self.folder)
            self.task = task_for_rows(rows, job)
            self._decisions = read_decisions(self.folder)
            summary = self._summary()
            self._results = {cells.get("id"): cells for cells in summary.records()} if summary else {}
            self.rows = sorted(rows, key=self._need)
            self._held = held.pop_all()

    def close(self) -> None:
        self._held.close()

    def state(self, row: Row) -> str:
        """What has been decided of a row. Empty if it awaits that."""
        if row.ungradable:
            return UNGRADABLE
        if row.label_source in (ACCEPTED, CORRECTED):
            return row.label_source
        return "labelled" if row.label_source == USER and row.id in self._decisions else ""

    def reason(self, row: Row) -> str:
        """Why a row needs a look, or why it is ungradable."""
        if self.state(row):
            return row.ungradable
        result = self._results.get(row.id, {})
        return row.doubt or result.get("message") or result.get("flags") or ("" if row.label else "no label yet")

    def next_awaiting(self, after: int) -> int | None:
        """The next row without a decision, going round to the start."""
        others = [*range(after + 1, len(self.rows)), *range(after)]
        return next((index for index in others if not self.state(self.rows[index])), None)

    def load(self, index: int) -> Page:
        return load_page(self.task, self.rows[index], self.rows)

    def decide(self, page: Page, answer: Answer, *, ungradable: str = "") -> None:
        """Save the answer as the grader's: accepted if the label is unchanged, and else corrected.

        Args:
            ungradable: Why the row can give no figure. Any edits are saved all the same.
        """
        is_changed = page.changes_label(answer)
        acquisition, label = page.settled(answer)
        if label.gradable is not None and not label.gradable.any():
            ungradable = ungradable or "no retina is gradable"
        source = page.row.label_source if ungradable and not is_changed else self._source(page.row, is_changed)
        row = replace(acquisition.row, label_source=source, ungradable=ungradable, exif_view=acquisition.exif_view)
        row = replace(row, doubt=f"{UNGRADABLE}: {ungradable}" if ungradable else "")
        columns = [*(_FOVEA_COLUMNS if answer.fovea != page.saved.fovea else ()), "exif_view"]
        # A draft in another folder may be redrafted there, so the one that was accepted is copied.
        is_elsewhere = row.label is None or (page.row.label_source == MODEL and row.label.parent != self.folder)
        with Staging(self.folder, REVIEW_WRITER) as staging:
            if is_changed or (is_elsewhere and not ungradable):
                row = self._write_label(replace(acquisition, row=row), label, staging)
                columns += _LABEL_COLUMNS
            written = files_under(staging.folder)
            outcome = record_label(
                self.task, replace(acquisition, row=row, remarks=page.remarks(answer)), label, staging.folder
            )
            before = page.figure(page.saved) if page.row.label else None
            after = page.figure(answer) if is_changed or before is None else before
            figures = {"figure": page.figure_name, "before": before, "after": None if ungradable else after}
            self._commit(staging, row, columns, figures, written, outcome)

    def give_up(self, row: Row, reason: str) -> None:
        """Mark ungradable a row that does not load."""
        with Staging(self.folder, REVIEW_WRITER) as staging:
            row = replace(row, ungradable=reason, doubt=f"{UNGRADABLE}: {reason}")
            self._commit(staging, row, [], dict.fromkeys(("figure", "before", "after")), [], None)

    def _need(self, row: Row) -> tuple[bool, int, bool, float]:
        """More reasons for doubt come first, then more uncertainty. Dated visits without doubt keep their order."""
        doubts = len(row.doubt.split("; ")) if row.doubt else 0
        uncertainty = self._uncertainty(row) if row.doubt or not row.date else 0
        return bool(self.state(row)), -doubts, not self.reason(row), -uncertainty

    def _uncertainty(self, row: Row) -> float:
        """The share that a reason starts with, or else that lies between the bounds, or else that is not gradable."""
        if stated := re.findall(r"(?:^|; )(\d+)% ", row.doubt):
            return max(map(int, stated)) / 100
        cells = self._results.get(row.id, {})
        with suppress(KeyError, InputError, ZeroDivisionError):
            if not self.task.bound_columns:
                return 1 - parse_small_number(cells["gradable_percent"]) / 100
            low, high = (parse_small_number(cells[name]) for name in self.task.bound_columns)
            return 1 - low / high
        return 0

    def _source(self, row: Row, is_changed: bool) -> str:
        if row.label is None or self.state(row) == "labelled":  # Drawn from nothing, so no model had a part in it.
            return USER
        return CORRECTED if is_changed or row.label_source == CORRECTED else ACCEPTED

    def _write_label(self, acquisition: Acquisition, label: Prediction, staging: Staging) -> Row:
        if label.value.dtype != bool:  # With a score, the file is known for ours and so for one in pixels.
            label = replace(label, value=np.column_stack([label.value[:, :2], np.ones(len(label.value))]))
        row = self.task.write(replace(acquisition, row=replace(acquisition.row, gradable=None)), label, staging.folder)
        label_path, roi, gradable = (
            self.folder / path.name if path and path.parent == staging.folder else path
            for path in (row.label, row.roi, row.gradable)
        )
        return replace(row, label=label_path, roi=roi, gradable=gradable)

    def _commit(
        self,
        staging: Staging,
        row: Row,
        columns: list[str],
        figures: Mapping[str, object],
        written: list[str],
        outcome: Outcome | None,
    ) -> None:
        columns = [*columns, "label_source", "doubt", "ungradable_reason"]
        write_text(staging.folder / MANIFEST_NAME, amended_manifest(self.folder / MANIFEST_NAME, row, columns))
        if outcome and (summary := self._summary()):
            write_text(staging.folder / SUMMARY_NAME, self._amended_summary(summary, row, outcome))
        decision = UNGRADABLE if row.ungradable else CORRECTED if written and row.label_source != ACCEPTED else ACCEPTED
        time = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        cells = {"id": row.id, "grader": self.grader, "time": time, "decision": decision, "reason": row.ungradable}
        # The same points in another tool's format would now be the draft's, and could be taken for the label.
        twins = [name for name in label_names(self.task, row) if is_points_name(name) and name in staging.ledger]
        with logged(self.folder, {**cells, **figures}):
            staging.amend(written, obsolete=twins if written else ())
        self._decisions[row.id] = decision
        self.rows[[each.id for each in self.rows].index(row.id)] = row

    def _summary(self) -> Sheet | None:
        path = self.folder / SUMMARY_NAME
        table = read_table(path, rate=lambda cells: len({"id", "status"} & set(cells))) if path.is_file() else None
        return table if table and {"id", "status"} <= set(table.first.cells) else None

    def _amended_summary(self, summary: Sheet, row: Row, outcome: Outcome) -> str:
        new = {cells.get("class", ""): cells for cells in summary_rows(self.task, [(row, outcome)])}
        changes = {
            line.number: dict.fromkeys(self.task.bound_columns) | new[cells.get("class", "") if row.classes else ""]
            for line, cells in zip(summary.rest, summary.records(), strict=True)
            if cells.get("id") == row.id
        }
        return amended_text(summary, summary.first.cells, changes)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # A container's user may have no name.
        return "unknown"
