"""Ids name output files, so each must be a safe and distinct file name on every system."""

import re
import unicodedata

_MAX_BYTES = 180
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f]')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?|\.*", re.IGNORECASE)


def safe_id(text: str) -> str:
    """The text itself if it can name a file, else the nearest text that can."""
    name = _FORBIDDEN.sub("_", text).encode("utf-8", "replace")[:_MAX_BYTES].decode("utf-8", "ignore").strip()
    return f"_{name}" if _RESERVED.fullmatch(name) else name


def id_key(row_id: str) -> str:
    """Equal for ids that Windows or macOS would take for the same file name."""
    return unicodedata.normalize("NFC", row_id).casefold()


def unused_id(wanted: str, taken: set[str] | dict[str, int], number: int) -> str:
    """`wanted`, or if its key is taken, `wanted` with the first free number from `number` up."""
    row_id = wanted
    while id_key(row_id) in taken:
        row_id = f"{safe_id(wanted[:40])}_{number}"
        number += 1
    return row_id
