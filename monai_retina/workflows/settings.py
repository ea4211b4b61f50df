"""Checking a run's settings. MONAI accepts any key, and its command line turns text into whatever it resembles."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monai_retina.errors import InputError
from monai_retina.workflows.config import Config, read_config, referred_keys

FORMAT_VERSION = 1
"""Of a bundle's folder. It stands in metadata.json as `monai_retina_format`."""

CONFIG_NAMES = ("evaluate", "cross_validate", "inference", "train")
_PATHS = ("manifest", "output_dir")
_AT_LEAST = {
    "epochs": 1,
    "steps_per_epoch": 1,
    "batch_size": 1,
    "seed": 0,
    "jobs": 0,
    "folds": 0,
    "tile_px": 64,
    "max_tune_images": 1,
}


def checked_config(raw: Mapping[str, Any], root: Path) -> Config:
    """Refuse misspelt keys and values of the wrong kind, and make paths absolute."""
    version = read_config(root, "metadata").get("monai_retina_format", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(f"{root} is a bundle of format {version}, newer than this monai-retina reads. Upgrade it.")
    files = {name: read_config(root, name) for name in CONFIG_NAMES}
    # Prediction accepts train.json's keys too, so that one overlay serves both.
    bases = ("train",) if "trainer" in raw else ("train", "inference")
    in_use = [file for name, file in files.items() if name in bases or file["run"] == raw.get("run")]
    defaults = {key: value for file in in_use for key, value in file.items()}
    raw = {key: value for key, value in raw.items() if not key.startswith("_")}
    for key in sorted(raw.keys() - defaults.keys() - referred_keys(raw)):
        close = difflib.get_close_matches(key, defaults, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"Its settings are in {root / 'configs'}."
        hint = next((f"It belongs to {name}.json." for name, file in files.items() if key in file), hint)
        raise InputError(f"This run of the bundle {root.name} has no setting `{key}`. {hint}")
    checked = {key: _checked(key, value, defaults.get(key)) for key, value in raw.items()}
    return Config({**checked, "bundle_root": root.resolve()})


def _checked(key: str, value: Any, default: Any) -> Any:
    if isinstance(value, str) and value.startswith(("$", "@")):
        return value
    if key in _PATHS:
        return _path(key, value)
    if key == "modalities":
        return _modalities(value)
    if isinstance(default, bool):
        if str(value).lower() not in ("true", "false"):
            raise InputError(f"`{key}` must be true or false, not {value!r}.")
        return str(value).lower() == "true"
    if isinstance(default, int | float) and value is not None:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"`{key}` must be a number, such as {default}, not {value!r}.")
        if key in _AT_LEAST and not (isinstance(value, int) and value >= _AT_LEAST[key]):
            raise InputError(f"`{key}` must be a whole number of at least {_AT_LEAST[key]}, not {value!r}.")
    if isinstance(default, str) and isinstance(value, int | float):
        return str(value)
    return list(value) if isinstance(value, tuple) and isinstance(default, list) and key != "rows" else value


def _path(key: str, value: Any) -> Path | None:
    if isinstance(value, str):
        return Path(value.replace("::", "#")).absolute()  # MONAI rewrites every # in a string.
    if isinstance(value, Path) or value is None:
        return value and value.absolute()
    raise InputError(f"--{key} was read as {value!r}, which is not a path. Write ./ before the name.")


def _modalities(value: Any) -> list[str]:
    names = value.strip("[]").split(",") if isinstance(value, str) else value
    names = [str(name).strip(" '\"").lower() for name in names] if isinstance(names, list | tuple) else []
    if not names or len(set(names)) < len(names) or not all(names):
        raise InputError(f"`modalities` must name different image columns, as in ['confocal','split'], not {value!r}.")
    return names
