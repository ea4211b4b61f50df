"""The images that the judge learns from, before any is spoiled: each with its kind, and whether it is gradable."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from cone_lessons import CROWDED, NO_CONES, REFLECTING, RINGED
from cone_remix import diseased, faded, real_pairs, resized, spacing_of

from monai_retina.cones.simulator import KINDS, Kind, SimulatedPair, image_mosaic
from monai_retina.cones.simulator.mosaic import grow_mosaic, pack
from monai_retina.cones.simulator.rods import PERIFOVEA
from monai_retina.cones.simulator.textures import blur, log_uniform, patches, sample, slope, smooth_noise, spots, unit
from monai_retina.files.images import read_image
from monai_retina.lesions.simulator import simulate_eye

SHAPE = (160, 160)
# (count, kind, modality): all are sharp, so all are gradable, with or without cones.
SHARP: list[tuple[int, Kind, str]] = [
    (150, replace(KINDS["healthy"], spacing_um=(4.2, 11.0)), "split"),
    (300, KINDS["patchy"], "split"),
    (80, CROWDED, "split"),
    (200, KINDS["sparse"], "split"),
    (200, KINDS["faint"], "split"),
    (300, KINDS["low_domes"], "split"),
    (120, KINDS["hard_achromatopsia"], "split"),
    (200, NO_CONES, "split"),
    (300, KINDS["healthy"], "confocal"),
    (150, replace(KINDS["foveal"], spacing_um=(2.3, 3.6)), "confocal"),
    (250, KINDS["patchy"], "confocal"),
    (150, REFLECTING, "confocal"),
    (100, KINDS["sparse"], "confocal"),
    (60, NO_CONES, "confocal"),
    (100, KINDS["achromatopsia"], "confocal"),
    (50, RINGED, "confocal"),
    (60, PERIFOVEA, "confocal"),
]


@dataclass(frozen=True)
class View:
    """A float32 image from 0 to 1, of one of the judge's kinds. `spacing_px` is the size of the detail that matters."""

    image: np.ndarray
    kind: str
    gradable: bool
    spacing_px: float = 8.0


def sharp_views(data: Path, rng: np.random.Generator) -> Iterator[View]:
    """Simulated and real retina, healthy and with cones lost."""
    for count, kind, modality in SHARP:
        for _ in range(count):
            mosaic = grow_mosaic(kind, SHAPE, log_uniform(rng, 0.35, 0.58), rng)
            yield _sharp(image_mosaic(mosaic, kind, rng, np.zeros(SHAPE, np.float32)), modality)
    for _, real in real_pairs(data / "duke" / "train.csv"):
        yield from _real_views(real, rng)


def limiting_views(data: Path, rng: np.random.Generator) -> Iterator[View]:
    """Images on either side of the limit of resolution, and fundus pictures."""
    for _, real in real_pairs(data / "duke" / "train.csv"):
        if "confocal" in real.images:
            yield from (_barely_resolved(real, rng) for _ in range(3))
    for _ in range(300):
        yield View(fine_mosaic(SHAPE, rng.uniform(2.9, 4.0), rng), "confocal", True, 5.0)
    for _ in range(600):
        yield View(fine_mosaic(SHAPE, rng.uniform(1.2, 2.0), rng), "confocal", False)
    for _ in range(200):
        yield View(_featureless(rng), "split", False)
    yield from _fundus_views(data, rng)


def lesion_views(rng: np.random.Generator) -> Iterator[View]:
    """Dense, healthy mosaics with one wide patch of loss, which is what most resembles a patch of blur."""
    kind = replace(KINDS["healthy"], spacing_um=(4.0, 8.5))
    for _ in range(450):
        mosaic = grow_mosaic(kind, SHAPE, log_uniform(rng, 0.42, 0.55), rng)
        offsets = (mosaic.cones - rng.uniform(30, 130, 2)) / rng.uniform(30, 75, 2)
        kept = mosaic.cones[np.linalg.norm(offsets, rng.choice([2, np.inf]), axis=1) > 1]
        pair = image_mosaic(replace(mosaic, cones=kept), kind, rng, np.zeros(SHAPE, np.float32))
        yield from (_sharp(pair, modality) for modality in pair.images)


def fine_mosaic(shape: tuple[int, int], apart: float, rng: np.random.Generator) -> np.ndarray:
    """A confocal mosaic whose cones are `apart` times their spots' sigma from each other.

    Under about 2 it is unresolved: neighbours' light interferes, and leaves speckle of about a cone's size.
    """
    sigma_px = log_uniform(rng, 1.1 if apart < 2.5 else 1.6, 2.5)
    spacing_px = max(sigma_px * apart, 2.2)
    cones = pack(shape, spacing_px, 1.05 * spacing_px, rng)
    heights, sigmas = rng.lognormal(0, rng.uniform(0.2, 0.5), len(cones)), np.full(len(cones), sigma_px)
    phases = rng.uniform(0, 2 * np.pi, len(cones))
    waves = [spots(shape, cones, 1.41 * sigmas, np.sqrt(heights) * part(phases)) for part in (np.cos, np.sin)]
    coherence = rng.uniform(0, 0.6 if apart < 2.5 else 0.3)
    image = (1 - coherence) * spots(shape, cones, sigmas, heights) + coherence * (waves[0] ** 2 + waves[1] ** 2)
    image = image / image.mean() + rng.uniform(0, 0.8)
    image *= np.exp(rng.uniform(0.02, 0.2) * smooth_noise(shape, log_uniform(rng, 6, 40), rng))
    image += log_uniform(rng, 0.04, 0.45) * float(image.std()) * smooth_noise(shape, rng.uniform(0.3, 0.8), rng)
    return np.clip(image * rng.uniform(0.4, 0.9) / image.max(), 0, 1).astype(np.float32)


