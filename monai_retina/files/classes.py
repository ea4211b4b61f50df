"""Labels of several classes: their names, and masks that hold their numbers. Class n has the nth name, from 1."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.decoded import Pixels
from monai_retina.files.formats import decode
from monai_retina.files.images import as_mask, split_alpha
from monai_retina.files.output import atomic_path

CLASS_COLOURS = (
    (255, 215, 1),
    (41, 171, 255),
    (255, 105, 181),
    (1, 201, 141),
    (255, 131, 41),
    (191, 255, 91),
    (151, 91, 51),
    (201, 201, 255),
)
"""The palette of a mask, and the colours of overlays."""


def parse_classes(value: Any) -> tuple[str, ...]:
    """Names from a list, or from text that parts them by commas or semicolons."""
    if isinstance(value, str):
        value = [name.strip(" '\"") for name in re.split("[,;]", value.strip("[]"))] if value.strip("[] ") else []
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise InputError(f"classes must be a list of names, as in ['cone','rod'], not {value!r}.")
    names = tuple(name.strip() for name in value)
    if len(names) > len(CLASS_COLOURS):
        raise InputError(f"there are {len(names)} classes, and the limit is {len(CLASS_COLOURS)}. Merge some.")
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(f"classes names one twice: {', '.join(names)}.")
    for name in names:
        if not re.fullmatch(r"[^\W\d_][^,;'\"\[\]#]*", name):
            raise InputError(f"{name!r} cannot name a class. Start with a letter, and use none of , ; ' \" [ ] #.")
    return names


def read_class_mask(path: Path, classes: Sequence[str]) -> np.ndarray:
    """Read a mask file as `as_class_mask` converts it."""
    return as_class_mask(path, decode(Path(path)), classes)


def as_class_mask(path: Path, pixels: Pixels, classes: Sequence[str]) -> np.ndarray:
    """Each pixel's class number as uint8, with 0 for none: from grey values, palette indices or our colours."""
    if pixels.inverted and len(classes) == 1:
        return as_mask(path, pixels).astype(np.uint8)
    values, alpha = split_alpha(pixels.values)
    shown, stored = _by_colour(values) if values.ndim == 3 else values, pixels.indices
    painted = alpha > 0 if alpha is not None and alpha.any() else True
    # An editor may reorder a palette, so what the file shows comes before its indices. Inverting changes no number.
    for numbers in (stored,) if pixels.inverted else (shown, stored):
        if numbers is not None and np.isin(numbers * painted, range(len(classes) + 1)).all():
            return (numbers * painted).astype(np.uint8)
    if len(classes) == 1:
        return as_mask(path, pixels).astype(np.uint8)
    legend = ", ".join(f"{number} for {name}" for number, name in enumerate(classes, 1))
    held = "colours" if values.ndim == 3 else f"the values {', '.join(f'{v:g}' for v in np.unique(values)[:8])}"
    raise InputError(f"{path} holds {held}, which are not class numbers. Save it with 0 for none, {legend}.")


def _by_colour(rgb: np.ndarray) -> np.ndarray:
    """Class numbers by our palette, and -1 for any other colour."""
    numbers = np.where(rgb.any(axis=2), -1, 0).astype(np.int8)
    for number, colour in enumerate(CLASS_COLOURS, 1):
        numbers[(rgb == colour).all(axis=2)] = number
    return numbers


def write_class_mask(path: Path, numbers: np.ndarray) -> None:
    """Write a PNG that holds the numbers, and whose palette shows them in colour."""
    from PIL import Image

    image = Image.fromarray(numbers.astype(np.uint8))
    image.putpalette([level for colour in ((0, 0, 0), *CLASS_COLOURS) for level in colour])
    with atomic_path(path) as partial:
        image.save(partial, bits=8)
