"""Score several methods on one image, on the region that they all analysed, and draw them side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.errors import InputError
from monai_retina.evaluation.methods import Method, MissingPredictionError
from monai_retina.evaluation.regions import intersect
from monai_retina.evaluation.scores import Cells, nothing, score_row, unscored_label
from monai_retina.evaluation.task import Prediction, Task, with_label
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.manifest import Row
from monai_retina.reports import shrink
from monai_retina.reports.canvas import side_by_side
from monai_retina.reports.wording import show

PANEL_SIDE_PX = 1400


@dataclass(frozen=True)
class Compared:
    """One row of scores.csv for each method, and their picture, unless the image or its label is unreadable."""

    scores: list[Cells]
    picture: np.ndarray | None


def compare_image(task: Task, row: Row, methods: Sequence[Method]) -> Compared:
    try:
        acquisition, label = with_label(task, load_acquisition(row))
        answers = [_answer(task, acquisition, method) for method in methods]
        shared = intersect(*(answer.region for answer in answers if isinstance(answer, Prediction)))
        if not task.region(acquisition, Prediction(label, shared)).any():
            raise row.error("no retina lies in its roi and in the region that every method analysed. Check the roi.")
    except InputError as error:
        return Compared([score_row(task, row, m.name, {}, status="failed", message=str(error)) for m in methods], None)

    unscored = unscored_label(task, acquisition, label, shared)
    scores, panels = [], []
    for number, (method, answer) in enumerate(zip(methods, answers, strict=True), start=1):
        if isinstance(answer, Prediction):
            prediction, status, message = Prediction(answer.value, shared), "ok", ""
            figures = task.score(acquisition, label, prediction)
        else:
            prediction, message = Prediction(nothing(label), shared), str(answer)
            status = "missing" if isinstance(answer, MissingPredictionError) else "failed"
            figures = _all_wrong(task.score(acquisition, label, prediction))
        scores.append(score_row(task, row, method.name, figures | unscored, status=status, message=message))
        verdict = f"Dice {show(figures['dice'], 3)}" if status == "ok" else status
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


def _all_wrong(empty: dict[str, float]) -> dict[str, float]:
    """From the scores of an empty prediction, those of none at all: no amounts, and for pooling no pixel right."""
    unknown = {name: math.nan for name in empty if name.startswith(("predicted_", "false_"))}
    return empty | unknown | ({"fp_px": empty["tn_px"], "tn_px": 0} if "tn_px" in empty else {})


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
