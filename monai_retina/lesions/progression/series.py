"""Put the visits of one eye on one grid and one scale."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from monai_retina.alignment import AlignmentError, align
from monai_retina.alignment.geometry import resample_mask, scale_of, similarity, transform_points
from monai_retina.alignment.pairs import REMEDY
from monai_retina.files.row import USER

SCALE_FLAGGED = 0.025
SCALE_REPLACED = 0.05
LARGEST_GRID_PX = 2048


@dataclass(frozen=True, eq=False)
class Visit:
    """One visit, in the pixels of its first modality.

    Attributes:
        mask: The lesions, within `region`.
        region: What was imaged and analysed.
        modalities: The names of the visit's images, that of `image` first.
        source: Where the mask came from, in words.
        label_source: Whose the mask is, as in a manifest's column of that name.
        classes: Each pixel's class number, if there are classes.
        possible: Where the model that made the mask thought that there might be lesion.
        scale_source: Where `um_per_px` came from.
        flags: What in the visit's row and files needs a look.
    """

    id: str
    date: datetime.date
    image: np.ndarray
    mask: np.ndarray
    region: np.ndarray
    um_per_px: float | None = None
    modalities: tuple[str, ...] = ()
    source: str = ""
    classes: np.ndarray | None = None
    possible: np.ndarray | None = None
    scale_source: str = ""
    flags: tuple[str, ...] = ()
    label_source: str = USER


@dataclass(frozen=True, eq=False)
class Placed:
    """A visit in its series.

    Attributes:
        to_grid: The 3×3 map from the visit's pixels to the series' grid. `mask` and `region` lie on that grid.
        pixel_size: The side of one of the visit's pixels in the series' unit: mm, or else baseline pixels.
        registered_pixel_size: The same as the alignment has it, whatever scale the visit states.
    """

    visit: Visit
    to_grid: np.ndarray
    mask: np.ndarray
    region: np.ndarray
    pixel_size: float
    registered_pixel_size: float
    flags: list[str] = field(default_factory=list)

    @property
    def scale_source(self) -> str:
        """The visit's own, unless the alignment's scale took the place of that."""
        stated = self.visit.um_per_px
        return self.visit.scale_source if stated and self.pixel_size == stated / 1000 else "alignment"

    def own_pixels(self, on_grid: np.ndarray) -> np.ndarray:
        """Carry a mask back from the grid, so that areas are counted where they were drawn."""
        return resample_mask(on_grid, np.linalg.inv(self.to_grid), self.visit.mask.shape)

    def area(self, without: np.ndarray | None = None, *, registered: bool = False) -> float:
        """The lesion area in the series' unit, leaving out a part of the grid if one is given."""
        mask = self.visit.mask
        if without is not None and (without & self.mask).any():
            mask = mask & ~self.own_pixels(without)
        return np.count_nonzero(mask) * (self.registered_pixel_size if registered else self.pixel_size) ** 2


def register(visits: Sequence[Visit]) -> tuple[dict[Visit, np.ndarray], dict[Visit, str]]:
    """Return the largest group of visits that align, each with its map to the group's first, and the others' faults.

    `visits` come in order of date. Each in turn is tried as the baseline, so a bad first one spoils no other.
    """
    best: dict[Visit, np.ndarray] = {}
    faults: dict[Visit, str] = {}
    ungrouped = list(visits)
    while len(ungrouped) > len(best):
        group, refusals = _gather(ungrouped[0], visits)
        ungrouped = [visit for visit in ungrouped if visit not in group]
        if len(group) > len(best):
            best, faults = group, refusals
    ordered = [visit for visit in visits if visit in best]
    return {visit: np.linalg.inv(best[ordered[0]]) @ best[visit] for visit in ordered}, faults


