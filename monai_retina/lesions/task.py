"""Lesions: answers that are masks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from monai_retina.alignment import align_acquisition, label_on_first
from monai_retina.errors import InputError
from monai_retina.evaluation.regions import check_predicted_size, intersect, read_region, region_name
from monai_retina.evaluation.task import Cells, Prediction, by_class
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.classes import CLASS_COLOURS, as_class_mask, write_class_mask
from monai_retina.files.decoded import Pixels
from monai_retina.files.drawings import DOTS_REMEDY, require_areas
from monai_retina.files.formats import decode
from monai_retina.files.fundus import fundus_field
from monai_retina.files.images import as_mask, read_image, write_image
from monai_retina.files.manifest import Row
from monai_retina.files.placement import read_drawn
from monai_retina.files.points import POINT_SUFFIXES
from monai_retina.files.row import CORRECTED
from monai_retina.lesions.doubt import area_bounds
from monai_retina.lesions.etdrs import sector_areas
from monai_retina.lesions.measures import drop_small_lesions, measure_lesions
from monai_retina.lesions.pictures import draw_etdrs_grid, draw_fovea, draw_lesions
from monai_retina.lesions.pooled_report import pooled_blocks
from monai_retina.lesions.scoring import RATES, pool_scores, score_masks
from monai_retina.ratios import pixel_area_mm2
from monai_retina.reports import Block
from monai_retina.reports.canvas import CYAN, GREEN, RED, REGION_LEGEND, YELLOW, Colour

INVERTED_BORDER_SHARE = 0.9
ORANGE = (255, 150, 0)
AT_EDGE = "a lesion reaches the edge of the analysed region, so its area may be too small"
WRONG_SIDE = (
    "the disc is on the wrong side for the stated eye, so the nasal and temporal sectors are empty: check `eye`, "
    "and whether the image is mirrored"
)


@dataclass(frozen=True)
class Lesions:
    """The lesion task. Its measures leave out lesions under `min_lesion_mm2`; its scores never do."""

    min_lesion_mm2: float = 0.0

    name: ClassVar[str] = "lesions"
    worst_scores: ClassVar[Mapping[str, float]] = dict.fromkeys(RATES, 0.0)
    amount_columns: ClassVar[tuple[str, ...]] = ("area_mm2", "area_px")
    bound_columns: ClassVar[tuple[str, ...]] = ("area_low_mm2", "area_high_mm2")
    kept_when_doubtful: ClassVar[tuple[str, ...]] = bound_columns
    labels_lie_on_one_image: ClassVar[bool] = True
    main_measures: ClassVar[tuple[str, ...]] = ("area_px", "area_mm2", "lesions", "perimeter_mm", "foveal_distance_mm")

    def __post_init__(self) -> None:
        if not 0 <= self.min_lesion_mm2 < math.inf:
            raise InputError(f"The smallest lesion cannot be {self.min_lesion_mm2} mm². Give an area such as 0.05.")

    def is_label(self, path: Path) -> bool:
        return path.suffix.lower() not in POINT_SUFFIXES

    def read_label(self, acquisition: Acquisition) -> Prediction:
        """Read the label. If it was drawn on another modality than the first, its region is that image's field."""
        row = acquisition.row
        if row.label is None:
            raise row.error("the label cell is empty. Give a mask.")
        if not self.is_label(row.label):
            raise row.error(f"the label {row.label} is a coordinate file, not a mask. Keep cones in another manifest.")
        drawn_on = row.label_on if row.label_on in acquisition.images else acquisition.first
        numbers = read_drawn(row.label, row, acquisition.frames, drawn_on, partial(_as_numbers, row.label, row))
        if not self.has_own_label(row):  # A prediction may have any shape.
            _require_lesions(acquisition, row.label, drawn_on, numbers)
        border = np.concatenate([numbers[0], numbers[-1], numbers[:, 0], numbers[:, -1]]) > 0
        if row.roi is None and border.mean() > INVERTED_BORDER_SHARE and not numbers.all():
            raise row.error(
                f"the mask {row.label} is white all round its edge, as if drawn black on white. "
                "Save lesions white on black. If the lesion does fill the image, give the row a roi."
            )
        if row.label_on == acquisition.first or row.label_on not in acquisition.images:
            label = _answer(row, label_on_first(acquisition, numbers), None)
            return replace(label, probability=self._draft_probability(row, numbers.shape))
        alignments = align_acquisition(acquisition, [row.label_on])
        field = fundus_field(acquisition.images[row.label_on])
        return _answer(row, *(label_on_first(acquisition, each, alignments) for each in (numbers, field)))

    def file_names(self, row: Row) -> list[str]:
        return [f"{row.id}_mask.png", region_name(row.id), f"{row.id}_probability.png"]

    def has_own_label(self, row: Row) -> bool:
        """Whether the row is one that `write` returned."""
        return [path.name for path in (row.label, row.roi) if path] == self.file_names(row)[:2]

    def write(self, acquisition: Acquisition, prediction: Prediction, out: Path) -> Row:
        label, roi, probability = ((out / name).absolute() for name in self.file_names(acquisition.row))
        if prediction.classes is None:
            write_image(label, prediction.value)
        else:
            write_class_mask(label, prediction.classes)
        write_image(roi, self.region(acquisition, prediction))
        if prediction.probability is None:
            probability.unlink(missing_ok=True)  # an earlier run's would be read as this one's
        else:
            write_image(probability, prediction.probability)
        return replace(
            _located(acquisition.row, prediction), label=label, roi=roi, label_on=acquisition.first, origin=None
        )

    def read(self, acquisition: Acquisition, folder: Path) -> Prediction:
        row = acquisition.row
        path = folder / self.file_names(row)[0]
        numbers = check_predicted_size(acquisition, path, _as_numbers(path, row, decode(path)))
        return _answer(row, numbers, read_region(acquisition, folder))

    def nothing(self, acquisition: Acquisition, region: np.ndarray | None) -> Prediction:
        return _answer(acquisition.row, np.zeros(acquisition.shape, np.uint8), region)

    def select(self, prediction: Prediction, chosen: np.ndarray) -> np.ndarray:
        return prediction.value & chosen

    def region(self, acquisition: Acquisition, prediction: Prediction) -> np.ndarray:
        imaged = fundus_field(acquisition.images[acquisition.first])
        limit = intersect(acquisition.roi, prediction.region)
        return imaged if limit is None else imaged & limit

    def score(self, acquisition: Acquisition, label: np.ndarray, prediction: Prediction) -> dict[str, float]:
        region = self.region(acquisition, prediction)
        return score_masks(label, prediction.value, region, um_per_px=acquisition.um_per_px)

    def score_no_answer(self, acquisition: Acquisition, label: np.ndarray, region: np.ndarray | None) -> Cells:
        """For pooling, every pixel is wrong."""
        empty = self.score(acquisition, label, self.nothing(acquisition, region))
        unknown = {name: math.nan for name in empty if name.startswith(("predicted_", "false_"))}
        return empty | unknown | {"fp_px": empty["tn_px"], "tn_px": 0}

    def pool(self, scores: Sequence[Cells]) -> Cells:
        """A row whose label was never read has no counts to add."""
        counted = [cells for cells in scores if "manual_lesions" in cells]
        return {"left_out": len(scores) - len(counted), **pool_scores(counted)} if counted else {}

    def pooled_blocks(self, pooled: Sequence[Cells], *, with_failures: bool) -> list[Block]:
        return pooled_blocks(pooled, with_failures=with_failures)

    def measure(self, acquisition: Acquisition, prediction: Prediction) -> dict[str, float]:
        return self.describe(acquisition, prediction)[0]

    def describe(self, acquisition: Acquisition, prediction: Prediction) -> tuple[Cells, list[dict[str, float]]]:
        """Return the measures, and those of each single lesion."""
        row, um_per_px = _located(acquisition.row, prediction), acquisition.um_per_px
        region = self.region(acquisition, prediction)
        mask = self._large_enough(acquisition, prediction.value & region)
        together, singles = measure_lesions(mask, region, um_per_px, fovea=row.fovea)
        if prediction.probability is not None:
            bounds = area_bounds(prediction.probability / np.float32(255), mask, region, um_per_px)
            together |= {"area_low_mm2": bounds.low_mm2, "area_high_mm2": bounds.high_mm2}
        sides = {row.eye, row.eye_by_disc} - {""}
        eye = sides.pop() if len(sides) == 1 else ""
        sectors = sector_areas(mask, region, um_per_px, fovea=row.fovea if acquisition.is_upright else None, eye=eye)
        return together | sectors | _fovea_cells(row, mask, region) | {"min_lesion_mm2": self.min_lesion_mm2}, singles

    def flags(self, measures: Mapping[str, Any]) -> list[str]:
        if not measures["region_px"]:
            return ["no retina to measure: the image is black, or the roi holds none of it"]
        reasons = {AT_EDGE: measures["lesions_at_edge"], WRONG_SIDE: measures.get("disc_fits_eye") == "no"}
        return [reason for reason, applies in reasons.items() if applies]

    def overlay(self, acquisition: Acquisition, prediction: Prediction, label: Prediction | None = None) -> np.ndarray:
        row, mask, region = acquisition.row, prediction.value, self.region(acquisition, prediction)
        if label is None:
            parts = zip(
                CLASS_COLOURS if row.classes else [YELLOW], by_class(self, row, prediction).values(), strict=False
            )
            masks = {colour: self._large_enough(acquisition, part.value & region) for colour, part in parts}
        else:
            masks = {GREEN: mask & label.value, CYAN: label.value & ~mask, RED: mask & ~label.value}
            if row.classes:
                masks[ORANGE] = masks[GREEN] & (prediction.classes != label.classes)
                masks[GREEN] &= ~masks[ORANGE]
        canvas = draw_lesions(acquisition.images[acquisition.first], masks, region)
        if fovea := _located(row, prediction).fovea:
            draw_fovea(canvas, fovea)
            if acquisition.um_per_px:
                draw_etdrs_grid(canvas, fovea, acquisition.um_per_px)
        return canvas.rgb

    def legend(self, classes: Sequence[str], *, labelled: bool) -> dict[str, Colour]:
        if labelled:
            confused = {"of another class": ORANGE} if len(classes) > 1 else {}
            return {"matched": GREEN, "missed": CYAN, "false": RED} | confused | REGION_LEGEND
        return (dict(zip(classes, CLASS_COLOURS, strict=False)) or {"lesion": YELLOW}) | REGION_LEGEND

    def _draft_probability(self, row: Row, shape: tuple[int, ...]) -> np.ndarray | None:
        """The map beside a model's draft, from which that keeps its bounds until a person corrects it."""
        if not (row.label and self.has_own_label(row)) or row.label_source == CORRECTED:
            return None
        path = row.label.with_name(self.file_names(row)[2])
        probability = np.rint(255 * read_image(path)).astype(np.uint8) if path.is_file() else None
        return probability if probability is not None and probability.shape == shape else None

    def _large_enough(self, acquisition: Acquisition, mask: np.ndarray) -> np.ndarray:
        if not self.min_lesion_mm2:
            return mask
        if not acquisition.um_per_px:
            raise acquisition.row.error("a smallest lesion in mm² needs the scale. Give um_per_px.")
        return drop_small_lesions(mask, self.min_lesion_mm2 / pixel_area_mm2(acquisition.um_per_px))


