"""Coordinate files: ours, and those of Metricks, ConeMapper, ImageJ, napari and NIH ConeDetectionML.

In memory a point is x (column), y (row), 0-based, with whole numbers at pixel centres.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.cells import is_number
from monai_retina.files.output import write_text
from monai_retina.files.tables import WORKBOOK_SUFFIXES, Line, Sheet, column_key, read_table

POINT_SUFFIXES = (".csv", ".txt", ".tsv", ".xls", *WORKBOOK_SUFFIXES)  # ImageJ names its text tables .xls.
LANDMARK_COLUMNS = ("fixed_x", "fixed_y", "moving_x", "moving_y")

# Graders mark cones that the edge cuts, so a centre may lie in the first pixel beyond it.
_OVERHANG_PX = 1.5
_DECIMALS = 6
_AXIS_NAMES = (
    *(("axis_2", "axis_1"), ("axis_1", "axis_0"), ("x", "y"), ("xm", "ym")),
    *(("col", "row"), ("column", "row"), ("centroid_1", "centroid_0")),
)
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
    path: Path, *, origin: int | None = None, shape: Sequence[int] | None = None, classes: Sequence[str] = ()
) -> Marks:
    """Read a coordinate file. An empty file holds no points.

    Args:
        classes: The names that its `class` column may hold, in any letter case or as their numbers from 1.
        origin: The index of the first pixel in the file. By default 1 without a header, else 0.
        shape: The image's rows and columns. Marks outside it are refused.
    """
    table = read_table(path, rate=_rate_start)
    columns = _point_columns(table.first.cells)
    if columns:
        lines = _data_lines(table, table.rest)
        points = _points_under_header(table, lines, columns) - (origin or 0)
    else:
        lines = _data_lines(table, [table.first, *table.rest])
        points = _points_without_header(table, lines) - (1 if origin is None else origin)
        if origin is None and (points <= -1).any():
            raise table.error(
                lines[int(points.min(axis=1).argmin())],
                "a file without a header counts pixels from 1, but this mark lies at 0 or below. "
                "If the file counts from 0, put 0 in the manifest's `origin` column.",
            )
    if shape is not None:
        _require_inside(table, lines, points, shape)
    points = points.round(_DECIMALS + 3)  # Subtracting the origin leaves noise in the last bits.
    return Marks(points, _class_numbers(table, lines, classes))


def read_landmarks(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Read the (N, 2) points in the fixed image and their partners in the moving one."""
    table = read_table(path, rate=lambda cells: len(set(_keys(cells)) & set(LANDMARK_COLUMNS)))
    keys = _keys(table.first.cells)
    if any(keys.count(name) != 1 for name in LANDMARK_COLUMNS):
        raise table.error(table.first, f"landmarks need a header with each of {', '.join(LANDMARK_COLUMNS)} once.")
    values = _numbers(table, _data_lines(table, table.rest), [keys.index(name) for name in LANDMARK_COLUMNS])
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
    return next(([keys.index(x), keys.index(y)] for x, y in _AXIS_NAMES if x in keys and y in keys), [])


def _rate_start(cells: list[str]) -> int:
    filled = [cell for cell in cells if cell]
    if len(filled) < 2:
        return 0
    if is_number(filled[0]) and is_number(filled[1]):
        return 1
    return 2 if _point_columns(cells) else 0


def _data_lines(table: Sheet, lines: list[Line]) -> list[Line]:
    """Drop comments, which include NIH's #frame, #meta and #del rows. Excel's #N/A and #REF! are no comments."""
    errors = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "####")
    return [line for line in lines if line.cells and (line.cells[0][:1] != "#" or line.cells[0].startswith(errors))]


def _points_under_header(table: Sheet, lines: list[Line], columns: list[int]) -> np.ndarray:
    keys = _keys(table.first.cells)
    if any(keys.count(keys[column]) > 1 for column in columns):
        raise table.error(table.first, "there are several x or y columns. Keep one pair in each file.")
    if "shape_type" in keys:
        raise table.error(table.first, "this is a napari shapes layer. Save a points layer instead.")
    points = _numbers(table, lines, columns)
    if "axis_2" in keys and len(np.unique(_numbers(table, lines, [keys.index("axis_0")]))) > 1:
        raise table.error(table.first, "the marks lie on several slices of a stack. Save one file for each image.")
    if "area" in keys and table.first.cells[columns[0]] in ("X", "XM"):
        # ImageJ puts a pixel's centre at 0 for a point, but at 0.5 for the centroid of an area.
        points -= 0.5 * (_numbers(table, lines, [keys.index("area")]) > 0)
    return points


def _points_without_header(table: Sheet, lines: list[Line]) -> np.ndarray:
    if not lines:
        return np.empty((0, 2))
    columns = [index for index, cell in enumerate(lines[0].cells) if cell]
    remedy = "Put a header above the marks that names the x and y columns, in pixels, and set `origin` in the manifest."
    if not _rate_start(lines[0].cells):
        raise table.error(lines[0], f"found neither x and y columns nor pairs of numbers. {remedy}")
    for title in _data_lines(table, table.titles)[-1:]:
        if sum(map(bool, title.cells)) >= len(columns) or any(map(is_number, title.cells)):
            raise table.error(title, f"'{' '.join(title.cells)}' is neither a mark nor a known header. {remedy}")
    values = _numbers(table, lines, columns)
    numbered = len(values) > 1 and (np.diff(values[:, 0]) == 1).all()
    # A third column of scores, or of ConeMapper's 1 and 2, cannot be a coordinate.
    if len(columns) > 3 or (len(columns) == 3 and (numbered or values[:, 2].max() > 2)):
        raise table.error(lines[0], f"there are {len(columns)} columns and no header. {remedy}")
    return values[:, :2]


def _numbers(table: Sheet, lines: list[Line], columns: list[int]) -> np.ndarray:
    """The given columns as an array with one row per line."""
    width = max(columns[-1], *(index for index, cell in enumerate(table.first.cells) if cell)) + 1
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


def _require_inside(table: Sheet, lines: list[Line], points: np.ndarray, shape: Sequence[int]) -> None:
    height, width = shape[:2]
    beyond = np.maximum(-points, points - (width - 1, height - 1))
    outside = np.flatnonzero((beyond > _OVERHANG_PX).any(axis=1))
    if len(outside):
        x, y = points[outside[0]]
        raise table.error(
            lines[outside[0]],
            f"the mark at x={x:g}, y={y:g} lies outside the image, which is {width} wide and {height} high "
            f"({len(outside)} of {len(points)} marks do). Check that the file belongs to this image, "
            "is in pixels, and gives x before y.",
        )
