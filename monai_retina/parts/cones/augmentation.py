"""From a labelled case to random training crops and their heat maps."""

from collections.abc import Sequence

import cv2
import numpy as np
from monai.transforms import RandomizableTransform, Transform

from monai_retina.cones.augment import degrade, empty_image, random_view
from monai_retina.cones.peaks import heat_map, mark_sigmas
from monai_retina.parts.cases import Case


class RandViewd(RandomizableTransform):
    """Cut a mirrored, turned and zoomed square from `image`, `valid`, `labelled` and `truth`, around a labelled pixel.

    Mirroring teaches both polarities of the split detector. `ToWorkingGridd` has laid its axis along x, so most views
    turn by `turn_deg` at most; a share `any_angle_prob` turn freely, for oblique axes and those it misjudges.
    Each modality after the first is shifted by about `offset_px`, as real pairs disagree on a cone's centre.
    """

    def __init__(
        self,
        size: int = 96,
        zoom: Sequence[float] = (0.8, 1.3),
        turn_deg: float = 10.0,
        any_angle_prob: float = 0.12,
        offset_px: float = 1.0,
    ) -> None:
        super().__init__()
        self.size = size
        self.log_zoom = np.log(zoom)
        self.turn_deg = turn_deg
        self.any_angle_prob = any_angle_prob
        self.offset_px = offset_px

    def __call__(self, data: Case) -> Case:
        labelled = data["labelled"]
        y, x = self.R.randint(0, labelled.shape, (256, 2)).T
        pick = labelled[y, x].argmax()
        zoom = float(np.exp(self.R.uniform(*self.log_zoom)))
        centre = np.array([x[pick], y[pick]])
        angle_deg = self.R.uniform(-1, 1) * (90 if self.R.rand() < self.any_angle_prob else self.turn_deg)
        view = random_view(self.R, labelled.shape, centre, size=self.size, zoom=zoom, angle_deg=angle_deg)
        size = (self.size, self.size)

        def cut(mask: np.ndarray) -> np.ndarray:
            return cv2.warpAffine(mask.view(np.uint8), view, size, flags=cv2.INTER_NEAREST).view(bool)

        valid = np.stack([cut(mask) for mask in data["valid"]])
        image = np.zeros(valid.shape, np.float32)
        shifted = view.copy()
        for channel in np.flatnonzero(valid.any(axis=(1, 2))):
            image[channel] = cv2.warpAffine(
                data["image"][channel], shifted, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
            shifted[:, 2] += self.R.normal(0, self.offset_px, 2)
        truth = data["truth"] @ view[:, :2].T + view[:, 2]
        near = (np.abs(truth - self.size / 2) < self.size / 2 + 16).all(axis=1)
        return {**data, "image": image * valid, "valid": valid, "labelled": cut(labelled), "truth": truth[near]}


class RandDegraded(RandomizableTransform):
    """With probability `prob` for each modality, change its gamma, blur it, and add shading and noise."""

    def __init__(self, prob: float = 0.5, blur_px: float = 1.0, noise: float = 0.5) -> None:
        super().__init__(prob)
        self.blur_px = blur_px
        self.noise = noise

    def __call__(self, data: Case) -> Case:
        image = data["image"].copy()
        for channel, valid in enumerate(data["valid"]):
            if valid.any() and self.R.rand() < self.prob:
                image[channel] = degrade(self.R, image[channel], blur_px=self.blur_px, noise=self.noise)
        return {**data, "image": image}


class RandNoiseModalityd(RandomizableTransform):
    """Teach that noise holds no cones.

    With probability `prob` one modality of a pair becomes blurred noise, so the other must decide. With
    `partner_prob` noise stands in for a missing modality. With `blank_prob` all become noise, and the marks go.
    """

    def __init__(
        self, prob: float = 0.1, partner_prob: float = 0.04, blank_prob: float = 0.05, max_blur_px: float = 16.0
    ) -> None:
        super().__init__(prob)
        self.partner_prob = partner_prob
        self.blank_prob = blank_prob
        self.max_blur_px = max_blur_px

    def __call__(self, data: Case) -> Case:
        present = data["valid"].any(axis=(1, 2))
        if self.R.rand() < self.blank_prob:
            data, replaced = {**data, "truth": data["truth"][:0]}, np.flatnonzero(present)
        elif present.sum() > 1 and self.R.rand() < self.prob:
            replaced = self.R.choice(np.flatnonzero(present), 1)
        elif not present.all() and self.R.rand() < self.partner_prob:
            replaced = np.flatnonzero(~present)
        else:
            return data
        image, valid = data["image"].copy(), data["valid"].copy()
        for channel in replaced:
            image[channel] = empty_image(self.R, image.shape[1:], self.max_blur_px)
            valid[channel] = valid.any(axis=0)
        return {**data, "image": image, "valid": valid}


class HeatMapd(Transform):
    """Add `target`: a Gaussian on each mark, as wide as `share` of the local spacing, and -1 where not `labelled`."""

    def __init__(self, share: float = 0.2, sigma_px: Sequence[float] = (1.0, 4.0)) -> None:
        self.share = share
        self.limits_px = (sigma_px[0], sigma_px[1])

    def __call__(self, data: Case) -> Case:
        sigmas = mark_sigmas(data["truth"], share=self.share, limits_px=self.limits_px)
        heat = heat_map(data["truth"], sigmas, data["labelled"].shape)
        return {**data, "target": np.where(data["labelled"], heat, np.float32(-1))[None]}
