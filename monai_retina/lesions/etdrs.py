"""Lesion area in the nine sectors of the ETDRS grid."""

import math

import numpy as np

from monai_retina.ratios import pixel_area_mm2

RADII_UM = (500, 1500, 3000)
SIDES = ("superior", "nasal", "inferior", "temporal")
COLUMNS = ("etdrs_centre_mm2", *(f"etdrs_{ring}_{side}_mm2" for ring in ("inner", "outer") for side in SIDES))


def sector_areas(
    mask: np.ndarray, region: np.ndarray, um_per_px: float | None, *, fovea: tuple[float, float] | None, eye: str
) -> dict[str, float]:
    """Return the lesion area in each sector, in mm².

    A sector that is not wholly inside the boolean `region` is NaN, since it may hold lesion that nobody saw.
    So is every sector without a scale or the x, y `fovea`, and so are the nasal and temporal ones without
    `eye` ("OD" or "OS"). Nasal is the image's right in a right eye.
    """
    if fovea is None or not um_per_px:
        return dict.fromkeys(COLUMNS, math.nan)
    # One unseen pixel all round reveals the sectors that run off the image.
    mask, region = np.pad(mask, 1), np.pad(region, 1)
    x_um = (np.arange(mask.shape[1]) - 1 - fovea[0]) * um_per_px
    y_um = (np.arange(mask.shape[0]) - 1 - fovea[1]) * um_per_px
    near_x, near_y = np.abs(x_um) < RADII_UM[-1], np.abs(y_um) < RADII_UM[-1]
    window = np.ix_(near_y, near_x)
    sectors = _sector_numbers(x_um[near_x] * (-1 if eye == "OS" else 1), y_um[near_y, None])
    lesion, seen, unseen = (
        np.bincount(sectors[pixels[window]], minlength=len(COLUMNS)) for pixels in (mask, region, ~region)
    )
    areas = {}
    for number, column in enumerate(COLUMNS):
        named = eye or not ("nasal" in column or "temporal" in column)
        known = named and seen[number] and not unseen[number]
        areas[column] = int(lesion[number]) * pixel_area_mm2(um_per_px) if known else math.nan
    return areas


def _sector_numbers(nasal_um: np.ndarray, down_um: np.ndarray) -> np.ndarray:
    """Return each pixel's index into COLUMNS, or a higher number beyond the grid."""
    squared = nasal_um**2 + down_um**2
    ring = sum(squared >= radius**2 for radius in RADII_UM)
    # The slight turn gives each quadrant one of the two diagonals that it borders.
    quadrant = np.floor(np.arctan2(nasal_um, -down_um) / (np.pi / 2) + 0.5 + 1e-9).astype(int) % 4
    return np.where(ring == 0, 0, 4 * ring - 3 + quadrant)
