"""Recording trainings and studies in MLflow.

MONAI's own handler adopts any unfinished run, which mixes folds up, so every call here names its run. Only the
process that the user started talks to the store: workers need no access to it.
"""

import hashlib
import importlib.metadata
import json
import logging
import math
import os
import platform
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.exceptions import MlflowException

from monai_retina import __version__
from monai_retina.errors import InputError
from monai_retina.files.manifest import Row
from monai_retina.files.tables import write_table
from monai_retina.workflows.config import RUN_KEYS, Config, read_config
from monai_retina.workflows.fitting import Fit
from monai_retina.workflows.trained_bundle import BUNDLE_NAMES

_TRAINING = {"mlflow.experimentKind": "custom_model_development"}  # MLflow's page then opens on the table of runs.


def method_name(config: Config, modalities: Sequence[str]) -> str:
    name = read_config(config.root, "metadata")["name"]
    return config["method"] or f"{name} {'+'.join(modalities)}{' fine-tuned' if config['fine_tune'] else ''}"


def digest(value: Any) -> str:
    """A short hash of a file's bytes, or of anything else as JSON."""
    if isinstance(value, Path):
        with value.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=digest).encode()).hexdigest()[:16]


def data_fingerprint(rows: Sequence[Row]) -> str:
    """Changes with any file's content or any cell that affects a result, and not with where the files lie."""
    fields = [
        "id",
        "subject",
        "eye",
        "images",
        "label",
        "roi",
        "landmarks",
        "label_on",
        "origin",
        "aligned",
        "um_per_px",
        "fovea",
    ]
    return digest([[getattr(row, name) for name in fields] for row in rows])


def result_config(config: Config) -> dict[str, Any]:
    """The part of a config that shapes the result."""
    return {key: value for key, value in config.raw.items() if key not in RUN_KEYS}


class Tracker:
    """One experiment, in the store that MLFLOW_TRACKING_URI names or else in mlflow.db in the working directory."""

    def __init__(self, config: Config) -> None:
        logging.getLogger("mlflow").setLevel(logging.WARNING)
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
        name = config["experiment"] or config["task"].name
        try:
            if uri.startswith("sqlite:///"):
                store = Path(uri.removeprefix("sqlite:///")).absolute()
                with FileLock(f"{store}.lock"):  # Two processes that create one store together break it.
                    self._open(f"sqlite:///{store.as_posix()}", name, (store.parent / "mlruns").as_uri())
            else:
                self._open(uri, name, None)
        except MlflowException as error:
            raise InputError(
                f"The MLflow store cannot be opened. Check MLFLOW_TRACKING_URI. {error.message}"
            ) from error

    def _open(self, uri: str, name: str, artifacts: str | None) -> None:
        self.client = MlflowClient(uri)
        found = self.client.get_experiment_by_name(name)
        if found and found.lifecycle_stage != "active":
            raise InputError(f"The MLflow experiment '{name}' is deleted. Restore it, or name another in --experiment.")
        self.experiment = found.experiment_id if found else self.client.create_experiment(name, artifacts, _TRAINING)

    @contextmanager
    def run(
        self, name: str, *, tags: Mapping[str, str] | None = None, started: float | None = None, resume: str = ""
    ) -> Iterator[str]:
        """A new or resumed run, which ends FINISHED, FAILED or KILLED as the block does."""
        run = resume or self.client.create_run(self.experiment, _ms(started), dict(tags or {}), name).info.run_id
        self.client.update_run(run, "RUNNING")
        status = "KILLED"
        try:
            yield run
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            self.client.set_terminated(run, status)

    def runs_of(self, study: str) -> list[Run]:
        """A study's runs. Any still marked RUNNING belong to a dead process, and are ended."""
        runs = self.client.search_runs([self.experiment], f"tags.study = '{study}'", max_results=50_000)
        for run in runs:
            if run.info.status == "RUNNING":
                self.client.set_terminated(run.info.run_id, "KILLED")
        return runs

    def describe(self, run: str, config: Config, *, method: str, modalities: Sequence[str], data: str) -> None:
        """Log what it takes to repeat a run: settings, the whole config, the data's fingerprint and versions."""
        versions = {name: importlib.metadata.version(name) for name in ("monai", "torch", "numpy", "scikit-learn")}
        versions |= {"monai_retina": __version__, "python": platform.python_version()}
        params = config.settings() | {"method": method, "modalities": "+".join(modalities), "data_fingerprint": data}
        self.log(
            run, params={key: value for key, value in params.items() if key not in ("tune_subjects", "allow_seen")}
        )
        for name, version in versions.items():
            self.client.set_tag(run, f"{name}_version", version)
        self.client.log_dict(run, result_config(config), "config.json")

    def log(
        self, run: str, *, params: Mapping[str, Any] | None = None, metrics: Mapping[str, Any] | None = None
    ) -> None:
        self.client.log_batch(run, _metrics(metrics or {}), [Param(k, str(v)) for k, v in (params or {}).items()])

    def log_series(self, run: str, steps: Sequence[Mapping[str, Any]]) -> None:
        self.client.log_batch(
            run, [metric for step, values in enumerate(steps, 1) for metric in _metrics(values, step)]
        )

    def log_files(self, run: str, paths: Sequence[Path], folder: str | None = None) -> None:
        for path in filter(Path.exists, paths):
            self.client.log_artifact(run, str(path), folder)

    def log_table(self, run: str, rows: Sequence[Mapping[str, Any]], name: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder) / name, rows)
            self.log_files(run, [Path(folder) / name])

    def log_fit(self, run: str, fit: Fit, bundle: Path) -> None:
        """Log a training's curves, tuned values and bundle."""
        shares = {f"fusion_share_{name}": share for name, share in fit.fusion_shares.items()}
        metrics = {"tuned_dice": fit.tune_dice, "training_seconds": fit.ended - fit.started, **shares}
        self.log(run, params={f"tuned_{key}": value for key, value in fit.thresholds.items()}, metrics=metrics)
        self.log_series(run, fit.history)
        self.log_files(run, [bundle / name for name in BUNDLE_NAMES], "bundle")


def _metrics(values: Mapping[str, Any], step: int = 0) -> list[Metric]:
    numbers = {key: value for key, value in values.items() if isinstance(value, int | float) and math.isfinite(value)}
    return [Metric(key, float(value), _ms(None), step) for key, value in numbers.items()]


def _ms(seconds: float | None) -> int:
    return int(1000 * (seconds or time.time()))
