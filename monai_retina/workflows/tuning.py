"""What follows the epochs: choosing thresholds on rows that the weights never saw or, with too few, holding back."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import torch
from tqdm import tqdm

from monai_retina.data import case_of
from monai_retina.engines import infer
from monai_retina.handlers.metrics import mean_dice, row_dice
from monai_retina.workflows.bundle_files import read_configs
from monai_retina.workflows.config import Config, needed_keys

_GAIN_FOR_WHOLE_STEP = 0.5


def open_grid(config: Config) -> dict[str, list]:
    """The part of `tuning_grid` to search. A value that the user has set, beside the bundle's own grid, stays."""
    defaults, grid = read_configs(config.root)["train"], config["tuning_grid"]
    keys = grid.keys() & needed_keys(config.raw, ["postprocessing"])
    if grid == defaults["tuning_grid"]:
        keys = {key for key in keys if config.raw[key] == defaults[key]}
    return {key: values for key, values in grid.items() if key in keys}


def starting_thresholds(config: Config, grid: Mapping[str, list]) -> dict[str, Any]:
    """Fine-tuning starts from the bundle's tuned values. Random weights start from the untuned ones."""
    tuned = read_configs(config.root)["inference"] if config["fine_tune"] else {}
    return {key: tuned.get(key, config.raw[key]) for key in grid}


def tune(config: Config, grid: Mapping[str, list]) -> tuple[dict[str, Any], float]:
    """The grid's point with the best Dice on the rows set aside, each subject counting alike however many it has."""
    dataset, network = config["validate#dataset"], config["network"].eval()
    inferred = [infer(dataset[index], network, config["inferer"], config["device"]) for index in range(len(dataset))]
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    steps, scores = config.only("postprocessing"), []
    for point in tqdm(points, "Tuning", disable=None if config["progress"] else True):
        postprocessing = steps.replace(**point)["postprocessing"]
        by_subject: dict[str, list[float]] = {}
        for data in inferred:
            # MONAI's transforms may change `pred` in place.
            dice = row_dice(config["task"], postprocessing(data | {"pred": data["pred"].clone()}))
            by_subject.setdefault(case_of(data).acquisition.row.subject, []).append(dice)
        scores.append(mean_dice(map(mean_dice, by_subject.values())))
    best = [index for index, score in enumerate(scores) if not score < max(scores)]
    middle = best[len(best) // 2]
    return points[middle], scores[middle]


def hold_back(config: Config, parent: Mapping[str, torch.Tensor]) -> float:
    """Move fine-tuned weights back towards their parent's, and return the share of the change that is kept.

    A few images teach the network to forget every other kind, and none can be set aside to show it. So the share is
    `few_images_share`, and more only as far as the parent was far from right on these very images.
    """
    network = config["network"].eval()
    tuned = {key: value.clone() for key, value in network.state_dict().items()}
    loaded = [config["preprocessing"](item) for item in config["partition"].train]

    def dice_with(weights: Mapping[str, torch.Tensor]) -> float:
        network.load_state_dict(weights)
        inferred = (infer(data, network, config["inferer"], config["device"]) for data in loaded)
        return mean_dice(row_dice(config["task"], config["postprocessing"](data)) for data in inferred)

    gain = dice_with(tuned) - dice_with(parent)
    share = min(max(config["few_images_share"], gain / _GAIN_FOR_WHOLE_STEP), 1.0)
    network.load_state_dict(
        {key: parent[key].lerp(value, share) if value.is_floating_point() else value for key, value in tuned.items()}
    )
    return share
