"""Tables as people save them: CSV with any usual separator, or an Excel workbook."""

import csv
import datetime
import io
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.cells import decimal_mark, is_number, parse_number
from monai_retina.files.output import write_text

MAX_ROWS = 5_000_000
MAX_BYTES = 500_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

# Where two separators read a file equally well, the earlier wins: in "1,5;2,5" the commas are decimal marks.
_SEPARATORS = "\t;,| "
_ROWS_SEARCHED = 50
# Excel's plain CSV is in the Windows code page. Left to try every code page, the library takes one ° for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_FILLED_LINE = re.compile(rb'[^\s,;|"][^\r\n]*')
_END = "\f"  # A blank last line, which ends up in a cell only if that cell's quotation is never closed.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?([eE][+-]?\d+)?")


class Line(NamedTuple):
    """A row that is not empty, numbered as an editor or a spreadsheet shows it."""

    number: int
    cells: list[str]
    spans_lines: bool = False


@dataclass(frozen=True)
class Sheet:
    """A file's rows as text, split at the one where the table starts: usually its header."""

    path: Path
    titles: list[Line]
    first: Line
    rest: list[Line]
    separator: str

    def records(self) -> list[dict[str, str]]:
        """The rows under the header, by column name."""
        return [dict(zip(self.first.cells, line.cells, strict=False)) for line in self.rest]

    def number(self, text: str) -> float:
        """Read a cell as a number. The rest of the table settles what 1,234 and 1.234 mean."""
        return parse_number(text, self.decimal_mark)

    def error(self, line: Line, message: str) -> InputError:
        return InputError(f"{self.path}, line {line.number}: {message}")

    @cached_property
    def decimal_mark(self) -> str:
        cells = (cell for line in (self.first, *self.rest[:1000]) for cell in line.cells)
        return decimal_mark(cells) or ("." if self.separator in (",", "") else "")


def column_key(name: str) -> str:
    """A column's name without its letter case, spacing or punctuation: "µm per px" gives "um_per_px"."""
    text = unicodedata.normalize("NFKC", name).casefold().replace("μ", "u")
    return "_".join(re.findall(r"[^\W_]+", text))


def read_table(path: Path, *, rate: Callable[[list[str]], int] | None = None, max_rows: int = MAX_ROWS) -> Sheet:
    """Read a table of text cells, without its empty rows. An empty file gives a first row without cells.

    Args:
        rate: How much a row looks like the start of the table, 0 for not at all. The best row chooses the
            separator or the sheet, and the rows above it are titles. By default the file is plain CSV.
    """
    path = Path(path)
    content = _read_bytes(path)
    if content.startswith(b"PK\x03\x04") or path.suffix.lower() in WORKBOOK_SUFFIXES:
        readings: list[_Reading] = [("", sheet.__iter__) for sheet in _read_sheets(path, content, max_rows)]
        content = b""
    else:
        content = _as_utf8(path, content)
        separators = [each for each in "," + _SEPARATORS if each == "," or each.encode() in content]
        readings = [(each, partial(_split, content, each)) for each in separators]
    try:
        choice, start = _best_start(readings, rate) if rate else (0, 0)
        separator, read = readings[choice]
        head = list(islice(read(), start + 1))
        has_header = not head or not all(is_number(cell) for cell in head[-1].cells if cell)
        most = start + has_header + max_rows
        lines = [] if (too_long := _has_more_lines(content, most)) else list(islice(read(), most + 1))
    except csv.Error as error:
        raise InputError(
            f"{path} is not a readable table: {error}. Remove or close any stray quotation mark."
        ) from error
    if too_long or len(lines) > most:
        raise InputError(f"{path} has more than the limit of {max_rows:,} rows. Split it into several files.")
    return Sheet(path, lines[:start], lines[start] if lines else Line(1, []), lines[start + 1 :], separator)


_Reading = tuple[str, Callable[[], Iterator[Line]]]
"""A way to read a file as a table: one of its sheets, or by one separator."""


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB for a table. Split it.")
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{path} is an Excel 97–2003 workbook (.xls), or one with a password. Save it as plain .xlsx or CSV."
        )
    return content


def _as_utf8(path: Path, content: bytes) -> bytes:
    from charset_normalizer import from_bytes

    # With a sample of one character the first encoding that fits wins. Judged by its looks, sound UTF-8 can lose.
    match = from_bytes(content, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise InputError(f'{path} is not text that can be read. In Excel, save it as "CSV UTF-8" or as .xlsx.')
    return str(match).encode()


def _has_more_lines(content: bytes, most: int) -> bool:
    """Counts without parsing, so that a table past the limit costs little time and no memory."""
    if max(content.count(b"\n"), content.count(b"\r")) < most:
        return False
    return next(islice(_FILLED_LINE.finditer(content), most, None), None) is not None


def unreadable(path: Path, error: OSError) -> InputError:
    """Say why a file would not open."""
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path} does not exist. Check its name, letter case and folder.")
    return InputError(f"Could not open {path}: {error.strerror or error}. Name a file that you may read.")


