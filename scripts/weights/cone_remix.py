"""Real, healthy, single-modality images, altered to show what the real training set lacks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from monai_retina.cones.simulator import Kind, SimulatedPair, image_mosaic, to_bytes
from monai_retina.cones.simulator.frames import single_frame
from monai_retina.cones.simulator.mosaic import SimulatedMosaic, add_rods
from monai_retina.cones.simulator.split import split_clutter, split_grain
from monai_retina.cones.simulator.textures import blur, patches, sample, slope, smooth_noise, spots, unit
from monai_retina.cones.task import Cones
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest

PARTNER = Kind(split_clutter=(0.2, 3.0), blank=(0.0, 1.0))
MAX_SIDE_PX = 240


def real_pairs(manifest: Path) -> Iterator[tuple[str, SimulatedPair]]:
    """Each labelled row's subject, and its images and marks."""
    for row in read_manifest(manifest):
        acquisition = load_acquisition(row)
        images = {name: np.rint(255 * image).astype(np.uint8) for name, image in acquisition.images.items()}
        yield row.subject, SimulatedPair(images, Cones().read_label(acquisition).value)


def resized(pair: SimulatedPair, zoom: float, rng: np.random.Generator) -> SimulatedPair:
    """The pair at another scale, cut down to a random part if it grows large."""
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    images = {name: cv2.resize(old, None, fx=zoom, fy=zoom, interpolation=method) for name, old in pair.images.items()}
    whole = np.array(next(iter(images.values())).shape[::-1])
    width, height = size = np.minimum(whole, MAX_SIDE_PX)
    x, y = rng.integers(whole - size + 1)
    images = {name: np.maximum(image[y : y + height, x : x + width], 1) for name, image in images.items()}
    return SimulatedPair(images, _within((pair.cones + 0.5) * zoom - 0.5 - (x, y), (height, width)))


def diseased(pair: SimulatedPair, rng: np.random.Generator) -> SimulatedPair:
    """A split image with cones lost singly or in patches, and the rest distorted and sunk in clutter."""
    image, cones = pair.images["split"].astype(np.float32) / 255, pair.cones
    shape, spacing_px = image.shape, spacing_of(cones)
    lost_patches = patches(shape, rng.uniform(-0.4, 0.75), rng.uniform(15, 40), rng)
    lost = rng.random(len(cones)) < np.maximum(sample(lost_patches, cones), rng.uniform(-0.3, 0.7))
    near_kept, near_lost = (_bumps(shape, cones[chosen], 0.24 * spacing_px) for chosen in (~lost, lost))
    keep = near_kept / (near_kept + near_lost + 0.02)
    shading = blur(image, spacing_px)
    detail = image - shading
    ground = rng.uniform(0.4, 0.8) * _scrambled(_without_cones(detail, cones, spacing_px), rng)
    image = shading + keep * detail + np.sqrt(1 - keep**2) * ground
    image += rng.uniform(0, 0.3) * float(detail.std()) * split_clutter(shape, 0.4 * spacing_px, 0, rng)
    image, cones = _distorted(image, cones[~lost], spacing_px, rng)
    return SimulatedPair({"split": to_bytes(0.5 + rng.uniform(0.4, 1) * (image - image.mean()))}, cones)


def faded(pair: SimulatedPair, rng: np.random.Generator) -> SimulatedPair:
    """A split image whose cones differ in height, and are sunk in grain."""
    image = pair.images["split"].astype(np.float32) / 255
    shape, spacing_px = image.shape, 16.0 if len(pair.cones) < 4 else min(spacing_of(pair.cones), 24)
    shading = blur(image, spacing_px)
    detail = (image - shading) * np.exp(rng.uniform(0, 0.4) * smooth_noise(shape, 0.6 * spacing_px, rng))
    clutter = rng.uniform(0.2, 1.0) * split_grain(shape, rng)
    clutter += rng.uniform(0, 0.5) * split_clutter(shape, 0.4 * spacing_px, 0, rng)
    image = shading + detail + float(detail.std()) * clutter
    return SimulatedPair({"split": to_bytes(0.5 + rng.uniform(0.06, 0.12) * unit(image))}, pair.cones)


def unaveraged(pair: SimulatedPair, rng: np.random.Generator) -> SimulatedPair:
    """The images with the noise of single frames."""
    frames = {
        name: single_frame(old.astype(np.float32), rng.uniform(0.3, 1.3), rng) for name, old in pair.images.items()
    }
    return SimulatedPair({name: to_bytes(0.45 + 0.12 * unit(frame)) for name, frame in frames.items()}, pair.cones)


def partnered(pair: SimulatedPair, rng: np.random.Generator) -> SimulatedPair:
    """A real image, with the other modality simulated from its marks: clear in places, faint or blank in others."""
    shape, spacing_px = next(iter(pair.images.values())).shape, spacing_of(pair.cones)
    mosaic = SimulatedMosaic(shape, pair.cones, min(0.45 * spacing_px, 7.5), 0.06, np.empty((0, 2)))
    kind = PARTNER
    if "split" in pair.images and spacing_px > 15 and rng.random() < 0.5:
        kind = replace(kind, dark_cones=(1.0, 1.0), rod_brightness=(1.0, 1.0), blank=(0.0, 0.0))
    simulated = image_mosaic(add_rods(mosaic, spacing_px, 0.5, rng), kind, rng)
    return SimulatedPair(simulated.images | pair.images, pair.cones)


def spacing_of(cones: np.ndarray) -> float:
    return float(np.median(KDTree(cones).query(cones, k=[2, 3])[0]))


def _within(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return points[((points >= 0) & (points <= np.array(shape[::-1]) - 1)).all(axis=1)]


def _bumps(shape: tuple[int, int], points: np.ndarray, sigma_px: float) -> np.ndarray:
    return spots(shape, points, np.full(len(points), sigma_px), np.ones(len(points)))


def _without_cones(detail: np.ndarray, cones: np.ndarray, spacing_px: float) -> np.ndarray:
    """What remains when the image's average cone, fitted by least squares, is taken away at each mark."""
    narrow = _bumps(detail.shape, cones, 0.14 * spacing_px)
    even = [narrow, *(blur(narrow, share * spacing_px) for share in (0.15, 0.25, 0.4))]
    basis = np.stack([layer.ravel() - layer.mean() for bumps in even for layer in (bumps, slope(bumps, 0))], axis=1)
    return detail - (basis @ np.linalg.lstsq(basis, detail.ravel())[0]).reshape(detail.shape)


def _scrambled(texture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise with the texture's power spectrum."""
    phases = np.angle(np.fft.rfft2(rng.standard_normal(texture.shape)))
    return np.fft.irfft2(np.abs(np.fft.rfft2(texture)) * np.exp(1j * phases), texture.shape).astype(np.float32)


def _distorted(
    image: np.ndarray, cones: np.ndarray, spacing_px: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A smooth random warp, which makes cones differ in size and shape."""
    strength_px = rng.uniform(0, 0.22) * spacing_px
    shift = np.dstack([strength_px * smooth_noise(image.shape, spacing_px, rng) for _ in range(2)])
    pixels = np.dstack(np.indices(image.shape, np.float32)[::-1])
    moved = cones
    for _ in range(5):
        moved = cones - sample(shift, moved)
    warped = cv2.remap(image, pixels + shift, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return warped, _within(moved, image.shape)
