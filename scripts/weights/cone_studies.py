"""The cone checks that train: each runs the real commands on a cohort."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, stdev

from monai_retina.files.tables import read_table

Figures = Iterator[tuple[str, str]]
ABLATIONS = {"confocal": ["--config", "confocal_only"], "split": ["--config", "split_only"], "fused": []}


def command(folder: str, *words: str | int) -> float:
    """Run `monai-retina` in a folder, and return the seconds that it took."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "monai_retina", *map(str, words)], cwd=folder, check=True, stdout=sys.stderr)
    return time.perf_counter() - started


def simulate(folder: str, name: str, kind: str, *, subjects: int, images: int, seed: int) -> str:
    options = ["--kind", kind, "--subjects", subjects, "--images", images, "--seed", seed]
    command(folder, "simulate", "cones", "--out", name, *options)
    return f"{name}/manifest.csv"


def scores(folder: str, name: str, column: str) -> str:
    values = [float(row[column]) for row in read_table(Path(folder, name, "scores.csv")).records() if row[column]]
    return f"{fmean(values):.3f} ± {stdev(values):.3f}"


def cohort(data: Path, bundle: str) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        manifest = simulate(folder, "eyes", "hard_achromatopsia", subjects=12, images=5, seed=1)
        for name, overlay in ABLATIONS.items():
            options = ["--folds", "4", "--set", "epochs=3", *overlay]
            command(folder, "cross-validate", bundle, manifest, "--out", name, *options)
            figures = " | ".join(scores(folder, name, column) for column in ("tpr", "fdr", "dice"))
            yield f"Simulated hard_achromatopsia, {name}: TPR, FDR, Dice", figures


def moorfields_study(data: Path, bundle: str) -> Figures:
    """Each subject is left out in turn. The trainings are short, and the threshold is not tuned."""
    manifest = str((data / "moorfields" / "all.csv").absolute())
    brief = ["--set", "epochs=1", "--set", "steps_per_epoch=100", "--set", "tune_share=0", "--set", "jobs=1"]
    runs = {
        "shipped": ["evaluate", bundle, manifest],
        "fine-tuned": ["cross-validate", bundle, manifest, "--fine-tune", *brief],
        "scratch": ["cross-validate", bundle, manifest, *brief],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, words in runs.items():
            seconds = command(folder, *words, "--out", name)
            rows = list(read_table(Path(folder, name, "scores.csv")).records())
            errors = [float(row["predicted_cones"]) / float(row["manual_cones"]) - 1 for row in rows]
            sure = [error for error, row in zip(errors, rows, strict=True) if row["status"] == "ok"]
            figures = [scores(folder, name, "dice"), f"{fmean(errors):+.1%}", str(len(rows) - len(sure))]
            figures += [str(sum(abs(error) > 0.2 for error in sure)), f"{seconds:.0f} s"]
            yield f"Moorfields, {name}: Dice, count, doubtful, ok but 20% out, time", " | ".join(figures)


def fine_tuning(data: Path, bundle: str) -> Figures:
    """The unfamiliar kind is faint achromatopsia in split alone, which the shipped weights never learn from."""
    with tempfile.TemporaryDirectory() as folder:
        five = simulate(folder, "five", "faint_achromatopsia", subjects=5, images=1, seed=2)
        others = simulate(folder, "others", "faint_achromatopsia", subjects=10, images=4, seed=3)
        command(folder, "evaluate", bundle, others, "--out", "shipped", *ABLATIONS["split"])
        yield "Simulated faint_achromatopsia, split alone: shipped", scores(folder, "shipped", "dice")
        for name, options in (("fine-tuned", ["--fine-tune"]), ("scratch", [])):
            seconds = command(folder, "train", bundle, five, "--out", name, *ABLATIONS["split"], *options)
            command(folder, "evaluate", name, others, "--out", f"{name}-scores")
            yield f"The same, {name} on five images", f"{scores(folder, f'{name}-scores', 'dice')} in {seconds:.0f} s"