def _sharp(pair: SimulatedPair, modality: str) -> View:
    widest = 17 if modality == "split" else 12
    spacing_px = min(spacing_of(pair.cones), widest) if len(pair.cones) > 3 else widest
    return View(pair.images[modality].astype(np.float32) / 255, modality, True, spacing_px)


def _real_views(real: SimulatedPair, rng: np.random.Generator) -> Iterator[View]:
    (modality,) = real.images
    finest = (4.6 if modality == "confocal" else 8.5) / spacing_of(real.cones)
    yield _sharp(real, modality)
    for _ in range(3):
        yield _sharp(resized(real, log_uniform(rng, min(max(finest, 0.6), 1), 1.7), rng), modality)
    if modality == "split":
        yield _sharp(faded(resized(real, log_uniform(rng, 1, 1.7), rng), rng), modality)
        yield _sharp(resized(diseased(real, rng), log_uniform(rng, 0.9, 1.7), rng), modality)
        yield _sharp(faded(resized(diseased(real, rng), log_uniform(rng, 0.9, 1.7), rng), rng), modality)
    else:
        yield _sharp(_darkened(real, rng), modality)


def _barely_resolved(real: SimulatedPair, rng: np.random.Generator) -> View:
    """A real confocal mosaic as a lesser instrument shows it: small, soft and noisy, but each cone still apart."""
    spacing_px = rng.uniform(5.5, 9)
    image = resized(real, spacing_px / spacing_of(real.cones), rng).images["confocal"].astype(np.float32) / 255
    image = blur(image, rng.uniform(0.08, 0.19) * spacing_px)
    image += rng.uniform(0.03, 0.3) * float(image.std()) * smooth_noise(image.shape, rng.uniform(0.3, 0.8), rng)
    return View(np.clip(image, 0, 1), "confocal", True, spacing_px)


def _darkened(real: SimulatedPair, rng: np.random.Generator) -> SimulatedPair:
    """A real confocal image whose cones are lost in patches, which leaves dim, sharp speckle."""
    image, spacing_px = real.images["confocal"].astype(np.float32), spacing_of(real.cones)
    lost = rng.random(len(real.cones)) < sample(patches(image.shape, rng.uniform(0.2, 0.7), 25, rng), real.cones)
    near_kept, near_lost = (
        spots(image.shape, cones, np.full(len(cones), 0.3 * spacing_px), np.ones(len(cones)))
        for cones in (real.cones[~lost], real.cones[lost])
    )
    keep = near_kept / (near_kept + near_lost + 0.01)
    speckle = np.exp(rng.uniform(0.1, 0.35) * smooth_noise(image.shape, rng.uniform(0.7, 1.8), rng))
    ground = float(np.quantile(image, rng.uniform(0.02, 0.3))) * speckle
    return SimulatedPair({"confocal": keep * image + (1 - keep) * ground}, real.cones)


def _featureless(rng: np.random.Generator) -> np.ndarray:
    """A split image that resolves no cells: the broad relief of other layers, and a detector's noise."""
    sigma_px = log_uniform(rng, 5, 12)
    image = unit(slope(smooth_noise(SHAPE, sigma_px, rng), 0))
    image += rng.uniform(0.1, 0.5) * unit(slope(smooth_noise(SHAPE, sigma_px / 2, rng), 0))
    image += log_uniform(rng, 0.03, 0.2) * unit(slope(smooth_noise(SHAPE, rng.uniform(1, 1.8), rng), 0))
    image += log_uniform(rng, 0.02, 0.12) * smooth_noise(SHAPE, rng.uniform(0.3, 0.7), rng)
    return np.clip(0.5 + rng.uniform(0.02, 0.1) * image, 0, 1)


def _fundus_views(data: Path, rng: np.random.Generator) -> Iterator[View]:
    pictures = [read_image(path) for path in sorted((data / "ir_pairs").glob("*_spectralis.tif"))] * 3
    for _ in range(6):
        visit = simulate_eye(rng, size=512).visit()
        pictures += [visit.ir.astype(np.float32) / 255, visit.af.astype(np.float32) / 255]
    for picture in pictures:
        grey = picture if picture.ndim == 2 else picture.mean(axis=2)
        for _ in range(20):
            side = min(round(SHAPE[0] / log_uniform(rng, 0.4, 1.8)), *grey.shape)
            y, x = rng.integers(np.subtract(grey.shape, side) + 1)
            method = cv2.INTER_AREA if side > SHAPE[0] else cv2.INTER_CUBIC
            yield View(cv2.resize(grey[y : y + side, x : x + side], SHAPE, interpolation=method), "fundus", False)
