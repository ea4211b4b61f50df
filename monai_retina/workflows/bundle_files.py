"""A bundle's config files, in the current format whichever they were stored in."""

import json
from pathlib import Path
from typing import Any

from monai_retina.errors import InputError
from monai_retina.workflows.format_1 import from_format_1

FORMAT_VERSION = 2
"""Of a bundle's folder. It stands in metadata.json as `monai_retina_format`."""

CONFIG_NAMES = ("evaluate", "cross_validate", "inference", "train")


def stored_format(root: Path) -> int:
    version = _read(root, "metadata").get("monai_retina_format", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise InputError(f"{root} is a bundle of format {version}, newer than this monai-retina reads. Upgrade it.")
    return version


def read_metadata(root: Path) -> dict[str, Any]:
    return _read(root, "metadata") | {"monai_retina_format": FORMAT_VERSION}


def read_configs(root: Path) -> dict[str, dict[str, Any]]:
    """Each of `CONFIG_NAMES`."""
    version = stored_format(root)
    files = {name: _read(root, name) for name in CONFIG_NAMES}
    return from_format_1(files) if version == 1 else files


def _read(root: Path, name: str) -> dict[str, Any]:
    path = root / "configs" / f"{name}.json"
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Copy the whole bundle again.") from error
