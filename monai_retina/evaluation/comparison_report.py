"""The report of `compare`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from monai_retina.evaluation.scores import SCORES_NAME, Study, column
from monai_retina.evaluation.scores_report import score_headlines, score_sections
from monai_retina.evaluation.status import FAILED, OK, has_draft
from monai_retina.evaluation.task import Cells, Task, class_cell
from monai_retina.reports.batch import picture_blocks, urgency
from monai_retina.reports.blocks import Headlines, Legend, Notes, Picture, Section, Settings, Table
from monai_retina.reports.wording import count, show


def comparison_sections(
    task: Task,
    studies: Sequence[Study],
    *,
    plots: Sequence[Picture],
    picture_of: Callable[[str], Path],
    notes: Sequence[str],
    settings: Mapping[str, Any],
) -> list[Section]:
    by_image = [scores for study in studies for scores in zip(*study.scores.values(), strict=True)]
    images = sorted((_image(task, scores) for scores in by_image), key=urgency)
    unfinished = [cells for scores in by_image for cells in scores if not has_draft(cells)]
    sections = [Section("", [Headlines(score_headlines(task, studies)), Notes(notes)])]
    sections += score_sections(task, studies, plots=plots)
    if unfinished:
        failures = Table(unfinished, ["id", "class", "method", "status", "message"], SCORES_NAME)
        sections.insert(2, Section("Failed and missing", [failures]))  # under the scores that they lower
    columns = ["id", "class", "subject", *map(_dice_title, studies[0].scores), "flags"]
    sections.append(Section("Each image, worst first", [Table(images, columns, SCORES_NAME)]))
    drawn = [image for image in images if picture_of(image["id"]).exists()]
    if drawn:
        pictures = picture_blocks(drawn, lambda image: picture_of(image["id"]), lambda image: image["id"])
        legend = task.legend([study.class_name for study in studies], labelled=True)
        sections.append(Section("Pictures", [Legend(legend), *pictures]))
    return [*sections, Section("Settings", [Settings(settings)])]


def region_notes(task: Task, studies: Sequence[Study]) -> list[str]:
    """Say how much of the labels lies outside the region that all methods analysed, if any does."""
    unscored, manual = (f"{name}_{task.amount_columns[-1]}" for name in ("unscored", "manual"))
    scores = [cells for study in studies for cells in next(iter(study.scores.values())) if unscored in cells]
    outside, inside = column(scores, unscored), column(scores, manual)
    if not any(outside):
        return []
    return [
        f"Methods are scored only where all of them looked. That leaves out "
        f"{sum(outside) / (sum(outside) + sum(inside)):.1%} of what is labelled, "
        f"in {count(len({cells['id'] for cells in scores if cells[unscored]}), 'image')}."
    ]


def _dice_title(method: str) -> str:
    return f"Dice of {method}"


def _image(task: Task, scores: Sequence[Cells]) -> Cells:
    """All methods' rows for one image, as one row."""
    first = scores[0]
    flags = [f"{cells['method']}: {cells['status']}" for cells in scores if cells["status"] != OK]
    status = OK if all(map(has_draft, scores)) else FAILED
    if outside := first.get(f"unscored_{task.amount_columns[-1]}"):
        share = 100 * outside / (outside + first[f"manual_{task.amount_columns[-1]}"])
        if share >= 1:
            flags.append(f"{show(share, 0)}% of the label lies outside the scored region")
    return {
        "id": first["id"],
        **class_cell(first.get("class", "")),
        "subject": first["subject"],
        "status": status,
        "flags": "; ".join(flags),
        "dice": min(column(scores, "dice")),
    } | {_dice_title(cells["method"]): cells["dice"] for cells in scores}
