"""Predicting, and scoring where asked, every row of a manifest."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from monai_retina.evaluation.folder import Outcome, score_rows
from monai_retina.evaluation.status import DOUBTFUL, FAILED
from monai_retina.handlers.saving import ResultSaver, RowSaver
from monai_retina.reports import REPORT_NAME
from monai_retina.reports.wording import count
from monai_retina.workflows.config import Config
from monai_retina.workflows.parallel import run_each
from monai_retina.workflows.tracking import Tracker, score_metrics

_ROWS_PER_CALL = 100
_DOUBTS_SHOWN = 10


def run_prediction(config: Config) -> int:
    if "tracking_uri" not in config.raw:
        _predict(config)
    else:
        tracker = Tracker(config)
        with tracker.run(f"predict {config.root.name}") as run:
            tracker.describe(run, config, method=config.root.name, modalities=config["modalities"])
            metrics = _predict(config)
            saver = config["saver"]
            scores = score_rows(saver.task, saver.rows, saver.outcomes, "") if saver.scoring else []
            tracker.log(run, metrics=metrics | score_metrics(saver.task, saver.outcomes, scores))
    return announce(config["saver"].listed, config.path("output_dir"))


def _predict(config: Config) -> dict[str, Any]:
    """Write the result folder, and return the evaluator's own metrics."""
    saver: ResultSaver = config["saver"]
    saver.settings = config.report_settings()
    saver.check()
    evaluator = config["evaluator"]
    try:
        if config["scheduler"]:
            _on_cluster(config, saver)
        else:
            saver.attach(evaluator)  # An overlay's own evaluator may lack it.
            evaluator.run()
    finally:
        saver.discard()
    for line in [*saver.notes, *(f"{name} = {value}" for name, value in evaluator.state.metrics.items())]:
        print(line)
    return evaluator.state.metrics


def announce(outcomes: Sequence[Outcome], out: Path) -> int:
    """Say on the terminal why rows failed or are doubtful, and where the results are, and return the exit status."""
    failures = [outcome.message for outcome in outcomes if outcome.status == FAILED]
    for message in failures:
        print(message, file=sys.stderr)
    doubts = Counter(outcome.message for outcome in outcomes if outcome.status == DOUBTFUL)
    for message, number in doubts.most_common(_DOUBTS_SHOWN):
        print(f"{count(number, 'row')} doubtful: {message}", file=sys.stderr)
    unsure = f", {doubts.total()} of them doubtful" if doubts else ""
    print(f"{len(outcomes) - len(failures)} of {count(len(outcomes), 'row')} done{unsure}. See {out / REPORT_NAME}")
    return int(bool(failures))


def predict_part(config: Config, folder: Path) -> list[Outcome]:
    """Run the config's evaluator on its `rows`, which are some of a result folder's. No table is written."""
    saver = RowSaver(config["task"], config["datalist"], folder, config["keep_doubtful"])
    config.replace(saver=saver, handlers=[saver])["evaluator"].run()
    return saver.outcomes


def _on_cluster(config: Config, saver: ResultSaver) -> None:
    saver.open()
    size = min(_ROWS_PER_CALL, -(-len(saver.rows) // 16))
    parts = [tuple(saver.rows[start : start + size]) for start in range(0, len(saver.rows), size)]
    calls = [(config.replace(rows=part), saver.folder) for part in parts]
    for outcomes in tqdm(run_each(predict_part, calls, scheduler=config["scheduler"]), total=len(calls), disable=None):
        saver.outcomes += outcomes
    saver.close()
