"""NIfTI files of one slice. The first axis is x."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from monai_retina.files.decoded import Frame, Pixels, Recorded, check_size
from monai_retina.files.scale import real_spacing

_UM_PER_UNIT = {"meter": 1e6, "mm": 1e3, "micron": 1.0, "unknown": 1e3}


def decode_nifti(path: Path) -> Pixels:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    axes = [axis for axis, size in enumerate(image.shape) if size != 1]
    axes = axes if len(axes) >= 2 else list(range(len(image.shape)))
    width, height, *others = (image.shape[axis] for axis in axes)
    check_size(path, height, width, frames=math.prod(others))
    values = np.asarray(image.dataobj).reshape(width, height).T
    if values.dtype.names:
        values = np.dstack([values[name] for name in values.dtype.names])
    is_placed = (image.header["sform_code"] or image.header["qform_code"]) and axes[1] < 3
    return Pixels(values, frame=Frame(to_world=image.affine[:3, [*axes[:2], 3]] if is_placed else None))


def read_nifti_header(path: Path) -> Recorded:
    import nibabel

    image: Any = nibabel.load(path)
    header = image.header
    sides = [
        float(str(side)) for side, size in zip(header.get_zooms(), header.get_data_shape(), strict=True) if size > 1
    ]
    return Recorded(real_spacing(sides, _UM_PER_UNIT[header.get_xyzt_units()[0]], placeholders=(1.0,)), source="nifti")
