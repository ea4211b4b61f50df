"""What the shipped cone weights learn from: how many images of each sort, and how each is made.

Training draws images uniformly, so the counts are also the shares of training time. Modalities are not dropped
at random: a single image is listed only where it can show its cones, which a confocal one in achromatopsia cannot.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from cone_remix import diseased, partnered, resized

from monai_retina.cones.simulator import KINDS, Kind, SimulatedPair, simulate_pair
from monai_retina.cones.simulator.textures import log_uniform

SHAPE = (176, 176)
SPLIT, CONFOCAL, BOTH = ("split",), ("confocal",), ("confocal", "split")
WIDE, NARROW = (0.3, 0.62), (0.42, 0.52)
NO_CONES = replace(KINDS["sparse"], lost_singly=(1.0, 1.0))
REFLECTING = replace(KINDS["patchy"], dark_cones=(0.0, 0.0), spacing_um=(3.5, 9.0), rod_brightness=(0.0, 0.1))
NO_LOOK_ALIKES = replace(KINDS["achromatopsia"], look_alikes=(0.0, 0.0))
CROWDED = replace(KINDS["patchy"], spacing_um=(7.0, 14.0), radius_um=(5.0, 7.0), lost_in_patches=(-0.3, 0.5))

# name: (count, kind, modalities, µm/px)
SIMULATED: dict[str, tuple[int, Kind, tuple[str, ...], tuple[float, float]]] = {
    "split_healthy": (330, replace(KINDS["healthy"], split_clutter=(0.15, 0.5)), SPLIT, WIDE),
    "split_dense": (100, replace(KINDS["healthy"], spacing_um=(3.2, 5.0), split_clutter=(0.1, 0.3)), SPLIT, NARROW),
    "split_patchy": (550, KINDS["patchy"], SPLIT, WIDE),
    "split_crowded": (200, CROWDED, SPLIT, WIDE),
    "split_sparse": (350, KINDS["sparse"], SPLIT, WIDE),
    "split_achromatopsia": (300, NO_LOOK_ALIKES, SPLIT, WIDE),
    "split_empty": (200, NO_CONES, SPLIT, WIDE),
    "confocal_foveal": (200, KINDS["foveal"], CONFOCAL, NARROW),
    "confocal_healthy": (170, KINDS["healthy"], CONFOCAL, WIDE),
    "confocal_patchy": (60, REFLECTING, CONFOCAL, NARROW),
    "pair_healthy": (80, replace(KINDS["healthy"], split_clutter=(0.3, 1.5)), BOTH, NARROW),
    "pair_foveal": (70, KINDS["foveal"], BOTH, NARROW),
    "pair_complementary": (260, KINDS["complementary"], BOTH, NARROW),
    "pair_patchy": (110, KINDS["patchy"], BOTH, NARROW),
    "pair_sparse": (50, KINDS["sparse"], BOTH, NARROW),
    "pair_achromatopsia": (120, KINDS["achromatopsia"], BOTH, NARROW),
    "pair_hard": (60, KINDS["hard_achromatopsia"], BOTH, NARROW),
    "pair_faint": (80, KINDS["faint_achromatopsia"], BOTH, NARROW),
}

Remix = Callable[[SimulatedPair, np.random.Generator], SimulatedPair]

# name: (copies of each real image, its modality, what is done to it)
REMIXED: dict[str, tuple[int, str, Remix]] = {
    "split_real": (8, "split", lambda pair, rng: pair),
    "split_resized": (3, "split", lambda pair, rng: resized(pair, log_uniform(rng, 0.6, 1.8), rng)),
    "split_diseased": (5, "split", lambda pair, rng: resized(diseased(pair, rng), log_uniform(rng, 0.85, 1.8), rng)),
    "split_partnered": (2, "split", partnered),
    "confocal_real": (3, "confocal", lambda pair, rng: pair),
    "confocal_shrunk": (2, "confocal", lambda pair, rng: resized(pair, rng.uniform(0.55, 0.8), rng)),
    "confocal_partnered": (1, "confocal", lambda pair, rng: partnered(resized(pair, rng.uniform(0.7, 1.4), rng), rng)),
}


def simulated_lessons(rng: np.random.Generator, share: float = 1.0) -> Iterator[tuple[str, SimulatedPair]]:
    """Each simulated image with the name of its sort; `share` scales the counts."""
    for name, (count, kind, modalities, scales) in SIMULATED.items():
        for _ in range(round(share * count)):
            pair = simulate_pair(kind, SHAPE, rng, um_per_px=log_uniform(rng, *scales))
            yield name, SimulatedPair({modality: pair.images[modality] for modality in modalities}, pair.cones)


def remixed_lessons(real: SimulatedPair, rng: np.random.Generator) -> Iterator[tuple[str, SimulatedPair]]:
    """Each version of one real image, with the name of its sort."""
    for name, (copies, modality, remix) in REMIXED.items():
        if modality in real.images:
            for _ in range(copies):
                yield name, remix(real, rng)
