"""Tables that give each subject's scale: `subject,um_per_px`, the same with an eye, or Metricks' LUT.csv."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from monai_retina.errors import InputError
from monai_retina.files.cells import is_missing, is_number, parse_eye, parse_small_number
from monai_retina.files.columns import proper_name
from monai_retina.files.names import words_of
from monai_retina.files.scale import check_scale, require_agreement, scale_from_degrees
from monai_retina.files.tables import Line, Sheet, read_table
from monai_retina.modalities import Modality

_SCALE_COLUMNS = {"um_per_px", "px_per_degree"}
_COLUMNS = {"subject", "eye", "axial_length_mm", *_SCALE_COLUMNS}
_LAYOUTS = (
    "a scale file has the columns subject and um_per_px, with or without eye, "
    "or Metricks' subject, axial_length_mm and px_per_degree. Put those names in a header."
)


class Scale(NamedTuple):
    subject: str
    eye: str
    um_per_px: float


def is_scale_name(path: Path) -> bool:
    words = words_of(path.stem)
    return bool(words) and bool({words[0], words[-1]} & {"scale", "scales", "lut"})


def has_scale_header(path: Path) -> bool:
    """Whether a table of any name holds scales and nothing else."""
    try:
        names = set(_names(read_table(path, rate=_rate).first.cells))
    except InputError:
        return False
    return names <= _COLUMNS and bool(names & _SCALE_COLUMNS)


def read_scales(path: Path) -> list[Scale]:
    table = read_table(path, rate=_rate)
    names, lines = _names(table.first.cells), table.rest
    has_header = "subject" in names and bool(_SCALE_COLUMNS & set(names))
    if not has_header:
        names, lines = _layout(table.first.cells), [table.first, *table.rest]
        if not names or any(title.cells[0][:1] != "#" and sum(map(bool, title.cells)) > 1 for title in table.titles):
            raise table.error(table.first, _LAYOUTS)
    scales: dict[tuple[str, ...], Scale] = {}
    for line in lines:
        if any(line.cells[len(names) :]):
            raise table.error(line, _LAYOUTS)
        if (scale := _scale(table, line, names)) and scales.setdefault(_key(scale), scale) != scale:
            raise table.error(line, f"{scale.subject} has two scales. Keep one, or tell them apart by an eye column.")
    return list(scales.values())


def scale_for(scales: Iterable[Scale], place: Path, subject: str, eye: str) -> Scale | None:
    """The scale of the subject whom a file's path names most fully. None if that leaves the scale open.

    Args:
        place: The file's path from the scale file's folder.
    """
    parts = [words_of(part) for part in (*place.parts, subject)]
    named = [scale for scale in scales if _is_named(words_of(scale.subject), parts)]
    longest = max((len(words_of(scale.subject)) for scale in named), default=0)
    fitting = [scale for scale in named if len(words_of(scale.subject)) == longest]
    if eye:
        fitting = [one for one in fitting if one.eye == eye] or [one for one in fitting if not one.eye]
    return fitting[0] if len({scale.um_per_px for scale in fitting}) == 1 else None


def _is_named(subject: list[str], parts: list[list[str]]) -> bool:
    """A short number counts only at the start of the file's name: elsewhere it could be a visit's or a crop's."""
    if not subject or (len(subject) == 1 and subject[0].isdigit() and len(subject[0]) < 5):
        return bool(subject) and subject in (parts[-2][:1], parts[0], parts[-1])
    return any(words[start : start + len(subject)] == subject for words in parts for start in range(len(words)))


def _key(scale: Scale) -> tuple[str, ...]:
    return (*words_of(scale.subject), scale.eye)


def _names(cells: list[str]) -> list[str]:
    names = [proper_name(cell) for cell in cells]
    return names if "subject" in names else ["subject" if name == "id" else name for name in names]


def _rate(cells: list[str]) -> int:
    return 2 if _SCALE_COLUMNS & set(_names(cells)) and len(cells) > 1 else int(bool(_layout(cells)))


def _layout(cells: list[str]) -> list[str]:
    """The columns of a row without a header, if its cells show them."""
    filled = [cell for cell in cells if cell]
    if len(filled) not in (2, 3) or not is_number(filled[-1]):
        return []
    if len(filled) == 2:
        return ["subject", "um_per_px"]
    with suppress(InputError):
        parse_eye(filled[1])
        return ["subject", "eye", "um_per_px"]
    return ["subject", "axial_length_mm", "px_per_degree"] if is_number(filled[1]) else []


def _scale(table: Sheet, line: Line, names: list[str]) -> Scale | None:
    cells = {name: cell for name, cell in zip(names, line.cells, strict=False) if not is_missing(cell)}
    try:
        given = [parse_small_number(cells["um_per_px"])] if "um_per_px" in cells else []
        if {"px_per_degree", "axial_length_mm"} <= cells.keys():
            length_mm = parse_small_number(cells["axial_length_mm"])
            given.append(scale_from_degrees(table.number(cells["px_per_degree"]), length_mm))
        if not given or "subject" not in cells:
            return None
        require_agreement(given[0], given[-1])
        check_scale(given[0], "retinal", Modality())
        return Scale(cells["subject"], parse_eye(cells["eye"]) if "eye" in cells else "", given[0])
    except InputError as error:
        raise table.error(line, str(error)) from error
