"""One eye's rows of progression.csv and eyes.csv."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from monai_retina.evaluation.task import Cells
from monai_retina.files.row import CORRECTED, MODEL, USER
from monai_retina.lesions.measures import find_lesions, measure_lesions, perimeters_px
from monai_retina.lesions.progression.changes import Change, follow_changes, widen
from monai_retina.lesions.progression.growth import DAYS_PER_YEAR, Slope, find_spurts, slope_per_year
from monai_retina.lesions.progression.series import Placed, Visit, place, register

FIELD_FLAGGED = 0.01
FIELD_TOO_SMALL = 0.1
SHRINKAGE_FLAGGED = 0.1
MIXED_SOURCES = "corrected while other visits are unreviewed drafts, so that change counts as growth: review them too"


@dataclass(frozen=True)
class Progression:
    """What became of an eye.

    Attributes:
        changes: The visits that aligned, in order of date.
        visits: The cells of every visit by id, those that were left out among them.
        eye: The eye's own cells.
        scaled: Whether the series' unit is the mm. If not it is the baseline's pixel.
    """

    changes: list[Change]
    visits: dict[str, Cells]
    eye: Cells
    scaled: bool


def follow_eye(visits: Sequence[Visit]) -> Progression:
    """Align and measure one or more visits of an eye, given in any order."""
    return _follow(*_register(visits))


def follow_classes(visits: Sequence[Visit], count: int) -> list[Progression]:
    """Follow each of the classes 1 to `count` by itself, through one alignment."""
    to_baseline, faults = _register(visits)

    def only(visit: Visit, number: int) -> Visit:
        return replace(visit, mask=visit.mask & (visit.classes == number))

    return [
        _follow({only(visit, number): matrix for visit, matrix in to_baseline.items()}, faults)
        for number in range(1, count + 1)
    ]


def _register(visits: Sequence[Visit]) -> tuple[dict[Visit, np.ndarray], dict[Visit, str]]:
    return register(sorted(visits, key=lambda visit: (visit.date, visit.id)))


def _follow(to_baseline: dict[Visit, np.ndarray], faults: dict[Visit, str]) -> Progression:
    changes = list(follow_changes(place(to_baseline)))
    scaled = any(visit.um_per_px for visit in to_baseline)
    mm = 1.0 if scaled else math.nan  # the length of the series' unit
    dated = [change for change in changes if not change.repeat]
    used = _wide_enough([change.placed for change in dated])
    unshared = ~np.logical_and.reduce([placed.region for placed in used])
    spurts = _spurts(dated)
    flags = {now.placed: _flags(last.placed, now) for last, now in pairwise(dated)}
    has_drafts = any(placed.visit.label_source == MODEL for placed in used)
    cells: dict[str, Cells] = {visit.id: {"status": "failed", "message": fault} for visit, fault in faults.items()}
    for change in changes:
        placed = change.placed
        own = _visit_cells(change, mm)
        remarks = {
            "growth spurt": placed in spurts,
            MIXED_SOURCES: has_drafts and placed.visit.label_source == CORRECTED,
            "a lesion reaches the edge of the imaged field, so its area may be too small": own["lesions_at_edge"],
            "its field misses lesions, so growth is fitted without it": placed not in used and not change.repeat,
            "no other visit aligns with this one, so it may be the one at fault": faults and len(changes) == 1,
        }
        cells[placed.visit.id] = own | {
            "fitted_area_mm2": placed.area(unshared) * mm**2 if placed in used else math.nan,
            "growth_spurt": "yes" if placed in spurts else "no",
            "message": _same_date_message(placed.visit, list(to_baseline)),
            "flags": "; ".join([*_applying(remarks), *flags.get(placed, []), *placed.flags, *placed.visit.flags]),
        }
    return Progression(changes, cells, _growth_cells(used, unshared, mm) | _history_cells(dated, spurts, mm), scaled)


def _applying(remarks: Mapping[str, object]) -> list[str]:
    return [remark for remark, applies in remarks.items() if applies]


def _wide_enough(series: list[Placed]) -> list[Placed]:
    """Growth is fitted on the retina that all visits share, so a few narrow fields must not hide lesions."""
    ever = np.logical_or.reduce([placed.mask for placed in series])
    most_missed = FIELD_TOO_SMALL * np.count_nonzero(ever)
    wide = [placed for placed in series if np.count_nonzero(ever & ~placed.region) <= most_missed]
    return wide if len(wide) >= max(2, len(series) / 2) else series


def _spurts(dated: Sequence[Change]) -> list[Placed]:
    """A leap where the modality or the source of the masks changes is not counted."""
    steps = [(last.placed.visit, now) for last, now in pairwise(dated)]
    found = find_spurts(
        np.array([(now.placed.visit.date - last.date).days for last, now in steps]),
        np.array([now.rate_per_day for _, now in steps]),
        np.array([now.placed.area() for _, now in steps]),
    )
    return [
        now.placed
        for (last, now), is_spurt in zip(steps, found, strict=True)
        if is_spurt and not _method_changes(last, now.placed.visit)
    ]


def _method_changes(last: Visit, now: Visit) -> list[str]:
    pairs = {
        "modality": (" + ".join(last.modalities), " + ".join(now.modalities)),
    }
    sources = {last.label_source, now.label_source}
    if USER in sources:
        pairs["mask source"] = (last.source, now.source)
    if sources == {MODEL, CORRECTED} or (sources == {MODEL, USER} and last.source == now.source):
        pairs["label source"] = (last.label_source, now.label_source)
    return [f"the {name} changed from {old} to {new}" for name, (old, new) in pairs.items() if old != new]


def _flags(last: Placed, now: Change) -> list[str]:
    lost = -now.rate_per_day * (now.placed.visit.date - last.visit.date).days
    cut = now.unmatched_share > FIELD_FLAGGED
    flags = {
        "the imaged field changed and cuts a lesion, so the rate covers only the retina that both visits show": cut,
        f"the lesions shrank since {last.visit.id}: check both masks": lost > SHRINKAGE_FLAGGED * last.area(),
    }
    return _method_changes(last.visit, now.placed.visit) + _applying(flags)


def _same_date_message(visit: Visit, visits: Sequence[Visit]) -> str:
    ids = [other.id for other in visits if other.date == visit.date]
    if len(ids) == 1:
        return ""
    return f"{' and '.join(ids)} have the same date, so only {ids[0]} counts for change. Correct a date or drop a row."


def _visit_cells(change: Change, mm: float) -> Cells:
    placed = change.placed
    um_per_px = 1000 * placed.pixel_size * mm
    measures, _ = measure_lesions(placed.visit.mask, placed.visit.region, um_per_px)
    return {
        "status": "ok",
        "area_mm2": placed.area() * mm**2,
        "cumulative_area_mm2": change.cumulative_area * mm**2,
        "new_area_mm2": change.new_area * mm**2,
        "rate_mm2_per_day": change.rate_per_day * mm**2,
        "new_lesions": change.new_lesions,
        **{name: measures[name] for name in ("lesions", "lesions_at_edge", "perimeter_mm", "area_px")},
        "registered_area_mm2": placed.area(registered=True) * mm**2,
        "um_per_px": um_per_px,
        "scale_source": "" if math.isnan(mm) else placed.scale_source,
        "modalities": " + ".join(placed.visit.modalities),
        "mask_source": placed.visit.source,
    }


def _growth_cells(used: Sequence[Placed], unshared: np.ndarray, mm: float) -> Cells:
    first, last = used[0], used[-1]
    days = np.array([(placed.visit.date - first.visit.date).days for placed in used], float)
    areas = np.array([placed.area(unshared) for placed in used])
    registered = np.array([placed.area(unshared, registered=True) for placed in used])
    growth = slope_per_year(days, areas * mm**2)
    perimeter = (_free_perimeter(first, unshared) + _free_perimeter(last, unshared)) / 2
    ends = [0, -1] if len(used) > 1 else [0]
    return {
        "visits_used": len(used),
        "first_date": first.visit.date,
        "last_date": last.visit.date,
        "interval_years": days[-1] / DAYS_PER_YEAR,
        **_slope_cells("growth", "mm2", growth),
        **_slope_cells("sqrt_growth", "mm", slope_per_year(days, np.sqrt(areas) * mm)),
        **_slope_cells("perimeter_adjusted_growth", "mm", growth.over(perimeter)),
        "first_to_last_growth_mm2_per_year": slope_per_year(days[ends], areas[ends] * mm**2).value,
        "registered_growth_mm2_per_year": slope_per_year(days, registered * mm**2).value,
        "growth_px_per_year": slope_per_year(days, areas).value if math.isnan(mm) else math.nan,
        "first_area_mm2": areas[0] * mm**2,
        "last_area_mm2": areas[-1] * mm**2,
        "scale_source": "" if math.isnan(mm) else "; ".join(sorted({placed.scale_source for placed in used})),
        "label_source": "; ".join(sorted({placed.visit.label_source for placed in used})),
        "visit_ids": "; ".join(placed.visit.id for placed in used),
    }


def _slope_cells(name: str, unit: str, slope: Slope) -> Cells:
    parts = ("", "_ci_low", "_ci_high")
    return {f"{name}{part}_{unit}_per_year": value for part, value in zip(parts, slope, strict=True)}


def _free_perimeter(placed: Placed, unshared: np.ndarray) -> float:
    """The lesions' border within the shared field. Where the field's edge cuts a lesion, no growth can be seen.

    The cut belongs to the outlines of both the inner and the outer part, so their difference is free of it.
    """
    mask, outer = placed.visit.mask, widen(placed.own_pixels(unshared) | ~placed.visit.region, 1)
    outer[[0, -1]] = outer[:, [0, -1]] = True
    whole, inside, outside = (perimeters_px(find_lesions(part)).sum() for part in (mask, mask & ~outer, mask & outer))
    return float(whole + inside - outside) / 2 * placed.pixel_size


def _history_cells(dated: Sequence[Change], spurts: Sequence[Placed], mm: float) -> Cells:
    cells: Cells = {"spurt_dates": "; ".join(str(placed.visit.date) for placed in spurts)}
    if len(dated) > 1:
        peak = max(dated[1:], key=lambda change: change.rate_per_day)
        cells["new_lesions"] = int(sum(change.new_lesions for change in dated[1:]))
        cells["peak_rate_mm2_per_day"] = peak.rate_per_day * mm**2
        cells["peak_rate_date"] = peak.placed.visit.date
    return cells
