"""Messages that are kept in results, which get shared, and so must not show where the files lay."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from monai_retina.files.row import Row


def without_folders(message: str, rows: Iterable[Row], folders: Iterable[Path] = ()) -> str:
    """Shorten paths. Those under a manifest's folder, or one of `folders`, start there; others keep just their name."""
    rows = list(rows)
    roots = {row.manifest.parent for row in rows if row.manifest}
    roots |= {path.parent for row in rows for path in row.files if roots.isdisjoint(path.parents)}
    roots |= {folder.absolute() for folder in folders}
    starts = sorted((f"{root}{os.sep}" for root in roots if root.name), key=len, reverse=True)
    return re.sub(rf"(?<![\w.])(?:{'|'.join(map(re.escape, starts))})", "", message) if starts else message
