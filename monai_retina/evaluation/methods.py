"""A method in a comparison: a folder of predictions, or a manifest whose labels stand for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from monai_retina.alignment import label_on_first
from monai_retina.errors import InputError
from monai_retina.evaluation.folder import SUMMARY_NAME
from monai_retina.evaluation.task import Prediction, Task
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.additions import take_in_additions
from monai_retina.files.images import as_mask
from monai_retina.files.manifest import MANIFEST_NAME, Row, read_manifest
from monai_retina.files.placement import read_drawn, view_error
from monai_retina.files.row import ACCEPTED, CORRECTED, MODEL
from monai_retina.files.tables import read_table


class MissingPredictionError(InputError):
    """The method has no answer for an image, and does not say that it tried."""


@dataclass(frozen=True)
class Method:
    """`rows` are those of the manifest, or of the folder's own; `failures` and `done` are by its summary.csv."""

    name: str
    path: Path
    rows: dict[str, Row]
    failures: dict[str, str]
    done: set[str]

    def read(self, task: Task, acquisition: Acquisition) -> Prediction:
        """The method's answer for the acquisition with the same id, on that acquisition's first modality."""
        row_id = acquisition.row.id
        row = self.rows.get(row_id)
        if row is not None and row.ungradable:
            raise MissingPredictionError(f"{self.name} marks it {row.doubt}")
        is_reviewed = row is not None and row.label_source in (ACCEPTED, CORRECTED)
        if row_id in self.failures and not is_reviewed:
            raise InputError(self.failures[row_id])
        is_listed = row is not None and row.label is not None and row.label_source != MODEL
        if is_listed or not self.path.is_dir():
            if row is None or row.label is None:
                raise MissingPredictionError(f"{self.path} has no label for the id {row_id}.")
            if row.problems:
                raise row.error(" ".join(row.problems))
            self._require_view(acquisition, row)
            return _read_listed(task, acquisition, row)
        if self.done and row_id not in self.done:
            raise MissingPredictionError(f"{self.path / SUMMARY_NAME} lacks this id, so the folder's run left it out.")
        file = self.path / task.file_names(acquisition.row)[0]
        if not file.exists():
            raise MissingPredictionError(f"There is no {file}.")
        self._require_view(acquisition, row)
        if row is not None and row.label_on not in ("", acquisition.first):  # predicted from other modalities
            return _read_listed(task, acquisition, row)
        return task.read(acquisition, self.path)

    def _require_view(self, acquisition: Acquisition, row: Row | None) -> None:
        """On an image that EXIF turns, the method must say that its answer lies the same way as the label."""
        if not acquisition.exif_view:
            return
        if row is None or not row.exif_view:
            turned = next(name for name, frame in acquisition.frames.items() if frame.turn != 1)
            raise view_error(f"the answer of {self.name}", acquisition.row.images[turned])
        if row.exif_view != acquisition.exif_view:
            raise row.error(
                f"its `exif_view` is {row.exif_view}, but the label's is {acquisition.exif_view}. "
                "Predict again from the manifest of the labels."
            )


def open_methods(paths: Sequence[Path], reference: Sequence[Row]) -> list[Method]:
    """Rows are paired by id, so a method that gives an id to another reference row's image is refused."""
    if not paths:
        raise InputError("There is nothing to compare. Name a folder of predictions or a manifest.")
    methods = [_open(name, Path(path)) for name, path in zip(method_names(paths), paths, strict=True)]
    own = {row.id: {path.resolve() for path in row.images.values()} for row in reference}
    known = set().union(*own.values())
    for row in (row for method in methods for row in method.rows.values() if row.id in own):
        images = {path.resolve() for path in row.images.values()}
        if images & known and not images & own[row.id]:
            raise row.error("in the manifest of the labels, this id has another image. Give each image one id in both.")
    return methods


def method_names(paths: Sequence[Path]) -> list[str]:
    """Each folder's or manifest's name, after as many of its parents' as tell it from the others."""
    trails = []
    for path in (Path(path).resolve() for path in paths):
        named = path.parent if path.name == MANIFEST_NAME else path
        trails.append((*named.parent.parts, named.stem if named.is_file() else named.name))
    names = []
    for trail in trails:
        depth = 1
        while any(other != trail and other[-depth:] == trail[-depth:] for other in trails):
            depth += 1
        names.append("/".join(trail[-depth:]))
    uses = Counter(names)
    return [f"{name} ({at})" if uses[name] > 1 else name for at, name in enumerate(names, start=1)]


def _open(name: str, path: Path) -> Method:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a folder of predictions or a manifest.")
    manifest, summary = (path / MANIFEST_NAME if path.is_dir() else path), path / SUMMARY_NAME
    rows = read_manifest(manifest) if manifest.exists() else []
    results = read_table(summary).records() if summary.exists() else []
    failures = {cells["id"]: cells.get("message", "") for cells in results if cells.get("status") == "failed"}
    return Method(
        name, path, {row.id: row for row in rows}, failures, {cells["id"] for cells in results if "status" in cells}
    )


def _read_listed(task: Task, acquisition: Acquisition, listed: Row) -> Prediction:
    """Read another manifest's label and roi by that manifest's own `origin` and `label_on`."""
    assert listed.label is not None
    if not task.is_label(listed.label):
        raise listed.error(f"{listed.label.name} is no label of {task.name}, as those that it is compared with are.")
    own_first = next(iter(listed.images), acquisition.first)
    label_on = listed.label_on or (own_first if len(listed.images) == 1 or listed.aligned else "")
    if not label_on and task.labels_lie_on_one_image and not acquisition.row.aligned:
        raise listed.error(f"label_on is empty. Set it to the image that the mask is on: {' or '.join(listed.images)}.")
    row = replace(acquisition.row, label=listed.label, origin=listed.origin, manifest=listed.manifest, line=listed.line)
    row = replace(row, roi=listed.roi or row.roi, gradable=listed.gradable, exif_view=acquisition.exif_view)
    label = task.read_label(replace(acquisition, row=replace(row, label_on=label_on)))
    region: np.ndarray | None = None
    if listed.roi is not None:
        roi_on = acquisition.first if listed.modality(own_first).adaptive else own_first
        roi = read_drawn(listed.roi, row, acquisition.frames, roi_on, partial(as_mask, listed.roi))
        widened = take_in_additions(listed, roi)[0]
        assert widened is not None
        region = label_on_first(replace(acquisition, row=replace(row, label_on=roi_on)), widened)
    return replace(label, region=region)
