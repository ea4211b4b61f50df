"""What a person has added to a draft where the model did not look."""

from collections.abc import Sequence

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.classes import read_class_mask
from monai_retina.files.images import read_mask
from monai_retina.files.label_sources import draft_of, is_new
from monai_retina.files.points import Marks, is_points_name, read_marks
from monai_retina.files.row import CORRECTED, USER, Row

REGION_ENDING = "_region.png"
ADDED_OUTSIDE = "marks added outside the analysed or gradable region, left out of the densities"


def take_in_additions(row: Row, roi: np.ndarray | None) -> tuple[np.ndarray | None, list[str]]:
    """Return the row's roi, widened by any paint that was added outside the model's region, and remarks on that.

    Points have no area to widen it by, so those outside it or the gradable map get only the remark.
    """
    if row.label is None or row.label_source not in (CORRECTED, USER):
        return roi, []
    try:
        if is_points_name(row.label.name):
            return roi, _remarks_on_points(row, roi)
        if roi is None or row.roi != row.label.with_name(row.id + REGION_ENDING):
            return roi, []
        paths = [path for path in (row.label, draft_of(row.label)) if path == row.label or path.exists()]
        paint, *draft = (read_class_mask(path, row.classes) > 0 if row.classes else read_mask(path) for path in paths)
    except InputError:  # Reading the label says what is wrong with it.
        return roi, []
    if any(mask.shape != roi.shape for mask in (paint, *draft)):
        return roi, []
    added = paint & ~np.logical_or.reduce([roi, *draft])
    if not added.any():
        return roi, []
    return roi | added, [f"{added.sum():,} px were painted outside the model's region, which is widened to hold them"]


def _remarks_on_points(row: Row, roi: np.ndarray | None) -> list[str]:
    assert row.label is not None
    limits = [mask for mask in (roi, read_mask(row.gradable) if row.gradable else None) if mask is not None]
    if not limits or not draft_of(row.label).exists():
        return []
    marks, draft = (
        read_marks(path, origin=row.origin, classes=row.classes) for path in (row.label, draft_of(row.label))
    )
    return remarks_on_added(marks, draft, limits)


def remarks_on_added(marks: Marks, draft: Marks, limits: Sequence[np.ndarray]) -> list[str]:
    """A remark on the marks that the draft lacks and that lie outside any of these masks, if there are some."""
    x, y = np.rint(marks.points[is_new(marks, draft)]).astype(int).T
    within = [mask[y.clip(0, mask.shape[0] - 1), x.clip(0, mask.shape[1] - 1)] for mask in limits]
    outside = np.count_nonzero(~np.logical_and.reduce(within))
    return [f"{ADDED_OUTSIDE}: {outside:,}"] if outside else []
