"""From an acquisition to the cone network's input."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from monai.transforms import Transform

from monai_retina.cones.contrast import normalise_contrast
from monai_retina.cones.coverage import imaged_region
from monai_retina.cones.grid import is_split_along_y, working_grid
from monai_retina.errors import InputError
from monai_retina.parts.cases import Case, available_modalities


class ToWorkingGridd(Transform):
    """Stack the modalities, cut away the black margin and bring the image to the working scale.

    Adds `image` (C, H, W; zero for a missing modality), `valid` (C, H, W; where each modality shows retina), `grid`
    and `region` (what is analysed, in the file's pixels, where an image that is not read may cover more). With a
    `label`, also adds `truth`, the marks on that grid, and `labelled`, where they are complete.

    Args:
        modalities: The channels, in order.
        working_um_per_px: The scale to resample to; None never resamples.
        kept_um_per_px: Scales within this range are left as they are.
        split_modality: Images are transposed where this modality's split runs along y; None never transposes.
    """

    def __init__(
        self,
        modalities: Sequence[str],
        working_um_per_px: float | None = 0.47,
        kept_um_per_px: Sequence[float] = (0.38, 0.58),
        split_modality: str | None = "split",
    ) -> None:
        self.modalities = modalities
        self.working_um_per_px = working_um_per_px
        self.kept_um_per_px = kept_um_per_px
        self.split_modality = split_modality

    def __call__(self, data: Case) -> Case:
        acquisition = data["acquisition"]
        images = {name: acquisition.images[name] for name in available_modalities(acquisition, self.modalities)}
        for name, pixels in images.items():
            if pixels.shape != acquisition.shape:
                raise InputError(
                    f"The {name} image is {pixels.shape} (rows, columns), but cone detection needs grey images of "
                    f"one size, {acquisition.shape}. Export the modalities from the same frames."
                )
        regions = {name: imaged_region([pixels]) for name, pixels in images.items()}
        imaged = np.logical_or.reduce(list(regions.values()))
        grid = working_grid(
            imaged, acquisition.um_per_px, working_um_per_px=self.working_um_per_px, kept_um_per_px=self.kept_um_per_px
        )
        if self.split_modality in images:
            grid = replace(grid, transposed=is_split_along_y(images[self.split_modality], grid))
        image = np.zeros((len(self.modalities), *grid.shape), np.float32)
        valid = np.zeros(image.shape, bool)
        for channel, name in enumerate(self.modalities):
            if name in images:
                image[channel], valid[channel] = grid.resample(images[name]), grid.resample(regions[name])
        narrower = len(images) < len(acquisition.images) and not imaged.all()
        case = {**data, "image": image, "valid": valid, "grid": grid, "region": imaged if narrower else None}
        if "label" in data:
            case["truth"] = grid.from_file(data["label"][:, :2])
            case["labelled"] = grid.resample(imaged if acquisition.roi is None else imaged & acquisition.roi)
        return case


class NormaliseContrastd(Transform):
    """Give each channel of `image` zero local mean and unit local deviation, within its `valid` pixels."""

    def __init__(self, mean_px: float = 12.0, spread_px: float = 32.0) -> None:
        self.mean_px = mean_px
        self.spread_px = spread_px

    def __call__(self, data: Case) -> Case:
        image = np.zeros(data["image"].shape, np.float32)
        for channel, (pixels, valid) in enumerate(zip(data["image"], data["valid"], strict=True)):
            if valid.any():
                image[channel] = normalise_contrast(pixels, valid, mean_px=self.mean_px, spread_px=self.spread_px)
        return {**data, "image": image}
