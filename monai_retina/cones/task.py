"""Cones: answers that are points."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from monai_retina.cones.coverage import imaged_region, inside
from monai_retina.cones.matching import Matches, match_cones
from monai_retina.cones.measures import measure_mosaic
from monai_retina.cones.mosaic import Mosaic, tessellate
from monai_retina.cones.pictures import draw_cones
from monai_retina.errors import InputError
from monai_retina.evaluation.regions import intersect, read_region, region_name
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.images import write_image
from monai_retina.files.manifest import Row
from monai_retina.files.points import POINT_STYLES, POINT_SUFFIXES, read_points, write_points
from monai_retina.reports.canvas import CYAN, GREEN, RED, REGION_LEGEND, YELLOW, Colour

DECIMALS = 3
PATCHY_PERCENT = 20


@dataclass(frozen=True)
class Cones:
    """The cone task. With a `point_format` other than "csv", that tool's file is written too and becomes the label."""

    point_format: str = "csv"

    name: ClassVar[str] = "cones"
    score_columns: ClassVar[tuple[str, ...]] = ("tpr", "fdr", "dice")
    amount_column: ClassVar[str] = "cones"
    main_measures: ClassVar[tuple[str, ...]] = ("cones", "bound_density_per_mm2", "unbound_density_per_mm2", "nnd_um")

    def __post_init__(self) -> None:
        if self.point_format not in POINT_STYLES:
            raise InputError(f"There is no point format {self.point_format!r}. Use one of {', '.join(POINT_STYLES)}.")

    def read_label(self, acquisition: Acquisition) -> np.ndarray:
        row = acquisition.row
        if row.label is None:
            raise row.error("the label cell is empty. Give a coordinate file.")
        if row.label.suffix.lower() not in POINT_SUFFIXES:
            raise row.error(f"the label {row.label} is no coordinate file. Save cone marks as CSV, with x and y.")
        return read_points(row.label, origin=row.origin, shape=acquisition.shape)

    def read_drawing(self, acquisition: Acquisition) -> Prediction:
        return Prediction(self.read_label(acquisition))

    def file_names(self, row_id: str) -> list[str]:
        return [*self._point_files(row_id).values(), region_name(row_id)]

    def write(self, acquisition: Acquisition, prediction: Prediction, out: Path) -> Row:
        row = acquisition.row
        names = self._point_files(row.id)
        for style, name in names.items():
            write_points(out / name, _as_saved(prediction.value), style=style)
        region_path = out / region_name(row.id)
        if prediction.region is None:
            region_path.unlink(missing_ok=True)  # an earlier run's would be read as this one's
        else:
            write_image(region_path, self.region(acquisition, prediction))
            row = replace(row, roi=region_path.absolute())
        label = (out / names[self.point_format]).absolute()
        return replace(row, label=label, label_on="", origin=POINT_STYLES[self.point_format].origin)

    def read(self, acquisition: Acquisition, folder: Path) -> Prediction:
        points = read_points(folder / self.file_names(acquisition.row.id)[0], shape=acquisition.shape)
        return Prediction(points, read_region(acquisition, folder))

    def region(self, acquisition: Acquisition, prediction: Prediction) -> np.ndarray:
        imaged = imaged_region(_frames(acquisition))
        limit = intersect(acquisition.roi, prediction.region)
        return imaged if limit is None else imaged & limit

    def score(self, acquisition: Acquisition, label: np.ndarray, prediction: Prediction) -> dict[str, float]:
        return _match(acquisition, label, prediction).scores()

    def measure(self, acquisition: Acquisition, prediction: Prediction) -> dict[str, float]:
        return self.describe(acquisition, prediction)[0]

    def describe(self, acquisition: Acquisition, prediction: Prediction) -> tuple[dict[str, float], Mosaic]:
        """Return the measures, and the mosaic that they describe."""
        points, region = _as_saved(prediction.value), self.region(acquisition, prediction)
        mosaic = tessellate(points, region)
        in_region = int(inside(points, region).sum())
        limit = intersect(acquisition.roi, prediction.region)
        wanted = int(inside(points, np.broadcast_to(True, region.shape) if limit is None else limit).sum())
        left_out = {"duplicate_cones": in_region - len(mosaic.points), "cones_off_retina": wanted - in_region}
        return measure_mosaic(mosaic, acquisition.um_per_px) | left_out, mosaic

    def flags(self, measures: Mapping[str, float]) -> list[str]:
        if not measures["region_px"]:
            return ["no retina to measure: the image is black, or the roi holds none of it"]
        difference = measures["density_difference_percent"]
        reasons = {
            "no cones": not measures["cones"],
            "too few cones for spacing and bound density": measures["cones"] and not measures["bound_cones"],
            f"bound and unbound density differ by {abs(difference):.0f}%: the mosaic may be patchy": (
                abs(difference) > PATCHY_PERCENT
            ),
            f"duplicated cones, counted once: {measures['duplicate_cones']}": measures["duplicate_cones"],
            f"cones in black margins or gaps, left out: {measures['cones_off_retina']}": measures["cones_off_retina"],
        }
        return [reason for reason, applies in reasons.items() if applies]

    def overlay(self, acquisition: Acquisition, prediction: Prediction, label: np.ndarray | None = None) -> np.ndarray:
        points, region = prediction.value, self.region(acquisition, prediction)
        if label is None:
            groups = {YELLOW: points[inside(points, region)]}
        else:
            matches = _match(acquisition, label, prediction)
            groups = {GREEN: points[matches.pairs[:, 1]], CYAN: label[matches.missed], RED: points[matches.false]}
        return draw_cones(_frames(acquisition), groups, region)

    def legend(self, labelled: bool) -> dict[str, Colour]:
        return ({"matched": GREEN, "missed": CYAN, "false": RED} if labelled else {"cone": YELLOW}) | REGION_LEGEND

    def _point_files(self, row_id: str) -> dict[str, str]:
        return {style: row_id + POINT_STYLES[style].ending for style in ("csv", self.point_format)}


def _frames(acquisition: Acquisition) -> list[np.ndarray]:
    """The images that show the cones' field. A row may also hold others, such as an overview."""
    return [image for image in acquisition.images.values() if image.shape[:2] == acquisition.shape and image.ndim == 2]


def _as_saved(points: np.ndarray) -> np.ndarray:
    """Round, so that a prediction and its saved copy have the very same scores and measures."""
    return points.astype(np.float64).round(DECIMALS)


def _match(acquisition: Acquisition, label: np.ndarray, prediction: Prediction) -> Matches:
    region = intersect(acquisition.roi, prediction.region)
    points = _as_saved(prediction.value)
    return match_cones(label, points, acquisition.shape, um_per_px=acquisition.um_per_px, region=region)
