"""Cross-validation of any bundle: checked first, run in parallel, and resumed where it stopped."""

import json
import shutil
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from monai_retina.data.partition import make_folds
from monai_retina.data.seen import guard_seen
from monai_retina.data.survey import refuse_problems, survey
from monai_retina.errors import InputError
from monai_retina.evaluation.folder import Outcome, result_names, write_results
from monai_retina.evaluation.reviewed import leave_reviewed
from monai_retina.files.locking import only_run_in
from monai_retina.files.manifest import Row
from monai_retina.files.output import write_json
from monai_retina.files.staging import CHECKPOINTS_FOLDER, Staging, copy_files, files_under
from monai_retina.files.tables import write_table
from monai_retina.reports import REPORT_NAME
from monai_retina.workflows.config import Config
from monai_retina.workflows.fitting import usable_rows
from monai_retina.workflows.folds import FOLDS_FOLDER, Fold, caches, run_fold
from monai_retina.workflows.identity import data_fingerprint, digest, run_identity
from monai_retina.workflows.parallel import default_jobs, run_each
from monai_retina.workflows.prediction import announce
from monai_retina.workflows.study_log import StudyLog
from monai_retina.workflows.tracking import Tracker, method_name
from monai_retina.workflows.training import FOLDS_NAME

STUDY_FILE = "study.json"


def run_study(config: Config) -> int:
    rows, notes = config["datalist"].required_rows(), config["datalist"].notes
    refuse_problems([str(row.error(problem)) for row in rows for problem in row.problems])
    tests = make_folds(rows, by=config["by"], folds=config["folds"], seed=config["seed"])
    config["partition"]  # It refuses tune_subjects that are not the manifest's.
    modalities = usable_rows(rows, config["modalities"])[1]
    hashes = survey(config["task"], rows)
    _refuse_shared_images(rows, tests, hashes)
    if config["fine_tune"]:
        notes += guard_seen(config.root, hashes, allow=config["allow_seen"])
    out, data = config.path("output_dir"), data_fingerprint(rows)
    with only_run_in(out.absolute()), Staging(out, "cross-validate") as staging:
        tracker = Tracker(config)
        home, study = _open_study(config, rows, data, tracker, staging)
        folds = [Fold(study, n, home, _without(rows, test), test, hashes) for n, test in enumerate(tests, 1)]
        method = method_name(config, modalities)
        with StudyLog(tracker, config, study, method=method, modalities=modalities, data=data).running() as log:
            earlier = [fold for fold in folds if fold.finished]
            is_published = home == staging.out and (home / REPORT_NAME).is_file()
            _run_folds(config, folds, log, may_forget=not is_published)
            if not is_published or len(earlier) < len(folds):  # Else the tables are the user's by now.
                _write_study(config, rows, folds, method, notes, staging)
                _publish(staging, folds, unchanged=earlier if is_published else [])
                folds = [replace(fold, out=staging.out) for fold in folds]
            log.finish(folds, out)
    return announce([outcome for fold in folds for outcome in fold.results()[1]], out)


def _refuse_shared_images(rows: Sequence[Row], tests: Sequence[Sequence[Row]], hashes: dict[str, set[str]]) -> None:
    fold_of = {row.id: number for number, test in enumerate(tests) for row in test}
    owners: dict[str, Row] = {}
    for row in rows:
        for image in hashes[row.id]:
            owner = owners.setdefault(image, row)
            if owner.subject != row.subject or fold_of[owner.id] != fold_of[row.id]:
                raise row.error(
                    f"it has the same image as {owner.id}, which is listed under another subject or eye "
                    f"({owner.subject} {owner.eye}), so a fold would train on its test image. Remove one of the rows."
                )


def _without(rows: Sequence[Row], test: Sequence[Row]) -> list[Row]:
    ids = {row.id for row in test}
    return [row for row in rows if row.id not in ids]


