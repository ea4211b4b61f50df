"""Time the toolkit beside its peers, interleaved and on equal threads, and print a Markdown table for each part."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import cv2
import torch

from benchmarks import commands, inference, scaling, training
from benchmarks.timing import Bench
from monai_retina.precision import fast_dtype

PARTS = {
    "cones": inference.cones,
    "lesions": inference.lesions,
    "training": training.race,
    "batches": training.batches,
    "start-up": commands.start_up,
    "scaling": scaling.scaling,
    "commands": commands.every_command,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--duke", type=Path, help="the folder of the Duke images and their manifests")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], str(options.threads))
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    precision = fast_dtype(torch.device("cpu"))
    print(f"{platform.platform()}, {options.threads} threads, torch {torch.__version__}, {precision}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.duke and options.duke.resolve())
        for name in options.parts or PARTS:
            print(f"\n## {name}\n\n| Work | Measured | Beside |\n|---|---|---|", flush=True)
            for cells in PARTS[name](bench):
                print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
