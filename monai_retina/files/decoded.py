"""What the reader of each image format returns, and the steps that they share."""

import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from monai_retina.errors import InputError

MAX_PIXELS = 400_000_000


class Frame(NamedTuple):
    """How a file's stored pixels lie.

    Attributes:
        turn: The EXIF or TIFF orientation, from 1 to 8. Viewers show 1 as it is stored.
        to_world: A NIfTI file's 3×3 map from x, y, 1 to its world, if it states one.
    """

    turn: int = 1
    to_world: np.ndarray | None = None


class Pixels(NamedTuple):
    """A decoded image, as a viewer shows it.

    Attributes:
        values: (H, W), or (H, W, C) for grey + alpha, RGB or RGBA, in the file's own number type.
        inverted: Whether the file shows its stored 0 as white, so that its values and its look disagree.
        indices: What the file stores, if it shows that through a palette or inverted.
    """

    values: np.ndarray
    inverted: bool = False
    indices: np.ndarray | None = None
    frame: Frame = Frame()


class Recorded(NamedTuple):
    """A header's facts. `spacing_um` holds a pixel's two sides, and `source` names the format."""

    spacing_um: tuple[float, float] | None = None
    eye: str = ""
    date: datetime.date | None = None
    source: str = ""


def check_size(path: Path | str, height: int, width: int, *, frames: int) -> None:
    if frames > 1:
        raise InputError(f"{path} is a stack of {frames} images. Save the one that you mean as a file of its own.")
    if not height * width:
        raise InputError(f"{path} holds no pixels. Export it again.")
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{path} is {width} × {height} pixels; the limit is {MAX_PIXELS // 10**6} megapixels. Cut it into parts."
        )


def even_bit_depth(highest: float) -> int:
    """The smallest even bit depth, from 8 up, that holds a value."""
    bits = max(8, int(highest).bit_length())
    return bits + bits % 2


def through_palette(indices: np.ndarray, palette: np.ndarray) -> Pixels:
    """Look up (N, 3) or (N, 4) 8-bit colours. A palette that was never filled in leaves the indices as they are."""
    if not palette.any():
        return Pixels(indices)
    is_grey = palette.shape[1] == 3 and (palette == palette[:, :1]).all()
    colours = (palette[:, 0] if is_grey else palette).astype(np.uint8)
    is_imagej_inverting = np.array_equal(colours, np.arange(255, -1, -1))
    indices = indices.astype(np.uint8) if indices.dtype == bool else indices
    return Pixels(colours[indices], is_imagej_inverting, indices)


def white_is_zero(values: np.ndarray, bits: int) -> Pixels:
    if values.dtype == bool:
        return Pixels(~values, True, values)
    return Pixels((2**bits - 1 if values.dtype.kind == "u" else values.max()) - values, True, values)


def exif_frame(orientation: object) -> Frame:
    """Viewers pass over a value that the standard does not define."""
    return Frame(int(orientation)) if isinstance(orientation, int) and 1 <= orientation <= 8 else Frame()


def turned(values: np.ndarray, turn: int) -> np.ndarray:
    """Stored pixels as viewers show them under an EXIF orientation."""
    if turn >= 5:
        values = values.swapaxes(0, 1)
    rows, columns = -1 if turn in (3, 4, 7, 8) else 1, -1 if turn in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(values[::rows, ::columns])
