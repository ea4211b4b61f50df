"""Writing the bundle that a training run's output folder is."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch

from monai_retina import __version__
from monai_retina.data.seen import SEEN_FILE, seen_hashes
from monai_retina.errors import InputError
from monai_retina.files.output import atomic_path, write_json, write_text
from monai_retina.files.staging import Staging, staged
from monai_retina.networks.weights import WEIGHTS_FILE
from monai_retina.transforms.samples import channel_counts
from monai_retina.workflows.bundle_files import read_configs, read_metadata
from monai_retina.workflows.config import MODEL_KEYS, RUN_KEYS, Config, needed_keys
from monai_retina.workflows.fitting import TrainingRecord
from monai_retina.workflows.model_card import model_card

BUNDLE_NAMES = ("models", "LICENSE", "docs", "configs")
"""The weights come first, so a folder that is half swapped has none."""
_UNNAMED = {"authors": "The bundle's author", "copyright": "Copyright the bundle's author"}
_NOT_KEPT = RUN_KEYS | {"fine_tune", "tune_subjects", "method", "keep_doubtful"}


def staged_bundle(
    out: Path, writer: str, names: Sequence[str], *, overwrite: bool, inputs: Sequence[Path]
) -> AbstractContextManager[Staging]:
    """Stage a bundle. Even with `overwrite`, it is not mixed into folders of its names that are no bundle's."""
    is_swapping = any(out.glob(".partial*"))
    if not (out / "configs" / "metadata.json").is_file() and not is_swapping:
        for name in names:
            if (out / name).is_dir():
                raise InputError(f"{out / name} exists, and is not part of a bundle. Choose another output folder.")
    return staged(out, writer, names, overwrite=overwrite, inputs=inputs)


def write_bundle(
    out: Path, config: Config, fit: TrainingRecord, weights: dict[str, Any], hashes: Mapping[str, set[str]]
) -> None:
    """Write the bundle's files into a folder. `hashes` are those of the rows' images, by id."""
    seen = {image for row_id in fit.roles for image in hashes[row_id]}
    if config["fine_tune"]:
        seen |= seen_hashes(config.root)
    _write_configs(out / "configs", config.replace(modalities=fit.modalities), fit)
    metadata = _metadata(config, fit)
    write_json(out / "configs" / "metadata.json", metadata)
    write_text(out / "docs" / "README.md", model_card(metadata))
    if config["fine_tune"]:
        pages = [page.read_text(encoding="utf-8") for page in sorted((config.root / "docs").glob("*.md"))]
        write_text(out / "docs" / "parent.md", "\n\n".join(pages))
    shutil.copyfile(config.root / "LICENSE", out / "LICENSE")
    write_json(out / SEEN_FILE, sorted(seen))
    with atomic_path(out / WEIGHTS_FILE) as partial, partial.open("wb") as file:
        torch.save(weights, file)


def kept_configs(config: Config) -> dict[str, dict[str, Any]]:
    """The bundle's configs, with the settings of this one and nothing of this machine.

    Both train.json and inference.json take the model. Only the file that the config came from takes its thresholds
    and its other settings, so train.json's thresholds stay untuned.
    """
    files, settings = read_configs(config.root), config.shaping()
    train, inference = files["train"], files["inference"]
    model = needed_keys(settings, MODEL_KEYS) | {"imports"}

    def merged(file: dict[str, Any], keys: set[str]) -> dict[str, Any]:
        return file | {key: value for key, value in settings.items() if key in keys - _NOT_KEPT}

    if "train" in settings:
        train, inference = merged(train, model | needed_keys(settings, train)), merged(inference, model)
    else:
        train = merged(train, model - train["tuning_grid"].keys())
        inference = merged(inference, model | needed_keys(settings, inference))
    stale = needed_keys(files["inference"], MODEL_KEYS) - needed_keys(inference, ["evaluator", *MODEL_KEYS])
    return files | {"train": train, "inference": {key: inference[key] for key in inference if key not in stale}}


def _write_configs(folder: Path, config: Config, fit: TrainingRecord) -> None:
    files = kept_configs(config)
    files["inference"] |= fit.thresholds
    for name, content in files.items():
        write_json(folder / f"{name}.json", content)
    shutil.copyfile(config.root / "configs" / "logging.conf", folder / "logging.conf")


def describe_channels(metadata: dict[str, Any], config: Config) -> None:
    """Make metadata state the channels that this config reads and gives."""
    modalities, formats = config["modalities"], metadata["network_data_format"]
    counts = channel_counts(modalities, config.raw.get("channels"))
    inputs = [name for name, count in zip(modalities, counts, strict=True) for _ in range(count)]
    formats["inputs"]["image"] |= {"modality": " + ".join(modalities), **_channels(inputs)}
    if classes := config.raw.get("classes"):
        formats["outputs"]["pred"] |= _channels(classes)
        metadata["label_classes"] = ", ".join(f"{number}: {name}" for number, name in enumerate(classes, 1))
        metadata["pred_classes"] = f"One channel of logits for each of {', '.join(classes)}"


def credit_author(metadata: dict[str, Any]) -> None:
    """A trained bundle is its user's work. One of format 1 names us, unless they have changed that."""
    metadata |= {key: text for key, text in _UNNAMED.items() if "monai_retina authors" in metadata.get(key, "")}


def _channels(names: Sequence[str]) -> dict[str, Any]:
    return {"num_channels": len(names), "channel_def": {str(index): name for index, name in enumerate(names)}}


def _metadata(config: Config, fit: TrainingRecord) -> dict[str, Any]:
    metadata, roles = read_metadata(config.root), Counter(fit.roles.values())
    parent = f"{metadata['name']} {metadata['version']}"
    origin = f"Fine-tuned from {parent}" if config["fine_tune"] else "Trained from scratch"
    describe_channels(metadata, config.replace(modalities=fit.modalities))
    metadata.pop("eval_metrics", None)
    metadata |= _UNNAMED
    return metadata | {
        "version": "1.0.0",
        "changelog": {"1.0.0": origin},
        "description": f"{origin}, on {' + '.join(fit.modalities)} images.",
        "data_source": f"{roles['train']} training and {roles['tune']} tuning images of the bundle's author",
        "training": {
            "monai_retina_version": __version__,
            "fine_tuned_from": parent if config["fine_tune"] else "",
            "thresholds": fit.thresholds,
            "tune_dice": fit.tune_dice,
            "fusion_shares": fit.fusion_shares,
            "notes": fit.notes,
        },
    }
