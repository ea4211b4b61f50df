"""The manifest: a table with one row per acquisition."""

import json
import os
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from monai_retina.errors import InputError
from monai_retina.files.cells import is_missing, parse_eye, parse_small_number, parse_yes_no
from monai_retina.files.classes import parse_classes
from monai_retina.files.columns import (
    SETTING_COLUMNS,
    column_names,
    image_columns,
    in_modality_order,
    modality_name,
    rate_header,
)
from monai_retina.files.dates import DateColumn
from monai_retina.files.findings import with_findings
from monai_retina.files.formats import IMAGE_SUFFIXES, is_image_name
from monai_retina.files.ids import with_ids
from monai_retina.files.label_sources import with_sources
from monai_retina.files.points import is_points_name
from monai_retina.files.row import FROM_DEGREES, STORED, UPRIGHT, USER, Row, with_recorded
from monai_retina.files.scale import SAME_WITHIN, apart, require_agreement, scale_from_degrees
from monai_retina.files.tables import Line, Sheet, amended_text, read_table, write_table
from monai_retina.modalities import MODALITIES, Modality, parse_modality_facts

__all__ = [
    "MANIFEST_NAME",
    "MAX_ROWS",
    "Row",
    "amended_manifest",
    "read_manifest",
    "single_row",
    "with_classes",
    "write_manifest",
]

MANIFEST_NAME = "manifest.csv"
MAX_ROWS = 100_000

# These two only feed `um_per_px`, so they travel on as the user's own columns do.
_CARRIED = ("px_per_degree", "axial_length_mm")
_Value = TypeVar("_Value")


def read_manifest(
    path: Path | str, modalities: Sequence[str] = (), facts: Mapping[str, Modality] | None = None
) -> list[Row]:
    """Read a manifest, or a folder's. A bad cell goes into its row's `problems`; only an unusable file raises.

    Args:
        modalities: Columns to take as images whatever their files' suffixes. Any column of image files is one anyway.
        facts: What a bundle states of its modalities.
    """
    table = _read_table(path, modalities)
    names = column_names(table, modalities)
    images = image_columns(table, names, modalities)
    cells = [_Cells(table, line, names) for line in table.rest if not _is_remark(line, table)]
    if not images and not _holds_only_marks(cells):
        raise InputError(
            f"{table.path} has no column of images. Its header must name at least one of "
            f"{', '.join(modalities or MODALITIES)}, but reads: {', '.join(table.first.cells)[:200] or 'nothing'}."
        )
    if not cells:
        raise InputError(f"{table.path} has a header but no rows. Add one row for each acquisition.")
    dates = DateColumn([row.text("date") for row in cells], in_workbook=not table.separator)
    rows = with_ids([with_recorded(row.parse(images, dates, facts or {})) for row in cells])
    rows = with_findings(rows, names, MANIFEST_NAME)
    return with_sources(with_classes(rows, next((row.classes for row in rows if row.classes), ())))


def _read_table(path: Path | str, modalities: Sequence[str]) -> Sheet:
    path = Path(path).resolve() / MANIFEST_NAME if Path(path).is_dir() else _absolute(path)
    return read_table(path, rate=lambda cells: rate_header(cells, modalities), max_rows=MAX_ROWS)


def with_classes(rows: Sequence[Row], classes: tuple[str, ...]) -> list[Row]:
    """Give all rows these classes. One that names others is refused, as its label's numbers would be misread."""
    for row in rows:
        if row.classes and row.classes != classes:
            raise row.error(
                f"its `classes` are {', '.join(row.classes)}, but this run has {', '.join(classes) or 'none'}. "
                "Name the same classes, in the same order, in the manifest and in any bundle's `classes` setting."
            )
    return [row if row.classes == classes else replace(row, classes=classes) for row in rows]


def single_row(images: dict[str, Path], um_per_px: float | None = None) -> Row:
    """The row for one acquisition named on the command line."""
    ordered = {name: _absolute(images[name]) for name in in_modality_order(images)}
    return with_ids([with_recorded(Row("", ordered, um_per_px=um_per_px))])[0]


def _absolute(path: Path | str) -> Path:
    """An absolute path without `..`, which keeps the name that the user gave a linked file."""
    path = Path(path).absolute()
    return path.parent.resolve() / path.name if ".." in path.parts else path


def _is_remark(line: Line, table: Sheet) -> bool:
    """Whether a line is a comment, or the header again where two manifests were joined."""
    is_comment = line.cells[0].startswith("# ") and not any(line.cells[1:])
    return is_comment or line.cells == table.first.cells


def _holds_only_marks(cells: Sequence["_Cells"]) -> bool:
    """Whether a table lists coordinate files, and no images under a name that we do not know."""
    has_marks = any(is_points_name(row.text("label").strip('"')) for row in cells)
    return has_marks and not any(
        is_image_name(cell) for row in cells for name, cell in row.by_name.items() if name not in SETTING_COLUMNS
    )


