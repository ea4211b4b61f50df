"""From an acquisition to the input of the lesion network or the forest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from monai.config import KeysCollection

from monai_retina.alignment import align_acquisition
from monai_retina.data.case import Data
from monai_retina.errors import InputError, SettingError
from monai_retina.evaluation.task import by_class, with_label
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.fundus import fundus_field
from monai_retina.lesions.doubt import dark_roi, saturation
from monai_retina.lesions.features import (
    PAPER_WINDOWS_PX,
    equalisations,
    erase_graphics,
    fill_margins,
    relative_brightness,
)
from monai_retina.lesions.grid import FundusGrid, central_disc, working_grid
from monai_retina.lesions.task import Lesions
from monai_retina.modalities import MODALITIES
from monai_retina.transforms.base import ArrayTransformd, LoadTransformd, valid_pixels
from monai_retina.transforms.lesion_case import LesionCase
from monai_retina.transforms.samples import channel_counts


class LoadFundusd(LoadTransformd):
    """Read fundus images, align them to the row's first, and stack them on the working grid.

    The case's region is the retina that all of them show. `label` becomes the share of each pixel that each class
    covers.

    Args:
        keys: The modalities. `LoadTransformd` has the other arguments.
        field_px: The pixels that 30° spans on the grid.
        channels: Channel counts of the modalities that have more than one.
        alignment: How to align them; see `monai_retina.alignment.align`.
        by_scale: Whether a known scale sets the grid. Otherwise every picture is taken to span 30°.
        enlarge: Whether an image coarser than the grid is enlarged to it.
        field_share: Limits the region to the central circle that spans this share of the picture.
        screen: Whether to read only the rectangle around the row's `roi` and, in our own modalities, to
            erase lettering and scale bars and to doubt a saturated image.
    """

    def __init__(
        self,
        keys: KeysCollection,
        field_px: int = 384,
        channels: Mapping[str, int] | None = None,
        alignment: str = "gradients",
        by_scale: bool = True,
        enlarge: bool = True,
        field_share: float | None = None,
        screen: bool = True,
        **reading: Any,
    ) -> None:
        super().__init__(keys, **reading)
        if field_share is not None and field_share <= 0:
            raise SettingError(f"field_share is {field_share}. Give the circle's share of the image, as in 0.75.")
        self.counts = channel_counts(self.modalities, channels)
        self.field_px = field_px
        self.alignment = alignment
        self.by_scale = by_scale
        self.enlarge = enlarge
        self.field_share = field_share
        self.screen = screen

    def load(self, acquisition: Acquisition, modalities: list[str], *, labelled: bool) -> Data:
        first, scale = acquisition.images[acquisition.first], acquisition.um_per_px if self.by_scale else None
        images, region = self._align(acquisition, modalities)
        if self.field_share is not None:
            region &= central_disc(first, self.field_share)
        roi, doubts = acquisition.roi if self.screen else None, []
        if roi is not None and not (region & roi).any():
            raise InputError("The roi holds none of the retina that is analysed. Check that it belongs to this image.")
        if self.screen:
            doubts = [
                reason for name in images if name in MODALITIES for reason in _unfit(name, images[name], region, roi)
            ]
        grid = working_grid(first, scale, field_px=self.field_px, enlarge=self.enlarge, roi=roi)
        shown = grid.from_file(region) > 0
        present = np.repeat([name in images for name in self.modalities], self.counts)
        data: Data = {"image": self._stack(images, grid), "valid": present[:, None, None] & shown}
        if roi is not None:
            region &= roi
            data["roi"] = (grid.from_file(region) > 0)[None]
        label = None
        if labelled:
            acquisition, label = with_label(Lesions(), acquisition)
            parts = by_class(Lesions(), acquisition.row, label).values()
            unknown = label.value & ~region
            if acquisition.roi is not None:
                unknown |= ~acquisition.roi
            data["label"] = np.stack([grid.from_file(part.value) for part in parts]).clip(0, 1)
            data["mask"] = (shown & (grid.from_file(unknown) == 0))[None]
        case = LesionCase(acquisition=acquisition, region=region, label=label, grid=grid, doubts=doubts)
        return data | {"case": case.wrapped()}

    def _align(self, acquisition: Acquisition, modalities: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        images, region = {}, np.ones(acquisition.shape, bool)
        for name, alignment in align_acquisition(acquisition, modalities, method=self.alignment).items():
            image = acquisition.images[name]
            field = fundus_field(image)
            if not field.any() or not np.ptp(image[field]):
                raise InputError(f"The {name} image is blank. Export it again, or empty its cell.")
            if self.screen and name in MODALITIES:
                image = erase_graphics(image)
            images[name] = alignment.warp(image * (field if image.ndim == 2 else field[..., None]))
            region &= alignment.warp(field)
        return images, region

    def _stack(self, images: Mapping[str, np.ndarray], grid: FundusGrid) -> np.ndarray:
        planes = []
        for name, count in zip(self.modalities, self.counts, strict=True):
            pixels = np.atleast_3d(grid.from_file(images[name])) if name in images else np.zeros((*grid.shape, count))
            if pixels.shape[2] != count:
                raise InputError(f"The {name} image has {pixels.shape[2]} channels. Give that number in `channels`.")
            planes.append(pixels.transpose(2, 0, 1))
        return np.ascontiguousarray(np.concatenate(planes), np.float32)


def _unfit(name: str, image: np.ndarray, field: np.ndarray, roi: np.ndarray | None) -> list[str]:
    if roi is None:
        reasons = [saturation(name, image, field)]
    else:
        reasons = [saturation(name, image, field & roi), dark_roi(image, field, roi)]
    return [reason for reason in reasons if reason]


class RelativeBrightnessd(ArrayTransformd):
    """Express each channel relative to its well-lit `valid` pixels. Any `roi` limits those, and is used up."""

    def __init__(self, keys: KeysCollection = "image", allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)

    def apply(self, data: Data) -> None:
        roi = data.pop("roi", True)
        for key in self.key_iterator(data):
            image = data[key].astype(np.float32, copy=False)
            data[key] = np.stack(list(map(relative_brightness, image, valid_pixels(data, image) & roi)))


class FillMarginsd(ArrayTransformd):
    """Replace what is not `valid` by the nearest retina."""

    def __init__(self, keys: KeysCollection = "image", allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            data[key] = fill_margins(data[key], valid_pixels(data, data[key]).max(axis=0))


class EqualiseLocallyd(ArrayTransformd):
    """Replace each channel by its adaptive equalisations, from 0 to 255, and -1 where not `valid`."""

    def __init__(
        self,
        keys: KeysCollection = "image",
        windows_px: Sequence[int] = PAPER_WINDOWS_PX,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.windows_px = windows_px

    def apply(self, data: Data) -> None:
        for key in self.key_iterator(data):
            features = np.concatenate([equalisations(plane, self.windows_px) for plane in data[key]])
            data[key] = np.where(valid_pixels(data, data[key]).any(axis=0), features, np.int16(-1))
