"""The report of a batch of rows: headline figures, then pictures and a table with the doubtful rows first."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from monai_retina.files.manifest import Row
from monai_retina.reports.blocks import Gallery, Headline, Headlines, Legend, Notes, Section, Table, Text
from monai_retina.reports.pictures import embed_file
from monai_retina.reports.wording import count, is_empty, show, title_and_unit

MAX_PICTURES = 24

Cells = Mapping[str, Any]


def batch_notes(rows: Sequence[Row], *, unscaled: int = 0, unlabelled: int = 0) -> list[str]:
    """What any page must say about its rows, given how many had no scale and how many were skipped without a label."""
    simulated = sum(row.extra.get("simulated", "").lower() == "yes" for row in rows)
    notes = {
        f"Simulated data, in {count(simulated, 'row')}: these figures say nothing about real eyes.": simulated,
        f"No scale for {count(unscaled, 'image')}, so measures in µm, mm and mm² are empty there. A scale is never "
        "guessed: give um_per_px, or px_per_degree with axial_length_mm, in the manifest.": unscaled,
        f"Skipped for want of a label: {count(unlabelled, 'row')}.": unlabelled,
    }
    return [note for note, applies in notes.items() if applies]


def batch_sections(
    table: Sequence[Cells],
    *,
    main: Sequence[str],
    file: str,
    pictures: Callable[[str], Sequence[Path]],
    legend: Mapping[str, tuple[int, int, int]],
    notes: Sequence[str] = (),
    headlines: Sequence[Headline] = (),
) -> list[Section]:
    """The overview, the pictures and the table. The page's size does not grow with a large batch.

    Args:
        table: Each row's `id`, `status`, `message`, `flags` (text) and measures, and its `dice` if it was scored.
        main: The measures to show. A batch of one row shows all.
        file: The CSV file that holds the whole table.
        pictures: Gives the picture files of the row with an id.
        headlines: Shown in place of the main measures' medians.
    """
    ordered = sorted(table, key=urgency)
    done = [cells for cells in ordered if cells["status"] == "ok"]
    if any(not is_empty(cells.get("area_mm2")) for cells in done):
        main = [name for name in main if name != "area_px" or any(is_empty(cells["area_mm2"]) for cells in done)]
    overview = Headlines([_progress(table), *(headlines or _medians(done, main))])
    failures = [cells for cells in ordered if cells["status"] != "ok"]
    sections = [Section("", [overview, Notes(notes), Table(failures, ["id", "status", "message"], file)])]
    if done:
        columns = ["id", "dice", *main, "flags", "message"]
        listing = _one_by_one(done[0], file) if len(table) == 1 else Table(done, columns, file)
        gallery = picture_blocks(done, pictures, lambda cells: _caption(cells, ["dice", main[0]]))
        details = [Section("Pictures", [Legend(legend), *gallery]), Section("Measures", [listing])]
        sections += details if len(done) <= 4 else reversed(details)  # many pictures would bury the table
    return sections


def urgency(cells: Cells) -> tuple[bool, bool, float]:
    """Sorts failed rows first, then flagged ones, and within each the worst Dice first."""
    dice = math.inf if is_empty(cells.get("dice")) else cells["dice"]
    return cells["status"] == "ok", not cells.get("flags"), dice


def picture_blocks(
    ordered: Sequence[Cells], pictures: Callable[[str], Sequence[Path]], caption: Callable[[Cells], str]
) -> list[Gallery | Text]:
    """The pictures of the first `MAX_PICTURES` rows, and where to find the others."""
    shown = [(path, cells) for cells in ordered[:MAX_PICTURES] for path in pictures(cells["id"])]
    text = f"Click a picture to enlarge it. All are in the {shown[0][0].parent.name} folder."
    if len(ordered) > MAX_PICTURES:
        text = f"{MAX_PICTURES} of {len(ordered):,} images, those that most need a look first. {text}"
    gallery = [embed_file(path, caption(cells), warning=cells.get("flags", "")) for path, cells in shown]
    return [Text(text), Gallery(gallery)]


def _progress(table: Sequence[Cells]) -> Headline:
    failed = sum(cells["status"] != "ok" for cells in table)
    flagged = sum(bool(cells.get("flags")) for cells in table)
    troubles = [f"{number:,} {what}" for what, number in (("failed", failed), ("to look at", flagged)) if number]
    value = f"{len(table) - failed:,} of {len(table):,}"
    return Headline("Images analysed", value, ", ".join(troubles) or "none failed or flagged", warning=bool(troubles))


def _medians(done: Sequence[Cells], main: Sequence[str]) -> list[Headline]:
    headlines = []
    for name in main:
        values = [cells[name] for cells in done if not is_empty(cells.get(name))]
        if values:
            middle = median(values)
            among = f" of {len(values):,}" * (len(values) < len(done))
            spread = f"median{among}; {show(min(values))} to {show(max(values))}" * (len(done) > 1)
            headlines.append(Headline(name, int(middle) if middle % 1 == 0 else middle, spread))
    return headlines


def _caption(cells: Cells, names: Sequence[str]) -> str:
    figures = []
    for name in names:
        if not is_empty(cells.get(name)):
            title, unit = title_and_unit(name)
            figures.append(f"{title} {show(cells[name])} {unit}".strip())
    return f"{cells['id']}\n{' · '.join(figures)}"


def _one_by_one(cells: Cells, file: str) -> Table:
    """A single row's cells, one under the other."""
    listing = []
    for name, value in cells.items():
        if name not in ("id", "status") and not is_empty(value):
            title, unit = title_and_unit(name)
            listing.append({"measure": title, "value": f"{show(value)} {unit}".strip()})
    return Table(listing, file=file)
