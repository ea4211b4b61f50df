"""Images and masks as arrays of (row, column), whichever format held them."""

import hashlib
import math
from pathlib import Path

import cv2
import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.decoded import Pixels, even_bit_depth
from monai_retina.files.formats import decode
from monai_retina.files.output import write_bytes

_BORDER_MAJORITY = 0.75


def read_image(path: Path, *, color: bool = False) -> np.ndarray:
    """Read an image file as `from_stored` converts it."""
    return from_stored(decode(Path(path)).values, color=color)


def from_stored(values: np.ndarray, *, color: bool = False) -> np.ndarray:
    """Convert grey, RGB or either with alpha to float32 in 0..1: (H, W), or (H, W, 3) RGB with `color`.

    Black stays exactly 0, and transparent or NaN pixels become black.
    """
    values, alpha = split_alpha(values)
    if alpha is not None and alpha.any():
        values = _blacken(values, alpha == 0)
    image = to_unit_range(values)
    if image.ndim == 3 and not color:
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).clip(max=1)
    return np.dstack([image] * 3) if color and image.ndim == 2 else image


def to_unit_range(values: np.ndarray) -> np.ndarray:
    """Scale stored values to float32 in 0..1.

    Whole numbers are divided by the top of the smallest even bit depth, from 8 up, that holds them, so 12-bit
    data in a 16-bit file is not left dark. Fractions are scaled only if they leave 0..1.
    """
    image = values.astype(np.float32, order="C")
    low, high = float(image.min()), float(image.max())
    if not math.isfinite(high - low):
        np.nan_to_num(image, copy=False, posinf=0, neginf=0)
        low, high = float(image.min()), float(image.max())
    if low < 0:
        # In signed data 0 is a mid grey, except where it fills an area: a montage's margin.
        margin = cv2.morphologyEx((image == 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        image -= low
        image[margin > 0] = 0
        top = high - low or 1
    elif values.dtype.kind in "ui" or (high > 1 and (image == np.rint(image)).all()):
        top = 2.0 ** even_bit_depth(high) - 1
    else:
        top = max(high, 1)
    image /= top
    return image


def is_negative(image: np.ndarray) -> bool:
    """Whether a grey image shows dark spots on a bright ground, rather than bright ones on a dark ground."""
    detail = cv2.GaussianBlur(image, (0, 0), 0.7) - cv2.GaussianBlur(image, (0, 0), 4)
    if not detail.any():
        return False
    low, middle, high = np.percentile(detail[detail != 0], (2, 50, 98))
    return bool(middle - low > high - middle)


def read_mask(path: Path) -> np.ndarray:
    """Read a mask file as `as_mask` converts it."""
    return as_mask(path, decode(Path(path)))


def as_mask(path: Path, pixels: Pixels) -> np.ndarray:
    """Convert a mask of two values to bool (H, W), true where it is not black or not transparent.

    Where black does not settle it (two colours, or ImageJ's inverted scale), the value that fills the image's
    border is the background.
    """
    values, inverted = _painted(*split_alpha(pixels.values)), pixels.inverted
    if values.dtype.kind == "f":
        values = np.nan_to_num(values)
    corner = values[0, 0]
    differs = _any_channel(values != corner)
    if not differs.any():
        if values.ndim == 3:
            raise InputError(f"{path} is one colour all over, so it may be full or empty. Save it white on black.")
        return np.full(differs.shape, bool(corner) and not inverted)
    other = values[np.unravel_index(differs.argmax(), differs.shape)]
    if (differs & _any_channel(values != other)).any():
        raise InputError(
            f"{path} has more than two values, so it is not a mask: it may be blurred by resizing or JPEG, or hold "
            "several classes. Threshold it to 0 and 255 and save it as PNG, or name its values in `classes`."
        )
    if not inverted and not (corner.any() and other.any()):
        return ~differs if corner.any() else differs
    share = np.concatenate([differs[0], differs[-1], differs[:, 0], differs[:, -1]]).mean()
    if max(share, 1 - share) < _BORDER_MAJORITY:
        raise InputError(f"{path} does not show which of its two values is the background. Save it white on black.")
    return differs if share < 0.5 else ~differs


def _painted(values: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """A layer over black. One colour on a transparent layer counts as paint even if it is black."""
    if alpha is None or alpha.all():
        return values
    if not alpha.any():  # Either nothing was painted, or the writer left the alpha channel unset.
        return alpha if (values == values[0, 0]).all() else values
    visible = values[alpha > 0]
    return alpha if (visible == visible[0]).all() else _blacken(values, alpha == 0)


def split_alpha(values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Separate any alpha channel, and reduce grey saved as RGB to grey."""
    if values.ndim == 2:
        return values, None
    alpha = values[..., -1] if values.shape[2] in (2, 4) else None
    grey = values.shape[2] < 3 or all(np.array_equal(values[..., 0], values[..., channel]) for channel in (1, 2))
    return values[..., 0] if grey else values[..., :3], alpha


def _blacken(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    values = values.copy()
    values[where] = 0
    return values


def _any_channel(flags: np.ndarray) -> np.ndarray:
    return flags if flags.ndim == 2 else flags[..., 0] | flags[..., 1] | flags[..., 2]


def write_image(path: Path, image: np.ndarray) -> None:
    """Write uint8, uint16 or bool (as 0 and 255), grey or RGB, in the format that the suffix names."""
    if image.dtype == bool:
        image = image.astype(np.uint8) * 255
    if image.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"An image to write must be uint8, uint16 or bool, not {image.dtype}.")
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    encoded, content = cv2.imencode(Path(path).suffix, stored)
    if not encoded:
        raise InputError(f"Could not write {path}: that format does not hold an image of shape {image.shape}.")
    write_bytes(path, content.tobytes())


def image_hash(image: np.ndarray) -> str:
    """A fingerprint of what `read_image` returned, the same whichever lossless format held the pixels."""
    digest = hashlib.sha256(str(image.shape).encode())
    for start in range(0, len(image), 256):
        digest.update(np.rint(image[start : start + 256] * np.float32(65535)).astype("<u2").tobytes())
    return digest.hexdigest()
