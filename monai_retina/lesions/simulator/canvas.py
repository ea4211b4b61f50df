"""The square of retina that an eye is drawn on, in millimetres from the fovea."""

from dataclasses import dataclass

import cv2
import numpy as np

CANVAS_MM = 11.5
FIELD_MM = 8.832  # a 30° Spectralis image: 768 pixels of 11.5 µm

Point = tuple[float, float]


@dataclass(frozen=True)
class EyeCanvas:
    """Draws random layers as float32 squares. One seed gives the same layers at any resolution."""

    rng: np.random.Generator
    mm_per_px: float
    width_mm: float = CANVAS_MM

    @property
    def side(self) -> int:
        return round(self.width_mm / self.mm_per_px)

    @property
    def axis_mm(self) -> np.ndarray:
        return (np.arange(self.side, dtype=np.float32) - (self.side - 1) / 2) * self.mm_per_px

    def full(self, value: float) -> np.ndarray:
        return np.full((self.side, self.side), value, np.float32)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log_between(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self.rng.random())

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def point_within(self, radius_mm: float, centre: Point = (0, 0)) -> Point:
        distance, angle = radius_mm * self.between(0, 1) ** 0.5, self.between(0, 2 * np.pi)
        return centre[0] + distance * float(np.cos(angle)), centre[1] + distance * float(np.sin(angle))

    def fit(self, layer: np.ndarray) -> np.ndarray:
        """Resample a layer that spans the canvas to the canvas's pixels."""
        method = cv2.INTER_AREA if len(layer) > self.side else cv2.INTER_CUBIC
        return cv2.resize(layer, (self.side, self.side), interpolation=method)

    def noise(self, grain_mm: float) -> np.ndarray:
        """Smooth noise of about unit variance, with features about `grain_mm` across."""
        cells = round(self.width_mm / grain_mm) + 2
        return self.fit(self.rng.standard_normal((cells, cells), dtype=np.float32))

    def clouds(self, grain_mm: float) -> np.ndarray:
        """Noise with finer detail on top, which hides the grid that it was drawn on."""
        return 0.8 * self.noise(grain_mm) + 0.5 * self.noise(grain_mm / 1.9) + 0.3 * self.noise(grain_mm / 3.7)

    def ridges(self, grain_mm: float, width: float) -> np.ndarray:
        """Winding lines from 0 to 1, like choroidal vessels."""
        return bell(0.8 * self.noise(grain_mm) + 0.6 * self.noise(grain_mm * 1.4), width)

    def distance_mm(self, centre: Point = (0, 0), *, stretch: float = 1.0) -> np.ndarray:
        """Distance from a point. Its contours are `stretch` times as tall as they are wide."""
        x, y = self.axis_mm - centre[0], (self.axis_mm - centre[1]) / stretch
        return np.sqrt(x[None] ** 2 + y[:, None] ** 2)

    def ramp_mm(self) -> np.ndarray:
        """Position along a random direction."""
        angle = self.between(0, 2 * np.pi)
        return self.axis_mm[None] * float(np.cos(angle)) + self.axis_mm[:, None] * float(np.sin(angle))

    def blur(self, layer: np.ndarray, sigma_mm: float) -> np.ndarray:
        return cv2.GaussianBlur(layer, (0, 0), sigma_mm / self.mm_per_px)


def bell(distance: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian of height 1."""
    return np.exp(-0.5 * np.minimum((distance / width) ** 2, 40))


def step(position: np.ndarray, width: float) -> np.ndarray:
    """A smooth rise from 0 to 1 around position 0."""
    return 0.5 + 0.5 * np.tanh(position / width)
