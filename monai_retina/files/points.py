"""Coordinate files: ours, and those of Metricks, ConeMapper, ImageJ, napari and NIH ConeDetectionML.

In memory a point is x (column), y (row), 0-based, with whole numbers at pixel centres.
"""

import re
from collections.abc import Callable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.cells import decimal_mark, is_number
from monai_retina.files.output import write_text
from monai_retina.files.point_rows import (
    data_lines,
    ends_in_summary,
    is_nih,
    require_inside,
    require_one_set,
    require_pixel_header,
    require_pixel_spread,
    without_summaries,
)
from monai_retina.files.tables import WORKBOOK_SUFFIXES, Line, Sheet, column_key, read_table

POINT_SUFFIXES = (".csv", ".txt", ".tsv", ".xls", *WORKBOOK_SUFFIXES)  # ImageJ names its text tables .xls.
LANDMARK_COLUMNS = ("fixed_x", "fixed_y", "moving_x", "moving_y")

_DECIMALS = 6
_AXIS_NAMES = (("x", "y"), ("xm", "ym"), ("col", "row"), ("column", "row"), ("centroid_1", "centroid_0"))
_FILLER_WORDS = {
    "px",
    "pixel",
    "pixels",
    "cone",
    "coord",
    "coords",
    "coordinate",
    "pos",
    "position",
    "center",
    "centre",
}


class PointStyle(NamedTuple):
    """How a tool expects points: the end of the file's name, and the index of the first pixel."""

    ending: str
    origin: int


class Marks(NamedTuple):
    """Points (N, 2), and their class numbers (N,) if there are classes."""

    points: np.ndarray
    classes: np.ndarray | None


POINT_STYLES = {
    "csv": PointStyle("_cones.csv", 0),
    "metricks": PointStyle("_coords.csv", 1),
    "imagej": PointStyle("_imagej.csv", 0),
    "napari": PointStyle("_napari.csv", 0),
}


def is_points_name(name: str) -> bool:
    return name.lower().endswith(POINT_SUFFIXES)


def write_points(path: Path, points: np.ndarray, *, style: str = "csv", classes: Sequence[str] | None = None) -> None:
    """Write (N, 2) points, or (N, 3) with a score, to a millionth of a pixel.

    Only "csv" keeps the score, and `classes`, the name of each point's class.
    """
    if style not in POINT_STYLES:
        raise InputError(f"'{style}' is not a format for points. Choose from {', '.join(POINT_STYLES)}.")
    values = np.array(points, dtype=float)
    values[:, :2] += POINT_STYLES[style].origin
    rows = values.round(_DECIMALS).tolist()
    if style == "metricks":
        lines = [f"{row[0]},{row[1]}" for row in rows]
    elif style == "imagej":
        lines = ["X,Y", *(f"{row[0]},{row[1]}" for row in rows)]
    elif style == "napari":
        lines = ["index,axis-0,axis-1", *(f"{index},{row[1]},{row[0]}" for index, row in enumerate(rows))]
    else:
        lines = [",".join(("x", "y", "score")[: values.shape[1]]), *(",".join(map(str, row)) for row in rows)]
        if classes is not None:
            lines = [f"{line},{name}" for line, name in zip(lines, ["class", *classes], strict=True)]
    write_text(path, "".join(f"{line}\n" for line in lines))


def read_points(path: Path, *, origin: int | None = None, shape: Sequence[int] | None = None) -> np.ndarray:
    """Read a coordinate file of one kind of cell as (N, 2) points. See `read_marks`."""
    return read_marks(path, origin=origin, shape=shape).points