def _open_study(config: Config, rows: Sequence[Row], data: str, tracker: Tracker, staging: Staging) -> tuple[Path, str]:
    """The folder in which this study's folds lie, and its id: that of the study there, if it is this same one.

    Earlier results stay until the study is done, so beside those it works among the checkpoints.
    """
    out, identity = staging.out, run_identity(config, data)
    aside = out / CHECKPOINTS_FOLDER / digest(identity)
    earlier, begun = _stored_study(out), _stored_study(aside)
    if earlier and not begun and not config["overwrite"]:
        changed = sorted({key for key, _ in identity.items() ^ earlier["identity"].items()})
        if changed:
            raise InputError(
                f"{out} holds a study that differs from this one in {', '.join(changed)}, and their folds must not "
                "mix. Choose another output folder, or pass --overwrite to start again."
            )
        return out, earlier["id"]
    if not earlier and (out / FOLDS_FOLDER).exists():
        raise InputError(f"{out / FOLDS_FOLDER} exists, and is not part of a study. Choose another output folder.")
    names = [*result_names(config["task"], rows), FOLDS_NAME, FOLDS_FOLDER, STUDY_FILE]
    inputs = [config.root, *(path for row in rows for path in row.files)]
    taken = staging.claim(names, overwrite=config["overwrite"] or bool(begun), inputs=inputs)
    leave_reviewed(staging, config["task"], rows)  # It refuses a misfit now, and not after the work.
    if begun:
        return aside, begun["id"]
    if earlier:
        tracker.runs_of("study", earlier["id"])
    home, study = aside if taken else out, uuid.uuid4().hex
    write_json(home / STUDY_FILE, {"id": study, "identity": identity})
    return home, study


def _stored_study(home: Path) -> dict[str, Any] | None:
    return json.loads((home / STUDY_FILE).read_text(encoding="utf-8")) if (home / STUDY_FILE).is_file() else None


def _publish(staging: Staging, folds: Sequence[Fold], *, unchanged: Sequence[Fold]) -> None:
    """Swap in the staged results, with the folds. The record of those that are `unchanged` stays as it is."""
    home = folds[0].out
    staging.add(STUDY_FILE, home / STUDY_FILE)
    for fold in folds:
        name = fold.folder.relative_to(home).as_posix()
        if fold in unchanged:
            staging.leave(f"{name}/{inner}" for inner in files_under(fold.folder))
        else:
            staging.add(name, fold.folder)
    staging.commit()
    if home != staging.out:
        _forget(home)


def _forget(home: Path) -> None:
    """Remove an unpublished study."""
    shutil.rmtree(home / FOLDS_FOLDER, ignore_errors=True)
    (home / STUDY_FILE).unlink(missing_ok=True)
    if home.parent.name == CHECKPOINTS_FOLDER:
        with suppress(OSError):  # They may hold more.
            home.rmdir()
            home.parent.rmdir()


def _run_folds(config: Config, folds: Sequence[Fold], log: StudyLog, *, may_forget: bool) -> None:
    # The count of jobs sets each one's threads, and so its rounding: it must not depend on how many folds remain.
    jobs = config["jobs"] or default_jobs(len(folds))
    calls = [(config.replace(progress=False), fold) for fold in folds if not fold.finished]
    for fold in folds:
        if fold.finished:
            log.fold(fold)
    finishing = run_each(run_fold, calls, jobs=jobs, scheduler=config["scheduler"])
    try:
        for fold in tqdm(finishing, "Folds", len(folds), initial=len(folds) - len(calls), disable=None):
            log.fold(fold)
    except Exception:
        # Little to resume, so a corrected command may start at once.
        if may_forget and not any(fold.finished for fold in folds):
            _forget(folds[0].out)
        raise
    finally:
        caches.clear()


def _write_study(
    config: Config, rows: Sequence[Row], folds: Sequence[Fold], method: str, notes: list[str], staging: Staging
) -> None:
    out, roles = staging.folder, []
    sources = {row.id: row.label_source for row in rows}
    outcomes: list[Outcome] = []
    for fold in folds:
        record, tested = fold.results()
        copy_files(fold.predictions, out, files_under(fold.predictions))
        outcomes += tested
        notes += record.notes
        places = record.roles | {row.id: "test" for row in fold.test}
        roles += [
            {"fold": fold.number, "id": row_id, "role": role, "label_source": sources[row_id]}
            for row_id, role in places.items()
        ]
    write_table(out / FOLDS_NAME, roles)
    tuned = dict.fromkeys(record.thresholds if record.tune_dice is not None else (), "tuned in each fold")
    write_results(
        config["task"],
        rows,
        outcomes,
        out,
        title=f"Cross-validation by {config['by']}, {len(folds)} folds",
        method=method,
        settings=config.settings() | {"modalities": record.modalities} | tuned,
        notes=list(dict.fromkeys(notes)),
        reviewed=leave_reviewed(staging, config["task"], rows),
        home=staging.out,
    )
