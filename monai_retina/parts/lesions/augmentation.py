"""From a labelled case to random training crops."""

from collections.abc import Mapping, Sequence

import numpy as np
from monai.transforms import RandomizableTransform

from monai_retina.lesions.augment import random_lighting, random_view
from monai_retina.parts.cases import Case


class RandViewd(RandomizableTransform):
    """Cut a mirrored, turned and zoomed square from `image`, and the same square from `truth` as `target`."""

    def __init__(self, size_px: int = 224, zoom: float = 2.0, turn_deg: float = 25.0) -> None:
        super().__init__()
        self.size_px = size_px
        self.zoom = zoom
        self.turn_deg = turn_deg

    def __call__(self, data: Case) -> Case:
        image, target = random_view(
            data["image"], data["truth"], self.R, size_px=self.size_px, zoom=self.zoom, degrees=self.turn_deg
        )
        return {**data, "image": image, "target": target}


class RandLightingd(RandomizableTransform):
    """Change the contrast, shading, sharpness and noise of each modality that `image` has."""

    def __init__(self, modalities: Sequence[str], channels: Mapping[str, int] | None = None) -> None:
        super().__init__()
        self.starts = np.cumsum([(channels or {}).get(name, 1) for name in modalities])[:-1]

    def __call__(self, data: Case) -> Case:
        parts = [random_lighting(part, self.R) if part.any() else part for part in np.split(data["image"], self.starts)]
        return {**data, "image": np.concatenate(parts)}
