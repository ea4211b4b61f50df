"""Cones: answers that are points."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from monai_retina.cones.coverage import imaged_region, inside
from monai_retina.cones.matching import Matches, match_cones
from monai_retina.cones.measures import measure_mosaic
from monai_retina.cones.mosaic import Mosaic, tessellate
from monai_retina.cones.pictures import UNGRADABLE_LEGEND, draw_cones
from monai_retina.cones.readings import better_reading
from monai_retina.errors import InputError
from monai_retina.evaluation.regions import check_predicted_size, intersect, read_region, region_name
from monai_retina.evaluation.task import Cells, Prediction, by_class, class_names, class_stem
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.classes import CLASS_COLOURS
from monai_retina.files.drawings import DOTS_REMEDY
from monai_retina.files.images import read_mask, write_image
from monai_retina.files.manifest import Row
from monai_retina.files.placement import require_view
from monai_retina.files.points import POINT_STYLES, POINT_SUFFIXES, read_marks, write_points
from monai_retina.ratios import ratio
from monai_retina.reports import Block
from monai_retina.reports.canvas import CYAN, GREEN, RED, REGION_LEGEND, YELLOW, Colour

DECIMALS = 3
PATCHY_PERCENT = 20


@dataclass(frozen=True)
class Cones:
    """The cone task.

    With a `point_format` other than "csv", that tool's file is written too and becomes the label. Those files hold no
    class, so with classes each has a file of its own, and ours stays the label.
    """

    point_format: str = "csv"

    name: ClassVar[str] = "cones"
    worst_scores: ClassVar[Mapping[str, float]] = {"tpr": 0.0, "fdr": 1.0, "dice": 0.0}
    amount_columns: ClassVar[tuple[str, ...]] = ("cones",)
    bound_columns: ClassVar[tuple[str, ...]] = ()
    kept_when_doubtful: ClassVar[tuple[str, ...]] = ("cones", "gradable_percent")
    labels_lie_on_one_image: ClassVar[bool] = False
    main_measures: ClassVar[tuple[str, ...]] = ("cones", "bound_density_per_mm2", "unbound_density_per_mm2", "nnd_um")

    def __post_init__(self) -> None:
        if self.point_format not in POINT_STYLES:
            raise InputError(f"There is no point format {self.point_format!r}. Use one of {', '.join(POINT_STYLES)}.")

    def is_label(self, path: Path) -> bool:
        return path.suffix.lower() in POINT_SUFFIXES

    def read_label(self, acquisition: Acquisition) -> Prediction:
        row = acquisition.row
        if row.label is None:
            raise row.error("the label cell is empty. Give a coordinate file.")
        if not self.is_label(row.label):
            raise row.error(f"the label {row.label} is no coordinate file. {DOTS_REMEDY}")
        require_view(row, acquisition.frames, row.label.name, [acquisition.first])
        marks = read_marks(
            row.label,
            origin=row.origin,
            shape=acquisition.shape,
            classes=row.classes,
            region=lambda: self.region(acquisition, self.nothing(acquisition, None)),
            um_per_px=acquisition.um_per_px,
        )
        if change := better_reading(marks.points, _frames(acquisition)):
            raise row.error(
                f"the marks in {row.label} do not lie on the image's cells, but would with {change}. "
                "Write them as x (column) and y (row), counted from the image's top left corner."
            )
        return Prediction(marks.points, classes=marks.classes, gradable=_read_gradable(acquisition, row.gradable))

    def file_names(self, row: Row) -> list[str]:
        return [_own_name(row), *self._tool_names(row).values(), region_name(row.id), _gradable_name(row)]

    def write(self, acquisition: Acquisition, prediction: Prediction, out: Path) -> Row:
        row, tool_names = acquisition.row, self._tool_names(acquisition.row)
        names = None if prediction.classes is None else [row.classes[number - 1] for number in prediction.classes]
        write_points(out / _own_name(row), _as_saved(prediction.value), classes=names)
        parts = by_class(self, row, prediction)
        for name, file in tool_names.items():
            write_points(out / file, _as_saved(parts[name].value), style=self.point_format)
        region_path = out / region_name(row.id)
        if prediction.region is None:
            region_path.unlink(missing_ok=True)  # an earlier run's would be read as this one's
        else:
            write_image(region_path, self.region(acquisition, prediction))
            row = replace(row, roi=region_path.absolute())
        gradable_path = out / _gradable_name(row)
        if prediction.gradable is None:
            gradable_path.unlink(missing_ok=True)
        else:
            write_image(gradable_path, prediction.gradable)
            row = replace(row, gradable=gradable_path.absolute())
        label, style = (tool_names[""], self.point_format) if "" in tool_names else (_own_name(row), "csv")
        return replace(row, label=(out / label).absolute(), label_on="", origin=POINT_STYLES[style].origin)

    def read(self, acquisition: Acquisition, folder: Path) -> Prediction:
        row = acquisition.row
        marks = read_marks(folder / _own_name(row), shape=acquisition.shape, classes=row.classes)
        path = folder / _gradable_name(row)
        gradable = _read_gradable(acquisition, path if path.exists() else None)
        return Prediction(marks.points, read_region(acquisition, folder), marks.classes, gradable=gradable)

    def nothing(self, acquisition: Acquisition, region: np.ndarray | None) -> Prediction:
        return Prediction(np.empty((0, 2)), region, np.empty(0, np.uint8))

    def select(self, prediction: Prediction, chosen: np.ndarray) -> np.ndarray:
        return prediction.value[chosen]

    def region(self, acquisition: Acquisition, prediction: Prediction) -> np.ndarray:
        imaged = imaged_region(_frames(acquisition))
        limit = intersect(acquisition.roi, prediction.region)
        return imaged if limit is None else imaged & limit

    def score(self, acquisition: Acquisition, label: np.ndarray, prediction: Prediction) -> dict[str, float]:
        return _match(acquisition, label, prediction).scores()

    def score_no_answer(self, acquisition: Acquisition, label: np.ndarray, region: np.ndarray | None) -> Cells:
        return self.score(acquisition, label, self.nothing(acquisition, region)) | {"predicted_cones": math.nan}

    def pool(self, scores: Sequence[Cells]) -> Cells:
        return {}

    def pooled_blocks(self, pooled: Sequence[Cells], *, with_failures: bool) -> list[Block]:
        return []

    def measure(self, acquisition: Acquisition, prediction: Prediction) -> dict[str, float]:
        return self.describe(acquisition, prediction)[0]

    def describe(self, acquisition: Acquisition, prediction: Prediction) -> tuple[dict[str, float], Mosaic]:
        """Return the measures, and the mosaic that they describe: that of the gradable retina."""
        points, region = _as_saved(prediction.value), self.region(acquisition, prediction)
        gradable = region if prediction.gradable is None else region & prediction.gradable
        mosaic = tessellate(points, gradable)
        in_region, in_gradable = (int(inside(points, mask).sum()) for mask in (region, gradable))
        limit = intersect(acquisition.roi, prediction.region)
        wanted = int(inside(points, np.broadcast_to(True, region.shape) if limit is None else limit).sum())
        share = ratio(int(np.count_nonzero(gradable)), int(np.count_nonzero(region)))
        left_out = {
            "gradable_percent": math.nan if prediction.gradable is None else 100 * share,
            "duplicate_cones": in_gradable - len(mosaic.points),
            "cones_off_retina": wanted - in_region,
            "cones_not_gradable": in_region - in_gradable,
        }
        return measure_mosaic(mosaic, acquisition.um_per_px) | left_out, mosaic

    def flags(self, measures: Mapping[str, float]) -> list[str]:
        if measures["gradable_percent"] == 0:
            return ["no gradable retina to measure"]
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

    def overlay(self, acquisition: Acquisition, prediction: Prediction, label: Prediction | None = None) -> np.ndarray:
        row, region = acquisition.row, self.region(acquisition, prediction)
        parts = by_class(self, row, prediction).values()
        gradable = region if prediction.gradable is None else region & prediction.gradable
        if label is None:
            colours = CLASS_COLOURS if row.classes else [YELLOW]
            groups = {own: part.value[inside(part.value, gradable)] for own, part in zip(colours, parts, strict=False)}
        else:
            matched, missed, false = [], [], []
            for part, marks in zip(parts, by_class(self, row, label).values(), strict=True):
                matches = _match(acquisition, marks.value, part)
                matched.append(part.value[matches.pairs[:, 1]])
                missed.append(marks.value[matches.missed])
                false.append(part.value[matches.false])
            groups = {GREEN: np.concatenate(matched), CYAN: np.concatenate(missed), RED: np.concatenate(false)}
        return draw_cones(_frames(acquisition), groups, region, gradable)

    def legend(self, classes: Sequence[str], *, labelled: bool) -> dict[str, Colour]:
        if labelled:
            return {"matched": GREEN, "missed": CYAN, "false": RED} | REGION_LEGEND | UNGRADABLE_LEGEND
        return (dict(zip(classes, CLASS_COLOURS, strict=False)) or {"cone": YELLOW}) | REGION_LEGEND | UNGRADABLE_LEGEND

    def _tool_names(self, row: Row) -> dict[str, str]:
        """Each class's file in the other tool's format."""
        if self.point_format == "csv":
            return {}
        return {name: class_stem(row, name) + POINT_STYLES[self.point_format].ending for name in class_names(row)}


def _own_name(row: Row) -> str:
    return row.id + POINT_STYLES["csv"].ending


def _gradable_name(row: Row) -> str:
    return f"{row.id}_gradable.png"


def _read_gradable(acquisition: Acquisition, path: Path | None) -> np.ndarray | None:
    return None if path is None else check_predicted_size(acquisition, path, read_mask(path))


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