def _best_start(readings: list[_Reading], rate: Callable[[list[str]], int]) -> tuple[int, int]:
    """The reading, and the row in it, that rates highest. Among equals, the earliest row wins.

    Spaces separate cells only as a last resort, since they would make a header of many a title.
    """
    best, choice = (False, 0, 0, 0), (0, 0)
    for index, (separator, read) in enumerate(readings):
        with suppress(csv.Error):  # Quotation marks make no sense under the wrong separator.
            for start, line in enumerate(islice(read(), _ROWS_SEARCHED)):
                rating, earliness = rate(line.cells), -line.number if separator else 0
                rank = (separator != " ", rating, earliness, -_SEPARATORS.index(separator))
                if rating and rank > best:
                    best, choice = rank, (index, start)
    return choice


def _split(content: bytes, separator: str) -> Iterator[Line]:
    text: Iterable[str] = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    if separator == " ":
        text = (line.replace("# ", "#") for line in text)  # In NumPy's header "# x y", the # is no column.
    reader = csv.reader(chain(text, ["\n", _END]), delimiter=separator, skipinitialspace=True)
    number = 1
    for row in reader:
        if row and row[-1].endswith(f"\n{_END}"):
            raise csv.Error(f"the quotation mark on line {number} is never closed")
        if any(cells := _clean(row)):
            yield Line(number, cells, reader.line_num > number)
        number = reader.line_num + 1


def _clean(row: Iterable[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]


def _read_sheets(path: Path, content: bytes, max_rows: int) -> list[list[Line]]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        try:
            sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            return [_sheet_lines(sheet, max_rows) for sheet in sheets if sheet.sheet_state == "visible"] or [[]]
        except MemoryError:
            raise
        except Exception as error:  # A damaged workbook fails in zipfile, the XML parser or openpyxl itself.
            raise InputError(f"{path} is not a readable Excel workbook ({error}). Save it again as .xlsx.") from error


def _sheet_lines(sheet: Any, max_rows: int) -> list[Line]:
    sheet.reset_dimensions()  # Some programs record too small a size, which would drop rows.
    lines = (Line(number, _clean(map(_workbook_text, row))) for number, row in enumerate(sheet.iter_rows(), start=1))
    return list(islice((line for line in lines if any(line.cells)), _ROWS_SEARCHED + max_rows + 2))


def _workbook_text(cell: Any) -> str:
    if isinstance(cell.value, datetime.datetime):
        return cell.value.isoformat().removesuffix("T00:00:00")
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # The subject shown as 007 is stored as 7.
    return "" if cell.value is None else str(cell.value)


def write_table(path: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None) -> None:
    """Write CSV. None and NaN are empty, and text that a spreadsheet would run gains a leading apostrophe.

    Args:
        columns: Which keys to write. By default all of them, in order of first appearance.
    """
    rows = list(rows)
    if columns is None:
        columns = list(dict.fromkeys(key for row in rows for key in row))
    write_text(path, table_text([columns, *([row.get(column) for column in columns] for row in rows)]))


def table_text(lines: Iterable[Iterable[object]], separator: str = ",") -> str:
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(map(_cell_text, line) for line in lines)
    return buffer.getvalue()


def amended_text(table: Sheet, names: Sequence[str], changes: Mapping[int, Mapping[str, object]]) -> str:
    """A text table with new values in some cells, by line number and column. All others stay as they were typed.

    Args:
        names: What the table's columns are called in `changes`. One that it lacks is added once it has a value.
    """
    filled = dict.fromkeys(name for cells in changes.values() for name in cells if _cell_text(cells[name]))
    added = [name for name in filled if name not in names]
    columns = [*names, *added]
    lines: list[Sequence[object]] = [*(line.cells for line in table.titles), [*table.first.cells, *added]]
    for line in table.rest:
        cells: list[object] = [*line.cells, *[""] * (len(columns) - len(line.cells))]
        for name, value in changes.get(line.number, {}).items():
            if name in columns:
                has_comma = isinstance(value, float) and table.decimal_mark == ","
                cells[columns.index(name)] = _cell_text(value).replace(".", ",") if has_comma else value
        lines.append(cells)
    return table_text(lines, table.separator or ",")


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        return str(value) if math.isfinite(value) else ""
    text = str(value).strip()
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
