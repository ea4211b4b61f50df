"""The cone checks of the gradable map, the doubts and the edge. None of them reads a test manifest."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from cone_remix import diseased, real_pairs
from cone_studies import Figures
from scipy.ndimage import distance_transform_edt

from monai_retina.api import Analysis, ConeDetector, read_image
from monai_retina.cones.simulator import KINDS, SimulatedPair, simulate_pair
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest

CROP_PX = 117
"""55 µm at the working scale."""


def _map(found: Analysis) -> np.ndarray:
    assert found.gradable is not None
    return found.gradable


def _state(found: Analysis) -> str:
    return f"{found.status}, {_map(found).mean():.0%} gradable"


def _images(manifest: Path) -> list[dict[str, np.ndarray]]:
    return [load_acquisition(row).images for row in read_manifest(manifest)]


def gradable(data: Path, bundle: str) -> Figures:
    detect = ConeDetector(bundle)
    fovea, tile2, tile3 = (read_image(data / "canon" / f"{name}.tif") for name in ("fovea", "tile2", "tile3"))
    for name, image in (("fovea", fovea), ("tile2", tile2), ("tile3", tile3)):
        yield f"canon/{name}.tif", _state(detect.analyse(confocal=image))
    yield (
        "The 200 px around that fovea",
        f"{_map(detect.analyse(confocal=fovea))[390:590, 330:530].mean():.0%} gradable",
    )
    patch = np.s_[450:610, 100:260]
    for sigma_px in (2, 3, 5):
        image = tile3.copy()
        image[patch] = cv2.GaussianBlur(tile3, (0, 0), sigma_px)[patch]
        yield f"A patch of tile3 blurred by {sigma_px} px", f"{_map(detect.analyse(confocal=image))[patch].mean():.0%}"
    for number, images in enumerate(_images(data / "penn" / "pairs.csv"), 1):
        modes = (images, *({name: image} for name, image in images.items()))
        yield f"Penn pair {number}: both, confocal, split", " | ".join(_state(detect.analyse(**each)) for each in modes)
    found = [detect.analyse(um_per_px=0.39, **images) for images in _images(data / "moorfields" / "all.csv")]
    shares = [_map(each).mean() for each in found if each.status == "ok"]
    yield "Moorfields", f"{len(shares)} of {len(found)} ok, and those {np.mean(shares):.1%} gradable"


def lost_cones(data: Path, bundle: str) -> Figures:
    """How much of the sharp retina over 20 px from any cone is gradable."""
    detect, rng = ConeDetector(bundle), np.random.default_rng(4)
    kinds = {"patchy": KINDS["patchy"], "cone-free": replace(KINDS["sparse"], lost_singly=(1.0, 1.0))}
    cohorts = {name: [simulate_pair(kind, (200, 200), rng) for _ in range(30)] for name, kind in kinds.items()}

    def share(cohort: list[SimulatedPair], names: tuple[str, ...]) -> str:
        kept, doubtful = [], 0
        for pair in cohort:
            found = detect.analyse(**{name: pair.images[name] for name in names})
            empty = np.ones(_map(found).shape, bool)
            empty[tuple(np.rint(pair.cones[:, ::-1]).astype(int).T)] = False
            kept.append(_map(found)[distance_transform_edt(empty) > 20])
            doubtful += found.status != "ok"
        return f"{np.concatenate(kept).mean():.0%} ({doubtful} of {len(cohort)} doubtful)"

    for name, cohort in cohorts.items():
        modes = (("confocal",), ("split",), ("confocal", "split"))
        yield f"Simulated {name}: confocal, split, both", " | ".join(share(cohort, names) for names in modes)
    real = [diseased(pair, rng) for _, pair in real_pairs(data / "duke" / "split_train.csv")][::4]
    yield "Duke training images with cones removed", share(real, ("split",))


def faults(data: Path, bundle: str) -> Figures:
    detect, frame = ConeDetector(bundle), read_image(data / "noisy" / "confocal.tif")
    found = [detect.analyse(confocal=frame[rows:]) for rows in range(9)]
    counts = [len(each.prediction) for each in found]
    doubtful = sum(each.status != "ok" for each in found)
    yield "noisy/confocal.tif less 0 to 8 rows", f"{min(counts)} to {max(counts)} detections, {doubtful} of 9 doubtful"
    pictures = [read_image(path) for path in sorted((data / "ga_series").glob("*.jpg"))]
    reasons = [detect.analyse(**{name: each[:768, :768]}).reason for each in pictures for name in ("confocal", "split")]
    yield "ga_series as confocal or split", f"{sum(map(bool, reasons))} of {len(reasons)} doubtful"
    swapped = [detect.analyse(confocal=images["split"]) for images in _images(data / "moorfields" / "all.csv")]
    yield "Moorfields as confocal", f"{sum(each.status != 'ok' for each in swapped)} of {len(swapped)} doubtful"


def mismatches(data: Path, bundle: str) -> Figures:
    detect, rng = ConeDetector(bundle), np.random.default_rng(5)

    def caught(images: Iterator[tuple[np.ndarray, np.ndarray]]) -> str:
        reasons = [detect.analyse(confocal=one[:500, :500], split=other[:500, :500]).reason for one, other in images]
        return f"{sum('one pair' in reason for reason in reasons)} of {len(reasons)}"

    cohorts = {"Penn": _images(data / "penn" / "pairs.csv")}
    for name, kind in KINDS.items():
        cohorts[f"Simulated {name}"] = [simulate_pair(kind, (200, 200), rng).images for _ in range(12)]
    for name, cohort in cohorts.items():
        rolled = ([(one["confocal"], cohort[at - step]["split"]) for at, one in enumerate(cohort)] for step in (0, 1))
        yield f"{name}, taken for two places: true pairs, false ones", " | ".join(caught(iter(own)) for own in rolled)


def crops(data: Path, bundle: str) -> Figures:
    detect, rng = ConeDetector(bundle), np.random.default_rng(6)
    sets = {
        "canon/tile3.tif": ([{"confocal": read_image(data / "canon" / "tile3.tif")}], 60),
        "Penn pairs": (_images(data / "penn" / "pairs.csv"), 40),
        "Moorfields": (_images(data / "moorfields" / "all.csv"), 3),
        "Duke split, training": (_images(data / "duke" / "split_train.csv")[::2], 1),
        "Duke confocal, training": (_images(data / "duke" / "confocal_train.csv")[::4], 1),
    }
    for name, (cohort, times) in sets.items():
        in_crops = in_wholes = 0
        for (images, whole), _ in product([(images, detect(**images)) for images in cohort], range(times)):
            y, x = rng.integers(8, np.subtract(next(iter(images.values())).shape, CROP_PX + 8))
            in_crops += len(detect(**{key: image[y : y + CROP_PX, x : x + CROP_PX] for key, image in images.items()}))
            in_wholes += (np.abs(whole[:, :2] - (x, y) - (CROP_PX - 1) / 2) < CROP_PX / 2).all(axis=1).sum()
        yield f"{name}: crops against the same windows of the whole", f"{in_crops / in_wholes - 1:+.1%}"
