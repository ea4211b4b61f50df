"""The masks that a bundle drafts for a series, which are saved so that a person can correct them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from monai_retina.evaluation.reviewed import keep_drafts, label_names, leave_reviewed, reviewed_note
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.ledger import draft_name
from monai_retina.files.manifest import MANIFEST_NAME, Row, write_manifest
from monai_retina.files.row import MODEL
from monai_retina.files.staging import Staging
from monai_retina.lesions.task import Lesions

Segment = Callable[[Acquisition], Prediction]


class SeriesMasks:
    """`rows` are the given ones, with the labels of those that have been reviewed in the output folder."""

    def __init__(self, staging: Staging, rows: Sequence[Row], segment: Segment | None, *, overwrite: bool) -> None:
        self.rows = list(rows)
        self._staging, self._segment, self._task = staging, segment, Lesions()
        self._listed = {row.id: row for row in rows}
        if segment is None:
            self._leave_earlier()
            return
        names = [name for row in rows if not row.label for name in self._task.file_names(row)]
        inputs = [path for row in rows for path in row.files]
        staging.claim([MANIFEST_NAME, *names], overwrite=overwrite, inputs=inputs)
        if reviewed := leave_reviewed(staging, self._task, rows, passes_on=True):
            print(reviewed_note(reviewed))
        self._listed |= {row.id: row for row in reviewed}
        self.rows = [self._listed[row.id] for row in rows]

    def draft(self, acquisition: Acquisition) -> Prediction:
        row = acquisition.row
        if self._segment is None:
            raise row.error("the label cell is empty. Give a mask, or add --bundle lesion_network.")
        prediction, stage = self._segment(acquisition), self._staging.folder
        written = self._task.write(acquisition, prediction, stage)
        keep_drafts(stage, [written], self._task)
        label, roi = (path and self._staging.out / path.name for path in (written.label, written.roi))
        written = replace(written, label=label, roi=roi, exif_view=acquisition.exif_view or row.exif_view)
        self._listed[row.id] = replace(written, label_source=MODEL, doubt=prediction.doubt)
        return prediction

    def list_all(self) -> None:
        """Stage the manifest of the masks, if a bundle is in use."""
        if self._segment is not None:
            write_manifest(self._staging.folder / MANIFEST_NAME, self._listed.values(), folder=self._staging.out)

    def _leave_earlier(self) -> None:
        """An earlier run's masks stay, with their manifest: they are this run's input, or may have been reviewed."""
        names = [name for row in self.rows for name in label_names(self._task, row)]
        drafts = [name for name in self._staging.ledger if name.startswith(draft_name(""))]
        self._staging.leave([MANIFEST_NAME, *names, *drafts, *(name.partition("/")[2] for name in drafts)])
