"""Whole processes, from the shell to the finished report."""

from functools import partial
from pathlib import Path

from benchmarks.timing import Bench, Lines, interleaved, show
from monai_retina.files.manifest import read_manifest, write_manifest
from monai_retina.shipped import BUNDLES


def start_up(bench: Bench) -> Lines:
    one = bench.made_by("simulate", "cones", "--subjects", 1, "--images", 1) / "manifest.csv"
    works = {
        "--help": partial(bench.python, "-m", "monai_retina", "--help"),
        "check, one row": partial(bench.python, "-m", "monai_retina", "check", one),
        "measure, one row": partial(bench.command, "measure", one),
    }
    if bench.duke:
        duke = bench.folder / "duke.csv"
        write_manifest(
            duke, [r for name in ("split", "confocal") for r in read_manifest(bench.duke / f"{name}_test.csv")]
        )
        run = ["-m", "monai.bundle", "run", "--config_file", BUNDLES / "cone_detection/configs/inference.json"]
        works["predict, 360 Duke images"] = partial(bench.command, "predict", "cone_detection", duke)
        works["monai.bundle run, the same"] = lambda: bench.python(
            *run, "--manifest", duke, "--output_dir", bench.fresh()
        )
    base, *seconds = interleaved(partial(bench.python, "-c", "import monai"), *works.values(), rounds=3)
    yield "import monai", show(base), ""
    for name, own in zip(works, seconds, strict=True):
        yield name, show(own), f"{own / base:.2f}× that import"


def every_command(bench: Bench) -> Lines:
    """No peer does these jobs, so each stands beside itself on a larger input."""
    small = _commands(bench, ["--subjects", 1, "--images", 2], ["--visits", 2])
    large = _commands(bench, ["--subjects", 10, "--images", 10, "--size", 500], ["--visits", 12, "--size", 1536])
    yield "", "2 pairs of 200², or 2 visits of 768²", "100 pairs of 500², or 12 visits of 1536²"
    for name in small:
        yield name, show(small[name]), show(large[name])
    yield "export", show(bench.command("export", "cone_detection")[0]), ""
    yield "demo", show(bench.command("demo")[0]), ""


def _commands(bench: Bench, cone_options: list, lesion_options: list) -> dict[str, float]:
    seconds = {}

    def timed(name: str, *arguments: object) -> Path:
        out = bench.fresh()
        seconds[name] = bench.python("-m", "monai_retina", *arguments, "--out", out)[0]
        return out

    cones = timed("simulate cones", "simulate", "cones", *cone_options) / "manifest.csv"
    timed("manifest", "manifest", cones.parent)
    seconds["check"] = bench.python("-m", "monai_retina", "check", cones)[0]
    found = timed("predict cones", "predict", "cone_detection", cones)
    timed("compare cones", "compare", cones, found)
    timed("measure cones", "measure", cones)
    visits = timed("simulate lesions", "simulate", "lesions", "--subjects", 1, *lesion_options) / "manifest.csv"
    timed("align, one pair", "align", *read_manifest(visits)[0].images.values())
    masks = timed("predict lesions", "predict", "lesion_network", visits)
    timed("compare lesions", "compare", visits, masks)
    timed("measure lesions", "measure", visits)
    timed("track", "track", visits)
    return seconds
