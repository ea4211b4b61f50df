"""Cross-validation of any bundle: checked first, run in parallel, and resumed where it stopped."""

import json
import shutil
import uuid
from collections.abc import Sequence

from tqdm import tqdm

from monai_retina.data.partition import make_folds
from monai_retina.data.seen import guard_seen
from monai_retina.data.survey import refuse_problems, survey
from monai_retina.errors import InputError
from monai_retina.evaluation.folder import Outcome, result_names, write_results
from monai_retina.files.manifest import Row
from monai_retina.files.output import claim_output, write_json
from monai_retina.files.tables import write_table
from monai_retina.reports import REPORT_NAME
from monai_retina.workflows.config import Config
from monai_retina.workflows.fitting import usable_rows
from monai_retina.workflows.folds import FOLDS_FOLDER, Fold, caches, run_fold
from monai_retina.workflows.identity import data_fingerprint, run_identity
from monai_retina.workflows.parallel import default_jobs, run_each
from monai_retina.workflows.prediction import announce
from monai_retina.workflows.study_log import StudyLog
from monai_retina.workflows.tracking import Tracker, method_name
from monai_retina.workflows.training import FOLDS_NAME, only_run_in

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
    out.mkdir(parents=True, exist_ok=True)
    tracker = Tracker(config)
    with only_run_in(out):
        study = _open_study(config, rows, data, tracker)
        folds = [Fold(study, n, out, _without(rows, test), test, hashes) for n, test in enumerate(tests, 1)]
        method = method_name(config, modalities)
        with StudyLog(tracker, config, study, method=method, modalities=modalities, data=data).running() as log:
            complete = (out / REPORT_NAME).is_file() and all(fold.finished for fold in folds)
            _run_folds(config, folds, log)
            if not complete:  # Else the tables are the user's by now.
                _write_study(config, rows, folds, method, notes)
            log.finish(folds)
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


def _open_study(config: Config, rows: Sequence[Row], data: str, tracker: Tracker) -> str:
    """The id of the study in the output folder: the one there, if it is this same study, or else a new one."""
    out, identity = config.path("output_dir"), run_identity(config, data)
    earlier = json.loads((out / STUDY_FILE).read_text(encoding="utf-8")) if (out / STUDY_FILE).is_file() else None
    if earlier and not config["overwrite"]:
        changed = sorted({key for key, _ in identity.items() ^ earlier["identity"].items()})
        if changed:
            raise InputError(
                f"{out} holds a study that differs from this one in {', '.join(changed)}, and their folds must not "
                "mix. Choose another output folder, or pass --overwrite to start again."
            )
        return earlier["id"]
    names = [*result_names(config["task"], rows), FOLDS_NAME]
    if not earlier and (out / FOLDS_FOLDER).exists():
        raise InputError(f"{out / FOLDS_FOLDER} exists, and is not part of a study. Choose another output folder.")
    inputs = [config.root, *(path for row in rows for path in row.files)]
    claim_output(out, [*names, FOLDS_FOLDER, STUDY_FILE], overwrite=config["overwrite"], inputs=inputs)
    if earlier:
        tracker.runs_of("study", earlier["id"])
    for name in names:
        (out / name).unlink(missing_ok=True)
    shutil.rmtree(out / FOLDS_FOLDER, ignore_errors=True)
    study = uuid.uuid4().hex
    write_json(out / STUDY_FILE, {"id": study, "identity": identity})
    return study


def _run_folds(config: Config, folds: Sequence[Fold], log: StudyLog) -> None:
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
        if not any(fold.finished for fold in folds):  # Little to resume, so a corrected command may start at once.
            shutil.rmtree(folds[0].out / FOLDS_FOLDER, ignore_errors=True)
            (folds[0].out / STUDY_FILE).unlink()
        raise
    finally:
        caches.clear()


def _write_study(config: Config, rows: Sequence[Row], folds: Sequence[Fold], method: str, notes: list[str]) -> None:
    out, roles = config.path("output_dir"), []
    outcomes: list[Outcome] = []
    for fold in folds:
        record, tested = fold.results()
        outcomes += tested
        notes += record.notes
        places = record.roles | {row.id: "test" for row in fold.test}
        roles += [{"fold": fold.number, "id": row_id, "role": role} for row_id, role in places.items()]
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
    )
