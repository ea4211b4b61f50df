"""Dictionary transforms that any task can use."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from monai.transforms import RandomizableTransform, Transform

from monai_retina.parts.cases import Case


class Sigmoidd(Transform):
    """Turn the logits in `pred` into probabilities."""

    def __call__(self, data: Case) -> Case:
        return {**data, "pred": torch.from_numpy(data["pred"]).sigmoid().numpy()}


class RandDropModalityd(RandomizableTransform):
    """With probability `prob`, keep one of the modalities in `image` and zero the others, so that each works alone."""

    def __init__(self, modalities: Sequence[str], prob: float = 0.4, channels: Mapping[str, int] | None = None) -> None:
        super().__init__(prob)
        self.owner = np.repeat(np.arange(len(modalities)), [(channels or {}).get(name, 1) for name in modalities])

    def __call__(self, data: Case) -> Case:
        present = np.unique(self.owner[data["image"].any(axis=(1, 2))])
        if len(present) < 2 or self.R.rand() >= self.prob:
            return data
        kept = (self.owner == self.R.choice(present))[:, None, None]
        return {**data, "image": data["image"] * kept}
