"""Simulated confocal and split-detector pairs, with every cone's true position."""

from dataclasses import dataclass, replace

import numpy as np

from monai_retina.cones.simulator.confocal import confocal_image
from monai_retina.cones.simulator.kinds import KINDS, Kind
from monai_retina.cones.simulator.mosaic import SimulatedMosaic, grow_mosaic
from monai_retina.cones.simulator.split import split_image
from monai_retina.cones.simulator.textures import Shape, blur, log_uniform, patches, sample, vessels, within

__all__ = ["KINDS", "Kind", "SimulatedPair", "image_mosaic", "simulate_pair"]


@dataclass(frozen=True)
class SimulatedPair:
    """Two 8-bit images in register, by modality, and the (N, 2) x, y centres of the cones inside them.

    `rods` are given only where each of them shows.
    """

    images: dict[str, np.ndarray]
    cones: np.ndarray
    rods: np.ndarray | None = None


def simulate_pair(kind: Kind, shape: Shape, rng: np.random.Generator, *, um_per_px: float = 0.5) -> SimulatedPair:
    """Grow a mosaic of this kind and image it in both modalities.

    Args:
        kind: One of `KINDS`, or your own.
        shape: Rows, columns.
    """
    return image_mosaic(grow_mosaic(kind, shape, um_per_px, rng), kind, rng)


def image_mosaic(
    mosaic: SimulatedMosaic, kind: Kind, rng: np.random.Generator, shadows: np.ndarray | None = None
) -> SimulatedPair:
    """Image a given mosaic in both modalities, with the reflectance and image quality of `kind`.

    `shadows` is the thickness of vessels, 0 to 1. Without it a few capillaries are drawn.
    """
    shape = mosaic.shape
    shadows = vessels(shape, rng) if shadows is None else shadows
    if kind.rod_free is not None:
        rod_free = 0.85 * patches(shape, rng.uniform(*kind.rod_free), 25, rng)
        lit = replace(mosaic, rods=mosaic.rods[rng.random(len(mosaic.rods)) >= sample(rod_free, mosaic.rods)])
    else:
        lit = mosaic
    no_confocal, no_split = _blank_regions(shape, rng.uniform(*kind.blank), rng)
    confocal = confocal_image(
        lit,
        rng,
        dark_cones=rng.uniform(*kind.dark_cones),
        rod_brightness=rng.uniform(*kind.rod_brightness),
        vessels=shadows,
        visible=1 - no_confocal,
        rods_resolved=kind.rods_resolved,
    )
    clutter = log_uniform(rng, *kind.split_clutter)
    split = split_image(
        mosaic,
        rng,
        clutter=clutter,
        vessels=shadows,
        visible=1 - no_split,
        dome_spread=rng.uniform(*kind.dome_spread) if kind.dome_spread else 0.0,
        grain=log_uniform(rng, *kind.split_grain) if kind.split_grain else 0.0,
    )
    return SimulatedPair({"confocal": to_bytes(confocal), "split": to_bytes(split)}, within(mosaic.cones, shape))


def to_bytes(image: np.ndarray) -> np.ndarray:
    """From 0..1 to 1..255, since exact black means that nothing was imaged."""
    return np.rint(1 + 254 * np.clip(image, 0, 1)).astype(np.uint8)


def _blank_regions(shape: Shape, share: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Where the confocal, and where the split image, shows nothing; never both at once."""
    blank, side = (blur(patches(shape, part, 50, rng), 5) for part in (share, rng.uniform(0.1, 0.9)))
    return blank * np.clip(2 * side - 1, 0, 1), blank * np.clip(1 - 2 * side, 0, 1)
