"""From an acquisition to the cone network's input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from monai.config import KeysCollection

from monai_retina.alignment.geometry import transform_points
from monai_retina.cones.artefacts import clean_image, without_line_noise
from monai_retina.cones.contrast import normalise_contrast
from monai_retina.cones.coverage import imaged_region
from monai_retina.cones.grid import ConeGrid, is_split_along_y, working_grid
from monai_retina.cones.peaks import heat_map, mark_sigmas
from monai_retina.cones.task import Cones
from monai_retina.data.case import Case, Data
from monai_retina.errors import InputError, SettingError
from monai_retina.evaluation.regions import intersect
from monai_retina.evaluation.task import Prediction, as_graded, by_class, with_label
from monai_retina.files.acquisition import Acquisition
from monai_retina.transforms.base import ArrayTransformd, LoadTransformd, valid_pixels
from monai_retina.transforms.register import as_array, resample


@dataclass(frozen=True, kw_only=True)
class ConeCase(Case):
    grid: ConeGrid
    raw_frames: tuple[str, ...] = ()
    """The modalities whose images had a single frame's line noise."""

    def prediction(self, data: Data) -> Prediction:
        if "cones" not in data:
            raise SettingError("The postprocessing leaves no `cones`. Put FindPeaksd and then ToFilePointsd in it.")
        cones = as_array(data["cones"])
        classes = cones[:, 3].astype(np.uint8) if self.acquisition.row.classes else None
        gradable = as_array(data["gradable"])[0].astype(bool) if "gradable" in data else None
        doubts = list(data.get("doubts", []))
        return Prediction(
            np.ascontiguousarray(cones[:, :3]), self.seen(data), classes, doubts=doubts, gradable=gradable
        )

    def seen(self, data: Data) -> np.ndarray | None:
        """The region, less what a transform has cropped away."""
        if self.moved is None:
            return self.region
        return intersect(self.region, self.mask_to_file(as_array(data["valid"]).max(axis=0)))

    def points_to_file(self, points: np.ndarray) -> np.ndarray:
        """x, y points on `image`, in the file's pixels."""
        return self.grid.to_file(points if self.moved is None else transform_points(self.moved, points))

    def mask_to_file(self, mask: np.ndarray) -> np.ndarray:
        """A boolean mask on `image`, in the file's pixels."""
        if self.moved is not None:
            mask = resample(mask[None], np.linalg.inv(self.moved), self.grid.shape)[0] > 0.5
        return self.grid.mask_to_file(mask, self.acquisition.shape)


class LoadMosaicd(LoadTransformd):
    """Read adaptive-optics images, cut away their black margin and stack them at the working scale.

    `label` becomes a heat map for each class, with a Gaussian on each mark.

    Args:
        keys: The modalities. `LoadTransformd` has the other arguments.
        working_um_per_px: The scale to resample to; None never resamples.
        kept_um_per_px: Scales within this range are left as they are.
        split_modality: Images are transposed where this modality's split runs along y; None never transposes.
        heat_share: A Gaussian's sigma, as a share of the local spacing of its class.
        heat_sigma_px: The least and the greatest sigma.
        clean: Whether to fill in stuck pixels and black lines, damp a raw frame's line noise, and leave out white bars
            and the ground around a roi.
    """

    def __init__(
        self,
        keys: KeysCollection,
        working_um_per_px: float | None = 0.47,
        kept_um_per_px: Sequence[float] = (0.38, 0.58),
        split_modality: str | None = "split",
        heat_share: float = 0.2,
        heat_sigma_px: Sequence[float] = (1.0, 4.0),
        clean: bool = False,
        **reading: Any,
    ) -> None:
        super().__init__(keys, **reading)
        self.working_um_per_px = working_um_per_px
        self.kept_um_per_px = kept_um_per_px
        self.split_modality = split_modality
        self.heat_share = heat_share
        self.heat_sigma_px = (heat_sigma_px[0], heat_sigma_px[1])
        self.clean = clean

    def load(self, acquisition: Acquisition, modalities: list[str], *, labelled: bool) -> Data:
        images = {name: acquisition.images[name] for name in modalities}
        for name, pixels in images.items():
            if pixels.shape != acquisition.shape:
                raise InputError(
                    f"The {name} image is {pixels.shape} (rows, columns), but cone detection needs grey images of "
                    f"one size, {acquisition.shape}. Export the modalities from the same frames."
                )
        regions = {name: imaged_region([pixels]) for name, pixels in images.items()}
        imaged = np.logical_or.reduce(list(regions.values()))
        shown, raw_frames = imaged, []
        if self.clean:
            for name in images:
                cleaned, regions[name] = clean_image(images[name], regions[name], acquisition.roi)
                images[name] = without_line_noise(cleaned, regions[name])
                if images[name] is not cleaned:
                    raw_frames.append(name)
            shown = np.logical_or.reduce(list(regions.values()))
        grid = working_grid(
            shown, acquisition.um_per_px, working_um_per_px=self.working_um_per_px, kept_um_per_px=self.kept_um_per_px
        )
        if self.split_modality in images:
            split = images[self.split_modality] * regions[self.split_modality]
            grid = replace(grid, transposed=is_split_along_y(split, grid))
        image = np.zeros((len(self.modalities), *grid.shape), np.float32)
        valid = np.zeros(image.shape, bool)
        for channel, name in enumerate(self.modalities):
            if name in images:
                image[channel], valid[channel] = grid.resample(images[name]), grid.resample(regions[name])
        data: Data = {"image": image, "valid": valid}
        label = None
        if labelled:
            acquisition, label = with_label(Cones(), acquisition)
            parts = by_class(Cones(), acquisition.row, label).values()
            data["label"] = np.stack([self._heat(grid.from_file(part.value[:, :2]), grid.shape) for part in parts])
            graded = as_graded(acquisition, label).roi
            data["mask"] = grid.resample(shown if graded is None else shown & graded)[None]
        # An image that is not read may cover more than those that are.
        narrower = len(images) < len(acquisition.images) and not imaged.all()
        region = imaged if narrower else None
        case = ConeCase(acquisition=acquisition, region=region, label=label, grid=grid, raw_frames=tuple(raw_frames))
        return data | {"case": case.wrapped()}

    def _heat(self, marks: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
        return heat_map(marks, mark_sigmas(marks, share=self.heat_share, limits_px=self.heat_sigma_px), shape)


class NormaliseContrastd(ArrayTransformd):
    """Give each channel zero local mean and unit local deviation, within its `valid` pixels."""

    def __init__(
        self,
        keys: KeysCollection = "image",
        mean_px: float = 12.0,
        spread_px: float = 32.0,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.mean_px = mean_px
        self.spread_px = spread_px

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            image = data[key].astype(np.float32, copy=False)
            data[key] = result = np.zeros(image.shape, np.float32)
            for channel, (pixels, valid) in enumerate(zip(image, valid_pixels(data, image), strict=True)):
                if valid.any():
                    result[channel] = normalise_contrast(pixels, valid, mean_px=self.mean_px, spread_px=self.spread_px)
