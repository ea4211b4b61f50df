"""From a loaded acquisition to what a network takes, for either job."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import Compose, MapTransform, RandomizableTrait, RandomizableTransform

from monai_retina.data.case import Data
from monai_retina.transforms.base import ArrayTransformd
from monai_retina.transforms.recurring import RandRecurringd
from monai_retina.transforms.register import as_array, in_register


def channel_counts(modalities: Sequence[str], channels: Mapping[str, int] | None) -> list[int]:
    """How many of `image`'s channels each modality has."""
    return [(channels or {}).get(name, 1) for name in modalities]


def network_input(data: Data) -> np.ndarray:
    """`image` as float32, with a missing modality all zero again if a transform has shifted it or added noise."""
    image = as_array(data["image"]).astype(np.float32, copy=False)
    valid = as_array(data.get("valid", []))
    if len(valid) != len(image):
        return image
    present = np.array([plane.any() for plane in valid])
    if any(plane.any() for plane, shown in zip(image, present, strict=True) if not shown):
        return image * present[:, None, None]
    return image


class RandDropModalityd(RandomizableTransform, ArrayTransformd):
    """With probability `prob`, keep one of the modalities and zero the others, so that each works alone."""

    def __init__(
        self,
        keys: KeysCollection = "image",
        *,
        modalities: Sequence[str],
        prob: float = 0.4,
        channels: Mapping[str, int] | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        ArrayTransformd.__init__(self, keys, allow_missing_keys)
        RandomizableTransform.__init__(self, prob)
        self.owner = np.repeat(np.arange(len(modalities)), channel_counts(modalities, channels))

    def apply(self, data: Data) -> None:
        keys = [*self.key_iterator(data), *(["valid"] if "valid" in data else [])]
        if not keys:
            return
        present = np.unique(self.owner[data[keys[-1]].any(axis=(1, 2))])
        if len(present) > 1 and self.R.rand() < self.prob:
            kept = (self.owner == self.R.choice(present))[:, None, None]
            data.update({key: data[key] * kept for key in keys})


class ToSampled(MapTransform):
    """Keep only `keys`, as plain arrays in register, so that a batch is quick to collate and to pass from a worker."""

    def __init__(self, keys: KeysCollection = ("image", "label", "mask"), allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)

    def __call__(self, data: Mapping[Any, Any]) -> Data:
        data = in_register(data)
        data["image"] = network_input(data)
        return {key: as_array(data[key]) for key in self.key_iterator(data)}


def with_augmentation(preprocessing: Callable, augmentation: Callable, recurring_share: float = 0.0) -> Compose:
    """The transform that makes training samples, as one flat list, whose fixed start a `CacheDataset` keeps.

    `augmentation` follows `preprocessing`, unless it holds one of its steps. Then that step, and all that come after
    it in `preprocessing`, run in that place. Either way, training sees every step that prediction does.

    `recurring_share` of the samples are fixed views, as `RandRecurringd` makes them.
    """
    fixed, random = (list(Compose([each]).flatten().transforms) for each in (preprocessing, augmentation))
    shared = next((step for step in random if step in fixed), None)
    cut, place = (len(fixed), 0) if shared is None else (fixed.index(shared), random.index(shared))
    rest = [step for step in random[place:] if step not in fixed[cut:]]
    steps = [*fixed[:cut], *random[:place], *fixed[cut:], *rest]
    cached = next((at for at, step in enumerate(steps) if isinstance(step, RandomizableTrait)), len(steps))
    foreign = next((at for at in range(cached, len(steps)) if not isinstance(steps[at], ArrayTransformd)), None)
    if foreign is not None:
        steps.insert(foreign, _copy_arrays)
    if not recurring_share:
        return Compose([*steps, ToSampled()])
    views = RandRecurringd(Compose(steps[cached:]), recurring_share)
    return Compose([*steps[:cached], views, ToSampled(("image", "label", "mask", "recurring"))])


def _copy_arrays(data: Data) -> Data:
    """Some of MONAI's transforms work in place, which would change the cache. Ours never do, so need no copy."""
    return {key: deepcopy(value) if hasattr(value, "shape") else value for key, value in data.items()}
