"""What our dictionary transforms have in common."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform

from monai_retina.data.case import Data
from monai_retina.data.items import ItemReader
from monai_retina.errors import InputError
from monai_retina.files.acquisition import Acquisition
from monai_retina.transforms.register import BOOLEAN_KEYS, as_array, in_register


class ArrayTransformd(MapTransform):
    """Hands `apply` its `keys` as arrays (C, H, W), and gives tensors back where tensors came."""

    on_working_grid: ClassVar[bool] = True
    """Whether its keys lie on `image`, rather than in the pixels of the user's file."""

    def __call__(self, data: Mapping[Any, Any]) -> Data:
        data = in_register(data) if self.on_working_grid else dict(data)
        keys = [*self.key_iterator(data), *(key for key in BOOLEAN_KEYS if key in data)]
        tensors = [key for key in keys if isinstance(data[key], torch.Tensor)]
        data.update({key: as_array(data[key]) for key in tensors})
        self.apply(data)
        data.update({key: torch.from_numpy(np.ascontiguousarray(data[key])) for key in tensors if key in data})
        return data

    @abstractmethod
    def apply(self, data: Data) -> None:
        """Set entries of `data`. The arrays in it may be cached, so they must stay as they are."""


def valid_pixels(data: Data, image: np.ndarray) -> np.ndarray:
    """Where each channel of an image shows retina. Outside our own loading, that is everywhere."""
    valid = data.get("valid")
    if valid is None:
        return np.ones(image.shape, bool)
    return valid if len(valid) == len(image) else np.broadcast_to(valid.any(axis=0), image.shape)


class LoadTransformd(MapTransform):
    """Turns an item into `image`, `valid` and `case`; and one that lists a `label` into `label` and `mask` too.

    Args:
        keys: The modalities, in the order of `image`'s channels. A missing one is all zero.
        classes: The names of the classes, each of which is a channel of `label`.
        modality_facts: See `monai_retina.modalities.parse_modality_facts`.
        allow_missing_keys: Whether an item may lack some of the modalities.
    """

    def __init__(
        self,
        keys: KeysCollection,
        classes: Sequence[str] = (),
        modality_facts: Mapping[str, Any] | None = None,
        allow_missing_keys: bool = True,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.modalities = [str(key) for key in self.keys]
        self.reader = ItemReader(self.modalities, classes, modality_facts)

    def __call__(self, data: Mapping[Any, Any]) -> Data:
        acquisition = self.reader.acquisition(data)
        loaded = self.load(acquisition, self._available(acquisition), labelled=data.get("label") is not None)
        used = {*acquisition.images, "acquisition", "label", "roi"}
        return {key: value for key, value in data.items() if key not in used and value is not None} | loaded

    @abstractmethod
    def load(self, acquisition: Acquisition, modalities: list[str], *, labelled: bool) -> Data:
        """`modalities` are those of `keys` that the acquisition has."""

    def _available(self, acquisition: Acquisition) -> list[str]:
        available = [name for name in self.modalities if name in acquisition.images]
        if not available:
            raise InputError(
                f"The bundle reads {' or '.join(self.modalities)}, but this acquisition has only "
                f"{' and '.join(acquisition.images)}. Fill in that column, or use a bundle trained for it."
            )
        if len(available) < len(self.modalities) and not self.allow_missing_keys:
            raise InputError(
                f"This model needs {' and '.join(self.modalities)}, but the row has only {' and '.join(available)}. "
                "Fill in the empty cell, or train a model with `modalities` set to the images that you have."
            )
        return available
