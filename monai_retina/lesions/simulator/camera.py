"""One exposure: where the eye was looking, and what the optics and the export did to the picture."""

import cv2
import numpy as np

from monai_retina.lesions.simulator.canvas import FIELD_MM, EyeCanvas, bell, step


def draw_pose(canvas: EyeCanvas, *, shift_mm: float, degrees: float, zoom: float = 0.0) -> np.ndarray:
    """A random 3×3 similarity in millimetres, of at most the given shift, rotation and relative change of scale."""
    pose = np.eye(3)
    pose[:2] = cv2.getRotationMatrix2D((0, 0), canvas.between(-degrees, degrees), 1 + canvas.between(-zoom, zoom))
    pose[:2, 2] = canvas.point_within(shift_mm)
    return pose


def canvas_to_image(canvas: EyeCanvas, pose: np.ndarray, size: int) -> np.ndarray:
    """The 3×3 matrix that takes canvas pixels (x, y, 1) to those of an image with this pose."""

    def to_mm(side: int) -> np.ndarray:
        corner = -(side - 1) / 2 * canvas.mm_per_px
        return np.array([[canvas.mm_per_px, 0, corner], [0, canvas.mm_per_px, corner], [0, 0, 1]])

    return np.linalg.inv(to_mm(size)) @ pose @ to_mm(canvas.side)


def view(layer: np.ndarray, matrix: np.ndarray, size: int) -> np.ndarray:
    return cv2.warpAffine(layer, matrix[:2], (size, size), borderMode=cv2.BORDER_REFLECT)


def photograph(scene: np.ndarray, rng: np.random.Generator, *, glare: bool) -> np.ndarray:
    """Turn a square of true brightness into an 8-bit image. Only its margins are sure to be exactly black.

    Args:
        glare: Whether the lens may add a bright reflection, as it does in infrared but not in autofluorescence.
    """
    frame = EyeCanvas(rng, FIELD_MM / len(scene), FIELD_MM)
    light = frame.blur(scene, frame.log_between(0.005, 0.026)) * _illumination(frame)
    if glare:
        light += _glare(frame)
    light /= np.percentile(light[::4, ::4], 80)
    light = np.maximum(light + frame.between(-0.06, 0.1), 0) ** frame.log_between(0.7, 1.35)
    grain = frame.noise(frame.between(0.016, 0.035)) * frame.log_between(0.008, 0.075) * np.sqrt(light + 0.25)
    image = np.clip((light + grain) * frame.between(95, 215), 1, 255)
    return (image * _aperture(frame)).round().astype(np.uint8)


def _illumination(frame: EyeCanvas) -> np.ndarray:
    """Uneven light, dark corners, the pupil's shadow from one side, and floaters."""
    light = np.exp(frame.between(0, 0.08) * frame.ramp_mm() + frame.between(0.02, 0.15) * frame.noise(3.5))
    radius = frame.distance_mm(frame.point_within(1.0))
    light *= 1 - frame.between(0, 0.9) * step(radius - frame.between(4.2, 6.0), frame.between(0.5, 2.0))
    if frame.chance(0.35):
        shadow = step(frame.ramp_mm() + 0.15 * frame.noise(2) - frame.between(3.5, 4.8), frame.between(0.2, 0.9))
        light *= 1 - frame.between(0.5, 1) * shadow
    for _ in range(frame.rng.integers(1, 3) if frame.chance(0.3) else 0):
        floater = frame.distance_mm(frame.point_within(4.5), stretch=frame.log_between(0.5, 2)) + 0.15 * frame.noise(1)
        light *= 1 - frame.between(0.15, 0.55) * bell(floater.clip(min=0), frame.between(0.3, 0.9))
    return light


def _glare(frame: EyeCanvas) -> np.ndarray:
    """Reflections from the lens near the middle of the picture: a soft glow, and a faint disc with an edge."""
    glow, ghost = (frame.distance_mm(frame.point_within(1.8)) + 0.03 * frame.noise(0.3) for _ in range(2))
    glow = frame.between(0.1, 0.9) * bell(glow, frame.log_between(0.15, 1.2))
    ghost = frame.between(0.05, 0.3) * step(frame.between(0.15, 0.7) - ghost, frame.between(0.04, 0.15))
    return glow * frame.chance(0.4) + ghost * frame.chance(0.25)


def _aperture(frame: EyeCanvas) -> np.ndarray:
    """False in the black margins that frame averaging or a round field stop leaves."""
    inside = np.ones((frame.side, frame.side), bool)
    if frame.chance(0.3):
        tilt, edge = frame.between(-0.04, 0.04), FIELD_MM / 2 - frame.between(0.05, 0.35)
        margin = frame.axis_mm[None] + tilt * frame.axis_mm[:, None] < edge
        inside &= np.rot90(margin, int(frame.rng.integers(4)))
    if frame.chance(0.12):
        inside &= frame.distance_mm() < frame.between(4.6, 5.6)
    return inside
