"""Which job a manifest's labels belong to, for the commands that have no bundle to say so."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from monai_retina.cones.inspector import ConeInspector
from monai_retina.cones.task import Cones
from monai_retina.errors import InputError
from monai_retina.evaluation.inspector import Inspector
from monai_retina.evaluation.task import Task
from monai_retina.files.manifest import Row
from monai_retina.lesions.inspector import LesionInspector
from monai_retina.lesions.task import Lesions

TASKS: dict[str, Task] = {Cones.name: Cones(), Lesions.name: Lesions()}


def task_for_rows(rows: Sequence[Row], name: str = "") -> Task:
    """That of most labels. Without any, the named one, or else cones for adaptive optics and lesions for the rest."""
    if not any(row.label for row in rows):
        return TASKS[name or (Cones.name if all(map(_marks_cones, rows)) else Lesions.name)]
    task = inspector_for_rows(rows, 0).task
    if name not in ("", task.name):
        raise InputError(f"These labels are {task.name}, not {name}. Leave that option out.")
    return task


def task_for_label(path: Path) -> Task:
    """A coordinate file means cones, and anything else a lesion mask."""
    return Cones() if Cones().is_label(path) else Lesions()


def inspector_for_rows(rows: Sequence[Row], min_lesion_mm2: float) -> Inspector:
    """That of most labels. A label of the other kind then fails by itself."""
    kinds = Counter(Cones.name if _marks_cones(row) else task_for_label(row.label).name for row in rows if row.label)
    if kinds[Lesions.name] > kinds[Cones.name]:
        return LesionInspector(Lesions(min_lesion_mm2))
    if min_lesion_mm2:
        raise InputError("These labels are cones, which have no smallest lesion. Leave that option out.")
    return ConeInspector()


def _marks_cones(row: Row) -> bool:
    """Whatever kind of file it is, a person's label on adaptive-optics images is of cones."""
    return all(row.modality(name).adaptive for name in row.images) and not Lesions().has_own_label(row)
