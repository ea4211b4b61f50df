"""Area, shape and position of atrophic lesions."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.ratios import pixel_area_mm2, ratio

SINGLE_COLUMNS = (
    "lesion",
    "x",
    "y",
    "area_px",
    "area_mm2",
    "perimeter_mm",
    "circularity",
    "foveal_distance_mm",
    "at_edge",
)


@dataclass(frozen=True)
class Components:
    """A mask's 8-connected lesions. `labels` is 0 outside them, and lesion n has entry n - 1 in the other arrays."""

    labels: np.ndarray
    area_px: np.ndarray
    centres: np.ndarray

    def touching(self, mask: np.ndarray) -> np.ndarray:
        """Say for each lesion whether it shares a pixel with the boolean `mask`."""
        return np.bincount(self.labels[mask], minlength=len(self.area_px) + 1)[1:] > 0


def find_lesions(mask: np.ndarray) -> Components:
    _, labels, stats, centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=8)
    return Components(labels, stats[1:, cv2.CC_STAT_AREA], centres[1:])


def drop_small_lesions(mask: np.ndarray, min_area_px: float) -> np.ndarray:
    lesions = find_lesions(mask)
    return np.append(False, lesions.area_px >= min_area_px)[lesions.labels]


def perimeters_px(lesions: Components) -> np.ndarray:
    """Return each lesion's perimeter, spared islands included, by Crofton's formula in four directions.

    The formula counts how often rows, columns and diagonals cross the outline. Adding up pixel edges instead
    would overstate a circle by 27% at any resolution.
    """
    labels = np.pad(lesions.labels, 1)
    neighbours = [
        (labels[:, 1:], labels[:, :-1], 1.0),
        (labels[1:], labels[:-1], 1.0),
        (labels[1:, 1:], labels[:-1, :-1], math.sqrt(0.5)),
        (labels[1:, :-1], labels[:-1, 1:], math.sqrt(0.5)),
    ]
    crossings = np.zeros(len(lesions.area_px) + 1)
    for one, other, line_spacing in neighbours:
        outline = one != other  # two lesions never touch, so one of the pair is 0
        crossings += line_spacing * np.bincount(one[outline] + other[outline], minlength=len(crossings))
    return crossings[1:] * math.pi / 8


def measure_lesions(
    mask: np.ndarray, region: np.ndarray, um_per_px: float | None, *, fovea: tuple[float, float] | None = None
) -> tuple[dict[str, float], list[dict[str, float]]]:
    """Return the measures of all lesions together, and those of each, largest first.

    Only what lies in the boolean `region` is measured. `fovea` is x, y. Undefined measures are NaN.
    """
    lesions = find_lesions(mask & region)
    perimeters, distances = perimeters_px(lesions), _foveal_distances_px(lesions, region, fovea)
    at_edge = lesions.touching(_rim(region))
    mm2 = pixel_area_mm2(um_per_px)

    def describe(chosen: slice) -> dict[str, float]:
        area_px, perimeter_px = int(lesions.area_px[chosen].sum()), float(perimeters[chosen].sum())
        return {
            "area_px": area_px,
            "area_mm2": area_px * mm2,
            "sqrt_area_mm": math.sqrt(area_px * mm2),
            "perimeter_mm": perimeter_px * math.sqrt(mm2),
            "circularity": ratio(4 * math.pi * area_px, perimeter_px**2),
            "foveal_distance_mm": min(distances[chosen].tolist(), default=math.nan) * math.sqrt(mm2),
        }

    region_px = int(np.count_nonzero(region))
    together = describe(slice(None)) | {
        "lesions": len(at_edge),
        "lesions_at_edge": int(at_edge.sum()),
        "region_px": region_px,
        "region_mm2": region_px * mm2,
    }
    singles = [
        {"lesion": rank, "x": float(lesions.centres[index, 0]), "y": float(lesions.centres[index, 1])}
        | describe(slice(index, index + 1))
        | {"at_edge": int(at_edge[index])}
        for rank, index in enumerate(np.argsort(-lesions.area_px, kind="stable"), start=1)
    ]
    return together, singles


def _rim(region: np.ndarray) -> np.ndarray:
    """Return the region's outermost pixels, those on the image's edge included."""
    square = np.ones((3, 3), np.uint8)
    core = cv2.erode(region.astype(np.uint8), square, borderType=cv2.BORDER_CONSTANT, borderValue=[0])
    return region & (core == 0)


def _foveal_distances_px(lesions: Components, region: np.ndarray, fovea: tuple[float, float] | None) -> np.ndarray:
    """Return each lesion's distance from the fovea: NaN if that was not analysed, since it might be covered."""
    unknown = np.full(len(lesions.area_px), np.nan)
    if fovea is None:
        return unknown
    column, row = (math.floor(value + 0.5) for value in fovea)
    if not (0 <= row < region.shape[0] and 0 <= column < region.shape[1] and region[row, column]):
        return unknown
    rows, columns = np.nonzero(_rim(lesions.labels > 0))
    distances = np.full(len(lesions.area_px) + 1, np.inf)
    np.minimum.at(distances, lesions.labels[rows, columns], np.hypot(columns - fovea[0], rows - fovea[1]))
    distances[lesions.labels[row, column]] = 0
    return distances[1:]
