"""The report of a batch of rows: headline figures, then pictures and a table with what needs a look first."""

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
DOUBT_NOTE = (
    "A doubtful image has a draft, but its figures are withheld unless they were asked for, and no median counts it. "
    "Doubt falls on the worst disease, so look at those drafts before you draw a conclusion from the rest."
)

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
    kept: Sequence[str] = (),
    file: str,
    picture: Callable[[Cells], Path],
    legend: Mapping[str, tuple[int, int, int]],
    notes: Sequence[str] = (),
    headlines: Sequence[Headline] = (),
) -> list[Section]:
    """The overview, the pictures and the table. The page's size does not grow with a large batch.

    Args:
        table: Each row's `id`, `status`, `message`, `flags` (text) and measures, and its `dice` if it was scored.
            With a `class`, an image has a row for each.
        main: The measures to show. A batch of one row shows all.
        kept: Further measures to show, if a row is doubtful.
        file: The CSV file that holds the whole table.
        picture: Gives a row's picture file.
        headlines: Shown in place of the main measures' medians.
    """
    ordered = sorted(table, key=urgency)
    done = [cells for cells in ordered if cells["status"] != "failed"]
    sure = [cells for cells in done if cells["status"] == "ok"]
    if len(sure) < len(done):
        notes = [*notes, DOUBT_NOTE]
    overview = Headlines([_progress(table), *(headlines or _medians(sure, main))])
    failures = list({cells["id"]: cells for cells in ordered if cells["status"] == "failed"}.values())
    sections = [Section("", [overview, Notes(notes), Table(failures, ["id", "status", "message"], file)])]
    if done:
        shown = dict.fromkeys([*main, "status", *kept] if len(sure) < len(done) else main)
        is_mixed = len({cells.get("label_source") for cells in done}) > 1
        columns = ["id", "class", "dice", *shown, *(["label_source"] if is_mixed else []), "flags", "message"]
        listing = _one_by_one(done[0], file) if len(table) == 1 else Table(done, columns, file)
        gallery = picture_blocks(done, picture, lambda cells: _caption(cells, ["dice", main[0]]))
        details = [Section("Pictures", [Legend(legend), *gallery]), Section("Measures", [listing])]
        sections += details if len(done) <= 4 else reversed(details)  # many pictures would bury the table
    return sections


def urgency(cells: Cells) -> tuple[bool, bool, bool, float]:
    """Sorts failed rows first, then doubtful ones, then flagged ones, and within each the worst Dice first."""
    dice = math.inf if is_empty(cells.get("dice")) else cells["dice"]
    return cells["status"] != "failed", cells["status"] == "ok", not cells.get("flags"), dice


def picture_blocks(
    ordered: Sequence[Cells], picture: Callable[[Cells], Path], caption: Callable[[Cells], str]
) -> list[Gallery | Text]:
    """The first `MAX_PICTURES` pictures, and where to find the others. One that rows share has its first's caption."""
    pictures: dict[Path, Cells] = {}
    for cells in ordered:
        pictures.setdefault(picture(cells), cells)
    shown = list(pictures.items())[:MAX_PICTURES]
    text = f"Click a picture to enlarge it. All are in the {shown[0][0].parent.name} folder."
    if len(pictures) > MAX_PICTURES:
        text = f"{MAX_PICTURES} of {len(pictures):,} images, those that most need a look first. {text}"
    gallery = [embed_file(path, caption(cells), warning=_warning(cells)) for path, cells in shown]
    return [Text(text), Gallery(gallery)]


def _warning(cells: Cells) -> str:
    doubt = f"Doubtful: {cells['message']}" if cells.get("status") == "doubtful" else ""
    return "; ".join(filter(None, [doubt, cells.get("flags")]))


def row_title(cells: Cells) -> str:
    """A row's id, with its class if it has one."""
    return f"{cells['id']}, {cells['class']}" if "class" in cells else cells["id"]


def _progress(table: Sequence[Cells]) -> Headline:
    images = len({cells["id"] for cells in table})
    failed = len({cells["id"] for cells in table if cells["status"] == "failed"})
    doubtful = len({cells["id"] for cells in table if cells["status"] == "doubtful"})
    flagged = len({cells["id"] for cells in table if cells["status"] == "ok" and cells.get("flags")})
    counts = {"failed": failed, "doubtful": doubtful, "to look at": flagged}
    troubles = [f"{number:,} {what}" for what, number in counts.items() if number]
    value = f"{images - failed:,} of {images:,}"
    return Headline("Images analysed", value, ", ".join(troubles) or "none failed or flagged", warning=bool(troubles))


def _medians(done: Sequence[Cells], main: Sequence[str]) -> list[Headline]:
    """Each class has its own."""
    headlines = []
    for class_name in sorted({cells.get("class", "") for cells in done}):
        rows = [cells for cells in done if cells.get("class", "") == class_name]
        for name in main:
            values = [cells[name] for cells in rows if not is_empty(cells.get(name))]
            if not values:
                continue
            details = [class_name] if class_name else []
            if len(rows) > 1:
                among = f" of {len(values):,}" if len(values) < len(rows) else ""
                details.append(f"median{among}; {show(min(values))} to {show(max(values))}")
            middle = median(values)
            headlines.append(Headline(name, int(middle) if middle % 1 == 0 else middle, "\n".join(details)))
    return headlines


def _caption(cells: Cells, names: Sequence[str]) -> str:
    figures = []
    for name in names:
        if not is_empty(cells.get(name)):
            title, unit = title_and_unit(name)
            figures.append(f"{title} {show(cells[name])} {unit}".strip())
    return f"{row_title(cells)}\n{' · '.join(figures)}"


def _one_by_one(cells: Cells, file: str) -> Table:
    """A single row's cells, one under the other."""
    listing = []
    for name, value in cells.items():
        if name != "id" and value != "ok" and not is_empty(value):
            title, unit = title_and_unit(name)
            listing.append({"measure": title, "value": f"{show(value)} {unit}".strip()})
    return Table(listing, file=file)
