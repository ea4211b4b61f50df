"""Fitting one model: weights on the training rows, then the detection parameters on rows set aside."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from monai.utils import set_determinism
from tqdm import tqdm

from monai_retina.errors import InputError
from monai_retina.files.manifest import Row
from monai_retina.parts import CaseCache
from monai_retina.parts.engines import infer
from monai_retina.parts.handlers import case_dice, mean_dice
from monai_retina.parts.weights import fusion_shares, start_from
from monai_retina.reports.wording import count
from monai_retina.workflows.config import Config, needed_keys, read_config
from monai_retina.workflows.rows import MIN_IMAGES_TO_TUNE, in_turn, refuse_problems, tuning_rows
from monai_retina.workflows.seen import acquisition_hashes, seen_hashes

WEIGHTS_FILE = Path("models") / "model.pt"


@dataclass
class Fit:
    """What a training did, in plain values."""

    modalities: list[str]
    roles: dict[str, str]
    started: float
    ended: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    thresholds: dict[str, Any] = field(default_factory=dict)
    tune_dice: float | None = None
    fusion_shares: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def fit(
    config: Config, rows: Sequence[Row], log_dir: Path, caches: dict[tuple, CaseCache]
) -> tuple[Fit, dict[str, Any], set[str]]:
    """Train and tune on labelled rows. Returns the record, the weights, and the hashes of all images learned from.

    `caches` keeps preprocessed rows for later fits with the same config.
    """
    started = time.time()
    rows, modalities, notes = usable_rows(rows, config["modalities"])
    grid = _open_grid(config)
    aside = _rows_aside(config, rows) if grid else []
    roles = {row.id: "train" for row in rows} | {row.id: "tune" for row in aside}
    config = config.replace(
        modalities=modalities,
        train_rows=tuple(row for row in rows if roles[row.id] == "train"),
        tune_rows=tuple(in_turn(aside, config["seed"])[: config["max_tune_images"]]),
        log_dir=log_dir,
        **{key: _cached(config.raw[key], modalities, caches) for key in ("train_cases", "tune_cases")},
    )
    set_determinism(config["seed"])
    record = Fit(modalities, roles, started, notes=notes, thresholds=_starting_thresholds(config, grid))
    hashes = _load_all(config)
    if config["fine_tune"]:
        hashes |= seen_hashes(config.root)
        fresh = start_from(config["network"], config.root / WEIGHTS_FILE, config["branch_sources"])
        notes += [f"Layers started afresh: {', '.join(fresh)}."] if fresh else []
    config["trainer"].run()
    record.history = config["curves"].history if "curves" in config.raw else []
    if aside:
        record.thresholds, record.tune_dice = _tune(config, grid)
    elif grid:
        reason = "tune_share is 0" if len(rows) >= MIN_IMAGES_TO_TUNE else f"it takes {MIN_IMAGES_TO_TUNE} images"
        notes.append(f"Not tuned ({reason}): {', '.join(f'{k} stays {v}' for k, v in record.thresholds.items())}.")
    record.fusion_shares = fusion_shares(config["network"])
    record.ended = time.time()
    return record, {key: value.cpu().contiguous() for key, value in config["network"].state_dict().items()}, hashes


def usable_rows(rows: Sequence[Row], modalities: Sequence[str]) -> tuple[list[Row], list[str], list[str]]:
    """The rows that have one of the modalities, the modalities that some row has, and notes on what is left out.

    A model reads only what it learned from: an untrained branch would give plausible nonsense.
    """
    usable = [row for row in rows if row.problems or row.images.keys() & set(modalities)]
    present = [name for name in modalities if any(name in row.images for row in usable)]
    if not present:
        raise InputError(f"No labelled row has an image in {' or '.join(modalities)}. Set `modalities` to its columns.")
    notes = [
        f"No row has {name}, so the trained bundle does not read it." for name in modalities if name not in present
    ]
    if len(usable) < len(rows):
        notes.append(f"Skipped {count(len(rows) - len(usable), 'row')} without {' or '.join(modalities)}.")
    return usable, present, notes


def _cached(dataset: dict[str, Any], modalities: Sequence[str], caches: dict[tuple, CaseCache]) -> dict[str, Any]:
    """Only datasets that read the same modalities through the same transform may share their cases."""
    return dataset | {"cache": caches.setdefault((*modalities, str(dataset["transform"])), CaseCache())}


def _open_grid(config: Config) -> dict[str, list]:
    """The part of `tuning_grid` to search. A value that the user has set, beside the bundle's own grid, stays."""
    defaults, grid = read_config(config.root, "train"), config["tuning_grid"]
    used = needed_keys(config.raw, ["postprocessing"])
    own = defaults["tuning_grid"] == grid
    return {
        key: values for key, values in grid.items() if key in used and not (own and config.raw[key] != defaults[key])
    }


def _starting_thresholds(config: Config, grid: dict[str, list]) -> dict[str, Any]:
    """Fine-tuning starts from the bundle's tuned values. Random weights start from the untuned ones."""
    tuned = read_config(config.root, "inference") if config["fine_tune"] else {}
    return {key: tuned.get(key, config.raw[key]) for key in grid}


def _rows_aside(config: Config, rows: Sequence[Row]) -> list[Row]:
    keys = {
        "share": "tune_share",
        "seed": "seed",
        "by": "tune_by",
        "most": "max_tune_images",
        "subjects": "tune_subjects",
    }
    return tuning_rows(rows, **{name: config[key] for name, key in keys.items() if key in config.raw})


def _load_all(config: Config) -> set[str]:
    datasets = [config["train_cases"], config["tune_cases"]]
    places = [(dataset, index) for dataset in datasets for index in range(len(dataset))]
    cases = [dataset[index] for dataset, index in tqdm(places, "Loading", disable=None if config["progress"] else True)]
    refuse_problems([case["error"] for case in cases if "error" in case])
    return set().union(*(acquisition_hashes(case["acquisition"]) for case in cases))


def _tune(config: Config, grid: dict[str, list]) -> tuple[dict[str, Any], float]:
    """The grid's point with the best Dice on the rows set aside, each subject counting alike however many it has."""
    cases, network = config["tune_cases"], config["network"].eval()
    inferred = [infer(cases[index], network, config["inferer"], config["device"]) for index in range(len(cases))]
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    steps, scores = config.only("postprocessing"), []
    for point in tqdm(points, "Tuning", disable=None if config["progress"] else True):
        postprocessing = steps.replace(**point)["postprocessing"]
        by_subject: dict[str, list[float]] = {}
        for case in inferred:
            by_subject.setdefault(case["row"].subject, []).append(case_dice(config["task"], postprocessing(case)))
        scores.append(mean_dice([mean_dice(own) for own in by_subject.values()]))
    best = [index for index, score in enumerate(scores) if not score < max(scores)]
    middle = best[len(best) // 2]
    return points[middle], scores[middle]
