"""Datasets of cases: the dictionaries that pass through the transforms, one for each acquisition."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable
from torch.utils.data import Dataset

from monai_retina.errors import InputError, explain
from monai_retina.evaluation.task import Task, with_label
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.manifest import Row

Case = dict[str, Any]


def available_modalities(acquisition: Acquisition, modalities: Sequence[str]) -> list[str]:
    """Those of a bundle's modalities that the acquisition has; it must have one."""
    available = [name for name in modalities if name in acquisition.images]
    if not available:
        raise InputError(
            f"The bundle reads {' or '.join(modalities)}, but this acquisition has only "
            f"{' and '.join(acquisition.images)}. Fill in that column, or use a bundle trained for it."
        )
    return available


class CaseCache:
    """Keeps transformed cases in memory. Datasets that apply the same transform may share one."""

    def __init__(self) -> None:
        self.cases: dict[str, Case] = {}


class Cases(Dataset):
    """Loads and transforms manifest rows. A row that fails gives a case with `error`, so that a batch goes on.

    Args:
        rows: What to load, into `row` and `acquisition`.
        transform: A deterministic transform.
        task: Reads each row's label into `label`. Without it, labels are not read.
        cache: Where to keep the cases. Without it, none is kept.
    """

    def __init__(
        self, rows: Sequence[Row], transform: Callable, task: Task | None = None, cache: CaseCache | None = None
    ) -> None:
        self.rows = rows
        self.transform = transform
        self.task = task
        self.cache = cache

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Case:
        row = self.rows[index]
        if self.cache is None:
            return self._load(row)
        if row.id not in self.cache.cases:
            self.cache.cases[row.id] = self._load(row)
        return self.cache.cases[row.id]

    def _load(self, row: Row) -> Case:
        try:
            case: Case = {"row": row, "acquisition": load_acquisition(row)}
            if self.task is not None:
                case["acquisition"], case["label"] = with_label(self.task, case["acquisition"])
            return self.transform(case)
        except Exception as error:
            return failed_case(row, error)


def failed_case(row: Row, error: Exception) -> Case:
    return {"row": row, "error": str(row.error(explain(error)))}


class RandomBatches(Randomizable):
    """An epoch of training batches: `steps` times, the `image` and `target` of `batch_size` random augmented cases."""

    def __init__(self, cases: Cases, augmentation: Callable, steps: int, batch_size: int, seed: int = 0) -> None:
        self.cases = cases
        self.augmentation = augmentation
        self.steps = steps
        self.batch_size = batch_size
        self.set_random_state(seed)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Any:
        for _ in range(self.steps):
            samples: list[Case] = []
            while len(samples) < self.batch_size:
                made = self.augmentation(self.cases[self.R.randint(len(self.cases))])
                samples += made if isinstance(made, list) else [made]
            image, target = (np.stack([sample[key] for sample in samples]) for key in ("image", "target"))
            yield {"image": torch.from_numpy(image), "label": torch.from_numpy(target)}
