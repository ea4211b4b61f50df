"""What a result folder knows of a label that another manifest names: its gradable map, its doubt, a grader's veto."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from monai_retina.files.label_sources import point_file_origins
from monai_retina.files.ledger import LEDGER_NAME
from monai_retina.files.row import Row
from monai_retina.files.tables import read_table


def with_findings(rows: Iterable[Row], columns: Collection[str], manifest_name: str) -> list[Row]:
    """Give each row what the manifest beside its label says of that label, except in the `columns` that it has."""
    records_of = cache(_records_by_label)
    found = []
    for row in rows:
        if row.label and (listing := row.label.with_name(manifest_name)) != row.manifest:
            cells = {
                name: cell for name, cell in records_of(listing).get(row.label.name, {}).items() if name not in columns
            }
            row = replace(
                row,
                gradable=listing.parent / cells["gradable_map"] if cells.get("gradable_map") else row.gradable,
                doubt=cells.get("doubt", row.doubt),
                ungradable=cells.get("ungradable_reason", row.ungradable),
            )
        found.append(row)
    return found


def _records_by_label(listing: Path) -> dict[str, dict[str, str]]:
    if not (listing.is_file() and listing.with_name(LEDGER_NAME).is_file()):
        return {}
    records = read_table(listing, rate=lambda cells: len({"id", "label"} & set(cells))).records()
    return {
        name: cells
        for cells in records
        if cells.get("label")
        for name in (cells["label"], *point_file_origins(Row(cells.get("id", ""), {})))
    }
