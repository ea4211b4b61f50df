"""Lesions: answers that are masks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from monai_retina.alignment import align_acquisition, label_on_first
from monai_retina.errors import InputError
from monai_retina.evaluation.regions import intersect, read_predicted_mask, read_region, region_name
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.fundus import fundus_field
from monai_retina.files.images import read_mask, write_image
from monai_retina.files.manifest import Row
from monai_retina.files.points import POINT_SUFFIXES
from monai_retina.lesions.etdrs import sector_areas
from monai_retina.lesions.measures import drop_small_lesions, measure_lesions
from monai_retina.lesions.pictures import draw_etdrs_grid, draw_lesions
from monai_retina.lesions.scoring import score_masks
from monai_retina.ratios import pixel_area_mm2
from monai_retina.reports.canvas import CYAN, GREEN, RED, REGION_LEGEND, YELLOW, Colour

INVERTED_BORDER_SHARE = 0.9


@dataclass(frozen=True)
class Lesions:
    """The lesion task. Its measures leave out lesions under `min_lesion_mm2`; its scores never do."""

    min_lesion_mm2: float = 0.0

    name: ClassVar[str] = "lesions"
    score_columns: ClassVar[tuple[str, ...]] = ("accuracy", "sensitivity", "specificity", "dice")
    amount_column: ClassVar[str] = "area_px"
    main_measures: ClassVar[tuple[str, ...]] = ("area_px", "area_mm2", "lesions", "perimeter_mm", "foveal_distance_mm")

    def __post_init__(self) -> None:
        if not 0 <= self.min_lesion_mm2 < math.inf:
            raise InputError(f"The smallest lesion cannot be {self.min_lesion_mm2} mm². Give an area such as 0.05.")

    def read_label(self, acquisition: Acquisition) -> np.ndarray:
        return self.read_drawing(acquisition).value

    def read_drawing(self, acquisition: Acquisition) -> Prediction:
        """Read the label. If it was drawn on another modality than the first, its region is that image's field."""
        row = acquisition.row
        if row.label is None:
            raise row.error("the label cell is empty. Give a mask.")
        if row.label.suffix.lower() in POINT_SUFFIXES:
            raise row.error(f"the label {row.label} is a coordinate file, not a mask. Keep cones in another manifest.")
        mask = read_mask(row.label)
        border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
        if row.roi is None and border.mean() > INVERTED_BORDER_SHARE and not mask.all():
            raise row.error(
                f"the mask {row.label} is white all round its edge, as if drawn black on white. "
                "Save lesions white on black. If the lesion does fill the image, give the row a roi."
            )
        if row.label_on == acquisition.first or row.label_on not in acquisition.images:
            return Prediction(label_on_first(acquisition, mask))
        alignments = align_acquisition(acquisition, [row.label_on])
        field = fundus_field(acquisition.images[row.label_on])
        return Prediction(*(label_on_first(acquisition, each, alignments) for each in (mask, field)))

    def file_names(self, row_id: str) -> list[str]:
        return [f"{row_id}_mask.png", region_name(row_id)]

    def write(self, acquisition: Acquisition, prediction: Prediction, out: Path) -> Row:
        label, roi = ((out / name).absolute() for name in self.file_names(acquisition.row.id))
        write_image(label, prediction.value)
        write_image(roi, self.region(acquisition, prediction))
        return replace(acquisition.row, label=label, roi=roi, label_on=acquisition.first, origin=None)

    def read(self, acquisition: Acquisition, folder: Path) -> Prediction:
        mask = read_predicted_mask(acquisition, folder / self.file_names(acquisition.row.id)[0])
        return Prediction(mask, read_region(acquisition, folder))

    def region(self, acquisition: Acquisition, prediction: Prediction) -> np.ndarray:
        imaged = fundus_field(acquisition.images[acquisition.first])
        limit = intersect(acquisition.roi, prediction.region)
        return imaged if limit is None else imaged & limit

    def score(self, acquisition: Acquisition, label: np.ndarray, prediction: Prediction) -> dict[str, float]:
        region = self.region(acquisition, prediction)
        return score_masks(label, prediction.value, region, um_per_px=acquisition.um_per_px)

    def measure(self, acquisition: Acquisition, prediction: Prediction) -> dict[str, float]:
        return self.describe(acquisition, prediction)[0]

    def describe(
        self, acquisition: Acquisition, prediction: Prediction
    ) -> tuple[dict[str, float], list[dict[str, float]]]:
        """Return the measures, and those of each single lesion."""
        row, um_per_px = acquisition.row, acquisition.um_per_px
        region = self.region(acquisition, prediction)
        mask = self._large_enough(acquisition, prediction.value & region)
        together, singles = measure_lesions(mask, region, um_per_px, fovea=row.fovea)
        sectors = sector_areas(mask, region, um_per_px, fovea=row.fovea, eye=row.eye)
        return together | sectors | {"min_lesion_mm2": self.min_lesion_mm2}, singles

    def flags(self, measures: Mapping[str, float]) -> list[str]:
        if not measures["region_px"]:
            return ["no retina to measure: the image is black, or the roi holds none of it"]
        if measures["lesions_at_edge"]:
            return ["a lesion reaches the edge of the analysed region, so its area may be too small"]
        return []

    def overlay(self, acquisition: Acquisition, prediction: Prediction, label: np.ndarray | None = None) -> np.ndarray:
        mask, region = prediction.value, self.region(acquisition, prediction)
        if label is None:
            masks = {YELLOW: self._large_enough(acquisition, mask & region)}
        else:
            masks = {GREEN: mask & label, CYAN: label & ~mask, RED: mask & ~label}
        canvas = draw_lesions(acquisition.images[acquisition.first], masks, region)
        if acquisition.row.fovea and acquisition.um_per_px:
            draw_etdrs_grid(canvas, acquisition.row.fovea, acquisition.um_per_px)
        return canvas.rgb

    def legend(self, labelled: bool) -> dict[str, Colour]:
        return ({"matched": GREEN, "missed": CYAN, "false": RED} if labelled else {"lesion": YELLOW}) | REGION_LEGEND

    def _large_enough(self, acquisition: Acquisition, mask: np.ndarray) -> np.ndarray:
        if not self.min_lesion_mm2:
            return mask
        if not acquisition.um_per_px:
            raise acquisition.row.error("a smallest lesion in mm² needs the scale. Give um_per_px.")
        return drop_small_lesions(mask, self.min_lesion_mm2 / pixel_area_mm2(acquisition.um_per_px))
