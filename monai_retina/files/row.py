"""One acquisition as a manifest describes it."""

import datetime
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.files.dates import is_in_future
from monai_retina.files.decoded import Recorded
from monai_retina.files.formats import read_recorded
from monai_retina.files.scale import SAME_WITHIN, apart, check_scale, scale_from_spacing
from monai_retina.modalities import Modality, look_up_modality

UPRIGHT, STORED = "upright", "stored"
FROM_DEGREES = "px_per_degree"
MODEL, ACCEPTED, CORRECTED, USER = "model", "accepted", "corrected", "user"
BY_GRADER = "grader"


@dataclass(frozen=True)
class Row:
    """A manifest's row. Paths are absolute, and the id is always safe to use in a file name.

    Attributes:
        images: The row's files by modality, its first modality first.
        eye: "OD", "OS" or "".
        aligned: Whether the row's images are already in register.
        fovea: x, y in the first modality's pixels.
        fovea_source: "found" where a model placed the fovea, and `BY_GRADER` where a review did.
        eye_by_disc: The eye that the disc's side implies, if a model has found it.
        gradable: A mask of where the label's cones can be resolved.
        doubt: Why a model's label is not to be trusted.
        label_source: `MODEL`, `ACCEPTED`, `CORRECTED`, or `USER` for a label of which there is no record.
        ungradable: Why a grader could not grade the row. It then gives no figure.
        classes: The names of the label's classes. Without any, all that is labelled is of one kind.
        facts: What has been stated of the row's modalities.
        extra: The user's own columns, carried into result tables.
        problems: What is wrong with the row's cells. Loading such a row raises them.
        exif_view: Whether the row's labels and places belong to an EXIF-turned image `UPRIGHT` or as `STORED`.
        scale_from: `FROM_DEGREES` or a header's format, if that is what gave the scale.
        flags: What in the row's cells needs a look, without ruling it out.
    """

    id: str
    images: dict[str, Path]
    subject: str = ""
    eye: str = ""
    date: datetime.date | None = None
    label: Path | None = None
    roi: Path | None = None
    landmarks: Path | None = None
    label_on: str = ""
    origin: int | None = None
    aligned: bool = False
    um_per_px: float | None = None
    fovea: tuple[float, float] | None = None
    fovea_source: str = ""
    eye_by_disc: str = ""
    gradable: Path | None = None
    doubt: str = ""
    classes: tuple[str, ...] = ()
    facts: dict[str, Modality] = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    manifest: Path | None = None
    line: int = 0
    exif_view: str = ""
    scale_from: str = ""
    flags: tuple[str, ...] = ()
    label_source: str = ""
    ungradable: str = ""

    @property
    def has_truth(self) -> bool:
        """Whether the row has a label that a person stands for, which may be learned from or scored against."""
        return self.label is not None and self.label_source != MODEL and not self.ungradable

    @property
    def scale_source(self) -> str:
        """The cell of that name in result tables."""
        return "" if self.um_per_px is None else self.scale_from or "um_per_px"

    @property
    def files(self) -> list[Path]:
        """Every input that the row names, and its manifest."""
        others = (self.label, self.roi, self.landmarks, self.gradable, self.manifest)
        return [*self.images.values(), *filter(None, others)]

    @property
    def lacks_label_on(self) -> bool:
        """Whether the row has a label on one of several fundus images, without saying which."""
        fundus_images = [name for name in self.images if not self.modality(name).adaptive]
        return bool(self.label) and not self.label_on and not self.aligned and len(fundus_images) > 1

    def modality(self, name: str) -> Modality:
        return look_up_modality(name, self.facts)

    def with_problem(self, problem: str) -> "Row":
        return self if problem in self.problems else replace(self, problems=(*self.problems, problem))

    def with_flag(self, flag: str) -> "Row":
        return self if flag in self.flags else replace(self, flags=(*self.flags, flag))

    def error(self, message: str) -> InputError:
        """An error that says which row it is about, once."""
        place = f"{self.manifest}, line {self.line} ({self.id}): " if self.manifest else f"{self.id}: "
        return InputError(place + message.removeprefix(place))


def with_recorded(row: Row) -> Row:
    """Fill a missing eye or date from the images' headers, and a missing scale from the first image's."""
    headers = read_headers(row)
    first = next(iter(row.images), "")
    if first in headers and (spacing_um := headers[first].spacing_um):
        row = _with_spacing(row, first, spacing_um, headers[first].source)
    eyes = {header.eye for header in headers.values() if header.eye}
    if len(eyes) > 1 and not row.eye:
        row = row.with_problem("The images' headers record different eyes. Give each eye a row, or fill in `eye`.")
    elif row.eye and eyes - {row.eye}:
        row = row.with_flag(f"the eye is given as {row.eye}, but an image's header records the other")
    elif eyes:
        row = replace(row, eye=eyes.pop())
    date = row.date or next((header.date for header in headers.values() if header.date), None)
    if date and is_in_future(date):
        row = row.with_problem(f"The date {date} is in the future. Put the day of the visit in `date`.")
    return row if date == row.date else replace(row, date=date)


def read_headers(row: Row) -> dict[str, Recorded]:
    """By modality. One that will not be read is left out: loading the image reports what is wrong with it."""
    headers = {}
    for modality, path in row.images.items():
        with suppress(InputError):
            headers[modality] = read_recorded(path)
    return headers


def _with_spacing(row: Row, modality: str, spacing_um: tuple[float, float], source: str) -> Row:
    if row.um_per_px is not None:
        recorded = math.sqrt(math.prod(spacing_um))
        if apart(row.um_per_px, recorded) > SAME_WITHIN:
            return row.with_flag(
                f"the typed scale of {row.um_per_px:.4g} µm/px is used, but the file records {recorded:.4g}"
            )
        is_copied = apart(row.um_per_px, recorded) < 1e-8 and not row.scale_from  # As by `manifest` or `predict`.
        return replace(row, scale_from=source) if is_copied else row
    try:
        um_per_px = scale_from_spacing(spacing_um)
        check_scale(um_per_px, modality, row.modality(modality))
    except InputError as error:
        return row.with_problem(f"In the header of {row.images[modality]}, {error}")
    return replace(row, um_per_px=um_per_px, scale_from=source)
