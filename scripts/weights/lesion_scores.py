"""Measure the figures on the page of bundles/lesion_network.

    python scripts/weights/lesion_scores.py DATA [--bundle FOLDER] [--test]

DATA holds ga_series/ and ir_healthy/. The test images are scored only with --test, once the weights are final.
"""

import argparse
from pathlib import Path

import numpy as np

from monai_retina.api import LesionSegmenter, read_image
from monai_retina.files.images import read_mask
from monai_retina.lesions.measures import find_lesions
from monai_retina.lesions.simulator import Visit, simulate_eye
from monai_retina.ratios import pixel_area_mm2

EYES = 20
INPUTS = (("ir", "af"), ("af",), ("ir",))
SERIES_UM_PER_PX, HEALTHY_UM_PER_PX = 5.75, 11.5


def dice(mask: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (mask & truth).sum() / (mask.sum() + truth.sum()))


def real_series(segment: LesionSegmenter, data: Path) -> None:
    for number in (1, 2, 3):
        truth = read_mask(data / "ga_series" / f"visit{number}_label.png")
        mask = segment(af=read_image(data / "ga_series" / f"visit{number}.jpg"), um_per_px=SERIES_UM_PER_PX)
        found, drawn = (each.sum() * pixel_area_mm2(SERIES_UM_PER_PX) for each in (mask, truth))
        score = f", Dice {dice(mask[: len(truth)], truth):.3f}" if truth.any() else ""
        print(f"ga_series visit {number}: {found:.3f} mm² against {drawn:.3f}{score}")


def real_healthy(segment: LesionSegmenter, data: Path) -> None:
    for path in sorted((data / "ir_healthy").glob("example[34]_*.tif")):
        mask = segment(ir=read_image(path), um_per_px=HEALTHY_UM_PER_PX)
        print(f"{path.name}: {mask.sum() * pixel_area_mm2(HEALTHY_UM_PER_PX):.3f} mm²")


def simulated(segment: LesionSegmenter, kind: str, size: int) -> None:
    eyes = (simulate_eye(np.random.default_rng([1, number]), size=size, kind=kind) for number in range(EYES))
    visits = [eye.visit(aligned=True) for eye in eyes]
    for names in INPUTS:
        masks = [
            segment(**{name: getattr(visit, name) for name in names}, um_per_px=visit.um_per_px, aligned=True)
            for visit in visits
        ]
        print(f"simulated {kind}, {size} px, {' + '.join(names)}: {describe(visits, masks)}")


def describe(visits: list[Visit], masks: list[np.ndarray]) -> str:
    """A lesion is found, and a detection true, when they share a pixel."""
    pairs = [(visit.mask, mask) for visit, mask in zip(visits, masks, strict=True)]
    false = sum((~find_lesions(mask).touching(truth)).sum() for truth, mask in pairs)
    found = np.concatenate([find_lesions(truth).touching(mask) for truth, mask in pairs])
    if not found.size:
        largest = max(mask.sum() for mask in masks) * pixel_area_mm2(visits[0].um_per_px)
        return f"{false / EYES:.2f} false an eye, at most {largest:.3f} mm²"
    areas = [mask.sum() / truth.sum() for truth, mask in pairs]
    return (
        f"{found.mean():.1%} of {found.size} lesions found, {false / EYES:.2f} false an eye, mean Dice "
        f"{np.mean([dice(*pair) for pair in pairs]):.3f}, area {min(areas):.2f} to {max(areas):.2f} of the truth"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bundle")
    parser.add_argument("--test", action="store_true")
    arguments = parser.parse_args()
    segment = LesionSegmenter(arguments.bundle)
    real_series(segment, arguments.data)
    if arguments.test:
        real_healthy(segment, arguments.data)
    for kind, size in (("spots", 768), ("spots", 1536), ("geographic", 768), ("healthy", 768)):
        simulated(segment, kind, size)


if __name__ == "__main__":
    main()