def _parse_view(text: str) -> str:
    if text.casefold() not in (UPRIGHT, STORED):
        raise InputError(f"'{text}' is neither {UPRIGHT} nor {STORED}. Write one of the two.")
    return text.casefold()


def _parse_facts(text: str) -> dict[str, Modality]:
    try:
        setting = json.loads(text)
    except ValueError as error:
        raise InputError(f"the cell is not JSON ({error}). Copy it from a result's manifest, or empty it.") from error
    return parse_modality_facts(setting)


class _Cells:
    """One line of a manifest, which gathers its problems as it is parsed."""

    def __init__(self, table: Sheet, line: Line, names: list[str]) -> None:
        self.table, self.line, self.names = table, line, names
        self.by_name = dict(zip(names, line.cells, strict=False))
        self.problems: list[str] = []

    def text(self, name: str) -> str:
        return self.by_name.get(name, "")

    def value(self, name: str, parse: Callable[[str], _Value]) -> _Value | None:
        try:
            return None if is_missing(self.text(name)) else parse(self.text(name))
        except InputError as error:
            self.problems.append(f"In `{name}`, {error}")
            return None

    def parse(self, modalities: list[str], dates: DateColumn, facts: Mapping[str, Modality]) -> Row:
        self._check_layout()
        images = {name: path for name in modalities if (path := self.value(name, self._path))}
        label = self.value("label", self._path)
        if not images and not self.problems and not (label and is_points_name(label.name)):
            wanted = " or ".join(modalities) or "label"
            self.problems.append(f"The row names no image. Fill in {wanted}, or delete the row.")
        own = [name for name in self.names if name in _CARRIED or name not in ("", *SETTING_COLUMNS, *modalities)]
        row = Row(
            id=self.text("id"),
            images=images,
            subject=unicodedata.normalize("NFC", self.text("subject")),
            eye=self.value("eye", parse_eye) or "",
            date=self.value("date", dates.parse),
            label=label,
            roi=self.value("roi", self._path),
            landmarks=self.value("landmarks", self._path),
            gradable=self.value("gradable_map", self._path),
            doubt=self.text("doubt"),
            label_source="" if is_missing(self.text("label_source")) else self.text("label_source"),
            ungradable=self.text("ungradable_reason"),
            fovea_source=self.text("fovea_source"),
            eye_by_disc=self.value("eye_by_disc", parse_eye) or "",
            label_on=self.value("label_on", lambda text: self._label_on(text, list(images))) or "",
            origin=self.value("origin", self._origin),
            aligned=self.value("aligned", parse_yes_no) or False,
            exif_view=self.value("exif_view", _parse_view) or "",
            fovea=self._fovea(),
            classes=self.value("classes", parse_classes) or (),
            facts={**(self.value("modality_facts", _parse_facts) or {}), **facts},
            extra={name: self.text(name) for name in own},
            manifest=self.table.path,
            line=self.line.number,
        )
        return replace(self._with_scale(row), problems=tuple(self.problems))

    def _check_layout(self) -> None:
        surplus = self.line.cells[len(self.names) :]
        # An unquoted 5,75 leaves a scale of 5 and pushes the other cells along, even if the last is empty.
        if self.table.separator and (any(surplus) or (surplus and self._scale_is_split())):
            self.problems.append(
                f"The row has {len(self.line.cells)} cells, but the header has {len(self.names)}. "
                "Put quotation marks around any path or number that holds the separator."
            )
        endings = [suffix + end for suffix in IMAGE_SUFFIXES for end in (self.table.separator, "\n")]
        if self.line.spans_lines and any(ending in cell.lower() for cell in self.line.cells for ending in endings):
            self.problems.append("One cell has taken in the rows below it. Remove the stray quotation mark.")

    def _scale_is_split(self) -> bool:
        pairs = zip(self.names, self.line.cells, self.line.cells[1:], strict=False)
        return any(name == "um_per_px" and cell.isdigit() and after.isdigit() for name, cell, after in pairs)

    def _path(self, text: str) -> Path:
        text = text.strip('"')  # Windows' "Copy as path" adds these.
        if PureWindowsPath(text).drive.endswith(":") and not Path(text).drive:
            # The path is kept, so that the row fails and does not pass for one without that file.
            name = PureWindowsPath(text).name
            self.problems.append(f"The path of {name} is on a Windows drive. Write paths relative to the manifest.")
        return _absolute(self.table.path.parent / text.replace("\\", "/"))

    def _label_on(self, text: str, modalities: list[str]) -> str:
        name = modality_name(text, modalities)
        if not name and modalities and not is_missing(self.text("label")):
            raise InputError(f"'{text}' is not one of this row's images. Write {' or '.join(modalities)}.")
        return name or ""

    def _origin(self, text: str) -> int:
        if self.table.number(text) not in (0, 1):
            raise InputError(f"'{text}' is neither 0 nor 1. Give the index of the first pixel in the coordinate file.")
        return int(self.table.number(text))

    def _with_scale(self, row: Row) -> Row:
        typed, derived = self.value("um_per_px", parse_small_number), self._scale_from_degrees()
        if derived is None:
            return replace(row, um_per_px=typed)
        if typed is None or typed == derived:
            return replace(row, um_per_px=derived, scale_from=FROM_DEGREES)
        try:
            require_agreement(typed, derived)
        except InputError as error:
            self.problems.append(f"The row's {error}")
        if apart(typed, derived) > SAME_WITHIN:
            row = row.with_flag(f"um_per_px is used, but px_per_degree and axial_length_mm give {derived:.4g}")
        return replace(row, um_per_px=typed)

    def _scale_from_degrees(self) -> float | None:
        px_per_degree = self.value("px_per_degree", self.table.number)
        if px_per_degree is None:
            return None
        return self.value("axial_length_mm", lambda text: scale_from_degrees(px_per_degree, parse_small_number(text)))

    def _fovea(self) -> tuple[float, float] | None:
        if is_missing(self.text("fovea_x")) != is_missing(self.text("fovea_y")):
            self.problems.append("Only one of `fovea_x` and `fovea_y` is given. Give both or neither.")
        x, y = self.value("fovea_x", self.table.number), self.value("fovea_y", self.table.number)
        return None if x is None or y is None else (x, y)


