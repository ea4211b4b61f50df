"""A row's status, and which of its figures that lets a table show."""

import math
from collections.abc import Mapping
from typing import Any

from monai_retina.evaluation.task import Cells, Task

OK, DOUBTFUL, FAILED = "ok", "doubtful", "failed"


def has_draft(cells: Mapping[str, Any]) -> bool:
    """Whether a table's row has an answer, sure or not."""
    return cells["status"] in (OK, DOUBTFUL)


def withhold(task: Task, measures: Mapping[str, Any]) -> Cells:
    """A doubtful row's measures: all are empty but those that claim no more than is known."""
    return {name: value if name in task.kept_when_doubtful else math.nan for name, value in measures.items()}
