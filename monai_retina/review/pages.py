"""What a grader sees of one row, all in the pixels of its first modality, and the answer that they give."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from monai_retina.alignment import Alignment, align, align_acquisition
from monai_retina.errors import InputError
from monai_retina.evaluation.task import Prediction, Task, by_class
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.additions import ADDED_OUTSIDE, remarks_on_added
from monai_retina.files.images import read_image
from monai_retina.files.label_sources import are_same, draft_of
from monai_retina.files.manifest import Row
from monai_retina.files.points import Marks
from monai_retina.files.row import BY_GRADER, CORRECTED, MODEL

_SCALED_FIGURES = {"cones": "bound_density_per_mm2", "lesions": "area_mm2"}


@dataclass(frozen=True)
class Answer:
    """A row's label and fovea, as they stand on the screen."""

    label: Prediction
    fovea: tuple[float, float] | None


@dataclass
class Page:
    """One row, loaded.

    Attributes:
        saved: The answer that its files hold. Without a label, that nothing is there.
        images: Those that could be brought into register, by modality.
        region: What was imaged and analysed.
        draft: The model's label, if it has been corrected since.
        previous: The eye's previous visit, and how it lies on this one.
        notes: What could not be shown, and why.
    """

    task: Task
    acquisition: Acquisition
    saved: Answer
    images: dict[str, np.ndarray]
    region: np.ndarray
    draft: Prediction | None = None
    probability: np.ndarray | None = None
    previous: tuple[Acquisition, Alignment] | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def row(self) -> Row:
        return self.acquisition.row

    @property
    def figure_name(self) -> str:
        return _SCALED_FIGURES[self.task.name] if self.acquisition.um_per_px else self.task.amount_columns[-1]

    def changes_label(self, answer: Answer) -> bool:
        now, saved = answer.label, self.saved.label
        gradable = [np.True_ if each.gradable is None else each.gradable for each in (now, saved)]
        if np.any(gradable[0] != gradable[1]):
            return True
        if now.value.dtype != bool:
            return not are_same(self._marks(now), self._marks(saved))
        return bool(np.any(now.value != saved.value) or np.any(self._classes(now) != self._classes(saved)))

    def is_edited(self, answer: Answer) -> bool:
        return answer.fovea != self.saved.fovea or self.changes_label(answer)

    def settled(self, answer: Answer) -> tuple[Acquisition, Prediction]:
        """The row and label to measure and save. Paint that was added outside the analysed region widens it."""
        acquisition, label = self.acquisition, answer.label
        if answer.fovea != self.saved.fovea:
            row = replace(self.row, fovea=answer.fovea, fovea_source=BY_GRADER if answer.fovea else "")
            acquisition = replace(acquisition, row=row)
        if label.probability is not None and self.changes_label(answer):  # The model's bounds are not a person's.
            label = replace(label, probability=None)
        if label.value.dtype == bool:
            added = label.value & ~self.saved.label.value
            acquisition = replace(acquisition, roi=None if acquisition.roi is None else acquisition.roi | added)
            label = replace(label, region=None if label.region is None else label.region | added)
        return acquisition, label

    def remarks(self, answer: Answer) -> list[str]:
        """The row's remarks once the answer is saved, as loading it again would give them."""
        label, draft = answer.label, self.draft or self.saved.label
        limits = [mask for mask in (self.acquisition.roi, label.gradable) if mask is not None]
        if label.value.dtype == bool or not limits:
            return self.acquisition.remarks
        others = [remark for remark in self.acquisition.remarks if not remark.startswith(ADDED_OUTSIDE)]
        return others + remarks_on_added(self._marks(label), self._marks(draft), limits)

    def figure(self, answer: Answer) -> float:
        """Of all classes together."""
        return self.task.measure(*self.settled(answer))[self.figure_name]

    def measures(self, answer: Answer) -> dict[str, dict[str, float]]:
        """Of each class, just as `measure` will give them."""
        acquisition, label = self.settled(answer)
        parts = by_class(self.task, self.row, label)
        return {name: self.task.measure(acquisition, part) for name, part in parts.items()}

    def previous_mask(self, rows: Sequence[Row]) -> np.ndarray | None:
        """The previous visit's label as `rows` have it now, since it may have been corrected after the loading."""
        if self.previous is None:
            return None
        earlier, alignment = self.previous
        row = next(row for row in rows if row.id == earlier.row.id)
        with suppress(InputError):  # That visit's own page says what is wrong.
            if row.label and not row.ungradable:
                return alignment.warp(self.task.read_label(replace(earlier, row=row)).value)
        return None

    def _marks(self, label: Prediction) -> Marks:
        return Marks(label.value[:, :2], self._classes(label))

    def _classes(self, label: Prediction) -> np.ndarray | None:
        return label.classes if self.row.classes else None


def load_page(task: Task, row: Row, rows: Sequence[Row]) -> Page:
    acquisition = load_acquisition(row)
    label = task.read_label(acquisition) if row.label else task.nothing(acquisition, None)
    page = Page(task, acquisition, Answer(label, row.fovea), {}, task.region(acquisition, label))
    for modality, image in acquisition.images.items():
        try:
            page.images[modality] = _in_register(acquisition, modality, image)
        except InputError:
            page.notes.append(f"The {modality} image is not shown: it does not align with the {acquisition.first}.")
    if row.label:
        with suppress(InputError):  # A forest, an older folder or a person's own label has neither.
            probability = read_image(row.label.with_name(f"{row.id}_probability.png"))
            page.probability = probability if probability.shape == acquisition.shape else None
        with suppress(InputError):
            page.draft = _draft(task, acquisition) if row.label_source == CORRECTED else None
    if task.labels_lie_on_one_image and (earlier := _previous_visit(row, rows)):
        try:
            other = load_acquisition(earlier)
            page.previous = other, align(acquisition.images[acquisition.first], other.images[other.first])
        except InputError:
            page.notes.append(f"The outline of {earlier.id} is not shown: that visit does not align with this one.")
    return page


def _in_register(acquisition: Acquisition, modality: str, image: np.ndarray) -> np.ndarray:
    row = acquisition.row
    if not row.modality(acquisition.first).adaptive:
        return align_acquisition(acquisition, [modality])[modality].warp(image)
    if image.shape[:2] != acquisition.shape:
        raise InputError("It shows another field.")
    return image


def _draft(task: Task, acquisition: Acquisition) -> Prediction:
    row = acquisition.row
    assert row.label is not None
    row = replace(row, label=draft_of(row.label), label_source=MODEL)
    return task.read_label(replace(acquisition, row=row))


def _previous_visit(row: Row, rows: Sequence[Row]) -> Row | None:
    earlier = [
        (other.date, other.id, other)
        for other in rows
        if (other.subject, other.eye) == (row.subject, row.eye) and row.date and other.date and other.date < row.date
        if not other.ungradable
    ]
    return max(earlier)[2] if earlier else None
