"""A bundle's merged config, from which workflows take components and derive variants."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from monai.bundle import ComponentLocator, ConfigParser

from monai_retina.errors import InputError, SettingError, caused_by, explain
from monai_retina.workflows.bundle_files import read_metadata

TRACKING_KEYS = frozenset(["tracking_uri", "experiment_name", "run_name", "save_execute_config", "is_not_rank0"])
"""What MONAI's `--tracking` adds."""

RUN_KEYS = TRACKING_KEYS | frozenset(
    [
        "bundle_root",
        "manifest",
        "dataset_dir",
        "rows",
        "traceback",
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
            cause = explain(error)
            old_name = re.search(r"monai_retina\.(parts|tasks)", cause)
            remedy = "CHANGELOG.md gives that class's new name." if old_name else "Check its settings."
            raise SettingError(f"The config's `{key}` cannot be built. {remedy} {cause}") from error

    def __reduce__(self) -> tuple[type["Config"], tuple[dict[str, Any]]]:
        return Config, (self.raw,)

    @cached_property
    def _parser(self) -> ConfigParser:
        parser = ConfigParser(_copy(self.raw))
        parser.locator = _LOCATOR
        return parser

    @property
    def root(self) -> Path:
        return self.path("bundle_root")

    def path(self, key: str) -> Path:
        return Path(self[key]).absolute()

    def replace(self, **changes: Any) -> "Config":
        """A config with other values, and nothing built yet. Pass rows as a tuple, which the parser leaves alone."""
        return Config({**self.raw, **changes})

    def only(self, *keys: str) -> "Config":
        """Just what it takes to build these keys."""
        return Config({key: self.raw[key] for key in {"imports", *needed_keys(self.raw, keys)} if key in self.raw})

    def shaping(self) -> dict[str, Any]:
        """The part of the config that shapes the result."""
        return {key: _without_tracking(value) for key, value in self.raw.items() if key not in RUN_KEYS}

    def settings(self) -> dict[str, Any]:
        """The plain values that shape the result, for reports and MLflow."""
        plain = {key: value for key, value in self.raw.items() if key not in RUN_KEYS and _is_plain(key, value)}
        return plain | ({"steps_per_epoch": self["steps_per_epoch"]} if self.raw.get("steps_per_epoch") else {})

    def report_settings(self) -> dict[str, Any]:
        """The same, after the name and version of the bundle."""
        return {"bundle": f"{self.root.name} {read_metadata(self.root)['version']}", **self.settings()}


def verbatim(text: str | Path) -> str:
    """An expression that gives this text. In a plain string, MONAI would take # and @ for its own syntax."""
    return "$" + ascii(str(text)).replace("#", r"\x23").replace("@", r"\x40")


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


def _without_tracking(value: Any) -> Any:
    """Leave out the handlers that `--tracking` has added to any list."""
    if isinstance(value, dict):
        return {key: _without_tracking(item) for key, item in value.items()}
    return [item for item in value if not referred_keys(item) & TRACKING_KEYS] if isinstance(value, list) else value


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