def read_marks(
    path: Path,
    *,
    origin: int | None = None,
    shape: Sequence[int] | None = None,
    classes: Sequence[str] = (),
    region: Callable[[], np.ndarray] | None = None,
    um_per_px: float | None = None,
) -> Marks:
    """Read a coordinate file. An empty file holds no points.

    Args:
        classes: The names that its `class` column may hold, in any letter case or as their numbers from 1.
        origin: The index of the first pixel in the file. By default 0 under a header and in NIH's files, else 1.
        shape: The image's rows and columns. Marks outside it are refused.
        region: Gives the boolean mask of what there was to mark. With `um_per_px` it shows up marks that are in µm.
    """
    table = read_table(path, rate=_rate_start)
    columns = _point_columns(table.first.cells)
    if is_nih(table) and origin is None:
        origin = 0
    if columns:
        lines = without_summaries(data_lines(table.rest), _keys(table.first.cells))
        lines, points = _points_under_header(table, lines, columns)
        points -= origin or 0
    else:
        require_pixel_header(table)
        lines, points = _points_without_header(table, data_lines([table.first, *table.rest]))
        points -= 1 if origin is None else origin
        if origin is None and (points <= -1).any():
            raise table.error(
                lines[int(points.min(axis=1).argmin())],
                "a file without a header counts pixels from 1, but this mark lies at 0 or below. "
                "If the file counts from 0, put 0 in the manifest's `origin` column.",
            )
    if shape is not None:
        require_inside(table, lines, points, shape)
        if region is not None and not _states_pixels(table.first.cells, columns):
            require_pixel_spread(table, points, shape, region, um_per_px)
    points = points.round(_DECIMALS + 3)  # Subtracting the origin leaves noise in the last bits.
    return Marks(points, _class_numbers(table, lines, classes))


