"""A row's images in memory, checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.fundus import blank_information_bar, information_bar_top
from monai_retina.files.images import read_image, read_mask
from monai_retina.files.row import Row
from monai_retina.files.scale import check_scale


@dataclass
class Acquisition:
    """One row's images.

    Attributes:
        images: float32 in 0..1 by modality, (H, W) or for `color` (H, W, 3). Black is exactly 0, and so is
            a HEYEX information bar.
        um_per_px: The scale of the first modality, if known.
        roi: bool, the size of the first modality.
    """

    row: Row
    images: dict[str, np.ndarray]
    um_per_px: float | None = None
    roi: np.ndarray | None = None

    @property
    def first(self) -> str:
        """The modality in whose pixels results are given."""
        return next(iter(self.images))

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.images[self.first].shape[:2]
        return height, width

    def add_image(self, modality: str, image: np.ndarray) -> None:
        """Take in an image, without any information bar. Adaptive-optics images must be of one size."""
        self.images[modality] = blank_information_bar(image) if self.row.modality(modality).information_bar else image
        pair = {name: one for name, one in self.images.items() if self.row.modality(name).adaptive}
        if modality in pair and len({one.shape for one in pair.values()}) > 1:
            sizes = ", but ".join(f"{self.row.images.get(name, name)} is {_size(one)}" for name, one in pair.items())
            raise InputError(
                f"The {' and '.join(pair)} images differ in size: {sizes}. Use a simultaneous pair, cropped alike."
            )


def load_acquisition(row: Row) -> Acquisition:
    """Read a row's images and region, or raise one error that lists all that is wrong with them."""
    acquisition, problems = inspect_acquisition(row)
    if problems:
        raise row.error(" ".join(problems))
    return acquisition


def inspect_acquisition(row: Row) -> tuple[Acquisition, list[str]]:
    """Load as much of a row as will load, and list its problems."""
    acquisition = Acquisition(row, {}, row.um_per_px)
    problems = list(row.problems)
    steps: list[Callable[[Acquisition], None]] = [partial(_load_image, modality=name) for name in row.images]
    for step in (*steps, _load_roi, _check_scale, _check_fovea):
        try:
            step(acquisition)
        except InputError as error:
            problems.append(str(error))
    return acquisition, problems


def _load_image(acquisition: Acquisition, modality: str) -> None:
    row = acquisition.row
    acquisition.add_image(modality, read_image(row.images[modality], color=row.modality(modality).color))


def _has_first(acquisition: Acquisition) -> bool:
    return next(iter(acquisition.row.images), None) in acquisition.images


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]} × {image.shape[0]}"


def _load_roi(acquisition: Acquisition) -> None:
    path = acquisition.row.roi
    if path is None:
        return
    roi = read_mask(path)
    if not _has_first(acquisition):
        return
    image, (height, width) = acquisition.images[acquisition.first], acquisition.shape
    if roi.shape != (height, width) and roi.shape != (information_bar_top(image), width):
        raise InputError(
            f"The roi {path} is {_size(roi)} pixels, but the {acquisition.first} image is {_size(image)}. "
            "Save the mask at that image's size."
        )
    acquisition.roi = np.pad(roi, ((0, height - len(roi)), (0, 0)))


def _check_scale(acquisition: Acquisition) -> None:
    if acquisition.um_per_px is not None:
        first = next(iter(acquisition.row.images), "any")
        check_scale(acquisition.um_per_px, first, acquisition.row.modality(first))


def _check_fovea(acquisition: Acquisition) -> None:
    """An adaptive-optics crop often lies beside the fovea, but a fundus image that is given one should hold it."""
    row = acquisition.row
    if row.fovea is None or not _has_first(acquisition) or row.modality(acquisition.first).adaptive:
        return
    (x, y), (height, width) = row.fovea, acquisition.shape
    if not (-0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5):
        raise InputError(
            f"The fovea at x={x:g}, y={y:g} lies outside the {acquisition.first} image, which is {width} × {height}. "
            "Give it in that image's pixels."
        )
