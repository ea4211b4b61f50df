"""Acquisitions from arrays in memory, converted and checked as files are."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from monai_retina.errors import InputError
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.columns import in_modality_order
from monai_retina.files.decoded import check_size
from monai_retina.files.images import from_stored
from monai_retina.files.row import Row
from monai_retina.files.scale import check_field, check_scale
from monai_retina.modalities import Modality


def acquisition_from_arrays(
    images: Mapping[str, ArrayLike | None],
    um_per_px: float | None = None,
    *,
    aligned: bool = False,
    facts: Mapping[str, Modality] | None = None,
) -> Acquisition:
    """Take (H, W), (H, W, 3) RGB or (H, W, 4) RGBA arrays by modality, leaving them unchanged. None is missing."""
    modalities = in_modality_order(name for name, image in images.items() if image is not None)
    if not modalities:
        raise InputError(f"No image was given. Pass {' or '.join(images) or 'one'}.")
    row = Row("image", {}, aligned=aligned, um_per_px=um_per_px, facts=dict(facts or {}))
    if um_per_px is not None:
        check_scale(um_per_px, modalities[0], row.modality(modalities[0]))
    acquisition = Acquisition(row, {}, um_per_px)
    for name in modalities:
        acquisition.add_image(name, from_stored(_one_image(images[name], name), color=row.modality(name).color))
    if um_per_px is not None:
        check_field(um_per_px, acquisition.images[acquisition.first], acquisition.first, row.modality(modalities[0]))
    return acquisition


def _one_image(image: ArrayLike | None, modality: str) -> np.ndarray:
    values = np.asarray(image)
    if values.dtype.kind not in "buif":
        raise InputError(
            f"The {modality} image is a {type(image).__name__} of {values.dtype}. Pass an array of numbers."
        )
    if values.ndim == 3 and len(values) == 1:  # MONAI and torch put a single channel first.
        values = values[0]
    if values.ndim != 2 and not (values.ndim == 3 and values.shape[2] in (1, 3, 4)):
        raise InputError(
            f"The {modality} image has the shape {values.shape}. Pass one image, not a stack, "
            "as (rows, columns) or (rows, columns, 3)."
        )
    check_size(f"The {modality} image", *values.shape[:2], frames=1)
    return values
