"""The size of a pixel on the retina: worked out from what was given, checked, and never guessed."""

import math

import cv2
import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.fundus import fundus_field, information_bar_top
from monai_retina.modalities import Modality

_AXIAL_LENGTH_MM = (14.0, 40.0)
_UM_PER_DEGREE_AT_24_MM = 291.0
_SQUARE_WITHIN = 0.02
_UM_PER_INCH = 25_400
_PRINT_DPI = (72, 75, 90, 96, 100, 120, 144, 150, 180, 192, 200, 220, 240, 250, 300, 350, 360, 400, 500, 600)
_SCANNER_DPI = (720, 800, 1200, 2400, 4800)

SAME_WITHIN = 0.005
"""Two scales this close are one, rounded differently."""
_CONTRADICTORY_BEYOND = 0.05


def scale_from_degrees(px_per_degree: float, axial_length_mm: float) -> float:
    """µm per pixel, with retinal magnification in proportion to the eye's length."""
    low, high = _AXIAL_LENGTH_MM
    if not low <= axial_length_mm <= high:
        raise InputError(f"axial_length_mm is {axial_length_mm:g}, but eyes are {low:g} to {high:g} mm long. Check it.")
    if px_per_degree <= 0:
        raise InputError(f"px_per_degree is {px_per_degree:g}. It must be above 0.")
    return _UM_PER_DEGREE_AT_24_MM * (axial_length_mm / 24) / px_per_degree


def apart(one: float, other: float) -> float:
    """By what share the larger of two scales exceeds the smaller."""
    return max(one, other) / min(one, other) - 1 if min(one, other) > 0 else math.inf


def require_agreement(um_per_px: float, from_degrees: float) -> None:
    if um_per_px > 0 and apart(um_per_px, from_degrees) > _CONTRADICTORY_BEYOND:
        raise InputError(
            f"two scales disagree: `um_per_px` is {um_per_px:.4g}, but `px_per_degree` and `axial_length_mm` give "
            f"{from_degrees:.4g}. Correct or empty the wrong one."
        )


def real_spacing(sides: list[float], um_per_unit: float, placeholders: tuple[float, ...]) -> tuple[float, float] | None:
    """A header's two sides of a pixel in µm, unless they are a converter's placeholder or describe a print."""
    if len(sides) != 2 or not all(0 < side < math.inf for side in sides):
        return None
    if sides[0] == sides[1] and sides[0] in placeholders:
        return None
    if all(_is_print(side, um_per_unit) for side in sides):
        return None
    return sides[0] * um_per_unit, sides[1] * um_per_unit


def _is_print(side: float, um_per_unit: float) -> bool:
    """A spacing that instruments really have must match a dpi far more closely than one that they do not."""
    dpi = _UM_PER_INCH / (side * um_per_unit)
    return (
        any(apart(dpi, usual) < 2e-3 for usual in _PRINT_DPI)
        or any(apart(dpi, usual) < 5e-5 for usual in _SCANNER_DPI)
        or any(apart(1 / side, usual) < 5e-5 for usual in (72, 96, 150, 300, 600))  # Left in inches, as by ImageJ.
    )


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


def check_field(um_per_px: float, image: np.ndarray, name: str, modality: Modality) -> None:
    """Refuse a scale at which the image would show more retina, or less, than any such instrument does."""
    if modality.field_mm is None:
        return
    low, high = modality.field_mm
    across_px = max(information_bar_top(image), image.shape[1])
    if across_px * um_per_px > 1000 * high:  # Margins may be what makes it so wide.
        across_px = max(cv2.boundingRect(fundus_field(image).view(np.uint8))[2:]) or across_px
    across_mm = across_px * um_per_px / 1000
    if not low <= across_mm <= high:
        raise InputError(
            f"at a scale of {um_per_px:g} µm per pixel the {name} image's field is {across_mm:.3g} mm across, but "
            f"such fields are {low:g} to {high:g} mm. Give the right scale in `um_per_px`, or use the uncropped image."
        )
