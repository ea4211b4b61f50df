"""Ids name output files, so each must be a safe and distinct file name on every system."""

import re
import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

from monai_retina.files.formats import image_stem
from monai_retina.files.row import Row

_MAX_BYTES = 180
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|\.*", re.IGNORECASE)


def with_ids(rows: list[Row]) -> list[Row]:
    """Give each row a safe, distinct id. Where the user's own is not, the row fails under a stand-in.

    A row without an id takes its first image's name, after its folders where names repeat.
    """
    stems = Counter(_key(_stem(row)) for row in rows if not row.id)
    ids = [row.id or _safe(_with_folders(row) if stems[_key(_stem(row))] > 1 else _stem(row)) for row in rows]
    spoken_for = {_key(wanted) for wanted in ids}
    line_of: dict[str, int] = {}
    named = []
    for row, wanted in zip(rows, ids, strict=True):
        row_id, problems = _safe(wanted), list(row.problems)
        if row_id != wanted:
            problems.append(f"The id '{wanted}' cannot name a file on every system. Use one such as '{row_id}'.")
        elif _key(row_id) in line_of:
            problems.append(
                f"The id '{wanted}' is a duplicate of line {line_of[_key(row_id)]}'s. "
                "Make the ids unique, by more than letter case."
            )
        while _key(row_id) in line_of or (row_id != wanted and _key(row_id) in spoken_for):
            row_id = f"{row_id}_{row.line}"
        line_of[_key(row_id)] = row.line
        named.append(replace(row, id=row_id, problems=tuple(problems)))
    return named


def _safe(text: str) -> str:
    """The text itself if it can name a file, else the nearest text that can."""
    name = _FORBIDDEN.sub("_", text).encode("utf-8", "replace")[:_MAX_BYTES].decode("utf-8", "ignore").strip()
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def _key(row_id: str) -> str:
    """Equal for ids that Windows or macOS would take for the same file name."""
    return unicodedata.normalize("NFC", row_id).casefold()


def _stem(row: Row) -> str:
    if row.images:
        return image_stem(next(iter(row.images.values())))
    return row.label.stem if row.label else f"line_{row.line}"


def _with_folders(row: Row) -> str:
    """The first image's name after the folders that it does not share with the manifest."""
    shared = row.manifest.parents if row.manifest else ()
    path = next(iter(row.images.values()), row.label or Path())
    folders = [folder.name for folder in path.parents[:-1] if folder not in shared]
    return "_".join([*reversed(folders), _stem(row)])
