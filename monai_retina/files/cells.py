"""Numbers and eyes as people type them. What could mean two things is refused."""

import math
import re
from collections.abc import Iterable

from monai_retina.errors import InputError

_NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_EYES = {"OD": ("od", "r", "re", "right", "righteye"), "OS": ("os", "l", "le", "left", "lefteye")}

_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<group>[.,'’\s])\d{3}((?P=group)\d{3})*((?!(?P=group))[.,]\d+)?")
# Nothing that we read reaches 30,000, so 123.456 is always a fraction.
_FRACTION_OR_THOUSANDS = re.compile(r"[+-]?([1-9]|[12]\d)[.,]\d{3}")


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