def _gather(baseline: Visit, visits: Sequence[Visit]) -> tuple[dict[Visit, np.ndarray], dict[Visit, str]]:
    """Align each visit to the baseline. One that has changed too much may go through its nearest visit in time."""
    group, faults = {baseline: np.eye(3)}, {}
    for visit in visits:
        if visit is not baseline:
            try:
                group[visit] = align(baseline.image, visit.image).matrix
            except AlignmentError as error:
                faults[visit] = (
                    f"Left out. {str(error).removesuffix(REMEDY)}Check that it shows the eye of {baseline.id}."
                )
    for visit in list(faults):
        nearest = min(group, key=lambda other: abs(other.date - visit.date))
        if nearest is not baseline:
            try:
                group[visit] = group[nearest] @ align(nearest.image, visit.image).matrix
            except AlignmentError:
                continue
            del faults[visit]
    return group, faults


def place(to_baseline: dict[Visit, np.ndarray]) -> list[Placed]:
    """Lay the visits on a grid that holds all their fields, at the finest of their resolutions."""
    to_grid, shape = _grid(to_baseline)
    anchor = _trusted_scale(to_baseline)
    baseline_pixel = anchor[1] / 1000 if anchor else 1.0
    series = []
    for visit, matrix in to_baseline.items():
        registered = baseline_pixel * scale_of(matrix)
        size, flags = _pixel_size(visit, registered, anchor[0]) if anchor else (registered, [])
        if anchor and visit is anchor[0] and _is_disputed(anchor[1], to_baseline):
            flags.append("its stated scale is the series' reference, but no majority of visits bears it out: check it")
        mask, region = (resample_mask(each, to_grid @ matrix, shape) for each in (visit.mask, visit.region))
        series.append(Placed(visit, to_grid @ matrix, mask, region, size, registered, flags))
    return series


def _grid(to_baseline: dict[Visit, np.ndarray]) -> tuple[np.ndarray, tuple[int, int]]:
    corners = []
    for visit, matrix in to_baseline.items():
        x, y, width, height = cv2.boundingRect(visit.region.view(np.uint8))
        box = np.array([(0, 0), (width, 0), (0, height), (width, height)]) + np.array([x, y])
        corners.append(transform_points(matrix, box.astype(float)))
    low, high = np.floor(np.min(corners, axis=(0, 1))), np.ceil(np.max(corners, axis=(0, 1)))
    zoom = min(round(1 / min(map(scale_of, to_baseline.values()))), LARGEST_GRID_PX / max(high - low))
    width, height = np.ceil((high - low) * zoom).astype(int).tolist()
    return similarity(scale=zoom, shift=(zoom - 1) / 2 - zoom * low), (height, width)


def _trusted_scale(to_baseline: dict[Visit, np.ndarray]) -> tuple[Visit, float] | None:
    """The earliest visit whose stated scale most others bear out, and the µm per baseline pixel that it implies."""
    implied = _implied_scales(to_baseline)
    scales = np.array(list(implied.values()))
    return max(implied.items(), key=lambda item: np.sum(abs(scales / item[1] - 1) <= SCALE_FLAGGED), default=None)


def _is_disputed(scale: float, to_baseline: dict[Visit, np.ndarray]) -> bool:
    scales = np.array(list(_implied_scales(to_baseline).values()))
    return bool(np.mean(abs(scales / scale - 1) <= SCALE_FLAGGED) <= 0.5)


def _implied_scales(to_baseline: dict[Visit, np.ndarray]) -> dict[Visit, float]:
    return {visit: visit.um_per_px / scale_of(matrix) for visit, matrix in to_baseline.items() if visit.um_per_px}


def _pixel_size(visit: Visit, registered_mm: float, anchor: Visit) -> tuple[float, list[str]]:
    found = f"the alignment to {anchor.id} gives {1000 * registered_mm:.4g} µm/px"
    if visit.um_per_px is None:
        return registered_mm, [f"no scale is stated; {found}, which is used"]
    difference = abs(visit.um_per_px / 1000 / registered_mm - 1)
    contradiction = f"the stated scale of {visit.um_per_px:.4g} µm/px is contradicted: {found}"
    if difference > SCALE_REPLACED:
        return registered_mm, [f"{contradiction}, which is used"]
    remark = f"{contradiction}; the stated one is used, and the registered area uses the other"
    return visit.um_per_px / 1000, [remark] if difference > SCALE_FLAGGED else []
