"""The size of a pixel on the retina: worked out from what was given, checked, and never guessed."""

import math

from monai_retina.errors import InputError
from monai_retina.modalities import Modality

_AXIAL_LENGTH_MM = (14.0, 40.0)
_UM_PER_DEGREE_AT_24_MM = 291.0
_SQUARE_WITHIN = 0.02


def scale_from_degrees(px_per_degree: float, axial_length_mm: float) -> float:
    """µm per pixel, with retinal magnification in proportion to the eye's length."""
    low, high = _AXIAL_LENGTH_MM
    if not low <= axial_length_mm <= high:
        raise InputError(f"axial_length_mm is {axial_length_mm:g}, but eyes are {low:g} to {high:g} mm long. Check it.")
    if px_per_degree <= 0:
        raise InputError(f"px_per_degree is {px_per_degree:g}. It must be above 0.")
    return _UM_PER_DEGREE_AT_24_MM * (axial_length_mm / 24) / px_per_degree


def scale_from_spacing(spacing_um: tuple[float, float]) -> float:
    """The side of the square with a pixel's area. Lengths need pixels that are all but square."""
    side = round(math.sqrt(math.prod(spacing_um)), 9)
    if max(spacing_um) / min(spacing_um) > 1 + _SQUARE_WITHIN:
        raise InputError(
            f"its pixels are not square ({spacing_um[0]:g} × {spacing_um[1]:g} µm). Resample it to square pixels. "
            f"Or put {side:.6g} in `um_per_px`, which makes areas right but not lengths."
        )
    return side


def check_scale(um_per_px: float, name: str, modality: Modality) -> None:
    low, high = modality.um_per_px
    if not low <= um_per_px <= high:
        hint = f" If that is in mm, write {um_per_px * 1000:g}." if low <= um_per_px * 1000 <= high else ""
        raise InputError(
            f"a scale of {um_per_px:g} µm per pixel is implausible for {name} images, which have {low:g} to "
            f"{high:g}. Give `um_per_px` in micrometres.{hint}"
        )
