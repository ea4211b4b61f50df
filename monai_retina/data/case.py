"""What travels beside the arrays in a transform's dictionary."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from monai_retina.errors import SettingError
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition

Data = dict[Any, Any]
"""The dictionary that transforms pass along. docs/architecture.md lists its keys."""


class Parcel(str):
    """A row's id with an object attached. MONAI collates only tensors, numbers and text, and leaves text as it is."""

    content: Any


def wrap(row_id: str, content: Any) -> Parcel:
    parcel = Parcel(row_id)
    parcel.content = content
    return parcel


@dataclass(frozen=True, kw_only=True)
class Case(ABC):
    """Where a loaded `image` came from, and the way back to the pixels of the user's file.

    Attributes:
        region: What is analysed, in the file's pixels. None means all that was imaged.
        label: The grader's answer, in the file's pixels, if it was asked for.
        moved: The 3×3 map from `image`'s x, y to the working grid's, once a spatial transform has moved `image`.
    """

    acquisition: Acquisition
    region: np.ndarray | None
    label: Prediction | None = None
    moved: np.ndarray | None = None

    @abstractmethod
    def prediction(self, data: Data) -> Prediction:
        """The answer that post-processing has left in `data`."""

    def wrapped(self) -> Parcel:
        return wrap(self.acquisition.row.id, self)

    def check_outputs(self, count: int) -> None:
        """Refuse a network that has not one output for each class."""
        wanted = max(len(self.acquisition.row.classes), 1)
        if count != wanted:
            raise SettingError(f"`pred` has {count} channels, but must have {wanted}: one for each class.")


def case_of(data: Mapping[Any, Any]) -> Any:
    """The `Case` that a loading transform has put in a dictionary."""
    if "case" not in data:
        raise SettingError("This step needs the `case` that LoadMosaicd or LoadFundusd adds. Start with one of them.")
    return data["case"].content
