"""Whether marks belong to their image as they stand, or only when swapped or flipped.

The image alone decides, with no model, so marks of cells that a model misses fit as well as any.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from monai_retina.cones.coverage import inside

_MOST_MARKS = 400
_STEPS_PX = (1, 2, 3)
_CLEAR_FIT = 4.2
"""In standard errors. No fit exceeds the root of the number of marks, so under 18 marks are never refused."""
_TIMES_BETTER = 2.0
_DY, _DX = np.mgrid[-4:5, -4:5].reshape(2, -1)


def _templates() -> np.ndarray:
    """A spot, and a dome along each axis, (81, 3), that are blind to brightness and to an even slope."""
    bell = np.exp(-(_DX**2 + _DY**2) / 6)
    shapes, plane = np.column_stack([bell, _DX * bell, _DY * bell]), np.column_stack([np.ones_like(_DX), _DX, _DY])
    return shapes - plane @ np.linalg.lstsq(plane, shapes)[0]


_TEMPLATES = _templates()


def better_reading(marks: np.ndarray, images: Sequence[np.ndarray]) -> str:
    """Say how the x, y marks must be changed to fit the grey images clearly better, or nothing."""
    if len(marks) <= _CLEAR_FIT**2 or not images:
        return ""
    marks = marks[:: -(-len(marks) // _MOST_MARKS), :2]
    needed = max(_CLEAR_FIT, _TIMES_BETTER * _fit(marks, images))
    if needed**2 > len(marks):
        return ""
    fits = {name: _fit(points, images) for name, points in _readings(marks, images[0].shape)}
    return max(fits, key=fits.__getitem__) if max(fits.values(), default=0) > needed else ""


def _readings(marks: np.ndarray, shape: tuple[int, ...]) -> Iterator[tuple[str, np.ndarray]]:
    last = np.array(shape[::-1]) - 1
    flips = {"": (False, False), "x flipped": (True, False), "y flipped": (False, True), "both flipped": (True, True)}
    for swap, points in (("", marks), ("x and y swapped", marks[:, ::-1])):
        if inside(points, np.broadcast_to(True, shape)).mean() > 0.9:
            for flip, axes in flips.items():
                if swap or flip:
                    yield ", then ".join(filter(None, (swap, flip))), np.where(axes, last - points, points)


def _fit(marks: np.ndarray, images: Sequence[np.ndarray]) -> float:
    """By how many standard errors the marks' surroundings resemble one template, at the size that suits best."""
    x, y = np.rint(marks).astype(int).T[:, :, None]
    best = 0.0
    for image in images:
        for step in _STEPS_PX:
            patches = image[(y + step * _DY).clip(0, image.shape[0] - 1), (x + step * _DX).clip(0, image.shape[1] - 1)]
            patches = patches - patches.mean(axis=1, keepdims=True, dtype=float)
            likeness = patches @ _TEMPLATES / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6)
            errors = np.abs(likeness.sum(axis=0)) / (np.linalg.norm(likeness, axis=0) + 1e-6)
            best = max(best, float(errors.max()))
    return best
