"""What differs between finding cones and outlining lesions, behind one interface."""

from pathlib import Path

from monai_retina.cones.task import Cones
from monai_retina.evaluation.task import Prediction, Task, with_label
from monai_retina.files.points import POINT_SUFFIXES
from monai_retina.lesions.task import Lesions

__all__ = ["Cones", "Lesions", "Prediction", "Task", "task_for_label", "with_label"]


def task_for_label(path: Path) -> Task:
    """A coordinate file means cones, and anything else a lesion mask."""
    return Cones() if path.suffix.lower() in POINT_SUFFIXES else Lesions()