def _located(row: Row, prediction: Prediction) -> Row:
    """The row with what the method found of the eye's landmarks. A fovea that the row has already wins."""
    row = replace(row, eye_by_disc=prediction.eye_by_disc or row.eye_by_disc)
    if row.fovea is None and prediction.fovea is not None:
        x, y = prediction.fovea
        return replace(row, fovea=(round(x, 1), round(y, 1)), fovea_source="found")
    return row


def _fovea_cells(row: Row, mask: np.ndarray, region: np.ndarray) -> Cells:
    """The fovea's place, whether lesion covers it, and whether the disc lies where the stated eye has it."""
    cells: Cells = dict.fromkeys(("foveal_involvement", "fovea_x", "fovea_y", "fovea_source", "disc_fits_eye"))
    if row.fovea is not None:
        cells |= {"fovea_x": row.fovea[0], "fovea_y": row.fovea[1], "fovea_source": row.fovea_source or "given"}
        x, y = np.clip(np.floor(np.add(row.fovea, 0.5)), 0, np.subtract(mask.shape[::-1], 1)).astype(int)
        if region[y, x]:
            cells["foveal_involvement"] = "yes" if mask[y, x] else "no"
    if row.eye and row.eye_by_disc:
        cells["disc_fits_eye"] = "yes" if row.eye == row.eye_by_disc else "no"
    return cells


def _require_lesions(acquisition: Acquisition, path: Path, drawn_on: str, numbers: np.ndarray) -> None:
    if acquisition.row.modality(drawn_on).adaptive:
        raise acquisition.row.error(
            f"the label {path} is a mask, but {drawn_on} images are labelled by points. {DOTS_REMEDY}"
        )
    require_areas(path, numbers > 0, acquisition.um_per_px if drawn_on == acquisition.first else None)


def _as_numbers(path: Path, row: Row, pixels: Pixels) -> np.ndarray:
    """Each pixel's class number or, without classes, whether it is lesion."""
    return as_class_mask(path, pixels, row.classes) if row.classes else as_mask(path, pixels)


def _answer(row: Row, numbers: np.ndarray, region: np.ndarray | None) -> Prediction:
    return Prediction(numbers.astype(bool, copy=False), region, numbers if row.classes else None)