def read_landmarks(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Read the (N, 2) points in the fixed image and their partners in the moving one."""
    table = read_table(path, rate=lambda cells: len(set(_keys(cells)) & set(LANDMARK_COLUMNS)))
    keys = _keys(table.first.cells)
    if any(keys.count(name) != 1 for name in LANDMARK_COLUMNS):
        raise table.error(table.first, f"landmarks need a header with each of {', '.join(LANDMARK_COLUMNS)} once.")
    values = _numbers(
        table, without_summaries(data_lines(table.rest), keys), [keys.index(name) for name in LANDMARK_COLUMNS]
    )
    if not len(values):
        raise table.error(table.first, "there are no landmarks under the header. Add one row for each pair.")
    return values[:, :2], values[:, 2:]


def _class_numbers(table: Sheet, lines: list[Line], classes: Sequence[str]) -> np.ndarray | None:
    keys = _keys(table.first.cells)
    if "class" not in keys:
        if len(classes) > 1 and lines:
            raise table.error(table.first, f"there is no `class` column. Add one that says {' or '.join(classes)}.")
        return np.ones(len(lines), np.uint8) if classes else None
    column = keys.index("class")
    cells = [line.cells[column].casefold() if column < len(line.cells) else "" for line in lines]
    if not classes:
        if len(set(cells)) > 1:
            raise table.error(
                table.first,
                f"the marks are of several classes ({', '.join(sorted(set(cells))[:8])}), which must not be counted "
                "as one. Name them in `classes`, or delete that column if all are cones.",
            )
        return None
    numbers = {
        spelling: number
        for number, name in enumerate(classes, 1)
        for spelling in (name.casefold(), str(number), f"{number}.0")
    }
    for line, cell in zip(lines, cells, strict=True):
        if cell not in numbers:
            raise table.error(line, f"the class is '{cell}', which is not one of {', '.join(classes)}.")
    return np.array([numbers[cell] for cell in cells], np.uint8)


def _keys(cells: list[str]) -> list[str]:
    return ["_".join(word for word in column_key(cell).split("_") if word not in _FILLER_WORDS) for cell in cells]


def _point_columns(cells: list[str]) -> list[int]:
    """Where a header puts x and y. Empty if the row is no such header."""
    keys = _keys(cells)
    axes = [index for index, key in enumerate(keys) if re.fullmatch(r"axis_\d", key)]
    if len(axes) > 1:  # napari's last two are y and x.
        return sorted(axes, key=keys.__getitem__, reverse=True)[:2]
    return next(([keys.index(x), keys.index(y)] for x, y in _AXIS_NAMES if x in keys and y in keys), [])


def _states_pixels(header: list[str], columns: list[int]) -> bool:
    """Whether a header names that unit, or is ours."""
    return header[:3] == ["x", "y", "score"] or any(re.search("px|pixel", header[at].casefold()) for at in columns)


def _rate_start(cells: list[str]) -> int:
    filled = [cell for cell in cells if cell]
    if len(filled) < 2:
        return 0
    if is_number(filled[0]) and is_number(filled[1]):
        return 1
    return 2 if _point_columns(cells) else 0


def _points_under_header(table: Sheet, lines: list[Line], columns: list[int]) -> tuple[list[Line], np.ndarray]:
    keys = _keys(table.first.cells)
    if any(keys.count(keys[column]) > 1 for column in columns):
        raise table.error(table.first, "there are several x or y columns. Keep one pair in each file.")
    if "shape_type" in keys:
        raise table.error(table.first, "this is a napari shapes layer. Save a points layer instead.")
    points = _numbers(table, lines, columns)
    if ends_in_summary(points):
        lines, points = lines[:-4], points[:-4]
    require_one_set(table, lines, keys, columns)
    if "area" in keys and table.first.cells[columns[0]] in ("X", "XM"):
        # ImageJ puts a pixel's centre at 0 for a point, but at 0.5 for the centroid of an area.
        points -= 0.5 * (_numbers(table, lines, [keys.index("area")]) > 0)
    return lines, points


def _points_without_header(table: Sheet, lines: list[Line]) -> tuple[list[Line], np.ndarray]:
    """The lines that are marks, and their points."""
    if not lines:
        return lines, np.empty((0, 2))
    columns = [index for index, cell in enumerate(lines[0].cells) if cell]
    remedy = "Put a header above the marks that names the x and y columns, in pixels, and set `origin` in the manifest."
    if not _rate_start(lines[0].cells):
        raise table.error(lines[0], f"found neither x and y columns nor pairs of numbers. {remedy}")
    for title in data_lines(table.titles)[-1:]:
        if sum(map(bool, title.cells)) >= len(columns) or any(map(is_number, title.cells)):
            raise table.error(title, f"'{' '.join(title.cells)}' is neither a mark nor a known header. {remedy}")
    values = _numbers(table, lines, columns)
    numbered = len(values) > 1 and (np.diff(values[:, 0]) == 1).all()
    # A third column of scores, or of ConeMapper's 0, 1 and 2, cannot be a coordinate.
    if len(columns) > 3 or (len(columns) == 3 and (numbered or values[:, 2].max() > 2)):
        raise table.error(lines[0], f"there are {len(columns)} columns and no header. {remedy}")
    if len(columns) == 3 and np.isin(values[:, 2], (0, 1, 2)).all() and values[:, 2].any():
        is_cone = values[:, 2] > 0  # ConeMapper keeps a row for a cone that was taken out.
        lines, values = list(compress(lines, is_cone)), values[is_cone]
    return lines, values[:, :2]


def _numbers(table: Sheet, lines: list[Line], columns: list[int]) -> np.ndarray:
    """The given columns as an array with one row per line."""
    width = max(columns[-1], *(index for index, cell in enumerate(table.first.cells) if cell)) + 1
    if _point_columns(table.first.cells) and decimal_mark(cell for line in lines[:9] for cell in line.cells) == ".":
        # With decimal points, no decimal comma can be what fills an unnamed last column.
        width = max(width, len(table.first.cells))
    for line in lines:
        if any(line.cells[width:]):
            raise table.error(line, "there are more cells than in the first row. Is a decimal comma splitting one?")
    if table.decimal_mark == "." or not any("." in cell for line in lines for cell in line.cells):
        try:  # The usual file needs no more than float(), which is ten times faster.
            values = np.array([[float(line.cells[column]) for line in lines] for column in columns]).T
            if np.isfinite(values).all():
                return values
        except (ValueError, IndexError):
            pass
    return np.array([_line_numbers(table, line, columns) for line in lines]).reshape(-1, len(columns))


def _line_numbers(table: Sheet, line: Line, columns: list[int]) -> list[float]:
    if max(columns) >= len(line.cells) or not all(line.cells[column] for column in columns):
        raise table.error(line, "a coordinate is missing. Complete the row or delete it.")
    try:
        return [table.number(line.cells[column]) for column in columns]
    except InputError as error:
        raise table.error(line, str(error)) from error
