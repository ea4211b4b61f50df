"""What the shipped cone weights learn from: how many images of each sort, and how each is made.

Training draws images uniformly, so the counts are also the shares of training time. Modalities are not dropped
at random: a single image is listed only where it can show its cones, which a confocal one in achromatopsia cannot.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from cone_remix import diseased, faded, partnered, resized, unaveraged

from monai_retina.cones.simulator import KINDS, Kind, SimulatedPair, simulate_pair
from monai_retina.cones.simulator.textures import log_uniform

SHAPE = (176, 176)
SPLIT, CONFOCAL, BOTH = ("split",), ("confocal",), ("confocal", "split")
WIDE, NARROW = (0.3, 0.62), (0.42, 0.52)
NO_CONES = replace(KINDS["sparse"], lost_singly=(1.0, 1.0))
REFLECTING = replace(KINDS["patchy"], dark_cones=(0.0, 0.0), spacing_um=(3.5, 9.0), rod_brightness=(0.0, 0.1))
RINGED = replace(KINDS["achromatopsia"], rod_gaps=None, rod_free=None)
"""Achromatopsia in which rods ring every cone and leave no other gaps."""
NO_LOOK_ALIKES = replace(RINGED, look_alikes=(0.0, 0.0))
CROWDED = replace(KINDS["patchy"], spacing_um=(7.0, 14.0), radius_um=(5.0, 7.0), lost_in_patches=(-0.3, 0.5))

Remix = Callable[[SimulatedPair, np.random.Generator], SimulatedPair]
Simulated = dict[str, tuple[int, Kind, tuple[str, ...], tuple[float, float]]]
"""name: (count, kind, modalities, µm/px)"""
Remixed = dict[str, tuple[int, str, Remix]]
"""name: (copies of each real image, its modality, what is done to it)"""

SIMULATED: Simulated = {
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
    "pair_achromatopsia": (120, RINGED, BOTH, NARROW),
    "pair_hard": (60, replace(RINGED, look_alikes=(0.2, 0.45), split_clutter=(0.25, 0.5)), BOTH, NARROW),
    "pair_faint": (80, replace(RINGED, split_clutter=(0.45, 0.75)), BOTH, NARROW),
}

REMIXED: Remixed = {
    "split_real": (8, "split", lambda pair, rng: pair),
    "split_resized": (3, "split", lambda pair, rng: resized(pair, log_uniform(rng, 0.6, 1.8), rng)),
    "split_diseased": (5, "split", lambda pair, rng: resized(diseased(pair, rng), log_uniform(rng, 0.85, 1.8), rng)),
    "split_partnered": (2, "split", partnered),
    "confocal_real": (3, "confocal", lambda pair, rng: pair),
    "confocal_shrunk": (2, "confocal", lambda pair, rng: resized(pair, rng.uniform(0.55, 0.8), rng)),
    "confocal_partnered": (1, "confocal", lambda pair, rng: partnered(resized(pair, rng.uniform(0.7, 1.4), rng), rng)),
}

# The second stage dwells on faint split images and low domes, and rehearses the rest.
DISEASE_SIMULATED: Simulated = {
    **{name: (count // 4, *rest) for name, (count, *rest) in SIMULATED.items()},  # type: ignore[misc]
    "split_faint": (600, KINDS["faint"], SPLIT, (0.35, 0.52)),
    "split_low_domes": (700, KINDS["low_domes"], SPLIT, (0.35, 0.52)),
    "split_grainy_empty": (60, replace(KINDS["low_domes"], lost_singly=(1.0, 1.0)), SPLIT, WIDE),
    "pair_faint_mosaic": (40, KINDS["faint"], BOTH, NARROW),
    "pair_low_domes": (40, KINDS["low_domes"], BOTH, NARROW),
    "pair_achromatopsia": (90, KINDS["achromatopsia"], BOTH, NARROW),
    "pair_hard": (60, KINDS["hard_achromatopsia"], BOTH, NARROW),
    "pair_faint": (30, KINDS["faint_achromatopsia"], BOTH, NARROW),
}
DISEASE_REMIXED: Remixed = {
    "split_real": (5, "split", lambda pair, rng: pair),
    "split_resized": (1, *REMIXED["split_resized"][1:]),
    "split_diseased": (1, *REMIXED["split_diseased"][1:]),
    "split_faded": (2, "split", lambda pair, rng: faded(resized(pair, log_uniform(rng, 1.0, 1.7), rng), rng)),
    "split_diseased_faded": (1, "split", lambda pair, rng: faded(REMIXED["split_diseased"][2](pair, rng), rng)),
    "split_partnered": (1, "split", partnered),
    "confocal_real": (2, "confocal", lambda pair, rng: pair),
    "confocal_shrunk": (1, *REMIXED["confocal_shrunk"][1:]),
    "confocal_frame": (1, "confocal", lambda pair, rng: unaveraged(resized(pair, log_uniform(rng, 0.9, 2), rng), rng)),
}


def simulated_lessons(
    plan: Simulated, rng: np.random.Generator, share: float = 1.0
) -> Iterator[tuple[str, SimulatedPair]]:
    """Each simulated image with the name of its sort; `share` scales the counts."""
    for name, (count, kind, modalities, scales) in plan.items():
        for _ in range(round(share * count)):
            pair = simulate_pair(kind, SHAPE, rng, um_per_px=log_uniform(rng, *scales))
            yield name, SimulatedPair({modality: pair.images[modality] for modality in modalities}, pair.cones)


def remixed_lessons(
    plan: Remixed, real: SimulatedPair, rng: np.random.Generator
) -> Iterator[tuple[str, SimulatedPair]]:
    """Each version of one real image, with the name of its sort."""
    for name, (copies, modality, remix) in plan.items():
        if modality in real.images:
            for _ in range(copies):
                yield name, remix(real, rng)
