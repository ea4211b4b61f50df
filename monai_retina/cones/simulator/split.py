"""The split-detector image of a mosaic: each cone is a dome, bright on one side and dark on the other."""

import numpy as np

from monai_retina.cones.simulator.mosaic import SimulatedMosaic
from monai_retina.cones.simulator.textures import (
    Shape,
    blur,
    log_uniform,
    per_point,
    slope,
    smear,
    smooth_noise,
    spots,
    stamp,
    streaks,
    unit,
)


def split_image(
    mosaic: SimulatedMosaic,
    rng: np.random.Generator,
    *,
    clutter: float,
    vessels: np.ndarray,
    visible: np.ndarray,
    dome_spread: float = 0.0,
    grain: float = 0.0,
) -> np.ndarray:
    """Render the mosaic, from 0 to 1. Cones are bright on the right.

    Args:
        clutter: The standard deviation of texture and noise, where a typical cone's bright side is 1.
        vessels: The thickness of vessels above the mosaic, 0 to 1.
        visible: Where cells show, 0 to 1.
        dome_spread: See `Kind`.
        grain: The standard deviation of `split_grain`, on the scale of `clutter`.
    """
    shape, radius_px = mosaic.shape, mosaic.radius_px
    angle = rng.normal(0, 0.08)
    cells = _domes(mosaic, angle, dome_spread, rng)
    rod_sigmas_px = np.full(len(mosaic.rods), 0.3 * mosaic.rod_spacing_px)
    rods = spots(shape, mosaic.rods, rod_sigmas_px, rng.lognormal(0, 0.4, len(mosaic.rods)))
    cells -= log_uniform(rng, 0.02, 0.25) * unit(slope(rods, angle))
    cells *= visible * (1 - 0.5 * vessels) * np.exp(rng.uniform(0.05, 0.3) * smooth_noise(shape, 25, rng))
    cells = smear(cells, max(radius_px * rng.uniform(0.07, 0.22), 0.5), rng)
    image = cells + clutter * split_clutter(shape, radius_px, angle, rng)
    image += log_uniform(rng, 0.1, 1.5) * (clutter + 6 / radius_px) * smooth_noise(shape, log_uniform(rng, 11, 40), rng)
    if grain > 0:
        image += grain * split_grain(shape, rng)
    image += rng.uniform(0, 25) * slope(vessels, angle)
    return np.clip(rng.uniform(0.42, 0.56) + rng.uniform(0.05, 0.14) * unit(image), 0, 1)


def _domes(mosaic: SimulatedMosaic, angle: float, height_spread: float, rng: np.random.Generator) -> np.ndarray:
    """Cones and look-alikes, in one style: from soft pairs of lobes to crisp crescents."""
    points = np.vstack([mosaic.cones, mosaic.look_alikes])
    count, spread = len(points), mosaic.irregularity
    radii_px = mosaic.radius_px * np.exp(spread * rng.uniform(-1.7, 1.4, count))
    stretch = np.exp(rng.normal(rng.normal(0, 0.06), 0.7 * spread, count))
    shear = per_point(rng.normal(0, spread, count))
    facing = angle + rng.normal(0, rng.uniform(0.05, 0.3), count)
    cos, sin = per_point(np.cos(facing) / radii_px), per_point(np.sin(facing) / radii_px)
    lopsided = per_point(rng.normal(rng.normal(0, 0.1), rng.uniform(0.03, 0.16), count))
    heights = rng.lognormal(0, np.hypot(rng.uniform(0.08, 0.28), height_spread), count)
    heights[len(mosaic.cones) :] *= 0.85
    edge, hollow = log_uniform(rng, 1.1, 4.5), max(rng.uniform(-0.5, 0.6), 0)

    def radial(squared: np.ndarray) -> np.ndarray:
        return squared**hollow * np.exp(-(np.minimum(squared, 9) ** edge).clip(max=30))

    def profile(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        along = (cos * x + sin * y) * per_point(stretch)
        across = (cos * y - sin * x) / per_point(stretch) + shear * along
        return per_point(heights) * (along + lopsided) * radial(along * along + across * across)

    ray = np.linspace(0, 2, 50)
    domes = stamp(mosaic.shape, points, 2.1 * mosaic.radius_px, profile) / float((ray * radial(ray * ray)).max())
    # Light that a cone bends is missing from around it, which leaves a faint halo of the opposite sign.
    return domes - rng.uniform(0, 0.9) * blur(domes, 0.9 * mosaic.radius_px)


def split_grain(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Noise as resampling leaves it, over mottle of every size, of unit variance."""
    sigma_px = rng.uniform(0.6, 1.4)
    mottle = smooth_noise(shape, 2.2 * sigma_px, rng) + smooth_noise(shape, 5 * sigma_px, rng)
    return unit(smooth_noise(shape, sigma_px, rng) + rng.uniform(0.1, 0.55) * mottle)


def split_clutter(shape: Shape, radius_px: float, angle: float, rng: np.random.Generator) -> np.ndarray:
    """Detector noise, and other layers' relief, mottle and fibres, in random proportions and of unit variance."""
    relief = smooth_noise(shape, log_uniform(rng, 1.2, 1.5 + 1.2 * radius_px), rng)
    debris = np.maximum(smooth_noise(shape, log_uniform(rng, 1.2, 3), rng) - 1, 0)
    layers = [
        (1.0, rng.standard_normal(shape, dtype=np.float32)),
        (1.0, smooth_noise(shape, rng.uniform(0.6, 1.4), rng)),
        (0.8, smooth_noise(shape, rng.uniform(2, 4), rng)),
        (1.0, smooth_noise(shape, rng.uniform(4, 9), rng)),
        (1.0, unit(slope(relief, angle))),
        (0.9, streaks(shape, rng)),
        (0.5, unit(slope(blur(debris, 0.8), angle + np.pi * rng.integers(2)))),
    ]
    return unit(np.sum([weight * log_uniform(rng, 0.15, 1) * layer for weight, layer in layers], axis=0))
