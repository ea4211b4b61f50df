"""Writing an evaluator's answers into a result folder."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events

from monai_retina.data.case import Data, case_of
from monai_retina.data.datalist import NO_DATA, Datalist
from monai_retina.data.seen import acquisition_hashes, guard_seen
from monai_retina.engines import with_judgements
from monai_retina.errors import InputError, caused_by, explain, is_row_fault
from monai_retina.evaluation.folder import Outcome, record, record_failure, result_names, write_results
from monai_retina.evaluation.reviewed import leave_reviewed
from monai_retina.evaluation.task import Task
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.locking import only_run_in
from monai_retina.files.manifest import Row
from monai_retina.files.staging import Staging
from monai_retina.handlers.metrics import row_outputs


class RowSaver:
    """Writes each row's prediction and overlay into `folder` as it is made, and keeps its small `Outcome`."""

    def __init__(self, task: Task, datalist: Datalist, folder: Path, keep_doubtful: bool = False) -> None:
        self.task = task
        self.datalist = datalist
        self.folder = folder
        self.keep_doubtful = keep_doubtful
        self.outcomes: list[Outcome] = []

    def attach(self, engine: Engine) -> None:
        if not engine.has_event_handler(self._save_batch):
            engine.add_event_handler(Events.ITERATION_COMPLETED, self._save_batch)

    def _save_batch(self, engine: Any) -> None:
        for data in row_outputs(engine):
            self.outcomes.append(self._save(with_judgements(data, engine.network, engine.state.device)))

    def _save(self, data: Data) -> Outcome:
        if "error" in data:
            return self._fail(data, data["error"])
        case = case_of(data)
        try:
            answer = case.prediction(data)
            return record(
                self.task, case.acquisition, answer, self.folder, label=case.label, keep_doubtful=self.keep_doubtful
            )
        except Exception as error:
            if not is_row_fault(error) or caused_by(error, OSError):  # A full disk is not the row's fault.
                raise
            return self._fail(data, explain(error))

    def _fail(self, data: Data, message: str) -> Outcome:
        row = case_of(data).acquisition.row if "case" in data else self.datalist.reader.row(data)
        return record_failure(self.task, row, str(row.error(message)), self.folder)


class ResultSaver(RowSaver):
    """Makes a whole result folder: each row's files, and when the run ends, the tables and the report.

    Earlier results stay until all rows are done, so two runs never mix. Reviewed rows stay for good.

    Args:
        data: The items that the evaluator will go through. Those that list a `label` are scored.
        bundle_root: Names the method, and knows which images it has learned from.
        allow_seen: Whether to score even those.
        keep_doubtful: Whether to fill in the figures of doubtful rows.
    """

    def __init__(
        self,
        task: Task,
        datalist: Datalist,
        data: Sequence[Data],
        output_dir: str | Path,
        bundle_root: str | Path,
        overwrite: bool = False,
        allow_seen: bool = False,
        keep_doubtful: bool = False,
    ) -> None:
        self.out = Path(output_dir).absolute()
        super().__init__(task, datalist, self.out, keep_doubtful)
        self.data = data
        self.root = Path(bundle_root).resolve()
        self.overwrite = overwrite
        self.allow_seen = allow_seen
        self.settings: dict[str, Any] = {"bundle": self.root.name}
        """For the report."""
        self.notes: list[str] = []
        self.rows: list[Row] = []
        self.listed: list[Outcome] = []
        """Once the run has ended, the outcomes that summary.csv shows. A reviewed row's is that of its label."""
        self._held = contextlib.ExitStack()

    @property
    def scoring(self) -> bool:
        return any("label" in item for item in self.data)

    def attach(self, engine: Engine) -> None:
        if engine.has_event_handler(self.close):
            return
        engine.add_event_handler(Events.STARTED, self.open)
        super().attach(engine)
        engine.add_event_handler(Events.COMPLETED, self.close)
        engine.add_event_handler(Events.EXCEPTION_RAISED, self._give_up)

    def check(self) -> None:
        """Refuse a run that could give nothing, or nothing honest."""
        self.rows = [self.datalist.reader.row(item) for item in self.data]
        if not self.rows:
            raise InputError(NO_DATA)
        row_id, uses = Counter(row.id.casefold() for row in self.rows).most_common(1)[0]
        if uses > 1:
            raise InputError(f"{uses} items would write their results as {row_id}. List them in a manifest instead.")
        self.notes = [*self.datalist.notes, *_unread_modalities(self.rows, self.datalist.reader.modalities)]
        for row, item in zip(self.rows, self.data, strict=True):
            if "label" in item and row.label and not row.has_truth:
                raise row.error("its label is a draft that nobody has reviewed, so it cannot serve as truth.")
        if self.scoring:
            self.notes += guard_seen(self.root, _readable_hashes(self.rows), allow=self.allow_seen)

    def open(self) -> None:
        """Claim the folder. Rows are then to be written into `folder`, and their outcomes added to `outcomes`."""
        if not self.rows:
            self.check()
        self.discard()
        with contextlib.ExitStack() as held:
            held.enter_context(only_run_in(self.out))
            self._staging = held.enter_context(Staging(self.out, "predict"))
            inputs = [path for row in self.rows for path in row.files]
            self._staging.claim(result_names(self.task, self.rows), overwrite=self.overwrite, inputs=inputs)
            leave_reviewed(self._staging, self.task, self.rows)  # It refuses a misfit now, and not after the work.
            self._held = held.pop_all()
        self.outcomes, self.folder = [], self._staging.folder

    def close(self) -> None:
        with self._held:
            self.listed = write_results(
                self.task,
                self.rows,
                self.outcomes,
                self.folder,
                title=f"{self.task.name.capitalize()}: {'evaluation' if self.scoring else 'prediction'}",
                method=self.root.name,
                settings=self.settings,
                notes=self.notes,
                reviewed=leave_reviewed(self._staging, self.task, self.rows),
                home=self.out,
            )
            self._staging.commit()

    def discard(self) -> None:
        """Remove what an unfinished run has staged, and free the folder."""
        self._held.close()

    def _give_up(self, engine: Engine, error: BaseException) -> None:
        self.discard()
        raise error


def _readable_hashes(rows: Sequence[Row]) -> dict[str, set[str]]:
    hashes = {}
    for row in rows:
        with contextlib.suppress(InputError):  # The evaluator reports the row as failed.
            hashes[row.id] = acquisition_hashes(load_acquisition(row))
    return hashes


def _unread_modalities(rows: Sequence[Row], modalities: Sequence[str]) -> list[str]:
    """A note for each image column that the bundle passes over. It must read one."""
    present = dict.fromkeys(name for row in rows for name in row.images)
    if present and not present.keys() & set(modalities):
        raise InputError(
            f"The bundle reads {' or '.join(modalities)}, but the images given are {' and '.join(present)}. "
            "Use another bundle, or rename the column."
        )
    return [f"The bundle does not read the {name} images." for name in present if name not in modalities]
