import csv
import math
import subprocess
import sys

import numpy as np
import pytest

from monai_retina.cli import measure
from monai_retina.cones.task import Cones
from monai_retina.errors import InputError
from monai_retina.evaluation.folder import record, write_results
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.images import write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.files.points import POINT_STYLES, write_points
from monai_retina.lesions.task import Lesions

ROWS, COLUMNS = np.indices((340, 400))
MOSAIC = np.mgrid[5:400:10, 5:340:10].reshape(2, -1).T + np.random.default_rng(0).uniform(-3, 3, (1360, 2))
MASK = (np.hypot(COLUMNS - 260, ROWS - 170) <= 50) | (np.hypot(COLUMNS - 50, ROWS - 50) <= 5)


@pytest.fixture
def study(tmp_path):
    write_image(tmp_path / "image.png", np.full(ROWS.shape, 128, np.uint8))
    write_image(tmp_path / "mask.png", MASK)
    write_points(tmp_path / "cones.csv", MOSAIC)
    return tmp_path


def manifest(folder, *lines):
    (folder / "rows.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "rows.csv"


def read(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_batch_of_cones_goes_on_past_odd_and_bad_rows(study, capsys):
    odd = {"none": MOSAIC[:0], "one": MOSAIC[:1], "two": MOSAIC[:2], "line": [(n, n) for n in range(9)]}
    odd["same"] = MOSAIC[[0, 0, 0]]
    for name, points in odd.items():
        write_points(study / f"{name}.csv", np.array(points))
    labels = {name: f"{name}.csv" for name in ("cones", *odd, "lost")} | {"mask": "mask.png", "skipped": ""}
    lines = [f"{name},image.png,{label},0.5,A" for name, label in labels.items()]
    assert measure.run(manifest(study, "id,split,label,um_per_px,arm", *lines), study / "out") == 1

    full, *others, lost, mask = read(study / "out" / "measures.csv")
    assert float(full["unbound_density_per_mm2"]) == pytest.approx(40_000)
    assert float(full["peak_density_per_mm2"]) == pytest.approx(40_000, rel=0.03)
    assert (full["arm"], full["flags"]) == ("A", "")
    assert [row["cones"] for row in others] == ["0", "1", "2", "9", "1"]
    for row in others:
        assert row["status"] == "ok" and row["flags"]
        assert row["nnd_um"] == row["bound_density_per_mm2"] == row["peak_density_per_mm2"] == ""
    assert lost["status"] == "failed" and "lost.csv" in lost["message"]
    assert "no coordinate file" in mask["message"]
    assert "want of a label: 1 row" in capsys.readouterr().out
    densities = [float(node["density_per_mm2"]) for node in read(study / "out" / "cones_density.csv")]
    assert np.mean(densities) == pytest.approx(40_000, rel=0.01)
    assert (study / "out" / "overlays" / "cones_density.png").exists()


def test_lesions_sectors_and_the_smallest_lesion(study):
    lines = [f"{eye},{eye},image.png,mask.png,20,200,170" for eye in ("OD", "OS")]
    rows = manifest(study, "id,eye,af,label,um_per_px,fovea_x,fovea_y", *lines)
    assert measure.run(rows, study / "out") == 0
    right, left = read(study / "out" / "measures.csv")
    assert right["etdrs_outer_nasal_mm2"] == left["etdrs_outer_temporal_mm2"] != left["etdrs_outer_nasal_mm2"] == "0.0"
    assert [row["id"] + row["lesion"] for row in read(study / "out" / "lesions.csv")] == ["OD1", "OD2", "OS1", "OS2"]

    with pytest.raises(InputError, match="--overwrite"):
        measure.run(rows, study / "out")
    measure.run(rows, study / "out", overwrite=True, min_lesion_mm2=0.05)
    right, _ = read(study / "out" / "measures.csv")
    assert (right["lesions"], right["min_lesion_mm2"]) == ("1", "0.05")
    measured = [float(right[name]) for name in ("area_mm2", "perimeter_mm", "foveal_distance_mm")]
    assert measured == pytest.approx([math.pi, 2 * math.pi, 0.2], rel=0.01)


def test_a_mask_says_nothing_beyond_the_image_that_it_was_drawn_on(study):
    write_image(study / "narrow.png", np.where(COLUMNS < 80, 0, 128).astype(np.uint8))
    lines = [f"{name},OD,image.png,narrow.png,yes,mask.png,{name},20,200,170" for name in ("ir", "af")]
    measure.run(manifest(study, "id,eye,ir,af,aligned,label,label_on,um_per_px,fovea_x,fovea_y", *lines), study / "out")
    assert [row["etdrs_outer_temporal_mm2"] for row in read(study / "out" / "measures.csv")] == ["0.0", ""]


def test_a_mask_in_the_black_margin_is_left_out_and_flagged(study):
    write_image(study / "image.png", np.where(COLUMNS < 100, 0, 128).astype(np.uint8))
    measure.run(manifest(study, "af,label", "image.png,mask.png"), study / "out")
    (row,) = read(study / "out" / "measures.csv")
    assert (row["lesions"], row["area_mm2"]) == ("1", "")
    assert row["flags"].startswith("81 px of the mask")


@pytest.mark.parametrize(
    ("task", "cells", "prediction"),
    [
        *((Cones(style), "split,0.5", Prediction(MOSAIC.astype(np.float32))) for style in POINT_STYLES),
        (Cones(), "split,0.5", Prediction(MOSAIC, region=COLUMNS < 280)),
        (Lesions(), "af,20", Prediction(MASK, region=COLUMNS < 280)),
    ],
)
def test_measuring_predictions_repeats_their_summary(study, task, cells, prediction):
    modality, scale = cells.split(",")
    rows = read_manifest(manifest(study, f"{modality},um_per_px,fovea_x,fovea_y", f"image.png,{scale},200,170"))
    out = study / "predicted"
    out.mkdir()
    outcome = record(task, load_acquisition(rows[0]), prediction, out)
    write_results(task, rows, [outcome], out, title="Test", method="test", settings={})
    assert measure.run(out / "manifest.csv", study / "measured") == 0
    (summary,), (measures,) = read(out / "summary.csv"), read(study / "measured" / "measures.csv")
    assert summary.items() <= measures.items()


def test_a_manifest_without_labels_is_refused(study):
    with pytest.raises(InputError, match="has a label to measure"):
        measure.run(manifest(study, "split", "image.png"), study / "out")


def test_measuring_loads_no_heavy_library(study):
    script = (
        "import pathlib, sys; from monai_retina.cli import measure;"
        "measure.run(*map(pathlib.Path, sys.argv[1:]));"
        "print({'torch', 'matplotlib', 'skimage', 'scipy.stats'} & set(sys.modules))"
    )
    rows = manifest(study, "split,label", "image.png,cones.csv")
    result = subprocess.run([sys.executable, "-c", script, rows, study / "out"], capture_output=True, check=True)
    assert result.stdout.splitlines()[-1] == b"set()"
