"""What `measure` adds for lesions: each single lesion, and the ETDRS sectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from monai_retina.evaluation.inspector import MEASURES_NAME, Inspection
from monai_retina.evaluation.task import Cells, Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.lesions import etdrs
from monai_retina.lesions.measures import SINGLE_COLUMNS
from monai_retina.lesions.task import Lesions
from monai_retina.reports import Section, Table, Text
from monai_retina.reports.wording import is_empty

LESIONS_NAME = "lesions.csv"
SECTOR_KEY = (
    "Lesion area in each sector of the white grid. A sector is empty unless all of it was analysed, "
    "and the nasal and temporal ones need the manifest's eye column."
)


@dataclass(frozen=True)
class LesionInspector:
    task: Lesions

    tables: ClassVar[Mapping[str, Sequence[str]]] = {LESIONS_NAME: SINGLE_COLUMNS}

    @property
    def settings(self) -> dict[str, Any]:
        return {"min_lesion_mm2": self.task.min_lesion_mm2}

    def files(self, out: Path, stem: str) -> list[Path]:
        return []

    def inspect(self, acquisition: Acquisition, label: Prediction, out: Path, stem: str) -> Inspection:
        measures, singles = self.task.describe(acquisition, label)
        flags = self.task.flags(measures)
        drawn = label.value if acquisition.roi is None else label.value & acquisition.roi
        if lost_px := np.count_nonzero(drawn & ~self.task.region(acquisition, label)):
            flags.append(f"{lost_px:,} px of the mask lie outside the imaged field, and are left out")
        return Inspection(measures, flags, {LESIONS_NAME: singles})

    def sections(self, table: Sequence[Cells], listed: Mapping[str, Sequence[Cells]], out: Path) -> list[Section]:
        sections = []
        if rows := [cells for cells in table if not all(is_empty(cells.get(name)) for name in etdrs.COLUMNS)]:
            names = {name.removeprefix("etdrs_"): name for name in ("id", "class", *etdrs.COLUMNS)}
            sectors = [{short: cells.get(name) for short, name in names.items()} for cells in rows]
            sections.append(Section("ETDRS sectors", [Text(SECTOR_KEY), Table(sectors, file=MEASURES_NAME)]))
        if singles := listed[LESIONS_NAME]:
            sections.append(Section("Single lesions", [Table(singles, ["id", "class", *SINGLE_COLUMNS], LESIONS_NAME)]))
        return sections
