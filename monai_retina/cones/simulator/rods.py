"""Healthy perifoveal retina, imaged well enough for each rod to show between the cones."""

from dataclasses import replace

import numpy as np

from monai_retina.cones.simulator import Kind, SimulatedPair, image_mosaic
from monai_retina.cones.simulator.mosaic import grow_mosaic
from monai_retina.cones.simulator.textures import Shape, within

CLASSES = ("cone", "rod")
PERIFOVEA = Kind(
    spacing_um=(9.0, 13.0),
    radius_um=(3.0, 3.8),
    dark_cones=(0.0, 0.0),
    rod_brightness=(0.6, 0.9),
    rod_spacing_um=(3.0, 3.6),
    rods_resolved=True,
    split_clutter=(0.1, 0.25),
)


def simulate_cones_and_rods(shape: Shape, rng: np.random.Generator, *, um_per_px: float = 0.5) -> SimulatedPair:
    mosaic = grow_mosaic(PERIFOVEA, shape, um_per_px, rng)
    return replace(image_mosaic(mosaic, PERIFOVEA, rng), rods=within(mosaic.rods, shape))
