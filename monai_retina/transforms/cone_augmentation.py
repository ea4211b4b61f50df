"""From a labelled mosaic to random training crops."""

from collections.abc import Sequence

import cv2
import numpy as np
from monai.config import KeysCollection
from monai.transforms import RandomizableTransform

from monai_retina.cones.augment import degrade, empty_image, random_view
from monai_retina.data.case import Data
from monai_retina.transforms.base import ArrayTransformd, valid_pixels
from monai_retina.transforms.register import as_array


class RandMosaicViewd(RandomizableTransform, ArrayTransformd):
    """Cut a mirrored, turned and zoomed square around a labelled pixel. `label`, `mask` and `valid` always follow.

    Mirroring teaches both polarities of the split detector. `LoadMosaicd` has laid its axis along x, so most views
    turn by `turn_deg` at most; a share `any_angle_prob` turn freely, for oblique axes and those it misjudges.
    Each modality after the first is shifted by about `offset_px`, as real pairs disagree on a cone's centre.
    """

    def __init__(
        self,
        keys: KeysCollection = "image",
        size: int = 96,
        zoom: Sequence[float] = (0.8, 1.3),
        turn_deg: float = 10.0,
        any_angle_prob: float = 0.12,
        offset_px: float = 1.0,
    ) -> None:
        ArrayTransformd.__init__(self, keys)
        RandomizableTransform.__init__(self)
        self.size = size
        self.log_zoom = np.log(zoom)
        self.turn_deg = turn_deg
        self.any_angle_prob = any_angle_prob
        self.offset_px = offset_px

    def apply(self, data: Data) -> None:
        keys = [key for key in self.keys if key not in ("label", "mask", "valid")]
        valid = valid_pixels(data, data[keys[0]])
        mask = data["mask"] if "mask" in data else valid[:1]
        view, size = self._view(mask[0]), (self.size, self.size)

        def cut(plane: np.ndarray) -> np.ndarray:
            return cv2.warpAffine(plane.view(np.uint8), view, size, flags=cv2.INTER_NEAREST).view(bool)

        def warp(plane: np.ndarray, matrix: np.ndarray) -> np.ndarray:
            plane = plane.astype(np.float32, copy=False)
            return cv2.warpAffine(plane, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

        data["valid"], data["mask"] = np.stack([cut(plane) for plane in valid]), cut(mask[0])[None]
        for key in keys:
            image, shifted = np.zeros(data["valid"].shape, np.float32), view.copy()
            for channel in np.flatnonzero(data["valid"].any(axis=(1, 2))):
                image[channel] = warp(data[key][channel], shifted)
                shifted[:, 2] += self.R.normal(0, self.offset_px, 2)
            data[key] = image * data["valid"]
        if "label" in data:
            data["label"] = np.stack([warp(plane, view) for plane in as_array(data["label"])]).clip(0, 1)

    def _view(self, labelled: np.ndarray) -> np.ndarray:
        y, x = self.R.randint(0, labelled.shape, (256, 2)).T
        pick = labelled[y, x].argmax()
        zoom = float(np.exp(self.R.uniform(*self.log_zoom)))
        centre = np.array([x[pick], y[pick]])
        angle_deg = self.R.uniform(-1, 1) * (90 if self.R.rand() < self.any_angle_prob else self.turn_deg)
        return random_view(self.R, labelled.shape, centre, size=self.size, zoom=zoom, angle_deg=angle_deg)


class RandDegraded(RandomizableTransform, ArrayTransformd):
    """With probability `prob` for each modality, change its gamma, blur it, and add shading and noise."""

    def __init__(
        self,
        keys: KeysCollection = "image",
        prob: float = 0.5,
        blur_px: float = 1.0,
        noise: float = 0.5,
        allow_missing_keys: bool = False,
    ) -> None:
        ArrayTransformd.__init__(self, keys, allow_missing_keys)
        RandomizableTransform.__init__(self, prob)
        self.blur_px = blur_px
        self.noise = noise

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            data[key] = image = data[key].astype(np.float32)
            for channel, valid in enumerate(valid_pixels(data, image)):
                if valid.any() and self.R.rand() < self.prob:
                    image[channel] = degrade(self.R, image[channel], blur_px=self.blur_px, noise=self.noise)


class RandNoiseModalityd(RandomizableTransform, ArrayTransformd):
    """Teach that noise holds no cones.

    With probability `prob` one modality of a pair becomes blurred noise, so the other must decide. With
    `partner_prob` noise stands in for a missing modality. With `blank_prob` all become noise, and `label` is emptied.
    """

    def __init__(
        self,
        keys: KeysCollection = "image",
        prob: float = 0.1,
        partner_prob: float = 0.04,
        blank_prob: float = 0.05,
        max_blur_px: float = 16.0,
    ) -> None:
        ArrayTransformd.__init__(self, keys)
        RandomizableTransform.__init__(self, prob)
        self.partner_prob = partner_prob
        self.blank_prob = blank_prob
        self.max_blur_px = max_blur_px

    def apply(self, data: Data) -> None:
        valid = valid_pixels(data, data[self.keys[0]])
        present = valid.any(axis=(1, 2))
        if self.R.rand() < self.blank_prob:
            replaced = np.flatnonzero(present)
            if "label" in data:
                data["label"] = data["label"] * 0
        elif present.sum() > 1 and self.R.rand() < self.prob:
            replaced = self.R.choice(np.flatnonzero(present), 1)
        elif not present.all() and self.R.rand() < self.partner_prob:
            replaced = np.flatnonzero(~present)
        else:
            return
        data["valid"] = valid.copy()
        data["valid"][replaced] = valid.any(axis=0)
        for key in self.keys:
            data[key] = image = data[key].astype(np.float32)
            for channel in replaced:
                image[channel] = empty_image(self.R, image.shape[1:], self.max_blur_px)
