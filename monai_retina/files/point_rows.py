"""Which rows of a coordinate file are marks, and whether they are one image's, in its pixels."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from monai_retina.files.tables import Line, Sheet, column_key

# Graders mark cones that the edge cuts, so a centre may lie in the first pixel beyond it.
_OVERHANG_PX = 1.5
_LEAST_MARKS = 10
_EXCEL_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "####")
_NIH_ROWS = ("#frame", "#meta", "#del")
_SUMMARIES = {"mean", "sd", "min", "max", "average", "median", "stdev", "sum", "total"}
_GROUPS = {
    **dict.fromkeys(("slice", "z", "plane"), "slices"),
    **dict.fromkeys(("frame", "t"), "frames"),
    **dict.fromkeys(("ch", "c", "channel"), "channels"),
    **dict.fromkeys(("counter", "type", "group"), "counters"),
    **dict.fromkeys(("image", "file", "filename", "file_name", "subject", "grader"), "images or graders"),
}
_IMAGE_TITLE = re.compile(r"[^:]+\.(tiff?|png|bmp|jpe?g|gif|dcm)(?=:|$)", re.IGNORECASE)
_IN_LENGTHS = re.compile(r"[xy]_(um|mm|microns?|microm[a-z]+|deg[a-z]*|arcmin)")


def data_lines(lines: list[Line]) -> list[Line]:
    """Drop comments, which include NIH's #frame, #meta and #del rows. Excel's #N/A and #REF! are no comments."""
    return [
        line for line in lines if line.cells and (line.cells[0][:1] != "#" or line.cells[0].startswith(_EXCEL_ERRORS))
    ]


def is_nih(table: Sheet) -> bool:
    """Whether NIH ConeDetectionML wrote the file. Marks in more than one of its frames are refused."""
    lines = [line for line in (*table.titles, table.first, *table.rest) if line.cells]
    if {line.cells[0] for line in lines}.isdisjoint(_NIH_ROWS):
        return False
    frame, marked = "", None
    for line in lines:
        if line.cells[0] == "#frame":
            frame = "".join(line.cells[1:2])
        elif line.cells[0][:1] != "#" and line.number >= table.first.number:
            if marked not in (None, frame):
                raise table.error(line, "the marks lie in several frames. Save one file for each image.")
            marked = frame
    return True


def without_summaries(lines: list[Line], keys: list[str]) -> list[Line]:
    """Drop the Mean, SD, Min and Max rows that ImageJ's Summarize, or a person, adds under the marks."""
    for column, key in enumerate(keys):
        if key == "label" or (column == 0 and key != "x"):
            lines = [line for line in lines if _cell(line, column).casefold() not in _SUMMARIES]
    return lines


def ends_in_summary(points: np.ndarray) -> bool:
    """Whether the last four rows are ImageJ's Mean, SD, Min and Max of the others, though no label says so."""
    marks = points[:-4]
    if len(marks) < 2:
        return False
    summary = [marks.mean(axis=0), marks.std(axis=0, ddof=1), marks.min(axis=0), marks.max(axis=0)]
    return np.allclose(points[-4:], summary, atol=0.06)


def require_one_set(table: Sheet, lines: list[Line], keys: list[str], point_columns: list[int]) -> None:
    """Refuse marks that a column parts into several sets, which together would overstate the density."""
    for column, key in enumerate(keys):
        if key == "label":  # ImageJ's starts with the image's title.
            kind = "images"
            values = {title[0] for line in lines if (title := _IMAGE_TITLE.match(_cell(line, column)))}
        elif column not in point_columns and (key in _GROUPS or re.fullmatch(r"axis_\d+", key)):
            kind = _GROUPS.get(key, "slices")
            values = {_cell(line, column) for line in lines} - {""}
        else:
            continue
        if len(values) > 1:
            raise table.error(
                table.first,
                f"the marks belong to several {kind}: `{table.first.cells[column]}` holds "
                f"{', '.join(sorted(values)[:4])}. Save one file for each, or delete that column if all are cones "
                "of this one image.",
            )


def require_pixel_header(table: Sheet) -> None:
    """For a file without x and y columns in pixels: refuse one that names another unit, even in a comment."""
    for line in (*table.titles, table.first):
        if unit := _IN_LENGTHS.search(column_key(" ".join(line.cells))):
            raise table.error(line, f"the coordinates are in {unit[1].replace('um', 'µm')}. Save them in pixels.")


def require_inside(table: Sheet, lines: list[Line], points: np.ndarray, shape: Sequence[int]) -> None:
    height, width = shape[:2]
    beyond = np.maximum(-points, points - (width - 1, height - 1))
    outside = np.flatnonzero((beyond > _OVERHANG_PX).any(axis=1))
    if len(outside):
        x, y = points[outside[0]]
        raise table.error(
            lines[outside[0]],
            f"the mark at x={x:g}, y={y:g} lies outside the image, which is {width} wide and {height} high "
            f"({len(outside)} of {len(points)} marks do). Check that the file belongs to this image, "
            "is in pixels and not µm, and gives x before y.",
        )


def require_pixel_spread(
    table: Sheet, points: np.ndarray, shape: Sequence[int], region: Callable[[], np.ndarray], um_per_px: float | None
) -> None:
    """Refuse marks that fill the boolean region as they would if a calibrated ImageJ had measured them."""
    if len(points) < _LEAST_MARKS:
        return
    remedy = (
        "Save them in pixels: in ImageJ, remove the image's scale first. If they are in pixels, "
        "give the marked part of the image as `roi`, or head the columns x_px and y_px."
    )
    low, high = points.min(axis=0), points.max(axis=0)
    if np.prod(high + 1) < 2 * len(points) or high.max() < 3:
        raise table.error(table.first, f"the marks are too close for pixels, as if in mm, inches or degrees. {remedy}")
    if not um_per_px or um_per_px >= 0.95:
        return
    reach = high / um_per_px
    overhang = 1 + _OVERHANG_PX / um_per_px
    if (reach > np.array(shape[1::-1]) + overhang).any() or not (imaged := region()).any():
        return
    spans = [np.flatnonzero(imaged.any(axis=axis)) for axis in (0, 1)]
    near, far = (np.array([span[end] for span in spans]) for end in (0, -1))
    # A grader may leave a margin unmarked, but then on all sides.
    is_lopsided = (far - high > 2.5 * np.maximum(low - near, 1)).all()
    if is_lopsided and (reach <= far + overhang).all() and (reach - near > 0.8 * (far - near)).all():
        raise table.error(table.first, f"the marks cover the image only if they are in µm. {remedy}")


def _cell(line: Line, column: int) -> str:
    return line.cells[column] if column < len(line.cells) else ""
