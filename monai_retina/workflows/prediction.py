"""Predicting, and scoring where asked, every row of a manifest."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from monai_retina.errors import InputError
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import Row
from monai_retina.files.output import claim_output
from monai_retina.reports import REPORT_NAME
from monai_retina.reports.wording import count
from monai_retina.results.folder import Outcome, result_names, write_results
from monai_retina.workflows.config import Config, read_config
from monai_retina.workflows.parallel import run_each
from monai_retina.workflows.rows import labelled_rows, manifest_rows
from monai_retina.workflows.seen import acquisition_hashes, guard_seen

_ROWS_PER_CALL = 100


def run_prediction(config: Config, *, score: bool = False) -> int:
    rows = manifest_rows(config)
    notes: list[str] = []
    if score:
        rows, notes = labelled_rows(rows)
        notes += guard_seen(config.root, _readable_hashes(rows), allow=config["allow_seen"])
    _refuse_other_modalities(rows, config["modalities"])
    config = config.replace(rows=tuple(rows))
    for key in ("network", "preprocessing", "inferer", "postprocessing"):
        config[key]  # A fault in these belongs to the run, not to a row.
    task, out = config["task"], config["output_dir"]
    inputs = [path for row in rows for path in row.files]
    claim_output(out, result_names(task, rows), overwrite=config["overwrite"], inputs=inputs)
    outcomes = _on_cluster(config, rows) if config["scheduler"] else predict_rows(config)
    version = read_config(config.root, "metadata")["version"]
    settings = {"bundle": f"{config.root.name} {version}", **config.settings()}
    title = f"{task.name.capitalize()}: {'evaluation' if score else 'prediction'}"
    status = write_results(
        task, rows, outcomes, out, title=title, method=config.root.name, settings=settings, notes=notes
    )
    announce(outcomes, out)
    return status


def announce(outcomes: Sequence[Outcome], out: Path) -> None:
    """Say on the terminal why each row failed, and where the results are."""
    failures = [outcome.message for outcome in outcomes if outcome.status != "ok"]
    for message in failures:
        print(message, file=sys.stderr)
    print(f"{len(outcomes) - len(failures)} of {count(len(outcomes), 'row')} done. See {out / REPORT_NAME}")


def predict_rows(config: Config) -> list[Outcome]:
    """Run the config's evaluator on its `rows`."""
    config["evaluator"].run()
    return config["saver"].outcomes


def _on_cluster(config: Config, rows: Sequence[Row]) -> list[Outcome]:
    size = min(_ROWS_PER_CALL, -(-len(rows) // 16))
    calls = [(config.replace(rows=tuple(rows[i : i + size]), progress=False),) for i in range(0, len(rows), size)]
    parts = tqdm(run_each(predict_rows, calls, scheduler=config["scheduler"]), total=len(calls), disable=None)
    return [outcome for part in parts for outcome in part]


def _readable_hashes(rows: Sequence[Row]) -> dict[str, set[str]]:
    hashes = {}
    for row in rows:
        with contextlib.suppress(InputError):  # The evaluator reports the row as failed.
            hashes[row.id] = acquisition_hashes(load_acquisition(row))
    return hashes


def _refuse_other_modalities(rows: Sequence[Row], modalities: Sequence[str]) -> None:
    present = dict.fromkeys(name for row in rows for name in row.images)
    if present and not present.keys() & set(modalities):
        raise InputError(
            f"The bundle reads {' or '.join(modalities)}, but the images given are {' and '.join(present)}. "
            "Use another bundle, or rename the column."
        )
