"""What changed at each visit. Retina that was not imaged is unknown, and so neither growth nor shrinkage."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.alignment.geometry import resample_mask
from monai_retina.lesions.measures import find_lesions
from monai_retina.lesions.progression.series import Placed

# A lesion this near an earlier one, as a share of the field's width, is that one: 4 px at 768², or about 45 µm.
SAME_LESION = 0.005
NOT_IMAGED, HEALTHY, OLD, NEW, FIRST_IMAGED, NOT_FOUND = range(6)


@dataclass(frozen=True)
class Change:
    """One visit against those before it. Areas are in the series' unit, and NaN where there is nothing to compare.

    Attributes:
        states: One of NOT_IMAGED ... NOT_FOUND for each pixel of the grid.
        repeat: Whether an earlier visit has the same date. A repeat is measured, but adds nothing to the history.
        cumulative_area: All that was ever lesion, as in Ometto et al. (2020).
        new_area: Lesion where earlier visits showed none, less what an outline merely shifted by.
        rate_per_day: The change in the visit's own area since the last, on the retina that both imaged.
        unmatched_share: The share of the two visits' lesions that only one of them imaged.
    """

    placed: Placed
    states: np.ndarray
    repeat: bool
    cumulative_area: float
    new_area: float = math.nan
    new_lesions: float = math.nan
    rate_per_day: float = math.nan
    unmatched_share: float = 0.0


def follow_changes(series: Sequence[Placed]) -> Iterator[Change]:
    """Compare each visit of a series, in order of date, with its past."""
    last = series[0]
    seen, imaged, cumulative = last.mask.copy(), last.region.copy(), last.area()
    yield Change(last, _states(last, seen, imaged), False, cumulative)
    known, later_votes = seen | _possible(last), sum(map(_vote, series[1:]), np.zeros(seen.shape, np.int16))
    for now in series[1:]:
        later_votes -= _vote(now)
        states = _states(now, seen, imaged)
        if now.visit.date == last.visit.date:
            yield Change(now, states, True, max(cumulative, now.area()))
            continue
        per_grid_px = now.area() / (np.count_nonzero(now.mask) or 1)
        cumulative = max(cumulative + np.count_nonzero(now.mask & ~seen) * per_grid_px, now.area())
        radius_px = _radius_px(now)
        before, after = last.area(~now.region), now.area(~last.region)
        both = last.area() + now.area()
        lasting = _lasting(now, later_votes)
        yield Change(
            now,
            states,
            False,
            cumulative,
            new_area=_new_area_px(now, states, radius_px) * per_grid_px,
            new_lesions=_count_new_lesions(now, known | ~imaged | (now.mask & ~lasting), radius_px),
            rate_per_day=(after - before) / (now.visit.date - last.visit.date).days,
            unmatched_share=1 - (before + after) / both if both else 0.0,
        )
        seen |= now.mask
        known |= lasting | _possible(now)
        imaged |= now.region
        last = now


def widen(mask: np.ndarray, radius_px: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)
    return cv2.dilate(mask.view(np.uint8), disc, borderType=cv2.BORDER_REPLICATE).view(bool)


def _possible(placed: Placed) -> np.ndarray:
    """What a model nearly outlined. If it does so at a later visit, the lesion is not known to be new."""
    if placed.visit.possible is None:
        return np.zeros_like(placed.mask)
    return resample_mask(placed.visit.possible & ~placed.visit.mask, placed.to_grid, placed.mask.shape)


def _states(now: Placed, seen: np.ndarray, imaged: np.ndarray) -> np.ndarray:
    states = now.region.astype(np.uint8)
    states[now.region & seen] = NOT_FOUND
    states[now.mask] = NEW
    states[now.mask & ~imaged] = FIRST_IMAGED
    states[now.mask & seen] = OLD
    return states


def _new_area_px(now: Placed, states: np.ndarray, radius_px: int) -> int:
    """Jitter adds a sliver to one side of a lesion and takes one from the other, so each lesion's gain is net."""
    labels = find_lesions(widen(now.mask, radius_px)).labels
    gained, lost = (np.bincount(labels[states == state], minlength=labels.max() + 1) for state in (NEW, NOT_FOUND))
    return int(np.maximum(gained - lost, 0).sum())


def _radius_px(visit: Placed) -> int:
    return max(2, round(SAME_LESION * math.sqrt(np.count_nonzero(visit.region))))


def _vote(visit: Placed) -> np.ndarray:
    """1 on and near a visit's lesions, -1 on its other retina, and 0 where it did not look."""
    return np.where(widen(visit.mask, _radius_px(visit)), np.int16(1), -visit.region.astype(np.int16))


def _lasting(now: Placed, later_votes: np.ndarray) -> np.ndarray:
    """A visit's lesions, less those that most later visits looked for in vain: atrophy does not heal."""
    lesions = find_lesions(now.mask)
    return np.concatenate([[False], lesions.touching(later_votes >= 0)])[lesions.labels]


def _count_new_lesions(now: Placed, seen_or_unknown: np.ndarray, radius_px: int) -> int:
    """Lesions that lie clear of every earlier one, on retina that was imaged before."""
    near = now.own_pixels(widen(seen_or_unknown, radius_px) | ~now.region)
    return int(np.count_nonzero(~find_lesions(now.visit.mask).touching(near)))
