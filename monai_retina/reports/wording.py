"""Column names and numbers as a clinician reads them."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import PurePath, PureWindowsPath
from typing import Any

# A longer ending stands before the shorter ones that it contains.
UNITS = {
    "_mm2_per_year": "mm²/year",
    "_mm2_per_day": "mm²/day",
    "_mm_per_year": "mm/year",
    "_per_mm2": "per mm²",
    "_mm2": "mm²",
    "_um2": "µm²",
    "_px2": "px²",
    "_mm": "mm",
    "_um": "µm",
    "_px": "px",
    "_percent": "%",
    "_deg": "degrees",
    "_years": "years",
    "_days": "days",
}
TITLES = {
    "id": "Image",
    "flags": "Needs a look",
    "um_per_px": "Scale (µm/px)",
    "tpr": "True positive rate",
    "fdr": "False discovery rate",
    "nnd": "Nearest-neighbour distance",
    "icd": "Inter-cell distance",
    "farthest": "Farthest-neighbour distance",
    "six_sided": "Six-sided cells",
    "region": "Analysed region",
}
WORDS = {
    "ci": "CI",
    "dice": "Dice",
    "etdrs": "ETDRS",
    "icd": "ICD",
    "nnd": "NND",
    "roi": "ROI",
    "sd": "SD",
    "sqrt": "square-root",
    "voronoi": "Voronoi",
}


def title_and_unit(column: str) -> tuple[str, str]:
    """`area_mm2` gives ("Area", "mm²"). What is no lower-case column name, such as plain words, stays as it is."""
    if column in TITLES:
        return TITLES[column], ""
    if not (column.isidentifier() and column.islower()):
        return column, ""
    ending = next((ending for ending in UNITS if column.endswith(ending)), "")
    stem = column.removesuffix(ending)
    title = TITLES.get(stem) or " ".join(WORDS.get(word, word) for word in stem.split("_"))
    return title[:1].upper() + title[1:], UNITS.get(ending, "")


def full_title(column: str) -> str:
    """`area_mm2` gives "Area (mm²)"."""
    title, unit = title_and_unit(column)
    return f"{title} ({unit})" if unit else title


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def is_empty(value: Any) -> bool:
    return math.isnan(value) if is_number(value) else value is None or value == ""


def decimals_for(values: Iterable[Any]) -> int:
    """The decimal places that give the largest value four significant digits; up to two more to show a small one."""
    powers = [math.floor(math.log10(abs(value))) for value in values if is_number(value) and 0 < abs(value) < math.inf]
    if not powers:
        return 0
    decimals = max(3 - max(powers), 0)
    return min(max(decimals, -min(powers)), decimals + 2, 6)


def show(value: Any, decimals: int | None = None) -> str:
    """A value as text: a dash where it is undefined, and numbers rounded, with thousands marked."""
    if is_empty(value):
        return "–" if is_number(value) else ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:z,.{decimals_for([value]) if decimals is None else decimals}f}"
    return str(value)


def without_folder(setting: Any) -> Any:
    """A setting as a shared page may show it: of an absolute path, only the last name."""
    if isinstance(setting, list | tuple):
        return [without_folder(item) for item in setting]
    if isinstance(setting, str | PurePath):
        path = PureWindowsPath(setting)  # It knows both kinds of separator.
        return path.name if path.root else str(setting)
    return setting


def count(number: int, noun: str) -> str:
    """A number with its noun: 1 image, 2 images."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def left_out_flag(number: int) -> str:
    """The warning on a figure that does not count some images."""
    return f"leaves out {number:,} failed or missing, so may be too good" if number else ""
