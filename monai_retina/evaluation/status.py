"""A row's status, and which of its figures that lets a table show."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from monai_retina.errors import InputError
from monai_retina.evaluation.task import Cells, Task
from monai_retina.files.manifest import Row
from monai_retina.reports.wording import count

OK, DOUBTFUL, FAILED = "ok", "doubtful", "failed"


def has_draft(cells: Mapping[str, Any]) -> bool:
    """Whether a table's row has an answer, sure or not."""
    return cells["status"] in (OK, DOUBTFUL)


def shown(task: Task, row: Row, measures: Mapping[str, Any], *, keep_doubtful: bool) -> Cells:
    """The measures of a row's label as a table may show them. No option fills in an ungradable row's."""
    if row.ungradable:
        return dict.fromkeys(measures, math.nan)
    return withhold(task, measures) if row.doubt and not keep_doubtful else dict(measures)


def with_truth(rows: Sequence[Row], source: object) -> tuple[list[Row], list[str]]:
    """The rows to learn from or score against, and notes on the labelled ones that are not. Refuses if none is."""
    labelled = [row for row in rows if row.label]
    true = [row for row in labelled if row.has_truth]
    ungradable = sum(bool(row.ungradable) for row in labelled)
    drafts = len(labelled) - len(true) - ungradable
    if labelled and not true:
        raise InputError(
            f"No label of {source} can serve as truth: each is a model's draft that nobody has reviewed, or "
            "ungradable. Run `monai-retina review` on their folder, or type accepted in `label_source` where you have "
            "checked the draft."
        )
    notes = {
        f"Skipped {count(drafts, 'row')} whose label is a model's draft that nobody has reviewed.": drafts,
        f"Skipped {count(ungradable, 'row')} marked ungradable.": ungradable,
    }
    return true, [note for note, applies in notes.items() if applies]


def withhold(task: Task, measures: Mapping[str, Any]) -> Cells:
    """A doubtful row's measures: all are empty but those that claim no more than is known."""
    return {name: value if name in task.kept_when_doubtful else math.nan for name, value in measures.items()}
