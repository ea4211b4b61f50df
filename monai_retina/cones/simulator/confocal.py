"""The confocal image of a mosaic: each cell that guides light is a bright spot."""

import numpy as np

from monai_retina.cones.simulator.mosaic import SimulatedMosaic
from monai_retina.cones.simulator.textures import blur, log_uniform, patches, sample, smear, smooth_noise, spots


def confocal_image(
    mosaic: SimulatedMosaic,
    rng: np.random.Generator,
    *,
    dark_cones: float,
    rod_brightness: float,
    vessels: np.ndarray,
    visible: np.ndarray,
    rods_resolved: bool = False,
) -> np.ndarray:
    """Render the mosaic, from 0 to 1.

    Args:
        dark_cones: The share of cones that reflect nothing.
        rod_brightness: Against a typical cone.
        vessels: The thickness of vessels above the mosaic, 0 to 1.
        visible: Where cells show, 0 to 1. Elsewhere the image is dim speckle, with at most a few cones.
    """
    shape = mosaic.shape
    dark = 1 - (1 - dark_cones) * (visible + (1 - visible) * max(rng.uniform(-0.2, 0.25), 0))
    draw_rods = _resolved_rods if rods_resolved else _rods
    cells = _cones(mosaic, dark, rng) + rod_brightness * draw_rods(mosaic, rng) * visible
    cells *= 0.4 + 0.6 * visible
    glow = blur(cells, rng.uniform(3, 8))
    level = float(cells.mean()) + 0.03
    roughness = rng.uniform(0.08, 0.25) + rng.uniform(0, 0.25) * np.maximum(1 - glow / level, 0.5 * dark)
    speckle = np.exp(roughness * smooth_noise(shape, rng.uniform(1.2, 2.6), rng))
    image = cells + (log_uniform(rng, 0.04, 0.6) * glow + log_uniform(rng, 0.1, 0.6) * level) * speckle
    image *= np.exp(rng.uniform(0.05, 0.35) * smooth_noise(shape, log_uniform(rng, 10, 40), rng))
    image = smear(image * (1 - rng.uniform(0.3, 0.8) * vessels), rng.uniform(0.35, 0.65), rng)
    image /= image.mean()
    grain = smooth_noise(shape, rng.uniform(0.3, 0.8), rng)
    image = np.maximum(image + log_uniform(rng, 0.01, 0.08) * np.sqrt(image) * grain, 0)
    image **= min(rng.uniform(0.5, 1.6), 1)  # Some laboratories compress the range for display.
    return np.clip(image * rng.uniform(0.5, 1) / float(np.quantile(image, 0.999)), 0, 1)


def _cones(mosaic: SimulatedMosaic, dark: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`dark` is, at each pixel, the chance that a cone there reflects next to nothing."""
    count = len(mosaic.cones)
    sigma_px = min(rng.uniform(0.42, 0.6) * mosaic.radius_px, rng.uniform(1.9, 2.6) + 0.06 * mosaic.radius_px)
    heights = rng.lognormal(0, rng.uniform(0.2, 0.5), count)
    heights[rng.random(count) < sample(dark, mosaic.cones)] *= log_uniform(rng, 0.01, 0.12)
    # The outer segment's reflection lies a little off the inner segment's centre.
    centres = mosaic.cones + rng.normal(0, 0.07 * mosaic.radius_px, (count, 2))
    return spots(mosaic.shape, centres, sigma_px * rng.lognormal(0, 0.08, count), heights)


def _rods(mosaic: SimulatedMosaic, rng: np.random.Generator) -> np.ndarray:
    count = len(mosaic.rods)
    scarce = patches(mosaic.shape, rng.uniform(-0.4, 0.4), 35, rng)
    heights = rng.lognormal(0, rng.uniform(0.3, 0.6), count) * (1 - 0.85 * sample(scarce, mosaic.rods))
    return spots(mosaic.shape, mosaic.rods, np.full(count, rng.uniform(0.2, 0.38) * mosaic.rod_spacing_px), heights)


def _resolved_rods(mosaic: SimulatedMosaic, rng: np.random.Generator) -> np.ndarray:
    count = len(mosaic.rods)
    sigmas_px = np.full(count, rng.uniform(0.18, 0.24) * mosaic.rod_spacing_px)
    return spots(mosaic.shape, mosaic.rods, sigmas_px, rng.lognormal(0, 0.25, count))
