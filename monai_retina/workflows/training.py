"""Training one bundle on a whole manifest."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from monai_retina.data.survey import survey
from monai_retina.files.locking import clear_partials
from monai_retina.files.manifest import Row
from monai_retina.files.staging import CHECKPOINTS_FOLDER, Staging
from monai_retina.files.tables import write_table
from monai_retina.reports import (
    REPORT_NAME,
    Block,
    Gallery,
    Headline,
    Headlines,
    Notes,
    Section,
    Settings,
    embed_plot,
    new_plot,
    write_report,
)
from monai_retina.workflows.config import Config
from monai_retina.workflows.fitting import TrainingRecord, fit, usable_rows
from monai_retina.workflows.identity import data_fingerprint, digest, run_identity
from monai_retina.workflows.tracking import Tracker, method_name
from monai_retina.workflows.trained_bundle import BUNDLE_NAMES, staged_bundle, write_bundle

FOLDS_NAME = "folds.csv"


def run_training(config: Config) -> int:
    rows, out = config["datalist"].required_rows(), config.path("output_dir")
    inputs = [config.root / "configs", *(path for row in rows for path in row.files)]
    names = [*BUNDLE_NAMES, REPORT_NAME, FOLDS_NAME]
    with staged_bundle(out, "train", names, overwrite=config["overwrite"], inputs=inputs) as staging:
        _train(config, rows, staging)
    return 0


def _train(config: Config, rows: Sequence[Row], staging: Staging) -> None:
    out, stage = config.path("output_dir"), staging.folder
    usable, modalities, _ = usable_rows(rows, config["modalities"])
    hashes = survey(config["task"], usable, progress=config["progress"])
    data, method = data_fingerprint(usable), method_name(config, modalities)
    # A checkpoint bears its training's name, so another training neither resumes it nor destroys it.
    checkpoint = out / CHECKPOINTS_FOLDER / f"{digest(run_identity(config, data))}.pt"
    tracker, tags = Tracker(config), {"training": digest([str(out), checkpoint.stem])}
    tracker.runs_of("training", tags["training"])
    with tracker.run(f"train {method}", tags=tags) as run:
        tracker.describe(run, config, method=method, modalities=modalities, data=data)
        listeners = [lambda epoch, values: tracker.log_series(run, [values], epoch)]
        earlier_logs = set(staging.out.glob("logs/*/*"))
        record, weights = fit(config, rows, out, checkpoint=checkpoint, listeners=listeners)
        for log in set(staging.out.glob("logs/*/*")) - earlier_logs:  # Written in place, for TensorBoard to watch.
            staging.add(log.relative_to(staging.out).as_posix(), log)
        record.notes[:0] = config["datalist"].notes
        write_bundle(stage, config, record, weights, hashes)
        sources = {row.id: row.label_source for row in rows}
        roles = [
            {"fold": 1, "id": key, "role": role, "label_source": sources[key]} for key, role in record.roles.items()
        ]
        write_table(stage / FOLDS_NAME, roles)
        _write_report(stage, config, record)
        staging.commit()
        remove_checkpoint(checkpoint)
        for line in [*record.notes, *(f"{key} = {value}" for key, value in record.thresholds.items())]:
            print(line)
        print(f"The trained bundle is {out}")
        tracker.log_fit(run, record, out)


def remove_checkpoint(path: Path) -> None:
    path.unlink(missing_ok=True)
    clear_partials(path.parent)
    with suppress(OSError):  # It may hold another training's.
        path.parent.rmdir()


def _write_report(out: Path, config: Config, record: TrainingRecord) -> None:
    roles = list(record.roles.values())
    headlines = [Headline("Training images", roles.count("train")), Headline("Tuning images", roles.count("tune"))]
    if record.tune_dice is not None:
        remark = "optimistic: they chose the thresholds" if record.thresholds else "held out of training"
        headlines.append(Headline("Dice on tuning images", record.tune_dice, remark))
    headlines += [Headline(f"Fusion share, {name}", f"{share:.1%}") for name, share in record.fusion_shares.items()]
    curves = []
    for name in dict.fromkeys(name for epoch in record.history for name in epoch):
        figure, axes = new_plot()
        curve = {number: epoch[name] for number, epoch in enumerate(record.history, 1) if name in epoch}
        axes.plot(list(curve), list(curve.values()), "o-")
        axes.set(xlabel="Epoch", ylabel=name.replace("_", " ").capitalize())
        curves.append(embed_plot(figure, axes.get_ylabel()))
    settings = Settings({**config.settings(), "modalities": record.modalities, **record.thresholds})
    blocks: list[Block] = [Headlines(headlines), Notes(record.notes), Gallery(curves), settings]
    write_report(out / REPORT_NAME, "Training", [Section("", blocks)])
