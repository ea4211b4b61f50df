"""How healthy and atrophic tissue look in each modality, before the camera has its say."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.lesions.simulator.anatomy import Anatomy
from monai_retina.lesions.simulator.canvas import EyeCanvas, bell, step


@dataclass(frozen=True)
class Tissue:
    """Brightness maps, in which ordinary retina is about 1.

    Attributes:
        healthy: The pigment epithelium.
        bare: What shows where it is lost.
        front: The transmission of what lies before both: vessels, macular pigment and the disc.
        rim: The relative change in brightness just outside a lesion.
        rim_mm: The width of that rim.
        edge_mm: The blur of a lesion's border.
        remnants: The share of the epithelium that survives within large lesions.
        fading: From 0 to 1, how far their borders fade out rather than end sharply.
    """

    healthy: np.ndarray
    bare: np.ndarray
    front: np.ndarray
    rim: np.ndarray
    rim_mm: float
    edge_mm: float
    remnants: np.ndarray
    fading: np.ndarray

    def render(self, canvas: EyeCanvas, border_mm: np.ndarray) -> np.ndarray:
        lost = canvas.blur(np.clip(0.5 - border_mm / canvas.mm_per_px, 0, 1), self.edge_mm)
        window = (2 * round(0.25 / canvas.mm_per_px) + 1,) * 2
        large = step(cv2.blur(lost, window) - 0.3, 0.08)
        lost = _mix(lost, step(-border_mm, 0.09), large * self.fading) * (1 - large * self.remnants)
        healthy = self.healthy * (1 + self.rim * bell(border_mm, self.rim_mm))
        return _mix(healthy, self.bare, lost) * self.front


def autofluorescence(canvas: EyeCanvas, anatomy: Anatomy, *, palest: float) -> Tissue:
    """Blue autofluorescence: atrophy is dark, from black to `palest`, as are vessels, disc and a normal fovea."""
    healthy = np.exp(_grain(canvas) + _mottling(canvas) + canvas.between(-0.1, 0.05) * anatomy.choroid)
    level = canvas.between(0.04, palest)
    bare = level * np.exp(
        canvas.between(0, 0.16) * canvas.clouds(1.6)
        + canvas.between(0, 0.14) * canvas.clouds(canvas.between(0.12, 0.4))
        + canvas.between(-0.35, 0.5) * canvas.between(0, 1) * anatomy.choroid
    )
    bare = np.minimum(bare, 0.74)
    crescent = canvas.between(0.1, 0.75) * np.exp(0.12 * canvas.clouds(0.4))
    front = _mix(1.0, crescent, step(-anatomy.peripapillary_mm, canvas.between(0.02, 0.1)))
    front = _mix(front, canvas.between(0.03, 0.35), step(-anatomy.disc_mm, canvas.between(0.03, 0.16)))
    front *= macular_pigment(canvas) * (1 - canvas.between(0.35, 0.9) * anatomy.vessels)
    rim = canvas.between(0, 0.5) * canvas.between(0, 1) * (1 + canvas.clouds(0.5)).clip(-0.6, 2.5)
    widths_mm = canvas.between(0.05, 0.25), canvas.between(0.008, 0.032)
    return Tissue(healthy, bare, front, rim, *widths_mm, _remnants(canvas), _fading(canvas))


def infrared(canvas: EyeCanvas, anatomy: Anatomy) -> Tissue:
    """Near-infrared reflectance: atrophy is bright, unevenly so, and so are drusen and reflections."""
    choroid = canvas.between(-0.35, 0.15) * canvas.between(0, 1) * anatomy.choroid
    healthy = np.exp(0.7 * _grain(canvas) + 0.35 * _mottling(canvas) + choroid + _drusen(canvas))
    gain = canvas.log_between(0.3, 1.0) * np.exp(canvas.between(0.08, 0.28) * canvas.clouds(1.5))
    detail = canvas.between(0.02, 0.1) * canvas.clouds(0.2) - canvas.between(0, 0.3) * anatomy.choroid
    clumps = canvas.between(0, 0.9) * step(canvas.clouds(0.35) - canvas.between(1.3, 2.5), 0.3)
    crescent = canvas.between(1.0, 2.0) * np.exp(0.15 * canvas.clouds(0.3))
    front = _mix(1.0, crescent, step(-anatomy.peripapillary_mm, 0.04))
    cup = step(-anatomy.disc_mm - canvas.between(0.25, 0.7) + 0.06 * canvas.noise(0.2), 0.1)
    disc = _mix(canvas.between(0.25, 0.9), canvas.between(0.4, 2.0), cup)
    front = _mix(front, disc, step(-anatomy.disc_mm, canvas.between(0.03, 0.12)))
    front *= 1 + canvas.between(0, 0.45) * bell(anatomy.disc_mm, canvas.between(0.7, 2.2))
    front *= 1 + canvas.between(-0.3, 0.15) * bell(canvas.distance_mm(), canvas.between(0.15, 0.9))
    front *= 1 + _sheen(canvas, anatomy)
    reflex = canvas.between(0, 0.7) * step(canvas.blur(anatomy.vessels, 0.04) - 0.78, 0.08)
    front *= 1 - canvas.between(0.28, 0.6) * anatomy.vessels * (1 - reflex)
    rim = canvas.between(-0.2, 0.03) * (1 + 0.6 * canvas.noise(0.5))
    bare = np.exp(gain + detail - clumps)
    widths_mm = canvas.between(0.03, 0.1), canvas.between(0.008, 0.03)
    return Tissue(healthy, bare, front, rim, *widths_mm, _remnants(canvas), _fading(canvas))


def macular_pigment(canvas: EyeCanvas) -> np.ndarray:
    """The transmission of blue light around the fovea: a dark core in a wide, shallow bowl."""
    distance = canvas.distance_mm(stretch=canvas.between(0.8, 1.1)) * np.exp(0.06 * canvas.clouds(0.5))
    core = np.exp(-((distance / canvas.between(0.2, 0.65)).clip(max=3) ** canvas.between(1.4, 3)))
    bowl = bell(distance, canvas.between(0.5, 1.5))
    return np.exp(-canvas.between(0.1, 1.8) * core - canvas.between(0.05, 0.8) * bowl)


def _mix(outside: np.ndarray | float, inside: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    return outside + (inside - outside) * share


def _remnants(canvas: EyeCanvas) -> np.ndarray:
    patches = step(canvas.clouds(canvas.between(0.5, 1.6)) - canvas.between(0, 1.5), canvas.between(0.3, 1))
    granules = 1 + canvas.between(0.2, 0.7) * canvas.clouds(canvas.between(0.1, 0.25))
    return np.clip(canvas.between(0, 0.36) * patches * granules, 0, 0.55)


def _fading(canvas: EyeCanvas) -> np.ndarray:
    return step(canvas.noise(0.9) - canvas.between(-1, 2), 1)


def _grain(canvas: EyeCanvas) -> np.ndarray:
    fine = canvas.between(0.01, 0.06) * canvas.clouds(canvas.between(0.1, 0.2))
    return fine + canvas.between(0.01, 0.07) * canvas.clouds(1.2)


def _mottling(canvas: EyeCanvas) -> np.ndarray:
    """Log brightness of disturbed but living epithelium: speckle, bright flecks and faint dark patches."""
    zone = bell(canvas.distance_mm(canvas.point_within(1.2)), canvas.between(1.3, 3.5)) * np.exp(0.3 * canvas.noise(1))
    speckle = canvas.between(0.03, 0.24) * canvas.clouds(canvas.log_between(0.08, 0.24))
    flecks = canvas.between(0, 0.5) * step(canvas.clouds(canvas.between(0.1, 0.35)) - canvas.between(1, 2.2), 0.4)
    patches = canvas.between(0, 0.3) * step(canvas.clouds(canvas.between(0.2, 1.0)) - canvas.between(0.7, 2), 0.6)
    strength = 1.0 if canvas.chance(0.7) else 0.2
    return strength * np.maximum(zone * (speckle + flecks - patches), -0.45)


def _sheen(canvas: EyeCanvas, anatomy: Anatomy) -> np.ndarray:
    """The gleam of a young retina's surface: beside the vessels, in a ring round the fovea, and at its very centre."""
    beside = canvas.blur(anatomy.vessels, 0.1) * step(canvas.clouds(0.6) - 0.5, 0.5)
    ring = bell(canvas.distance_mm() - canvas.between(0.5, 1.1), 0.1) * step(canvas.clouds(0.7), 0.8)
    centre = bell(canvas.distance_mm(), canvas.between(0.025, 0.06))
    gleam = canvas.between(0, 1.2) * beside + canvas.between(0, 0.3) * ring + canvas.between(0, 0.5) * centre
    return gleam * canvas.chance(0.35)


def _drusen(canvas: EyeCanvas) -> np.ndarray:
    deposits = step(canvas.clouds(canvas.between(0.15, 0.4)) - canvas.between(1.4, 2.4), 0.5)
    brightness = canvas.between(0.05, 0.4) if canvas.chance(0.45) else 0.0
    return brightness * deposits * bell(canvas.distance_mm(), canvas.between(1.5, 4))
