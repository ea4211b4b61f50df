"""Checking a run's settings. MONAI accepts any key, and its command line turns text into whatever it resembles."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monai_retina.errors import InputError
from monai_retina.files.classes import parse_classes
from monai_retina.workflows.bundle_files import read_configs
from monai_retina.workflows.config import TRACKING_KEYS, Config, referred_keys, verbatim

_PATHS = ("manifest", "dataset_dir", "output_dir", "encoder")
_AT_LEAST = {
    "epochs": 1,
    "steps_per_epoch": 1,
    "batch_size": 1,
    "seed": 0,
    "jobs": 0,
    "num_workers": 0,
    "val_interval": 0,
    "folds": 0,
    "tile_px": 64,
    "max_tune_images": 1,
}


def checked_config(raw: Mapping[str, Any], root: Path) -> Config:
    """Refuse misspelt keys and values of the wrong kind, and make paths absolute."""
    files = read_configs(root)
    # Prediction accepts train.json's keys too, so that one overlay serves both.
    bases = ("train",) if "train" in raw else ("train", "inference")
    in_use = [file for name, file in files.items() if name in bases or file["run"] == raw.get("run")]
    defaults = {key: value for file in in_use for key, value in file.items()}
    raw = {key: value for key, value in raw.items() if not key.startswith("_")}
    for key in sorted(raw.keys() - defaults.keys() - referred_keys(raw) - TRACKING_KEYS):
        close = difflib.get_close_matches(key, defaults, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"Its settings are in {root / 'configs'}."
        hint = next((f"It belongs to {name}.json." for name, file in files.items() if key in file), hint)
        raise InputError(f"This run of the bundle {root.name} has no setting `{key}`. {hint}")
    checked = {key: _checked(key, value, defaults.get(key)) for key, value in raw.items()}
    return Config({**checked, "bundle_root": verbatim(root.resolve())})


def _checked(key: str, value: Any, default: Any) -> Any:
    if isinstance(value, str) and value.startswith(("$", "@")):
        return value
    if key in _PATHS:
        return _path(key, value)
    if key == "modalities":
        return _modalities(value)
    if key == "classes":
        return list(parse_classes(value))
    if key == "tune_subjects":
        subjects = value if isinstance(value, list | tuple) else str(value).split(",")
        return [str(subject).strip() for subject in subjects]
    if isinstance(default, bool):
        if str(value).lower() not in ("true", "false"):
            raise InputError(f"`{key}` must be true or false, not {value!r}.")
        return str(value).lower() == "true"
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if isinstance(default, int | float) and value is not None and not is_number:
        raise InputError(f"`{key}` must be a number, such as {default}, not {value!r}.")
    if key in _AT_LEAST and value is not None and not (isinstance(value, int) and value >= _AT_LEAST[key]):
        raise InputError(f"`{key}` must be a whole number of at least {_AT_LEAST[key]}, not {value!r}.")
    if isinstance(default, str) and not default.startswith("$") and is_number:
        return str(value)
    return list(value) if isinstance(value, tuple) and isinstance(default, list) and key != "rows" else value


def _path(key: str, value: Any) -> str | None:
    if isinstance(value, str):
        value = Path(value.replace("::", "#")).expanduser() if value else None  # MONAI rewrites every # in a string.
    if isinstance(value, Path) or value is None:
        return verbatim(value.absolute()) if value else None
    raise InputError(f"--{key} was read as {value!r}, which is not a path. Write ./ before the name.")


def _modalities(value: Any) -> list[str]:
    names = value.strip("[]").split(",") if isinstance(value, str) else value
    names = [str(name).strip(" '\"").lower() for name in names] if isinstance(names, list | tuple) else []
    if not names or len(set(names)) < len(names) or not all(names):
        raise InputError(f"`modalities` must name different image columns, as in ['confocal','split'], not {value!r}.")
    return names
