"""What `measure` adds for cones: Voronoi diagrams and density maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from monai_retina.cones.density import map_density, measure_density, tabulate_density, with_hidden_retina
from monai_retina.cones.pictures import CELL_LEGEND, draw_cells, draw_density
from monai_retina.cones.task import Cones
from monai_retina.evaluation.folder import OVERLAYS_FOLDER
from monai_retina.evaluation.inspector import MEASURES_NAME, Inspection
from monai_retina.evaluation.task import Cells, Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.images import write_image
from monai_retina.files.tables import write_table
from monai_retina.reports import Legend, Section, Table, Text
from monai_retina.reports.batch import picture_blocks, row_title, urgency
from monai_retina.reports.wording import is_empty, show

SHAPE_COLUMNS = ("icd_um", "farthest_um", "voronoi_area_um2", "six_sided_percent", "area_regularity", "nnd_regularity")
DENSITY_KEY = (
    "A map needs 150 bound cones. Its cross is the peak cone density. Its ring is the density centroid, "
    "which marks the fovea only when the image holds all the retina above 80% of the peak."
)


@dataclass(frozen=True)
class ConeInspector:
    task: Cones = field(default_factory=Cones)

    tables: ClassVar[Mapping[str, Sequence[str]]] = {}

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    def files(self, out: Path, stem: str) -> list[Path]:
        return [_picture(out, stem, "voronoi"), _picture(out, stem, "density"), out / f"{stem}_density.csv"]

    def inspect(self, acquisition: Acquisition, label: Prediction, out: Path, stem: str) -> Inspection:
        cells_picture, density_picture, density_table = self.files(out, stem)
        measures, mosaic = self.task.describe(acquisition, label)
        if mosaic.bound.any():
            write_image(cells_picture, draw_cells(mosaic))
        density, flags = map_density(mosaic), self.task.flags(measures)
        if density is not None:
            density = with_hidden_retina(density, self.task.region(acquisition, label) & ~mosaic.region)
            if density.peak_hidden:
                flags.append("no peak or centroid: the densest retina may be in a patch that is not gradable")
            write_image(density_picture, draw_density(density, mosaic.region, acquisition.um_per_px))
            write_table(density_table, tabulate_density(density, acquisition.um_per_px))
        return Inspection(measures | measure_density(density, acquisition.um_per_px), flags)

    def sections(self, table: Sequence[Cells], listed: Mapping[str, Sequence[Cells]], out: Path) -> list[Section]:
        ordered, sections = sorted(table, key=urgency), []
        if rows := [cells for cells in ordered if not is_empty(cells.get("six_sided_percent"))]:
            gallery = picture_blocks(
                rows,
                lambda cells: _picture(out, cells["stem"], "voronoi"),
                lambda cells: f"{row_title(cells)}\n{show(cells['six_sided_percent'], 0)}% six-sided",
            )
            shapes = Table(rows, ["id", "class", *SHAPE_COLUMNS], MEASURES_NAME)
            sections.append(Section("Voronoi cells", [Legend(CELL_LEGEND), *gallery, shapes]))
        if rows := [cells for cells in ordered if _picture(out, cells["stem"], "density").exists()]:
            gallery = picture_blocks(rows, lambda cells: _picture(out, cells["stem"], "density"), row_title)
            columns = ["id", "class", *(name for name in rows[0] if name.startswith(("peak_", "centroid_")))]
            sections.append(Section("Density maps", [Text(DENSITY_KEY), *gallery, Table(rows, columns, MEASURES_NAME)]))
        return sections


def _picture(out: Path, stem: str, kind: str) -> Path:
    return out / OVERLAYS_FOLDER / f"{stem}_{kind}.png"
