"""Warm inference through the Python interface, from arrays to points or masks."""

from functools import partial
from statistics import fmean

import numpy as np

from benchmarks.peers import PlainForest, StockMonai
from benchmarks.timing import Bench, Lines, cone_pair, interleaved, show
from monai_retina.api import ConeDetector, LesionSegmenter
from monai_retina.cones.simulator import KINDS, simulate_pair
from monai_retina.files.images import write_image
from monai_retina.files.tables import write_table
from monai_retina.lesions.simulator import simulate_eye


def cones(bench: Bench) -> Lines:
    # The peer's peak search takes longer the more peaks it finds, so it needs weights that find about the right number.
    stock, pair = StockMonai(), simulate_pair(KINDS["healthy"], (192, 192), np.random.default_rng(11))
    stock.train([pair.images["split"]] * 16, [pair.cones] * 16, seconds=15)
    for precision in ("auto", "float32"):
        ours = ConeDetector(precision=precision)
        for size, rounds in ((160, 60), (2048, 5)):
            image = cone_pair(size)["split"]
            own, peer = interleaved(partial(ours, split=image), partial(stock.detect, image), rounds=rounds)
            measured = f"{show(own)}, {size**2 / own / 1e6:.1f} Mpx/s"
            yield (
                f"{size}², one modality, precision {precision}",
                measured,
                f"stock MONAI {show(peer)}: {peer / own:.1f}×",
            )
    ours = ConeDetector()
    for size in (160, 2048):
        yield f"{size}², both modalities", show(*interleaved(partial(ours, **cone_pair(size)), rounds=5)), ""
    brief = ["--config", "sd_cnn", "--set", "epochs=1", "--set", "steps_per_epoch=20", "--set", "tune_share=0"]
    images = bench.made_by("simulate", "cones", "--subjects", 1)
    patches = ConeDetector(bench.made_by("train", "cone_detection", images / "manifest.csv", *brief))
    image = cone_pair(160)["split"]
    own, peer = interleaved(partial(ours, split=image), partial(patches, split=image), rounds=1)
    yield "160², the paper's patch CNN", show(peer), f"{peer / own:.0f}× our time"


def lesions(bench: Bench) -> Lines:
    rng = np.random.default_rng(5)
    visits = [simulate_eye(rng, size=768, kind="mixed").visit(aligned=True) for _ in range(25)]
    learn, test, folder = visits[:17], visits[17:], bench.fresh()
    rows = [{name: f"{index}_{name}.png" for name in ("ir", "af", "label")} for index in range(len(learn))]
    for row, visit in zip(rows, learn, strict=True):
        for name, image in zip(row.values(), (visit.ir, visit.af, visit.mask), strict=True):
            write_image(folder / name, image)
    write_table(folder / "manifest.csv", [row | {"aligned": "yes", "um_per_px": 11.5} for row in rows])
    plain = PlainForest()
    plain.train([(visit.ir, visit.af) for visit in learn], [visit.mask for visit in learn])
    trained = bench.made_by("train", "lesion_forest", folder / "manifest.csv")
    ours = {
        "forest": LesionSegmenter(trained),
        "forest without clean-up": LesionSegmenter(trained, max_hole_mm2=0, opening_px=0, closing_px=0),
        "network": LesionSegmenter(),
    }
    methods = {
        name: lambda v, m=model: m(ir=v.ir, af=v.af, um_per_px=11.5, aligned=True) for name, model in ours.items()
    }
    methods["plain"] = lambda visit: plain.segment((visit.ir, visit.af))
    seconds = interleaved(*(partial(method, test[0]) for method in methods.values()), rounds=5)

    def dice(name: str) -> float:
        masks = [(methods[name](visit)[plain.field], visit.mask[plain.field]) for visit in test]
        return fmean(2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in masks if b.any())

    yield "Aligned 768² pair, plain forest", f"{show(seconds[-1])}, simulated Dice {dice('plain'):.3f}", ""
    for name, own in zip(ours, seconds, strict=False):
        yield f"Aligned 768² pair, {name}", f"{show(own)}, simulated Dice {dice(name):.3f}", f"{seconds[-1] / own:.1f}×"
