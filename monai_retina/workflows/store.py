"""Opening an MLflow store, and an experiment in it."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import URL, make_url

from monai_retina.errors import InputError

DEFAULT_URI = "sqlite:///mlflow.db"
_OURS = {"mlflow.experimentKind": "custom_model_development"}  # MLflow's page then opens on the table of runs.


def open_experiment(uri: str, name: str) -> tuple[MlflowClient, str]:
    """A client and the experiment's id. A SQLite store keeps its runs' files in `mlruns` beside it."""
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    try:
        if not uri.startswith("sqlite:///"):
            return _open(uri, name, None)
        store = Path(make_url(uri).database or "").absolute()
        artifacts = (store.parent / "mlruns").as_uri()
        with FileLock(f"{store}.lock"):  # Two processes that create one store together break it.
            client, experiment = _open(
                URL.create("sqlite", database=store.as_posix()).render_as_string(), name, artifacts
            )
            found = client.get_experiment(experiment)
            ours = _OURS.items() <= found.tags.items() and found.artifact_location.endswith("/mlruns")
            if ours and found.artifact_location != artifacts:
                _relocate(store, found.artifact_location, artifacts)
        return client, experiment
    except MlflowException as error:
        raise InputError(f"The MLflow store cannot be opened. Check MLFLOW_TRACKING_URI. {error.message}") from error


def _open(uri: str, name: str, artifacts: str | None) -> tuple[MlflowClient, str]:
    client = MlflowClient(uri)
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage != "active":
        raise InputError(f"The MLflow experiment '{name}' is deleted. Restore it, or name another in --experiment.")
    return client, found.experiment_id if found else client.create_experiment(name, artifacts, _OURS)


def _relocate(store: Path, old: str, new: str) -> None:
    """Follow a folder that has been renamed. MLflow keeps absolute paths, and has no call that changes them."""
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", (new, old))
        for folder in (store.parent / "mlruns").glob("*"):  # Only the runs whose files have moved along.
            places = [f"{root}/{folder.name}/artifacts" for root in (new, old)]
            database.execute("UPDATE runs SET artifact_uri = ? WHERE artifact_uri = ?", places)
