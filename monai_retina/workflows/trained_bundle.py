"""Writing the bundle that a training run's output folder is."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from monai_retina import __version__
from monai_retina.errors import InputError
from monai_retina.files.output import claim_output, write_json, write_text
from monai_retina.workflows.config import MODEL_KEYS, RUN_KEYS, Config, needed_keys, read_config
from monai_retina.workflows.fitting import WEIGHTS_FILE, Fit
from monai_retina.workflows.model_card import model_card
from monai_retina.workflows.seen import SEEN_FILE
from monai_retina.workflows.settings import FORMAT_VERSION

BUNDLE_NAMES = ("LICENSE", "docs", "configs", "models")
_NOT_KEPT = RUN_KEYS | {"fine_tune", "tune_subjects", "method"}


def claim_bundle(out: Path, names: Sequence[str], *, overwrite: bool, inputs: Sequence[Path]) -> None:
    """Claim a bundle's place. Whole folders are replaced there, so even `overwrite` takes only an earlier bundle's."""
    if not (out / "configs" / "metadata.json").is_file():
        for name in names:
            if (out / name).is_dir():
                raise InputError(f"{out / name} exists, and is not part of a bundle. Choose another output folder.")
    claim_output(out, names, overwrite=overwrite, inputs=inputs)


def write_bundle(out: Path, config: Config, fit: Fit, weights: dict[str, Any], hashes: set[str]) -> None:
    """Build the bundle aside, and move it in once it is whole."""
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out) as folder:
        stage = Path(folder)
        for name in BUNDLE_NAMES[1:]:
            (stage / name).mkdir()
        _write_configs(stage / "configs", config.replace(modalities=fit.modalities), fit)
        metadata = _metadata(config, fit)
        write_json(stage / "configs" / "metadata.json", metadata)
        write_text(stage / "docs" / "README.md", model_card(metadata))
        if config["fine_tune"]:
            pages = [page.read_text(encoding="utf-8") for page in sorted((config.root / "docs").glob("*.md"))]
            write_text(stage / "docs" / "parent.md", "\n\n".join(pages))
        shutil.copyfile(config.root / "LICENSE", stage / "LICENSE")
        with (stage / WEIGHTS_FILE).open("wb") as file:
            torch.save(weights, file)
        write_json(stage / SEEN_FILE, sorted(hashes))
        swap_in(stage, out, BUNDLE_NAMES)


def swap_in(stage: Path, out: Path, names: Sequence[str]) -> None:
    """Move files and folders into place. The last goes out first and in last, so a mixture of old and new lacks it."""
    for name in reversed(names):
        if (out / name).exists():
            (out / name).replace(stage / f"old_{name}")
    for name in names:
        (stage / name).replace(out / name)


def kept_configs(config: Config) -> dict[str, dict[str, Any]]:
    """The bundle's train.json and inference.json, with the settings of this config and nothing of this machine.

    Both take the model. Only the file that the config came from takes its thresholds and its other settings, so
    train.json's thresholds stay untuned.
    """
    files = {name: read_config(config.root, name) for name in ("train", "inference")}
    own = "train" if "trainer" in config.raw else "inference"
    model = needed_keys(config.raw, MODEL_KEYS)
    for name, file in files.items():
        kept = model | {"imports"} | (needed_keys(config.raw, file) if name == own else set())
        if name == "train" != own:
            kept -= set(file["tuning_grid"])
        stale = needed_keys(file, MODEL_KEYS) - model - RUN_KEYS if name == "inference" else set()
        merged = file | {key: value for key, value in config.raw.items() if key in kept - _NOT_KEPT}
        files[name] = {key: value for key, value in merged.items() if key not in stale}
    return files


def _write_configs(folder: Path, config: Config, fit: Fit) -> None:
    files = kept_configs(config)
    write_json(folder / "train.json", files["train"])
    write_json(folder / "inference.json", files["inference"] | fit.thresholds)
    for name in ("evaluate.json", "cross_validate.json", "logging.conf"):
        shutil.copyfile(config.root / "configs" / name, folder / name)


def describe_inputs(metadata: dict[str, Any], config: Config) -> None:
    """Make metadata state the channels that this config reads."""
    counts = config.raw.get("channels", {})
    channels = [name for name in config["modalities"] for _ in range(counts.get(name, 1))]
    metadata["network_data_format"]["inputs"]["image"] |= {
        "modality": " + ".join(config["modalities"]),
        "num_channels": len(channels),
        "channel_def": {str(index): name for index, name in enumerate(channels)},
    }


def _metadata(config: Config, fit: Fit) -> dict[str, Any]:
    metadata, roles = read_config(config.root, "metadata"), Counter(fit.roles.values())
    parent = f"{metadata['name']} {metadata['version']}"
    origin = f"Fine-tuned from {parent}" if config["fine_tune"] else "Trained from scratch"
    describe_inputs(metadata, config.replace(modalities=fit.modalities))
    metadata.pop("eval_metrics", None)
    return metadata | {
        "version": "1.0.0",
        "changelog": {"1.0.0": origin},
        "description": f"{origin}, on {' + '.join(fit.modalities)} images.",
        "data_source": f"{roles['train']} training and {roles['tune']} tuning images of the bundle's author",
        "monai_retina_format": FORMAT_VERSION,
        "training": {
            "monai_retina_version": __version__,
            "fine_tuned_from": parent if config["fine_tune"] else "",
            "thresholds": fit.thresholds,
            "tune_dice": fit.tune_dice,
            "fusion_shares": fit.fusion_shares,
            "notes": fit.notes,
        },
    }
