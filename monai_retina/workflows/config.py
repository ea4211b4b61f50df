"""A bundle's merged config, from which workflows take components and derive variants."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from monai.bundle import ComponentLocator, ConfigParser

from monai_retina.errors import InputError, caused_by, explain

RUN_KEYS = frozenset(
    [
        "bundle_root",
        "manifest",
        "output_dir",
        "overwrite",
        "device",
        "progress",
        "format",
        "scheduler",
        "jobs",
        "experiment",
        "run",
    ]
)
"""Settings of one run on one machine. They change no result, and a trained bundle does not keep them."""

MODEL_KEYS = ("task", "modalities", "network_def", "preprocessing", "inferer", "postprocessing")
"""With all that they refer to, these take an acquisition to a prediction, alike in train.json and inference.json."""

_LOCATOR = ComponentLocator()  # It indexes all of MONAI on first use, so parsers share one.


class Config:
    """Settings as written (`raw`). Indexing builds a component through MONAI's parser, once."""

    def __init__(self, raw: Mapping[str, Any]) -> None:
        self.raw = dict(raw)

    def __getitem__(self, key: str) -> Any:
        try:
            return self._parser.get_parsed_content(key)
        except Exception as error:
            if caused_by(error, InputError):
                raise InputError(explain(error)) from error
            raise InputError(f"The config's `{key}` cannot be built. Check its settings. {explain(error)}") from error

    def __reduce__(self) -> tuple[type["Config"], tuple[dict[str, Any]]]:
        return Config, (self.raw,)

    @cached_property
    def _parser(self) -> ConfigParser:
        parser = ConfigParser(_copy(self.raw))
        parser.locator = _LOCATOR
        return parser

    @property
    def root(self) -> Path:
        return self.raw["bundle_root"]

    def replace(self, **changes: Any) -> "Config":
        """A config with other values, and nothing built yet. Pass rows as a tuple, which the parser leaves alone."""
        return Config({**self.raw, **changes})

    def only(self, *keys: str) -> "Config":
        """Just what it takes to build these keys."""
        return Config({key: self.raw[key] for key in {"imports", *needed_keys(self.raw, keys)} if key in self.raw})

    def settings(self) -> dict[str, Any]:
        """The plain values that shape the result, for reports and MLflow."""
        return {key: value for key, value in self.raw.items() if key not in RUN_KEYS and _is_plain(key, value)}

    def report_settings(self) -> dict[str, Any]:
        """The same, after the name and version of the bundle."""
        return {"bundle": f"{self.root.name} {read_config(self.root, 'metadata')['version']}", **self.settings()}


def read_config(root: Path, name: str) -> dict[str, Any]:
    """One of a bundle's config files, as written."""
    path = root / "configs" / f"{name}.json"
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read ({error}). Copy the whole bundle again.") from error


def referred_keys(value: Any) -> set[str]:
    """The top-level keys that a value refers to with `@`."""
    if isinstance(value, dict | list):
        return set().union(*map(referred_keys, value.values() if isinstance(value, dict) else value))
    return set(re.findall(r"@(\w+)", value)) if isinstance(value, str) and value.startswith(("@", "$")) else set()


def needed_keys(raw: Mapping[str, Any], keys: Iterable[str]) -> set[str]:
    """These keys, and all that they refer to, however indirectly."""
    needed, waiting = set(), set(keys)
    while waiting:
        needed |= waiting
        waiting = referred_keys([raw.get(key) for key in waiting]) - needed
    return needed


def _copy(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if isinstance(value, list) else value


def _is_plain(key: str, value: Any) -> bool:
    if key.startswith("_") or value in ("", []):
        return False
    if isinstance(value, list):
        return all(_is_plain(key, item) for item in value)
    return isinstance(value, int | float) or (isinstance(value, str) and not value.startswith(("$", "@")))
