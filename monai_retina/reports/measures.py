"""The sections that `measure` adds to the report of a batch."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from monai_retina.lesions import etdrs
from monai_retina.lesions.measures import SINGLE_COLUMNS
from monai_retina.reports.batch import Cells, picture_blocks, urgency
from monai_retina.reports.blocks import Legend, Section, Table, Text
from monai_retina.reports.wording import is_empty, show

SHAPE_COLUMNS = ("icd_um", "farthest_um", "voronoi_area_um2", "six_sided_percent", "area_regularity", "nnd_regularity")
DENSITY_KEY = (
    "A map needs 150 bound cones. Its cross is the peak cone density. Its ring is the density centroid, "
    "which marks the fovea only when the image holds all the retina above 80% of the peak."
)
SECTOR_KEY = (
    "Lesion area in each sector of the white grid. A sector is empty unless all of it was analysed, "
    "and the nasal and temporal ones need the manifest's eye column."
)


def cell_sections(
    table: Sequence[Cells], picture: Callable[[str], Path], legend: Mapping[str, tuple[int, int, int]], *, file: str
) -> list[Section]:
    """The Voronoi diagrams and the measures of their cells, for the rows that have any."""
    rows = sorted((cells for cells in table if cells.get("bound_cones")), key=urgency)
    if not rows:
        return []
    gallery = picture_blocks(
        rows,
        lambda row_id: [picture(row_id)],
        lambda cells: f"{cells['id']}\n{show(cells['six_sided_percent'], 0)}% six-sided",
    )
    return [Section("Voronoi cells", [Legend(legend), *gallery, Table(rows, ["id", *SHAPE_COLUMNS], file)])]


def density_sections(table: Sequence[Cells], picture: Callable[[str], Path], *, file: str) -> list[Section]:
    """The density maps with their peaks and centroids, for the rows that have one."""
    rows = sorted((cells for cells in table if not is_empty(cells.get("peak_approximate"))), key=urgency)
    if not rows:
        return []
    gallery = picture_blocks(rows, lambda row_id: [picture(row_id)], lambda cells: cells["id"])
    columns = ["id", *(name for name in rows[0] if name.startswith(("peak_", "centroid_")))]
    return [Section("Density maps", [Text(DENSITY_KEY), *gallery, Table(rows, columns, file)])]


def lesion_sections(table: Sequence[Cells], lesions: Sequence[Cells], *, file: str, lesions_file: str) -> list[Section]:
    """The ETDRS sectors and the single lesions, where there are any."""
    sections = []
    if rows := [cells for cells in table if not all(is_empty(cells.get(name)) for name in etdrs.COLUMNS)]:
        names = {name.removeprefix("etdrs_"): name for name in ("id", *etdrs.COLUMNS)}
        sectors = [{short: cells[name] for short, name in names.items()} for cells in rows]
        sections.append(Section("ETDRS sectors", [Text(SECTOR_KEY), Table(sectors, file=file)]))
    if lesions:
        sections.append(Section("Single lesions", [Table(lesions, ["id", *SINGLE_COLUMNS], lesions_file)]))
    return sections
