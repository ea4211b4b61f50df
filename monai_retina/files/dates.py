"""Dates as people type them. A column has one order of day and month."""

import datetime
import re
from collections.abc import Iterable, Sequence

from monai_retina.errors import InputError

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME = re.compile(r"(T|,?\s+)\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*([AP]M)?\s*(Z|UTC|[+-]\d\d:?\d\d)?$", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})")
_REMEDY = "Write year-month-day, as in 2024-01-31."


class DateColumn:
    """Reads each of a column's dates in the order that the whole column proves, as 17/01/2004 does."""

    def __init__(self, dates: Sequence[str], *, in_workbook: bool = False) -> None:
        self._proofs = _proofs(dates)
        # Excel takes what it can for a date in its own order, and leaves the rest, such as 17/01/2004, as text.
        converted = [match for text in dates if (match := _YEAR_FIRST.fullmatch(_TIME.sub("", text))) and match[3]]
        self._swapped = in_workbook and bool(self._proofs) and all(int(match[3]) <= 12 for match in converted)

    def parse(self, text: str) -> datetime.date:
        date = parse_date(text, next(iter(self._proofs), None))
        if date.day == date.month:
            return date
        day = _TIME.sub("", text)
        if len(self._proofs) > 1 and _YEAR_LAST.fullmatch(day):
            raise InputError(
                f"'{text}' is ambiguous: '{self._proofs[True]}' in this column has the day first, "
                f"but '{self._proofs[False]}' the month. {_REMEDY}"
            )
        if self._swapped and date.day <= 12 and _YEAR_FIRST.fullmatch(day):
            raise InputError(
                f"Excel may have swapped the day and month of {date}, since it left "
                f"'{next(iter(self._proofs.values()))}' as text. {_REMEDY} Do so in the whole column."
            )
        return date


def _proofs(dates: Iterable[str]) -> dict[bool, str]:
    """A date that proves each order, by whether that has the day first."""
    proofs: dict[bool, str] = {}
    for text in dates:
        if match := _YEAR_LAST.fullmatch(_TIME.sub("", text)):
            first, second = int(match[1]), int(match[3])
            if min(first, second) <= 12 < max(first, second):
                proofs.setdefault(first > 12, text)
    return proofs


def is_in_future(date: datetime.date) -> bool:
    """Allows for the clinic's time zone."""
    return date > datetime.date.today() + datetime.timedelta(days=1)


def parse_date(text: str, day_first: bool | None = None) -> datetime.date:
    """Read a date, ignoring any time of day. Without `day_first`, 01/02/2024 is refused and 01.02.2024 is February."""
    parts = _year_month_day(_TIME.sub("", text), day_first)
    try:
        if parts and 1900 <= parts[0] < 2200:
            return datetime.date(*parts)
    except ValueError:
        pass
    raise InputError(f"'{text}' is not a clear date. {_REMEDY}")


def _year_month_day(text: str, day_first: bool | None) -> tuple[int, int, int] | None:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = (int(part) for part in match.groups() if part)
        return year, month, day
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if first > 12 or second > 12 or first == second:
            return year, min(first, second), max(first, second)
        if day_first is None and match[2] != ".":
            raise InputError(f"'{text}' is ambiguous: day or month first? {_REMEDY}")
        return (year, first, second) if day_first is False else (year, second, first)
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
