"""Bring the images and the mask of one manifest row onto the grid of its first modality."""

from collections.abc import Iterable, Mapping

import numpy as np

from monai_retina.alignment.geometry import transform_points
from monai_retina.alignment.pairs import AlignmentError, align
from monai_retina.alignment.transform import Alignment
from monai_retina.errors import InputError
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.fundus import information_bar_top
from monai_retina.files.points import read_landmarks


def align_acquisition(
    acquisition: Acquisition, modalities: Iterable[str], *, method: str = "gradients"
) -> dict[str, Alignment]:
    """Align each of `modalities` that the row has to its first. The row's `landmarks` are for its second image."""
    return {name: _onto_first(acquisition, name, method) for name in modalities if name in acquisition.images}


def label_on_first(
    acquisition: Acquisition, mask: np.ndarray, alignments: Mapping[str, Alignment] | None = None
) -> np.ndarray:
    """Carry a mask from the modality that it was drawn on, the row's `label_on`, to the first modality's grid.

    It holds booleans, or class numbers as uint8. It may leave off the rows of an information bar. Alignments that are
    not given are found.
    """
    row, names = acquisition.row, " or ".join(acquisition.images)
    if not row.label_on and not row.aligned and not _in_register(acquisition):
        raise row.error(
            f"label_on is empty, and a wrong guess would shift the mask. Set it to the image that the mask was drawn "
            f"on ({names}), or set aligned to yes if the images are in register already."
        )
    drawn_on = row.label_on or acquisition.first
    if drawn_on not in acquisition.images:
        raise row.error(f"label_on is {drawn_on!r}, but the row has no such image. Set it to {names}.")
    image = acquisition.images[drawn_on]
    (height, width), top = image.shape[:2], information_bar_top(image)
    if mask.shape not in ((height, width), (top, width)):
        raise row.error(
            f"The mask is {mask.shape[1]}×{mask.shape[0]}, but its {drawn_on} image is {width}×{height}. "
            "Export the mask at the size of the image that it was drawn on."
        )
    alignment = (alignments or {}).get(drawn_on) or _onto_first(acquisition, drawn_on, "gradients")
    whole = np.pad(mask[:top], ((0, height - top), (0, 0)))
    if mask.dtype == bool:
        return alignment.warp(whole)
    # Interpolating the numbers themselves would put class 1 between class 2 and the background.
    steps = [alignment.warp(whole > number) for number in range(max(int(whole.max()), 1))]
    return np.asarray(np.sum(steps, axis=0), np.uint8)


def _in_register(acquisition: Acquisition) -> bool:
    """Whether aligning the row's images would move no corner by a pixel, so that any of them can carry a mask."""
    height, width = acquisition.shape
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], float)
    try:
        alignments = align_acquisition(acquisition, acquisition.images).values()
    except InputError:
        return False
    return all(np.abs(transform_points(each.matrix, corners) - corners).max() < 1 for each in alignments)


def _onto_first(acquisition: Acquisition, modality: str, method: str) -> Alignment:
    row, fixed, moving = acquisition.row, acquisition.images[acquisition.first], acquisition.images[modality]
    if modality == acquisition.first:
        return Alignment(np.eye(3), acquisition.shape)
    if row.aligned:
        if (information_bar_top(fixed), fixed.shape[1]) != (information_bar_top(moving), moving.shape[1]):
            raise row.error(
                f"aligned is yes, but the {acquisition.first} and {modality} images differ in size. Empty that cell."
            )
        return Alignment(np.eye(3), acquisition.shape)
    landmarks_file = row.landmarks if modality == list(acquisition.images)[1] else None
    try:
        return align(fixed, moving, method=method, landmarks=read_landmarks(landmarks_file) if landmarks_file else None)
    except AlignmentError as error:
        source = f" by {landmarks_file.name}" if landmarks_file else ""
        raise AlignmentError(str(row.error(f"Aligning {modality} to {acquisition.first}{source}: {error}"))) from error
