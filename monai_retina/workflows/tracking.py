"""Recording runs in MLflow.

MONAI's own handler adopts any unfinished run, which mixes folds up, and leaves a crashed one running. So every call
here names its run. Only the process that the user started talks to the store: workers need no access to it.
"""

import importlib.metadata
import math
import os
import platform
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, Run
from monai.bundle.utils import DEFAULT_HANDLERS_ID, DEFAULT_MLFLOW_SETTINGS

from monai_retina import __version__
from monai_retina.evaluation.folder import Outcome
from monai_retina.evaluation.statistics import study_summary
from monai_retina.evaluation.status import DOUBTFUL, FAILED
from monai_retina.evaluation.task import Cells, Task
from monai_retina.files.tables import write_table
from monai_retina.workflows.bundle_files import read_metadata
from monai_retina.workflows.config import Config
from monai_retina.workflows.fitting import TrainingRecord
from monai_retina.workflows.store import DEFAULT_URI, open_experiment
from monai_retina.workflows.trained_bundle import BUNDLE_NAMES


def method_name(config: Config, modalities: Sequence[str]) -> str:
    name = read_metadata(config.root)["name"]
    return config["method"] or f"{name} {'+'.join(modalities)}{' fine-tuned' if config['fine_tune'] else ''}"


def without_monais_tracking(value: Any) -> Any:
    """A config without the handlers that `--tracking mlflow` adds. `Tracker` does their work, in their store."""
    if isinstance(value, dict):
        return {key: without_monais_tracking(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    stock = [DEFAULT_MLFLOW_SETTINGS["configs"][engine] for engine in DEFAULT_HANDLERS_ID]  # type: ignore[index]
    return [item for item in value if item not in stock]


def score_summaries(task: Task, scores: Sequence[Cells]) -> dict[str, dict[str, float]]:
    """The `study_summary` of each rate. With classes, also that of each class's, as `dice_rod`."""
    groups: dict[str, list[Cells]] = {}
    for cells in scores:
        for ending in ("", f"_{cells['class']}") if "class" in cells else ("",):
            groups.setdefault(ending, []).append(cells)
    return {
        rate + ending: study_summary([c[rate] for c in own], [c["subject"] for c in own], bounds=(0, 1))
        for ending, own in groups.items()
        for rate in task.worst_scores
    }


def score_metrics(task: Task, outcomes: Sequence[Outcome], scores: Sequence[Cells]) -> dict[str, float]:
    """What a run over these rows is compared by."""
    statuses = [outcome.status for outcome in outcomes]
    metrics: dict[str, float] = {"images": len(outcomes)} | {name: statuses.count(name) for name in (FAILED, DOUBTFUL)}
    if scores:
        unscored = f"unscored_{task.amount_columns[-1]}"
        metrics[unscored] = sum(cells.get(unscored, 0) for cells in scores)
    for name, summary in score_summaries(task, scores).items():
        metrics |= {f"{name}_{key}": value for key, value in summary.items()}
    return metrics


class Tracker:
    """One experiment, in the store that MLFLOW_TRACKING_URI names, or else `--tracking`'s, or else in mlflow.db."""

    def __init__(self, config: Config) -> None:
        def setting(key: str) -> str:
            return config[key] if config.raw.get(key) else ""

        uri = os.environ.get("MLFLOW_TRACKING_URI") or setting("tracking_uri") or DEFAULT_URI
        name = setting("experiment") or setting("experiment_name") or config["task"].name
        self.run_name = setting("run_name")
        self.client, self.experiment = open_experiment(uri, name)

    @contextmanager
    def run(
        self, name: str, *, tags: Mapping[str, str] | None = None, started: float | None = None, resume: str = ""
    ) -> Iterator[str]:
        """A new or resumed run, which ends FINISHED, FAILED or KILLED as the block does."""
        if "mlflow.parentRunId" not in (tags or {}):
            name = self.run_name or name
        run = resume or self.client.create_run(self.experiment, _ms(started), dict(tags or {}), name).info.run_id
        self.client.update_run(run, "RUNNING")
        status = "KILLED"
        try:
            yield run
            status = "FINISHED"
        except (Exception, SystemExit):
            status = "FAILED"
            raise
        finally:
            self.client.set_terminated(run, status)

    def runs_of(self, tag: str, value: str) -> list[Run]:
        """A study's or a training's runs. Any still marked RUNNING belong to a dead process, and are ended."""
        runs = self.client.search_runs([self.experiment], f"tags.{tag} = '{value}'", max_results=50_000)
        for run in runs:
            if run.info.status == "RUNNING":
                self.client.set_terminated(run.info.run_id, "KILLED")
        return runs

    def describe(self, run: str, config: Config, *, method: str, modalities: Sequence[str], data: str = "") -> None:
        """Log what it takes to repeat a run: settings, the whole config, the data's fingerprint and versions."""
        versions = {name: importlib.metadata.version(name) for name in ("monai", "torch", "numpy", "scikit-learn")}
        versions |= {"monai_retina": __version__, "python": platform.python_version()}
        params = config.settings() | {"method": method, "modalities": "+".join(modalities)}
        if data:
            params["data_fingerprint"] = data
        self.log(
            run, params={key: value for key, value in params.items() if key not in ("tune_subjects", "allow_seen")}
        )
        for name, version in versions.items():
            self.client.set_tag(run, f"{name}_version", version)
        self.client.log_dict(run, config.shaping(), "config.json")

    def log(
        self, run: str, *, params: Mapping[str, Any] | None = None, metrics: Mapping[str, Any] | None = None
    ) -> None:
        self.client.log_batch(run, _metrics(metrics or {}), [Param(k, str(v)) for k, v in (params or {}).items()])

    def log_series(self, run: str, steps: Sequence[Mapping[str, Any]], first: int = 1) -> None:
        self.client.log_batch(
            run, [metric for step, values in enumerate(steps, first) for metric in _metrics(values, step)]
        )

    def log_files(self, run: str, paths: Sequence[Path], folder: str | None = None) -> None:
        for path in filter(Path.exists, paths):
            self.client.log_artifact(run, str(path), folder)

    def log_table(self, run: str, rows: Sequence[Mapping[str, Any]], name: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder) / name, rows)
            self.log_files(run, [Path(folder) / name])

    def log_fit(self, run: str, fit: TrainingRecord, bundle: Path) -> None:
        """Log a training's tuned values and bundle."""
        shares = {f"fusion_share_{name}": share for name, share in fit.fusion_shares.items()}
        metrics = {"tuned_dice": fit.tune_dice, "training_seconds": fit.ended - fit.started, **shares}
        self.log(run, params={f"tuned_{key}": value for key, value in fit.thresholds.items()}, metrics=metrics)
        self.log_files(run, [bundle / name for name in BUNDLE_NAMES], "bundle")


def _metrics(values: Mapping[str, Any], step: int = 0) -> list[Metric]:
    numbers = {key: value for key, value in values.items() if isinstance(value, int | float) and math.isfinite(value)}
    # MLflow takes few signs in a name, and a modality's or a class's may hold any.
    return [Metric(re.sub(r"[^\w -]", "_", key), float(value), _ms(None), step) for key, value in numbers.items()]


def _ms(seconds: float | None) -> int:
    return int(1000 * (seconds or time.time()))
