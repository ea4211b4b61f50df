"""How the time and memory of `predict` grow with pixels and with rows."""

from benchmarks.timing import Bench, Lines, show


def scaling(bench: Bench) -> Lines:
    steps = [
        {"One 6.4-megapixel pair": (2530, 1), "One 64-megapixel pair": (8000, 1)},
        {"500 pairs of 160²": (160, 500), "5,000 pairs of 160²": (160, 5000)},
    ]
    for step in steps:
        smaller = 0.0
        for name, (size, rows) in step.items():
            seconds, gib = bench.command("predict", "cone_detection", bench.cone_manifest(size, rows))
            yield name, f"{show(seconds)}, {gib:.2f} GiB", f"{seconds / smaller:.1f}× the time" if smaller else ""
            smaller = seconds
