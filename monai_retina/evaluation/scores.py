"""The rows of scores.csv, and the tables that sum them up for each method."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from monai_retina.evaluation.statistics import bland_altman, holm, paired_test, study_summary
from monai_retina.evaluation.status import DOUBTFUL, FAILED, OK, has_draft
from monai_retina.evaluation.task import Cells, Task, class_cell
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.manifest import Row
from monai_retina.files.tables import write_table

SCORES_NAME = "scores.csv"


@dataclass(frozen=True)
class Study:
    """Each method's rows of scores.csv, and tables of them: one row a method, but one a pair in `paired_tests`.

    It covers one class, whose name is empty in a run without classes.
    `amount` is what `agreement` compares: cones, or area in mm², or in pixels where an image has no scale.
    """

    class_name: str
    scores: dict[str, list[Cells]]
    amount: str
    methods: list[Cells]
    agreement: list[Cells]
    pooled: list[Cells]
    paired_tests: list[Cells]


def carry_columns(table: Sequence[Mapping[str, Any]], rows: Sequence[Row]) -> Iterator[Cells]:
    """Add the manifest's other columns to each row of a result table, by id.

    One that has a result column's name is renamed `manifest_NAME`. Subject, eye and date are the same in both.
    """
    results = {name.casefold() for cells in table for name in cells}
    own = [name for name in ("subject", "eye", "date") if any(getattr(row, name) for row in rows)]
    names = {name: name for row in rows for name in row.extra}
    for name in [name for name in names if name.casefold() in results]:
        taken = results | {other.casefold() for other in names.values()}
        while names[name].casefold() in taken:
            names[name] = f"manifest_{names[name]}"
    by_id = {row.id: row for row in rows}
    for cells in table:
        row = by_id[cells["id"]]
        extra = {new: row.extra.get(name, "") for name, new in names.items()}
        yield {**cells, **{name: getattr(row, name) for name in own}, **extra}


def score_row(
    task: Task, row: Row, class_name: str, method: str, scores: Mapping[str, float], *, status: str, message: str
) -> Cells:
    """A row of scores.csv. A draft counts, and without one every rate is the worst: doubt and failure gain nothing."""
    amounts = {f"{side}_{task.amount_columns[-1]}": math.nan for side in ("manual", "predicted")}
    cells = {"id": row.id, **class_cell(class_name), "subject": row.subject, "method": method}
    cells |= {**task.worst_scores, **amounts, **scores}
    if status not in (OK, DOUBTFUL):
        cells |= task.worst_scores
    return cells | {"status": status, "message": message}


def write_scores(out: Path, rows: Sequence[Row], scores: Sequence[Cells]) -> None:
    last = ("status", "message")
    columns = [*dict.fromkeys(name for cells in scores for name in cells if name not in last), *last]
    sources = {row.id: {"scale_source": row.scale_source, "label_source": row.label_source} for row in rows}
    table = [{name: cells.get(name) for name in columns} | sources[cells["id"]] for cells in scores]
    write_table(out / SCORES_NAME, carry_columns(table, rows))


def summarise_methods(task: Task, scores: Sequence[Cells]) -> list[Study]:
    """Sum up the rows of scores.csv, class by class. Every method has the same images in the same order."""
    by_class: dict[str, dict[str, list[Cells]]] = {}
    for cells in scores:
        by_class.setdefault(cells.get("class", ""), {}).setdefault(cells["method"], []).append(cells)
    amount = _known_amount(task, completed(scores))
    return [_study(task, name, by_method, amount) for name, by_method in by_class.items()]


def _known_amount(task: Task, done: Sequence[Cells]) -> str:
    """The first of the task's amounts that every image has."""
    for name in task.amount_columns:
        if done and not any(math.isnan(cells[f"manual_{name}"]) for cells in done):
            return name
    return task.amount_columns[-1]


def _study(task: Task, class_name: str, by_method: dict[str, list[Cells]], amount: str) -> Study:
    heads = {method: {"method": method, **class_cell(class_name)} for method in by_method}
    return Study(
        class_name=class_name,
        scores=by_method,
        amount=amount,
        methods=[heads[method] | _means(task, own) for method, own in by_method.items()],
        agreement=[heads[method] | _agreement(own, amount) for method, own in by_method.items()],
        pooled=[heads[method] | pooled for method, own in by_method.items() if (pooled := task.pool(own))],
        paired_tests=[heads[test["method"]] | test for test in _paired_tests(by_method)],
    )


def completed(scores: Sequence[Cells]) -> list[Cells]:
    return [cells for cells in scores if has_draft(cells)]


def column(scores: Sequence[Cells], name: str) -> list[Any]:
    return [cells[name] for cells in scores]


def _means(task: Task, scores: Sequence[Cells]) -> Cells:
    subjects, statuses = column(scores, "subject"), column(scores, "status")
    means: Cells = {"images": len(scores), "subjects": len(set(subjects))}
    means |= {status: statuses.count(status) for status in (FAILED, "missing", DOUBTFUL)}
    for rate in task.worst_scores:
        summary = study_summary(column(scores, rate), subjects, bounds=(0, 1))
        means |= {f"{rate}_{name}": value for name, value in summary.items()}
    return means


def unscored_label(
    task: Task, acquisition: Acquisition, label: np.ndarray, region: np.ndarray | None
) -> dict[str, float]:
    """The column that says how much of the label goes unscored because a method analysed only `region`."""
    name = task.amount_columns[-1]
    amount: float = 0
    if region is not None:
        whole, part = (task.score(acquisition, label, task.nothing(acquisition, each)) for each in (None, region))
        amount = whole[f"manual_{name}"] - part[f"manual_{name}"]
    return {f"unscored_{name}": amount}


def _agreement(scores: Sequence[Cells], amount: str) -> Cells:
    done = completed(scores)
    manual, predicted, subjects = (
        column(done, name) for name in (f"manual_{amount}", f"predicted_{amount}", "subject")
    )
    return {
        "measure": amount,
        "images": len(done),
        "left_out": len(scores) - len(done),
        "manual_mean": sum(manual) / len(done) if done else math.nan,
        **bland_altman(manual, predicted, subjects),
    }


def _paired_tests(by_method: Mapping[str, Sequence[Cells]]) -> list[Cells]:
    tests: list[Cells] = []
    for first, second in itertools.combinations(by_method, 2):
        dice = column(by_method[first], "dice"), column(by_method[second], "dice")
        test = paired_test(*dice, column(by_method[first], "subject"))
        tests.append({"method": first, "against": second, "measure": "dice", **test})
    for name in ("wilcoxon_p", "t_test_p"):
        for cells, corrected in zip(tests, holm(column(tests, name)), strict=True):
            cells[f"{name}_holm"] = corrected
    return tests
