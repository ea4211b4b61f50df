"""Score several methods on one image, on the region that they all analysed, and draw them side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from monai_retina.errors import InputError
from monai_retina.evaluation.methods import Method, MissingPredictionError
from monai_retina.evaluation.regions import intersect
from monai_retina.evaluation.scores import score_row, unscored_label
from monai_retina.evaluation.status import DOUBTFUL, OK
from monai_retina.evaluation.task import Cells, Prediction, Task, as_graded, by_class, class_names, with_label
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.manifest import Row
from monai_retina.files.messages import without_folders
from monai_retina.reports import shrink
from monai_retina.reports.canvas import side_by_side
from monai_retina.reports.wording import show

PANEL_SIDE_PX = 1400


@dataclass(frozen=True)
class Compared:
    """One row of scores.csv for each method and class, and their picture, unless the image or label is unreadable."""

    scores: list[Cells]
    picture: np.ndarray | None


def compare_image(task: Task, row: Row, methods: Sequence[Method]) -> Compared:
    try:
        acquisition, label = with_label(task, load_acquisition(row))
        acquisition = as_graded(acquisition, label)
        answers = [_answer(task, acquisition, method) for method in methods]
        shared = intersect(*(answer.region for answer in answers if isinstance(answer, Prediction)))
        if not task.region(acquisition, replace(label, region=shared)).any():
            raise row.error("no retina lies in its roi and in the region that every method analysed. Check the roi.")
    except InputError as error:
        failed = [
            score_row(task, row, name, method.name, {}, status="failed", message=without_folders(str(error), [row]))
            for method in methods
            for name in class_names(row)
        ]
        return Compared(failed, None)

    labels = {name: part.value for name, part in by_class(task, row, label).items()}
    unscored = {name: unscored_label(task, acquisition, own, shared) for name, own in labels.items()}
    scores, panels = [], []
    for number, (method, answer) in enumerate(zip(methods, answers, strict=True), start=1):
        if isinstance(answer, Prediction):
            prediction, status, message = replace(answer, region=shared), OK, ""
            if row.id in method.rows and method.rows[row.id].doubt:
                status, message = DOUBTFUL, method.rows[row.id].doubt
            parts = by_class(task, row, prediction)
            figures = {name: task.score(acquisition, own, parts[name]) for name, own in labels.items()}
            verdict = "Dice " + ", ".join(show(own["dice"], 3) for own in figures.values())
        else:
            prediction = task.nothing(acquisition, shared)
            message = without_folders(str(answer), [row, method.rows.get(row.id, row)], [method.path.parent])
            status = verdict = "missing" if isinstance(answer, MissingPredictionError) else "failed"
            figures = {name: task.score_no_answer(acquisition, own, shared) for name, own in labels.items()}
        source = {"method_label_source": method.rows[row.id].label_source if row.id in method.rows else ""}
        for name, own in figures.items():
            cells = score_row(task, row, name, method.name, own | unscored[name], status=status, message=message)
            scores.append(cells | source)
        panels.append(_titled(task.overlay(acquisition, prediction, label), f"{number}. {method.name}", verdict))
    return Compared(scores, _tiled(panels))


def _answer(task: Task, acquisition: Acquisition, method: Method) -> Prediction | InputError:
    try:
        prediction = method.read(task, acquisition)
    except InputError as error:
        return error
    if prediction.region is not None and not prediction.region.any():
        return InputError(f"{method.path} analysed no part of this image: its region is empty.")
    return prediction


def _titled(overlay: np.ndarray, *lines: str) -> np.ndarray:
    overlay = shrink(overlay, PANEL_SIDE_PX)
    line_px = max(round(math.sqrt(overlay.shape[0] * overlay.shape[1]) / 16), 22)
    band = np.full((line_px * len(lines) + line_px // 3, overlay.shape[1], 3), 255, np.uint8)
    for at, line in enumerate(lines, start=1):
        cv2.putText(band, line, (6, at * line_px), cv2.FONT_HERSHEY_SIMPLEX, line_px / 38, (23, 36, 47), 1, cv2.LINE_AA)
    return np.vstack([band, overlay])


def _tiled(panels: Sequence[np.ndarray]) -> np.ndarray:
    """Panels of one size, in rows that are at most about four times as wide as they are high."""
    height, width = panels[0].shape[:2]
    rows = -(-len(panels) // max(4 * height // width, 1))
    columns = -(-len(panels) // rows)
    filled = [*panels, *[np.full_like(panels[0], 255)] * (rows * columns - len(panels))]
    return np.vstack([side_by_side(filled[at : at + columns]) for at in range(0, len(filled), columns)])
