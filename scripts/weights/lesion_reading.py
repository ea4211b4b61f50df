"""From aligned images to an outline with its doubts, on arrays: the steps of the bundle, without its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from monai_retina.networks.atrophy_files import read_parts

from monai_retina.files.fundus import blank_information_bar, fundus_field, remove_offset
from monai_retina.lesions import doubt
from monai_retina.lesions.anatomy import Point, find_landmarks
from monai_retina.lesions.cleanup import fill_holes, unsupported
from monai_retina.lesions.features import erase_graphics, fill_margins, relative_brightness
from monai_retina.lesions.grid import Grid, working_grid
from monai_retina.networks.atrophy import AtrophyNet, AtrophyOutput
from monai_retina.ratios import pixel_area_mm2

WEIGHTS = Path(__file__).parents[2] / "bundles" / "lesion_network" / "models" / "model.pt"
FIELD_PX = 384
CONFIDENCE = 0.8
MAX_HOLE_MM2 = 0.005


@dataclass(frozen=True)
class Reading:
    """In the file's pixels. Without reasons, the row is `ok`."""

    mask: np.ndarray
    bounds: doubt.AreaBounds
    reasons: list[str]
    fovea: Point | None
    disc: Point | None


@dataclass(frozen=True)
class Prepared:
    """The network's input (C, h, w) and its `valid` pixels, with the `region` in the file and the images' faults."""

    image: np.ndarray
    valid: np.ndarray
    grid: Grid
    region: np.ndarray
    um_per_px: float
    reasons: list[str | None]


def shipped_network(weights: Path = WEIGHTS) -> AtrophyNet:
    network = AtrophyNet(["ir", "af"])
    network.load_state_dict(read_parts(weights))
    return network.to(memory_format=torch.channels_last).eval()


def read_eye(
    network: AtrophyNet, images: Mapping[str, np.ndarray], um_per_px: float, roi: np.ndarray | None = None
) -> Reading:
    """Read aligned images from 0 to 1, by modality."""
    prepared = prepare(network.channels, images, um_per_px, roi)
    with torch.inference_mode():
        return conclude(network.analyse(torch.from_numpy(prepared.image)[None]), prepared)


def prepare(
    channels: Mapping[str, int], images: Mapping[str, np.ndarray], um_per_px: float, roi: np.ndarray | None = None
) -> Prepared:
    images = {name: blank_information_bar(remove_offset(image)) for name, image in images.items()}
    field = np.all([fundus_field(image) for image in images.values()], axis=0)
    region = field if roi is None else field & roi
    reasons = [doubt.saturation(name, image, region) for name, image in images.items()]
    if roi is not None:
        reasons += [doubt.dark_roi(image, field, roi) for image in images.values()]
    grid = working_grid(next(iter(images.values())), um_per_px, field_px=FIELD_PX, roi=roi)
    valid, retina = grid.from_file(region) > 0, grid.from_file(field) > 0
    planes = []
    for name, count in channels.items():
        pixels = grid.from_file(erase_graphics(images[name])) if name in images else np.zeros((*grid.shape, count), "f")
        planes += [relative_brightness(plane, valid) for plane in np.atleast_3d(pixels).transpose(2, 0, 1)]
    return Prepared(fill_margins(np.stack(planes), retina), valid, grid, region, um_per_px, reasons)


def conclude(output: AtrophyOutput, prepared: Prepared) -> Reading:
    grid, valid, region, um_per_px = prepared.grid, prepared.valid, prepared.region, prepared.um_per_px
    grid_um_per_px = um_per_px * grid.file_px_per_px
    probability = output.logits[0, 0].sigmoid().numpy()
    confident = probability * ~unsupported(probability > 0.5, probability > CONFIDENCE)
    mask = fill_holes((grid.to_file(confident) > 0.5) & region, MAX_HOLE_MM2 / pixel_area_mm2(um_per_px)) & region
    bounds = doubt.area_bounds(grid.to_file(probability), mask, region, um_per_px)
    reasons = [*prepared.reasons, output.encoder_problem]
    reasons += [doubt.wrong_appearance(name, each[0].numpy()) for name, each in output.appearances.items()]
    if output.heads is not None:
        small, heads = ((logits[0, 0].numpy() > 0) & valid for logits in (output.small, output.heads))
        reasons.append(doubt.disagreement(small, heads, grid_um_per_px))
    reasons.append(doubt.wide_bounds(bounds))
    fovea = disc = None
    if output.landmarks is not None:
        found = find_landmarks(output.landmarks[0].numpy(), valid, grid_um_per_px)
        fovea, disc = (point and grid.point_to_file(point) for point in (found.fovea, found.disc))
    return Reading(mask, bounds, [reason for reason in reasons if reason], fovea, disc)
