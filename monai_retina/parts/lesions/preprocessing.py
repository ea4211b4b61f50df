"""From an acquisition to the input of the lesion network or the forest."""

from collections.abc import Mapping, Sequence

import numpy as np
from monai.transforms import Transform

from monai_retina.alignment import align_acquisition
from monai_retina.errors import InputError
from monai_retina.files.fundus import fundus_field
from monai_retina.lesions.augment import IGNORE
from monai_retina.lesions.features import PAPER_WINDOWS_PX, equalisations, fill_margins, relative_brightness
from monai_retina.lesions.grid import central_disc, working_grid
from monai_retina.parts.cases import Case, available_modalities


class AlignModalitiesd(Transform):
    """Add `images`, the modalities on the grid of the row's first, and `region`, the retina that all of them show.

    Args:
        modalities: The images to use.
        method: How to align them; see `monai_retina.alignment.align`.
        allow_missing: Whether a row may lack some of them.
    """

    def __init__(self, modalities: Sequence[str], method: str = "gradients", allow_missing: bool = True) -> None:
        self.modalities = modalities
        self.method = method
        self.allow_missing = allow_missing

    def __call__(self, data: Case) -> Case:
        acquisition = data["acquisition"]
        names = available_modalities(acquisition, self.modalities)
        if len(names) < len(self.modalities) and not self.allow_missing:
            raise InputError(
                f"This model needs {' and '.join(self.modalities)}, but the row has only {' and '.join(names)}. "
                "Fill in the empty cell, or train a model with `modalities` set to the images that you have."
            )
        images, region = {}, np.ones(acquisition.shape, bool)
        for name, alignment in align_acquisition(acquisition, names, method=self.method).items():
            image = acquisition.images[name]
            field = fundus_field(image)
            if not field.any() or not np.ptp(image[field]):
                raise InputError(f"The {name} image is blank. Export it again, or empty its cell.")
            images[name] = alignment.warp(image * (field if image.ndim == 2 else field[..., None]))
            region &= alignment.warp(field)
        return {**data, "images": images, "region": region}


class CentralFieldd(Transform):
    """Limit `region` to the central circle that spans `share` of the picture."""

    def __init__(self, share: float = 0.75) -> None:
        if share <= 0:
            raise InputError(f"field_share is {share}. Give the circle's diameter as a share of the image, as in 0.75.")
        self.share = share

    def __call__(self, data: Case) -> Case:
        acquisition = data["acquisition"]
        return {**data, "region": data["region"] & central_disc(acquisition.images[acquisition.first], self.share)}


class ToWorkingGridd(Transform):
    """Resample `images` and stack them as `image` (C, h, w), with zeros for a missing modality.

    Also adds `grid`, the way back; `valid`, the `region` on the grid; and, given a `label`, `truth` (1, h, w): the
    share of each pixel that is lesion, or -1 where it is unknown or cannot be seen.

    Args:
        modalities: The channels, in order.
        field_px: The pixels that 30° spans on the grid.
        channels: Channel counts of the modalities that have more than one.
        by_scale: Whether a known scale sets the grid. Otherwise every picture is taken to span 30°.
        enlarge: Whether an image coarser than the grid is enlarged to it.
    """

    def __init__(
        self,
        modalities: Sequence[str],
        field_px: int,
        channels: Mapping[str, int] | None = None,
        by_scale: bool = True,
        enlarge: bool = True,
    ) -> None:
        self.channels = {name: (channels or {}).get(name, 1) for name in modalities}
        self.field_px = field_px
        self.by_scale = by_scale
        self.enlarge = enlarge

    def __call__(self, data: Case) -> Case:
        case, acquisition = dict(data), data["acquisition"]
        images, scale = case.pop("images"), acquisition.um_per_px if self.by_scale else None
        grid = working_grid(acquisition.images[acquisition.first], scale, field_px=self.field_px, enlarge=self.enlarge)
        planes = []
        for name, count in self.channels.items():
            pixels = np.atleast_3d(grid.from_file(images[name])) if name in images else np.zeros((*grid.shape, count))
            if pixels.shape[2] != count:
                raise InputError(f"The {name} image has {pixels.shape[2]} channels. Give that number in `channels`.")
            planes.append(pixels.transpose(2, 0, 1))
        image = np.ascontiguousarray(np.concatenate(planes), np.float32)
        case |= {"image": image, "grid": grid, "valid": grid.from_file(data["region"]) > 0}
        if "label" in data:
            unknown = data["label"] & ~data["region"]
            if acquisition.roi is not None:
                unknown |= ~acquisition.roi
            case["truth"] = np.where(grid.from_file(unknown) > 0, IGNORE, grid.from_file(data["label"]))[None]
        return case


class RelativeBrightnessd(Transform):
    """Express each channel of `image` relative to its well-lit `valid` pixels."""

    def __call__(self, data: Case) -> Case:
        return {**data, "image": np.stack([relative_brightness(plane, data["valid"]) for plane in data["image"]])}


class FillMarginsd(Transform):
    """Replace what is not `valid` in `image` by the nearest retina, and leave it out of any `truth`."""

    def __call__(self, data: Case) -> Case:
        case = {**data, "image": fill_margins(data["image"], data["valid"])}
        if "truth" in data:
            case["truth"] = np.where(data["valid"], data["truth"], IGNORE)
        return case


class EqualiseLocallyd(Transform):
    """Replace each channel of `image` by its adaptive equalisations, from 0 to 255, and -1 where not `valid`."""

    def __init__(self, windows_px: Sequence[int] = PAPER_WINDOWS_PX) -> None:
        self.windows_px = windows_px

    def __call__(self, data: Case) -> Case:
        features = np.concatenate([equalisations(plane, self.windows_px) for plane in data["image"]])
        return {**data, "image": np.where(data["valid"], features, np.int16(-1))}
