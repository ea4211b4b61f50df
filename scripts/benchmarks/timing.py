"""Clocks, and the inputs that several parts share."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from monai_retina.cones.simulator import KINDS, simulate_pair
from monai_retina.files.images import write_image
from monai_retina.files.tables import write_table

Lines = Iterator[tuple[str, str, str]]
_numbers = count()


def interleaved(*works: Callable[[], object], rounds: int) -> list[float]:
    """The median seconds of each piece of work. They take turns, after one round to warm up."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append(time.perf_counter() - start)
    return [median(own[1:]) for own in times]


def show(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def cone_pair(size: int) -> dict[str, np.ndarray]:
    """A simulated healthy pair. Past 1024 pixels a side, it is mirrored outwards."""
    side = min(size, 1024)
    pair = simulate_pair(KINDS["healthy"], (side, side), np.random.default_rng(11))
    return {name: np.pad(image, (0, size - side), mode="symmetric") for name, image in pair.images.items()}


@dataclass
class Bench:
    """A scratch folder to run whole processes in."""

    folder: Path
    duke: Path | None

    def fresh(self) -> Path:
        return self.folder / f"run{next(_numbers)}"

    def python(self, *arguments: object) -> tuple[float, float]:
        """The seconds and the peak GiB of one process."""
        start, peak = time.perf_counter(), 0
        words = [sys.executable, "-W", "ignore", *map(str, arguments)]
        process = psutil.Popen(words, cwd=self.folder, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
        if process.returncode:
            raise SystemExit(f"{' '.join(words)} ended with status {process.returncode}")
        return time.perf_counter() - start, peak / 2**30

    def command(self, *arguments: object) -> tuple[float, float]:
        """Run a `monai-retina` command into a new folder."""
        return self.python("-m", "monai_retina", *arguments, "--out", self.fresh())

    def made_by(self, *arguments: object) -> Path:
        """The folder that a command wrote."""
        out = self.fresh()
        self.python("-m", "monai_retina", *arguments, "--out", out)
        return out

    def cone_manifest(self, size: int, rows: int = 1) -> Path:
        out = self.fresh()
        for name, image in cone_pair(size).items():
            write_image(out / f"{name}.tif", image)
        cells = {"confocal": "confocal.tif", "split": "split.tif", "um_per_px": 0.5}
        write_table(out / "manifest.csv", ({"id": f"row{index}", **cells} for index in range(rows)))
        return out / "manifest.csv"