def write_manifest(path: Path, rows: Iterable[Row], *, folder: Path | None = None) -> None:
    """Write rows as `read_manifest` reads them, with paths relative to the file, or to the `folder` that it is for.

    Empty columns are left out, except those that a user may have to fill in.
    """
    rows = list(rows)
    relative = _relative_to(folder or Path(path).parent)
    earlier: TopologicalSorter[str] = TopologicalSorter()  # Keeps each row's first modality first.
    for modalities in dict.fromkeys(tuple(row.images) for row in rows):
        for index, name in enumerate(modalities):
            earlier.add(name, *modalities[:index])
    columns = in_modality_order(earlier.static_order())
    records = [_record(row, columns, relative) for row in rows]
    used = {name for record in records for name, value in record.items() if value not in (None, "")}
    used |= {"subject", "um_per_px"} | {"label_on" for row in rows if row.lacks_label_on}
    if all(row.label_source in ("", USER) for row in rows):
        used.discard("label_source")
    names = dict.fromkeys(name for record in records for name in record)
    write_table(path, records, [name for name in names if name in used or name not in SETTING_COLUMNS] or ["id"])


def amended_manifest(path: Path, row: Row, columns: Iterable[str]) -> str:
    """The text of a manifest in which these columns of one row have changed."""
    table = _read_table(path, ())
    names = column_names(table, ())
    lines = [line for line in table.rest if _Cells(table, line, names).text("id") == row.id]
    if not lines:
        raise InputError(f"{path} no longer has a row with the id {row.id}. Put it back.")
    record = _record(row, [], _relative_to(path.parent))
    return amended_text(table, names, {lines[0].number: {name: record[name] for name in columns}})


def _record(row: Row, modalities: list[str], relative: Callable[[Path], str]) -> dict[str, object]:
    files = {name: row.images.get(name) for name in modalities}
    files |= {"label": row.label, "roi": row.roi, "landmarks": row.landmarks, "gradable_map": row.gradable}
    # Written out, a scale that follows from other cells would outlive a correction to them.
    um_per_px = None if row.scale_from == FROM_DEGREES else row.um_per_px
    fovea_x, fovea_y = row.fovea or (None, None)
    facts = {name: asdict(modality) for name, modality in row.facts.items()}
    return (
        {"id": row.id, "subject": row.subject, "eye": row.eye, "date": row.date}
        | {name: relative(path) if path else None for name, path in files.items()}
        | {"label_on": row.label_on, "origin": row.origin, "aligned": "yes" if row.aligned else None}
        | {"exif_view": row.exif_view, "um_per_px": um_per_px, "fovea_x": fovea_x, "fovea_y": fovea_y}
        | {"fovea_source": row.fovea_source, "eye_by_disc": row.eye_by_disc}
        | {"label_source": row.label_source, "doubt": "" if row.ungradable else row.doubt}
        | {"ungradable_reason": row.ungradable}
        | {"classes": "; ".join(row.classes), "modality_facts": json.dumps(facts) if facts else None}
        | {**row.extra}
    )


def _relative_to(folder: Path) -> Callable[[Path], str]:
    start = folder.resolve()

    @cache
    def way_to(parent: Path) -> Path:
        parent = parent.resolve()
        return Path(os.path.relpath(parent, start)) if parent.drive == start.drive else parent

    return lambda path: (way_to(path.parent) / path.name).as_posix()
