"""How soon train.json reaches the Dice that stock MONAI has after 240 s."""

import time
from collections.abc import Callable
from statistics import fmean

import numpy as np

from benchmarks.peers import StockMonai
from benchmarks.timing import Bench, Lines, interleaved, show
from monai_retina.api import ConeDetector
from monai_retina.cones.task import Cones
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest, write_manifest
from monai_retina.shipped import BUNDLES
from monai_retina.workflows.bundle_files import read_configs
from monai_retina.workflows.config import Config, verbatim

PEER_SECONDS = 240


def race(bench: Bench) -> Lines:
    """Both learn from six of the Duke training subjects, and are scored on the other two."""
    if bench.duke is None:
        yield "Training", "skipped: needs --duke", ""
        return
    task, rows = Cones(), read_manifest(bench.duke / "split_train.csv")
    aside = sorted({row.subject for row in rows})[1::4]
    learn, test = ([load_acquisition(row) for row in rows if (row.subject in aside) == side] for side in (False, True))

    def dice(detect: Callable[[np.ndarray], np.ndarray]) -> float:
        return fmean(
            task.score(a, task.read_label(a).value, Prediction(detect(a.images["split"])))["dice"] for a in test
        )

    stock = StockMonai()
    stock.train([a.images["split"] for a in learn], [task.read_label(a).value for a in learn], PEER_SECONDS)
    goal = max(
        dice(lambda image, level=level: stock.detect(image, level)) for level in (0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
    )
    yield f"Stock MONAI after {PEER_SECONDS} s, at its best threshold", f"Dice {goal:.4f}", ""
    manifest = bench.folder / "learn.csv"
    write_manifest(manifest, [a.row for a in learn])
    run = ["-m", "monai.bundle", "run", "--config_file", BUNDLES / "cone_detection/configs/train.json"]
    for steps in (100, 200, 300, 500, 1000):
        out, start = bench.fresh(), time.perf_counter()
        bench.python(*run, "--manifest", manifest, "--output_dir", out, "--epochs", 1, "--steps_per_epoch", steps)
        seconds, ours = time.perf_counter() - start, ConeDetector(out)
        reached = dice(lambda image, ours=ours: ours(split=image))
        verdict = f"{PEER_SECONDS / seconds:.1f}× sooner" if reached >= goal else "not yet"
        yield f"train.json, {steps} steps, whole process", f"{show(seconds)}, Dice {reached:.4f}", verdict
        if reached >= goal:
            return


def batches(bench: Bench) -> Lines:
    """How much of a training step goes into making its batch."""
    images = bench.made_by("simulate", "cones")
    root = BUNDLES / "cone_detection"
    config = Config(read_configs(root)["train"]).replace(
        bundle_root=verbatim(root), manifest=images / "manifest.csv", tune_share=0, epochs=1, progress=False
    )
    (making,) = interleaved(lambda: list(config["train#dataloader"]), rounds=1)
    trainer, start = config["train#trainer"], time.perf_counter()
    trainer.run()
    whole, steps = time.perf_counter() - start, config["steps_per_epoch"]
    yield "Making one batch of pairs", show(making / steps), f"{making / whole:.0%} of a step of {show(whole / steps)}"
