"""Telling whether two runs are the same, so that one may go on where the other stopped."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from monai_retina import __version__
from monai_retina.files.manifest import Row
from monai_retina.networks.weights import WEIGHTS_FILE
from monai_retina.workflows.config import Config

_FIELDS = (
    *("id", "subject", "eye", "images", "label", "roi", "landmarks"),
    *("label_on", "origin", "aligned", "um_per_px", "fovea"),
)


def digest(value: Any) -> str:
    """A short hash of a file's bytes, or of anything else as JSON."""
    if isinstance(value, Path):
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=digest).encode()).hexdigest()[:16]


def data_fingerprint(rows: Sequence[Row]) -> str:
    """Changes with any file's content or any cell that affects a result, and not with where the files lie."""

    def cells(row: Row) -> list[Any]:
        optional = [*map(asdict, row.facts.values()), *filter(None, [row.gradable])]
        return [getattr(row, name) for name in _FIELDS] + optional

    return digest([cells(row) for row in rows])


def run_identity(config: Config, data: str) -> dict[str, str]:
    """A hash of each thing that shapes a training's result, under a name that a message can use."""
    settings = {key: digest(value) for key, value in config.shaping().items() if key != "allow_seen"}
    identity = {"the data": data, "the version of monai-retina": __version__, **settings}
    if config["fine_tune"] and (config.root / WEIGHTS_FILE).is_file():
        identity["the starting weights"] = digest(config.root / WEIGHTS_FILE)
    if hasattr(config["network_def"], "doubts"):
        identity["the encoder"] = digest(config["network_def"].doubts())
    return identity
