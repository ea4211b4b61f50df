"""Coarse search over scale, rotation and shift, by FFT correlation of small orientation fields."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from monai_retina.alignment.geometry import shrink, similarity, transform_points
from monai_retina.alignment.orientation import View

DETAIL_PX = 288
SEARCH_PX = 72
DEGREES = (-18.0, -13.5, -9.0, -4.5, 0.0, 4.5, 9.0, 13.5, 18.0)
ZOOM_STEP = 1.065
LEAST_OVERLAP = 0.2
# Powers of ZOOM_STEP, the likeliest first, with the number of guesses that each round may hand on.
ROUNDS = ((range(1), 1), (range(1, 7), 2), (range(7, 15), 4))


class Guess(NamedTuple):
    score: float
    matrix: np.ndarray


def guesses(fixed: View, moving: View) -> Iterator[np.ndarray]:
    """Yield distinct maps from the moving view to the fixed one. The search widens only while more are asked for."""
    fixed_sketch, moving_sketch = _Sketch(fixed), _Sketch(moving)
    height, width = moving.image.shape
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)], float)
    found: list[Guess] = []
    tried: list[np.ndarray] = []
    for powers, count in ROUNDS:
        for power in powers:
            found += _place(moving_sketch, fixed_sketch, ZOOM_STEP**power)
            if power:
                backwards = _place(fixed_sketch, moving_sketch, ZOOM_STEP**power)
                found += [Guess(score, np.linalg.inv(matrix)) for score, matrix in backwards]
        enough = len(tried) + count
        for guess in sorted(found, key=lambda guess: -guess.score):
            placed = transform_points(guess.matrix, corners)
            if all(np.linalg.norm(placed - other, axis=1).mean() > 0.04 * fixed.extent_px for other in tried):
                tried.append(placed)
                yield guess.matrix
            if len(tried) == enough:
                break


class _Sketch:
    """A view's orientation field, found on a grid fine enough for vessels and then averaged down."""

    def __init__(self, view: View) -> None:
        self.view = view
        scale = DETAIL_PX / view.extent_px
        self.from_view = similarity(scale=scale)
        height, width = np.ceil(np.array(view.image.shape) * scale).astype(int)
        field, inside = view.orientations(self.from_view, (height, width))
        self.layers = cv2.merge([cv2.GaussianBlur(field, (0, 0), 1.5), inside.astype(np.float32)])
        self._turned: dict[int, list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = {}

    def small(self, zoom: float) -> tuple[np.ndarray, np.ndarray]:
        """The field and its mask as three layers, `zoom` times the search size, with the map from the view."""
        layers, to_small = shrink(self.layers, zoom * SEARCH_PX / DETAIL_PX)
        layers[..., :2] /= np.sqrt(np.sum(layers[..., :2] ** 2) / (layers[..., 2].sum() + 1)) + 1e-6
        return layers, to_small @ self.from_view

    def centred(self, layers: np.ndarray, from_view: np.ndarray, size: int, degrees: float) -> tuple:
        """Lay small layers in the middle of a square. Return the field, its mask and the map from the view."""
        centre = transform_points(from_view, self.view.centre).round()
        place = similarity(degrees=degrees, shift=(size // 2, size // 2)) @ similarity(shift=-centre)
        laid = cv2.warpAffine(layers, place[:2], (size, size))
        turn = similarity(degrees=2 * degrees)[:2, :2]  # the vectors hold doubled angles
        return cv2.transform(laid, np.column_stack([turn, (0, 0)])), laid[..., 2], place @ from_view

    def turned(self, size: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The spectrum, mask and map from the view at each angle of the search."""
        if size not in self._turned:
            small = self.small(1.0)
            laid = (self.centred(*small, size, degrees) for degrees in DEGREES)
            self._turned[size] = [(cv2.dft(field), mask, matrix) for field, mask, matrix in laid]
        return self._turned[size]


def _place(part: _Sketch, whole: _Sketch, zoom: float) -> list[Guess]:
    """The best shift at each angle, supposing that `whole` shows `zoom` times as wide a field as `part`."""
    layers, from_view = whole.small(zoom)
    size = 32 * int(np.ceil((max(layers.shape[:2]) + 0.7 * SEARCH_PX) / 32))
    field, mask, whole_to_square = whole.centred(layers, from_view, size, 0.0)
    spectrum, turned = cv2.dft(field), part.turned(size)
    overlap = _correlate(*(cv2.dft(np.ascontiguousarray(each)) for each in (mask, turned[len(turned) // 2][1])))
    weight = (overlap > LEAST_OVERLAP * SEARCH_PX**2) / np.sqrt(np.maximum(overlap, 1))
    result = []
    for part_spectrum, _, part_to_square in turned:
        scores = _correlate(spectrum, part_spectrum)[..., 0] * weight
        y, x = divmod(int(scores.argmax()), size)
        shift = (np.array([x, y]) + size // 2) % size - size // 2
        matrix = np.linalg.inv(whole_to_square) @ similarity(shift=shift) @ part_to_square
        result.append(Guess(float(scores[y, x]), matrix))
    return result


def _correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return cv2.idft(cv2.mulSpectrums(first, second, 0, conjB=True), flags=cv2.DFT_SCALE)
