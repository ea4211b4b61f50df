"""Laying what was drawn on an image onto that image, when either file is turned or mirrored."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.decoded import Frame, Pixels
from monai_retina.files.formats import decode
from monai_retina.files.row import STORED, UPRIGHT, Row


def view_error(what: str, image: Path) -> InputError:
    return InputError(
        f"{image} is turned by its EXIF orientation, which some tools apply and others, such as ImageJ, ignore, so "
        f"{what} could lie either way. In the column `exif_view`, put {UPRIGHT} if it belongs to the picture as photo "
        f"viewers show it, or {STORED} if to the unturned pixels."
    )


def require_view(row: Row, frames: dict[str, Frame], what: str, on: Iterable[str], *, own_turn: int = 1) -> None:
    """Refuse something given in the pixels of a turned image, unless it is turned alike or the row says which way."""
    for name in on:
        if name in frames and frames[name].turn not in (1, own_turn) and not row.exif_view:
            raise view_error(what, row.images[name])


def read_drawn(
    path: Path, row: Row, frames: dict[str, Frame], on: str, as_mask: Callable[[Pixels], np.ndarray]
) -> np.ndarray:
    """Read a mask that was drawn on the modality `on`, in the pixels that this image has in memory."""
    pixels = decode(path, upright=row.exif_view != STORED)
    require_view(row, frames, path.name, frames if row.aligned else [on], own_turn=pixels.frame.turn)
    mask, to_world = as_mask(pixels), pixels.frame.to_world
    if to_world is None or on not in frames:
        return mask
    return _onto(path, mask, to_world, frames[on].to_world)


def has_plain_axes(to_world: np.ndarray) -> bool:
    """Whether x and y run as a picture's do in a file from ITK (both backwards) or from nibabel (both forwards)."""
    along = np.abs(to_world[:, :2]).argmax(axis=0)
    return bool(along[0] < along[1] and to_world[along[0], 0] * to_world[along[1], 1] > 0)


def _onto(path: Path, mask: np.ndarray, own: np.ndarray, image: np.ndarray | None) -> np.ndarray:
    """Reorder a NIfTI mask's axes as its image's are."""
    if image is None:
        if has_plain_axes(own) and np.abs(own[:2, 2]).max() < np.abs(own[:, :2]).max():
            return mask
        raise InputError(
            f"{path} has reversed, swapped or shifted axes, and its image records none to lay it by. "
            "Save the mask as PNG, as it lies on the image."
        )
    to_image = np.linalg.pinv(image[:, :2]) @ np.column_stack([own[:, :2], own[:, 2] - image[:, 2]])
    steps, start = to_image[:, :2], to_image[:, 2]
    if (np.diag(steps) > np.abs(steps[[0, 1], [1, 0]])).all():
        return mask
    # Reversed, it must start at the image's far side.
    far = np.maximum(-steps.round(), 0) @ (np.array(mask.shape[::-1]) - 1)
    if np.allclose(steps, steps.round(), atol=0.01) and np.allclose(start, far, atol=0.5):
        mask = mask if steps.round()[0, 0] else mask.T
        columns, rows = np.sign(steps.sum(axis=1)).astype(int)
        return np.ascontiguousarray(mask[::rows, ::columns])
    if np.array_equal(own[:2], np.eye(2, 3)):  # The identity is what a script writes for want of the image's affine.
        return mask
    raise InputError(
        f"{path} runs another way than its image, and their affines do not put it on that image. "
        "Save it with the image's affine."
    )
