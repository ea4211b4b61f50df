"""Training one bundle on a whole manifest."""

import time
from pathlib import Path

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
from monai_retina.workflows.fitting import Fit, fit
from monai_retina.workflows.rows import FOLDS_NAME, labelled_rows, manifest_rows
from monai_retina.workflows.tracking import Tracker, data_fingerprint, method_name
from monai_retina.workflows.trained_bundle import BUNDLE_NAMES, claim_bundle, write_bundle


def run_training(config: Config) -> int:
    rows, notes = labelled_rows(manifest_rows(config))
    out = config["output_dir"]
    inputs = [config.root / "configs", *(path for row in rows for path in row.files)]
    claim_bundle(out, [*BUNDLE_NAMES, REPORT_NAME, FOLDS_NAME], overwrite=config["overwrite"], inputs=inputs)
    tracker = Tracker(config)
    record, weights, hashes = fit(config, rows, log_folder(out), {})
    record.notes[:0] = notes
    write_bundle(out, config, record, weights, hashes)
    write_table(out / FOLDS_NAME, ({"fold": 1, "id": key, "role": role} for key, role in record.roles.items()))
    _write_report(out, config, record)
    for line in [*record.notes, *(f"{key} = {value}" for key, value in record.thresholds.items())]:
        print(line)
    print(f"The trained bundle is {out}")
    name = method_name(config, record.modalities)
    with tracker.run(f"train {name}", started=record.started) as run:
        tracker.describe(run, config, method=name, modalities=record.modalities, data=data_fingerprint(rows))
        tracker.log_fit(run, record, out)
    return 0


def log_folder(out: Path) -> Path:
    """TensorBoard's folder. Each attempt has its own, so that curves never mix."""
    return out / "logs" / time.strftime("%Y%m%d-%H%M%S")


def _write_report(out: Path, config: Config, record: Fit) -> None:
    roles = list(record.roles.values())
    headlines = [Headline("Training images", roles.count("train")), Headline("Tuning images", roles.count("tune"))]
    if record.tune_dice is not None:
        headlines.append(Headline("Dice on tuning images", record.tune_dice, "optimistic: they chose the thresholds"))
    headlines += [Headline(f"Fusion share, {name}", f"{share:.1%}") for name, share in record.fusion_shares.items()]
    curves = []
    for name in dict.fromkeys(name for epoch in record.history for name in epoch):
        figure, axes = new_plot()
        axes.plot(
            *zip(*((n, epoch[name]) for n, epoch in enumerate(record.history, 1) if name in epoch), strict=True), "o-"
        )
        axes.set(xlabel="Epoch", ylabel=name.replace("_", " ").capitalize())
        curves.append(embed_plot(figure, axes.get_ylabel()))
    settings = Settings({**config.settings(), "modalities": record.modalities, **record.thresholds})
    blocks: list[Block] = [Headlines(headlines), Notes(record.notes), Gallery(curves), settings]
    write_report(out / REPORT_NAME, "Training", [Section("", blocks)])
