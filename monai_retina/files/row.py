"""One acquisition as a manifest describes it."""

import datetime
from dataclasses import dataclass, field, replace
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.files.recorded import read_recorded
from monai_retina.files.scale import check_scale, scale_from_spacing
from monai_retina.modalities import Modality, look_up_modality


@dataclass(frozen=True)
class Row:
    """A manifest's row. Paths are absolute, and the id is always safe to use in a file name.

    Attributes:
        images: The row's files by modality, its first modality first.
        eye: "OD", "OS" or "".
        aligned: Whether the row's images are already in register.
        fovea: x, y in the first modality's pixels.
        classes: The names of the label's classes. Without any, all that is labelled is of one kind.
        facts: What has been stated of the row's modalities.
        extra: The user's own columns, carried into result tables.
        problems: What is wrong with the row's cells. Loading such a row raises them.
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
    classes: tuple[str, ...] = ()
    facts: dict[str, Modality] = field(default_factory=dict)
    extra: dict[str, str] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    manifest: Path | None = None
    line: int = 0

    @property
    def files(self) -> list[Path]:
        """Every input that the row names, and its manifest."""
        return [path for path in (*self.images.values(), self.label, self.roi, self.landmarks, self.manifest) if path]

    @property
    def lacks_label_on(self) -> bool:
        """Whether the row has a label on one of several fundus images, without saying which."""
        fundus_images = [name for name in self.images if not self.modality(name).adaptive]
        return bool(self.label) and not self.label_on and not self.aligned and len(fundus_images) > 1

    def modality(self, name: str) -> Modality:
        return look_up_modality(name, self.facts)

    def error(self, message: str) -> InputError:
        """An error that says which row it is about, once."""
        place = f"{self.manifest}, line {self.line} ({self.id}): " if self.manifest else f"{self.id}: "
        return InputError(place + message.removeprefix(place))


def with_recorded(row: Row) -> Row:
    """Fill a missing eye or date from the images' headers, and a missing scale from the first image's."""
    for index, (modality, path) in enumerate(row.images.items()):
        try:
            recorded = read_recorded(path)
        except InputError:
            continue  # Loading the image reports what is wrong with it.
        if recorded.eye or recorded.date:
            row = replace(row, eye=row.eye or recorded.eye, date=row.date or recorded.date)
        if index == 0 and row.um_per_px is None and recorded.spacing_um:
            row = _with_spacing(row, modality, recorded.spacing_um)
    return row


def _with_spacing(row: Row, modality: str, spacing_um: tuple[float, float]) -> Row:
    try:
        um_per_px = scale_from_spacing(spacing_um)
        check_scale(um_per_px, modality, row.modality(modality))
    except InputError as error:
        return replace(row, problems=(*row.problems, f"In the header of {row.images[modality]}, {error}"))
    return replace(row, um_per_px=um_per_px)
