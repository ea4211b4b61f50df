"""From a labelled fundus image to random training crops."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from monai.config import KeysCollection
from monai.transforms import RandomizableTransform

from monai_retina.data.case import Data
from monai_retina.lesions.augment import random_lighting, random_view
from monai_retina.transforms.base import ArrayTransformd
from monai_retina.transforms.register import as_array
from monai_retina.transforms.samples import channel_counts


class RandFundusViewd(RandomizableTransform, ArrayTransformd):
    """Cut a mirrored, turned and zoomed square. `label`, `mask` and `valid` always follow."""

    def __init__(
        self, keys: KeysCollection = "image", size_px: int = 224, zoom: float = 2.0, turn_deg: float = 25.0
    ) -> None:
        ArrayTransformd.__init__(self, keys)
        RandomizableTransform.__init__(self)
        self.size_px = size_px
        self.zoom = zoom
        self.turn_deg = turn_deg

    def apply(self, data: Data) -> None:
        shape, size = data[self.keys[0]].shape[1:], (self.size_px, self.size_px)
        view = random_view(shape, self.R, size_px=self.size_px, zoom=self.zoom, degrees=self.turn_deg)
        data.setdefault("mask", np.ones((1, *shape), bool))
        for key in {*self.keys, "label", "mask", "valid"} & data.keys():
            planes = as_array(data[key])
            if planes.dtype == bool:  # True only where all the pixels that went into it were.
                data[key] = np.stack([cv2.warpAffine(plane * np.uint8(255), view, size) > 252 for plane in planes])
            else:
                data[key] = np.stack([cv2.warpAffine(np.asarray(plane, np.float32), view, size) for plane in planes])


class RandLightingd(RandomizableTransform, ArrayTransformd):
    """Change the contrast, shading, sharpness and noise of each modality that is present."""

    def __init__(
        self,
        keys: KeysCollection = "image",
        *,
        modalities: Sequence[str],
        channels: Mapping[str, int] | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        ArrayTransformd.__init__(self, keys, allow_missing_keys)
        RandomizableTransform.__init__(self)
        self.starts = np.cumsum(channel_counts(modalities, channels))[:-1]

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            parts = np.split(data[key].astype(np.float32, copy=False), self.starts)
            data[key] = np.concatenate([random_lighting(part, self.R) if part.any() else part for part in parts])
