"""Predicting, and scoring where asked, every row of a manifest."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from monai_retina.errors import InputError
from monai_retina.evaluation.folder import Outcome, result_names, write_results
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import Row
from monai_retina.files.output import claim_output
from monai_retina.reports import REPORT_NAME
from monai_retina.reports.wording import count
from monai_retina.workflows.config import Config
from monai_retina.workflows.parallel import run_each
from monai_retina.workflows.rows import labelled_rows, manifest_rows
from monai_retina.workflows.seen import acquisition_hashes, guard_seen

_ROWS_PER_CALL = 100


def run_prediction(config: Config, *, score: bool = False) -> int:
    rows = manifest_rows(config)
    notes = _unread_modalities(rows, config["modalities"])
    if score:
        rows, skipped = labelled_rows(rows)
        notes += skipped + guard_seen(config.root, _readable_hashes(rows), allow=config["allow_seen"])
    for key in ("network", "preprocessing", "inferer", "postprocessing"):
        config[key]  # A fault in these belongs to the run, not to a row.
    task, out = config["task"], config["output_dir"]
    names = result_names(task, rows)
    claim_output(out, names, overwrite=config["overwrite"], inputs=[path for row in rows for path in row.files])
    with _replacing(out, names) as folder:
        batch = config.replace(rows=tuple(rows), output_dir=folder)
        if config["scheduler"]:
            outcomes = _on_cluster(batch, rows)
        else:
            outcomes = predict_rows(batch.replace(network=config["network"]))
    title = f"{task.name.capitalize()}: {'evaluation' if score else 'prediction'}"
    settings = config.report_settings()
    write_results(task, rows, outcomes, out, title=title, method=config.root.name, settings=settings, notes=notes)
    for note in notes:
        print(note)
    return announce(outcomes, out)


def announce(outcomes: Sequence[Outcome], out: Path) -> int:
    """Say on the terminal why each row failed and where the results are, and return the exit status."""
    failures = [outcome.message for outcome in outcomes if outcome.status != "ok"]
    for message in failures:
        print(message, file=sys.stderr)
    print(f"{len(outcomes) - len(failures)} of {count(len(outcomes), 'row')} done. See {out / REPORT_NAME}")
    return int(bool(failures))


@contextlib.contextmanager
def _replacing(out: Path, names: Sequence[str]) -> Iterator[Path]:
    """The folder to write into. Earlier results stay until all rows are done, so two runs never mix."""
    if not any((out / name).exists() for name in names):
        yield out
        return
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out) as folder:
        yield Path(folder)
        for name in names:
            (out / name).unlink(missing_ok=True)
            if Path(folder, name).exists():
                (out / name).parent.mkdir(exist_ok=True)
                Path(folder, name).replace(out / name)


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


def _unread_modalities(rows: Sequence[Row], modalities: Sequence[str]) -> list[str]:
    """A note for each image column that the bundle passes over. It must read one."""
    present = dict.fromkeys(name for row in rows for name in row.images)
    if present and not present.keys() & set(modalities):
        raise InputError(
            f"The bundle reads {' or '.join(modalities)}, but the images given are {' and '.join(present)}. "
            "Use another bundle, or rename the column."
        )
    return [f"The bundle does not read the {name} images." for name in present if name not in modalities]
