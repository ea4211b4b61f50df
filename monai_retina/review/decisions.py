"""reviews.csv: a line for each decision, appended and never rewritten."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from monai_retina.files.output import writing
from monai_retina.files.tables import Sheet, column_key, read_table, table_text

REVIEWS_NAME = "reviews.csv"
UNGRADABLE = "ungradable"
COLUMNS = ("id", "grader", "time", "decision", "reason", "figure", "before", "after")


def read_decisions(folder: Path) -> dict[str, str]:
    """Each row's last decision, by id."""
    table = _read(folder / REVIEWS_NAME)
    if table is None:
        return {}
    lines = [dict(zip(map(column_key, table.first.cells), line.cells, strict=False)) for line in table.rest]
    return {cells["id"]: cells["decision"] for cells in lines if cells.get("id") and cells.get("decision")}


@contextmanager
def logged(folder: Path, cells: Mapping[str, object]) -> Iterator[None]:
    """Append a decision once the block has carried it out. If the file cannot be opened, the block does not run."""
    path = folder / REVIEWS_NAME
    table = _read(path)
    if table is None:
        text = table_text([COLUMNS, [cells[name] for name in COLUMNS]])
    else:  # A spreadsheet may have saved it with other columns or another separator.
        text = table_text([[cells.get(column_key(name)) for name in table.first.cells]], table.separator)
        text = text if path.read_bytes().endswith(b"\n") else f"\n{text}"
    with writing(path), path.open("ab") as file:
        yield
        file.write(text.encode("utf-8", "backslashreplace"))
        file.flush()
        os.fsync(file.fileno())


def _read(path: Path) -> Sheet | None:
    if not path.exists() or not path.stat().st_size:
        return None
    table = read_table(path, rate=lambda cells: len(set(map(column_key, cells)) & set(COLUMNS)))
    if not {"id", "decision"} <= set(map(column_key, table.first.cells)):
        raise table.error(table.first, f"a log of reviews has the columns {', '.join(COLUMNS)}. Rename this file.")
    return table
