"""Numbers, dates and eyes as people type them. What could mean two things is refused."""

import datetime
import math
import re
from collections.abc import Iterable

from monai_retina.errors import InputError

_NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_EYES = {"OD": ("od", "r", "re", "right", "righteye"), "OS": ("os", "l", "le", "left", "lefteye")}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[.,'’\s])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?")
# Nothing that we read reaches 30,000, so 123.456 is always a fraction.
_FRACTION_OR_THOUSANDS = re.compile(r"[+-]?([1-9]|[12]\d)[.,]\d{3}")
_TIME = re.compile(r"(T|,?\s+)\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*([AP]M)?\s*(Z|UTC|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})")


def is_missing(text: str) -> bool:
    """Whether a cell is empty, or says so as R, pandas or a person would."""
    return text.casefold() in _NOTHING


def is_number(text: str) -> bool:
    text = text.replace("−", "-")
    return bool(_DECIMAL.fullmatch(text) or _GROUPED.fullmatch(text))


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that these cells prove to be decimal: ".", "," or, with both or neither, ""."""
    marks: set[str] = set()
    for cell in cells:
        if _DECIMAL.fullmatch(cell) and not _FRACTION_OR_THOUSANDS.fullmatch(cell):
            marks.update(mark for mark in ".," if mark in cell)
    return marks.pop() if len(marks) == 1 else ""


def parse_number(text: str, mark: str = "") -> float:
    """Read a finite number, with a decimal point or comma and any grouping of thousands.

    Args:
        mark: The decimal mark of the cell's table, if known. Without it, 1,234 and 1.234 are refused.
    """
    plain = text.replace("−", "-")
    if _FRACTION_OR_THOUSANDS.fullmatch(plain) and plain[-4] != mark:
        raise InputError(f"'{text}' could be a fraction or thousands. Use one decimal mark and no thousands separator.")
    if not _DECIMAL.fullmatch(plain) and (grouped := _GROUPED.fullmatch(plain)):
        plain = plain.replace(grouped["group"], "")
    if _DECIMAL.fullmatch(plain) and math.isfinite(value := float(plain.replace(",", "."))):
        return value
    raise InputError(f"'{text}' is not a number. Write digits only, without a unit.")


def parse_small_number(text: str) -> float:
    """Read a number that cannot be in the thousands, so that its point or comma is the decimal mark."""
    return parse_number(text, "," if "," in text else ".")


def parse_eye(text: str) -> str:
    word = re.sub(r"[\s._]", "", text.casefold())
    for eye, spellings in _EYES.items():
        if word in spellings:
            return eye
    raise InputError(f"'{text}' is not an eye. Write OD, R or right, or OS, L or left.")


def parse_yes_no(text: str) -> bool:
    word = text.casefold()
    if word not in ("yes", "y", "true", "1", "no", "n", "false", "0"):
        raise InputError(f"'{text}' is neither yes nor no. Write one of the two.")
    return word in ("yes", "y", "true", "1")


def day_comes_first(dates: Iterable[str]) -> bool | None:
    """The order that a column of dates proves, as 17/01/2004 does. None if it proves neither, or both."""
    orders: set[bool] = set()
    for text in dates:
        if (match := _YEAR_LAST.fullmatch(_TIME.sub("", text))) and match[2] != ".":
            orders.update(day_first for day_first, part in ((True, match[1]), (False, match[3])) if int(part) > 12)
    return orders.pop() if len(orders) == 1 else None


def parse_date(text: str, day_first: bool | None = None) -> datetime.date:
    """Read a date, ignoring any time of day. 01/02/2024 needs `day_first`; 01.02.2024 is always 1 February."""
    parts = _year_month_day(_TIME.sub("", text), day_first)
    try:
        if parts and 1900 <= parts[0] < 2200:
            return datetime.date(*parts)
    except ValueError:
        pass
    raise InputError(f"'{text}' is not a clear date. Write year-month-day, as in 2024-01-31.")


def _year_month_day(text: str, day_first: bool | None) -> tuple[int, int, int] | None:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = (int(part) for part in match.groups() if part)
        return year, month, day
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if first > 12 or second > 12 or first == second:
            return year, min(first, second), max(first, second)
        if match[2] != "." and day_first is None:
            raise InputError(f"'{text}' is ambiguous: day or month first? Write year-month-day, as in 2024-01-31.")
        return (year, second, first) if match[2] == "." or day_first else (year, first, second)
    return _with_month_name(text)


def _with_month_name(text: str) -> tuple[int, int, int] | None:
    words = re.findall(r"[a-z]{3,}", text.casefold())
    months = [index for index, name in enumerate(_MONTHS, start=1) for word in words if name.startswith(word)]
    numbers = sorted(re.findall(r"\d+", text), key=len)
    if len(months) != 1 or len(numbers) != 2:
        return None
    if len(numbers[1]) == 4:
        return int(numbers[1]), months[0], int(numbers[0])
    if re.fullmatch(r"\d\d?-[A-Za-z]{3}-\d\d", text):  # Excel's 17-Jan-04.
        return int(numbers[1]) + (2000 if int(numbers[1]) < 69 else 1900), months[0], int(numbers[0])
    return None
