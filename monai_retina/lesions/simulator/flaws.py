"""What a poor exposure or an exporter does to a finished 8-bit image."""

import cv2
import numpy as np

LETTERS = list("ABCDEFGHILMNORSTU0123456789 ")


def saturate(image: np.ndarray, rng: np.random.Generator, *, share: tuple[float, float] = (0.02, 0.25)) -> np.ndarray:
    """Raise the gain until a random `share` of the pixels, between the two given, is clipped to white."""
    level = max(float(np.quantile(image, 1 - rng.uniform(*share))), 1.0)
    return np.minimum(image * (255 / level), 255).round().astype(np.uint8)


def add_noise(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The grain of a dim exposure with few frames averaged. Black margins stay black."""
    sigma = rng.uniform(0.04, 0.13) * np.percentile(image, 80) * min(1.0, len(image) / 768)
    noisy = np.clip(image + sigma * rng.standard_normal(image.shape), 1, 255)
    return (noisy * (image > 0)).round().astype(np.uint8)


def add_graphics(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Burn in a scale bar and lettering near the edge, and at times the line of an OCT scan."""
    drawn, side = image.copy(), len(image)
    ink = (255.0 if rng.random() < 0.75 else 0.0,)
    stroke = max(1, round(side / 500))
    left, top = round(side * rng.uniform(0.02, 0.75)), round(side * rng.uniform(0.88, 0.96))
    corner = (left + round(side * rng.uniform(0.03, 0.2)), top + round(side * rng.uniform(0.003, 0.018)))
    cv2.rectangle(drawn, (left, top), corner, ink, cv2.FILLED)
    for baseline in (top - side // 60, round(side * rng.uniform(0.04, 0.1))):
        text = "".join(rng.choice(LETTERS, rng.integers(2, 12)))
        height = side / 768 * rng.uniform(0.5, 1.2)
        cv2.putText(drawn, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, height, ink, stroke, cv2.LINE_AA)
    if rng.random() < 0.3:
        row = round(side * rng.uniform(0.3, 0.7))
        cv2.line(drawn, (side // 10, row), (side - side // 10, row), ink, stroke)
    return drawn


FLAWS = {"saturated": saturate, "noisy": add_noise, "graphics": add_graphics}
"""In the order in which they are applied."""
