"""Align one fundus image to another, or refuse."""

from dataclasses import replace

import numpy as np

from monai_retina.alignment.blocks import Fit, judge, refine
from monai_retina.alignment.geometry import fit_affine
from monai_retina.alignment.intensity import match_intensities
from monai_retina.alignment.landmarks import Spline, landmark_fault
from monai_retina.alignment.orientation import View
from monai_retina.alignment.search import guesses
from monai_retina.alignment.transform import Alignment
from monai_retina.errors import InputError

METHODS = ("gradients", "intensity")
CONVINCING_SHARE = 0.5
REMEDY = "Check that both show the same eye, or place four or more landmarks."


class AlignmentError(InputError):
    """No alignment that can be trusted was found."""


def align(
    fixed: np.ndarray,
    moving: np.ndarray,
    *,
    method: str = "gradients",
    landmarks: tuple[np.ndarray, np.ndarray] | None = None,
) -> Alignment:
    """Find the map that brings `moving` onto `fixed`. The same images always give the same answer.

    Args:
        fixed: (H, W) or (H, W, 3), from 0 to 1.
        moving: Likewise. Its size, field of view and modality may differ.
        method: `gradients`, or `intensity` for the method of Ometto et al. (2020). One test judges both.
        landmarks: Fixed and moving (N, 2) x, y points. Four or more give a smooth local warp instead.

    Raises:
        AlignmentError: The images do not bear out any fit, or the landmarks contradict each other.
    """
    if method not in METHODS:
        raise InputError(f"There is no alignment method {method!r}. Choose {' or '.join(METHODS)}.")
    if landmarks is not None:
        return _through_landmarks(fixed, moving, Spline(*(np.asarray(points, float) for points in landmarks)))
    fixed_view, moving_view = View.of(fixed), View.of(moving)
    if fixed_view is None or moving_view is None:
        name = "fixed" if fixed_view is None else "moving"
        raise AlignmentError(f"The images do not align: the {name} one is blank or tiny. Export it again.")
    matrix, fit = (_by_gradients if method == "gradients" else _by_intensity)(fixed_view, moving_view)
    if fit.fault:
        raise AlignmentError(f"The images do not align: {fit.fault}. {REMEDY}")
    return Alignment(np.linalg.inv(fixed_view.from_file) @ matrix @ moving_view.from_file, fixed.shape[:2], method, fit)


def _by_gradients(fixed: View, moving: View) -> tuple[np.ndarray, Fit]:
    best = np.eye(3), Fit()
    for guess in guesses(fixed, moving):
        matrix, fit = refine(fixed, moving, guess)
        if not fit.fault and fit.share >= CONVINCING_SHARE:
            return matrix, fit
        if fit.agreeing / fit.needed >= best[1].agreeing / best[1].needed:
            best = matrix, fit
    return best


def _by_intensity(fixed: View, moving: View) -> tuple[np.ndarray, Fit]:
    matrix = match_intensities(fixed, moving)
    return (np.eye(3), Fit()) if matrix is None else (matrix, judge(fixed, moving, matrix))


def _through_landmarks(fixed: np.ndarray, moving: np.ndarray, spline: Spline) -> Alignment:
    """Landmarks are for images that defeat the blocks, so here the blocks' verdict is recorded and no more."""
    if fault := landmark_fault(spline, fixed.shape[:2], moving.shape[:2]):
        raise AlignmentError(f"The landmarks cannot be used: {fault}.")
    alignment = Alignment(fit_affine(spline.moving, spline.fixed), fixed.shape[:2], "landmarks", spline=spline)
    fixed_view, warped_view = View.of(fixed), View.of(alignment.warp(moving))
    if fixed_view is None or warped_view is None:
        return replace(alignment, fit=Fit())
    in_place = fixed_view.from_file @ np.linalg.inv(warped_view.from_file)
    return replace(alignment, fit=judge(fixed_view, warped_view, in_place))
