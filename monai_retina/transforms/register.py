"""Keeping a dictionary's maps in register with its `image`, whichever of them a MONAI transform has moved.

A flip, crop or zoom of `image` alone would else leave its label behind, or put the result in the wrong place, and
nothing would show it. MONAI records each such move in the tensor's affine.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from monai.data import MetaTensor

from monai_retina.data.case import Data, case_of
from monai_retina.errors import SettingError

BOOLEAN_KEYS = ("valid", "mask", "roi")
_FOLLOWERS = (*BOOLEAN_KEYS, "label", "pred")
_UNMOVED = np.eye(3)


def as_array(value: Any) -> np.ndarray:
    if isinstance(value, MetaTensor):
        value = value.as_tensor()
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else np.asarray(value)


def in_register(data: Mapping[Any, Any]) -> Data:
    """A copy in which the masks, `label` and `pred` lie on `image`, and the case knows where that has moved."""
    data = dict(data)
    present = [key for key in ("image", *_FOLLOWERS) if data.get(key) is not None]
    if "image" not in present or not any(isinstance(data[key], MetaTensor) for key in present):
        return data
    places = {key: _placement(data[key]) for key in present}
    moved, shape = places["image"], data["image"].shape[1:]
    # A pad or a crop at the far end changes no affine.
    resized = "valid" in data and data["valid"].shape[1:] != shape
    for key in present:
        values = as_array(data[key])
        if values.shape[1:] != shape or not np.array_equal(places[key], moved):
            values = resample(values, np.linalg.inv(places[key]) @ moved, shape)
        if key in BOOLEAN_KEYS:
            values = values if values.dtype == bool else values > 0.5
        data[key] = torch.from_numpy(values) if isinstance(data[key], torch.Tensor) else values
    if "case" in data and (resized or not np.array_equal(moved, _UNMOVED)):
        case = case_of(data)
        data["case"] = replace(case, moved=moved if case.moved is None else case.moved @ moved).wrapped()
    return data


def resample(planes: np.ndarray, sources: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Planes (C, H, W) as float32 of `shape`. The 3×3 `sources` gives each new x, y its old. Beyond them lies 0."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = (shape[1], shape[0])
    return np.stack([cv2.warpAffine(plane.astype(np.float32), sources[:2], size, flags=flags) for plane in planes])


def _placement(value: Any) -> np.ndarray:
    """MONAI's map from a tensor's rows and columns to those that it started with, in our order of x and y."""
    if not isinstance(value, MetaTensor):
        return _UNMOVED
    if any(step.get("class") == "Transposed" for step in value.applied_operations):
        raise SettingError("Transposed keeps no affine, so results could not be put back. Use Rotate90d and Flipd.")
    order = [1, 0, -1]
    return value.affine.numpy()[order][:, order]
