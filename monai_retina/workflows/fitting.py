"""Fitting one model: weights on the training rows, then the detection parameters on rows set aside."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events
from monai.data import CacheDataset
from monai.utils import set_determinism
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from monai_retina.data.partition import MIN_IMAGES_TO_TUNE
from monai_retina.data.survey import refuse_problems
from monai_retina.errors import InputError, SettingError, explain, is_row_fault
from monai_retina.files.manifest import Row
from monai_retina.handlers.training import History, IgnoreUnlabelled, LearningCurves, Resumption, seed_epoch
from monai_retina.networks.weights import WEIGHTS_FILE, fresh_layers, fusion_shares
from monai_retina.reports.wording import count
from monai_retina.transforms.samples import channel_counts
from monai_retina.workflows.config import Config, needed_keys
from monai_retina.workflows.tuning import hold_back, open_grid, starting_thresholds, tune

Listener = Callable[[int, dict[str, float]], None]
LoadedRows = dict[tuple, Any]
"""What a `CacheDataset` keeps of each row, for later fits with the same config."""


@dataclass
class TrainingRecord:
    """What a training did, in plain values."""

    modalities: list[str]
    roles: dict[str, str]
    started: float
    ended: float = 0.0
    history: History = field(default_factory=list)
    thresholds: dict[str, Any] = field(default_factory=dict)
    tune_dice: float | None = None
    fusion_shares: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def fit(
    config: Config,
    rows: Sequence[Row],
    out: Path,
    *,
    checkpoint: Path,
    loaded: LoadedRows | None = None,
    listeners: Sequence[Listener] = (),
) -> tuple[TrainingRecord, dict[str, Any]]:
    """Train and tune on labelled rows, and return the record and the weights.

    Args:
        out: TensorBoard's files go under it.
        checkpoint: Written after each epoch, and resumed from if it is there.
        listeners: Told each epoch's number and figures, those of a resumed run's earlier epochs too.
    """
    started = time.time()
    rows, modalities, notes = usable_rows(rows, config["modalities"])
    _check_network(config, modalities)
    grid = open_grid(config)
    thresholds = starting_thresholds(config, grid)
    set_determinism(config["seed"])
    config = config.replace(modalities=modalities, rows=tuple(rows), tuning_grid=grid, **thresholds)
    config = _with_loaded_rows(config, {} if loaded is None else loaded)
    record = TrainingRecord(modalities, config["partition"].roles, started, notes=notes, thresholds=thresholds)
    trainer = config["train#trainer"]
    parent = None
    if config["fine_tune"]:
        fresh = fresh_layers(config["network"], config.root / WEIGHTS_FILE, config["branch_sources"])
        notes += [f"Layers started afresh: {', '.join(fresh)}."] if fresh else []
        new_task = fresh or config.raw.get("classes") or config["branch_sources"]
        if "few_images_share" in config.raw and len(rows) < MIN_IMAGES_TO_TUNE and not new_task:
            parent = {key: value.clone() for key, value in config["network"].state_dict().items()}
    if isinstance(trainer, Engine):
        record.history = _run_epochs(config, out, checkpoint, listeners)
    else:
        trainer.run()
    if parent is not None and (share := hold_back(config, parent)) < 1:
        notes.append(f"With so few images, the weights keep {share:.0%} of what they learned, and so forget little.")
    if config["partition"].tune:
        seed_epoch(config["seed"], 0, config["validate#dataset"])
        record.thresholds, record.tune_dice = tune(config, grid)
    elif grid:
        reason = "tune_share is 0" if len(rows) >= MIN_IMAGES_TO_TUNE else f"it takes {MIN_IMAGES_TO_TUNE} images"
        notes.append(f"Not tuned ({reason}): {', '.join(f'{k} stays {v}' for k, v in thresholds.items())}.")
    record.fusion_shares = fusion_shares(config["network"])
    record.ended = time.time()
    return record, {key: value.cpu().contiguous() for key, value in config["network"].state_dict().items()}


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


def _check_network(config: Config, modalities: Sequence[str]) -> None:
    if "network_def" not in needed_keys(config.raw, ["network"]):
        raise SettingError("Give your network as `network_def`, which the trained bundle keeps, and not as `network`.")
    definition, channels = config.raw["network_def"], sum(channel_counts(modalities, config.raw.get("channels")))
    stated = definition.get("in_channels") if isinstance(definition, dict) else None
    if isinstance(stated, int) and stated != channels:
        raise SettingError(
            f"The network's in_channels is {stated}, but the rows have {' and '.join(modalities)}. "
            f'Make it {channels}, or for grey images "$len(@modalities)".'
        )


def _with_loaded_rows(config: Config, loaded: LoadedRows) -> Config:
    """Load every row before training starts, so that all bad ones are named, and hand them to the caching datasets."""
    problems, sections = [], {}
    for section, items in (("train", config["partition"].train), ("validate", config["partition"].tune)):
        dataset = config.raw[section]["dataset"]
        if config[f"{section}#dataset#data"] != items:
            raise SettingError(f"`{section}#dataset#data` must stay the partition's, which keeps held-out rows out.")
        # Only datasets that read the same modalities through the same transform may share their rows.
        keys = [(section, *config["modalities"], item["row"]) for item in items]
        cache = [loaded.get(key) for key in keys]
        probe = CacheDataset(items, config[f"{section}#dataset#transform"], copy_cache=False, runtime_cache=cache)
        for index, key in enumerate(tqdm(keys, "Loading", disable=None if config["progress"] and keys else True)):
            try:
                if cache[index] is None:
                    probe[index]
                    loaded[key] = cache[index]
            except Exception as error:
                if not is_row_fault(error):
                    raise
                problems.append(str(items[index]["row"].content.error(explain(error))))
        if dataset.get("runtime_cache") is False:
            dataset = dataset | {"runtime_cache": tuple(cache)}
        sections[section] = config.raw[section] | {"dataset": dataset}
    refuse_problems(problems)
    set_determinism(config["seed"])
    return config.replace(**sections)


def _run_epochs(config: Config, out: Path, checkpoint: Path, listeners: Sequence[Listener]) -> History:
    trainer, handlers, seed = config["train#trainer"], config["train#handlers"], config["seed"]
    validator = config["validate#evaluator"] if config["partition"].tune else None
    dataset = getattr(trainer.data_loader, "dataset", trainer.data_loader)
    # Each attempt has its own folder, so that curves never mix.
    with SummaryWriter(str(out / "logs" / time.strftime("%Y%m%d-%H%M%S"))) as board:

        def plot(epoch: int, values: Mapping[str, float]) -> None:
            for name, value in values.items():
                board.add_scalar(name, value, epoch)
            board.flush()

        curves = LearningCurves(validator)
        schedulers = [handler.lr_scheduler for handler in handlers if hasattr(handler, "lr_scheduler")]
        stateful = [handler for handler in handlers if hasattr(handler, "state_dict")]
        resumption = Resumption(checkpoint, [config["network"], trainer.optimizer, *schedulers, *stateful, curves])
        for handler in (IgnoreUnlabelled(), curves, resumption):
            handler.attach(trainer)
        trainer.add_event_handler(Events.EPOCH_STARTED, lambda: seed_epoch(seed, trainer.state.epoch, dataset))
        unfinished = resumption.restore(trainer)
        if curves.history:
            print(f"Resuming after epoch {len(curves.history)}.")
        for listener in (plot, *listeners):
            for epoch, values in enumerate(curves.history, 1):
                listener(epoch, values)
            # After the checkpoint, so that an epoch which has been shown is never lost.
            trainer.add_event_handler(Events.EPOCH_COMPLETED, _tell, listener, curves.history)
        if unfinished:
            trainer.run()
    return curves.history


def _tell(listener: Listener, history: History) -> None:
    listener(len(history), history[-1])
