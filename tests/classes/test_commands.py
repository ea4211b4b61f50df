import json

import numpy as np
import pytest
from mlflow import MlflowClient
from PIL import Image

from monai_retina.api import ConeDetector, LesionSegmenter, read_image
from monai_retina.files.images import write_image
from monai_retina.transforms import CloseMaskd, FillSmallHolesd


def by_class(rows, column):
    return {row["class"]: float(row[column]) for row in rows}


def test_each_class_is_measured_and_scored_by_itself(cli, read_csv, tmp_path):
    truth = np.zeros((300, 300), np.uint8)
    truth[100:200, 100:200], truth[100:140, 100:200] = 2, 1
    write_image(tmp_path / "af.png", np.random.default_rng(0).integers(90, 160, truth.shape, np.uint8))
    write_image(tmp_path / "truth.png", truth)
    write_image(tmp_path / "other.png", np.minimum(truth, 1))
    (tmp_path / "truth.csv").write_text("id,af,label,um_per_px\neye,af.png,truth.png,10\n")
    (tmp_path / "other.csv").write_text("id,af,label,um_per_px,classes\neye,af.png,other.png,10,dark; faint\n")
    assert cli("compare", tmp_path / "truth.csv", tmp_path / "other.csv", "--out", tmp_path / "c").status == 0
    assert by_class(read_csv(tmp_path / "c/scores.csv"), "dice") == pytest.approx({"dark": 8 / 14, "faint": 0})
    assert by_class(read_csv(tmp_path / "c/methods.csv"), "dice_mean") == pytest.approx({"dark": 8 / 14, "faint": 0})
    assert cli("measure", tmp_path / "other.csv", "--out", tmp_path / "m").status == 0
    assert by_class(read_csv(tmp_path / "m/measures.csv"), "area_mm2") == pytest.approx({"dark": 1, "faint": 0})
    assert [row["class"] for row in read_csv(tmp_path / "m/lesions.csv")] == ["dark"]
    assert "`classes`" in cli("measure", tmp_path / "truth.csv", "--out", tmp_path / "n").err


def test_tidying_one_class_never_takes_anothers_pixels():
    masks = np.zeros((2, 40, 40), np.uint8)
    masks[0, 10:30, 10:30], masks[0, 15, 15], masks[:, 20, 20] = 1, 0, (0, 1)
    for tidy in (FillSmallHolesd(max_hole_mm2=None), CloseMaskd(radius_px=2)):
        tidied = tidy({"pred": masks})["pred"]
        assert (tidied[:, 15, 15].tolist(), tidied[:, 20, 20].tolist()) == ([1, 0], [0, 1])


def test_an_overlay_teaches_cones_and_rods(cli, read_csv, edit_manifest, tmp_path):
    options = ["--kind", "cones_and_rods", "--subjects", 4, "--images", 1, "--size", 128]
    assert cli("simulate", "cones", *options, "--out", tmp_path).status == 0
    plain = edit_manifest(tmp_path / "manifest.csv", "plain.csv", lambda rows: [r | {"classes": ""} for r in rows])
    learn, test = (edit_manifest(plain, f"{n}.csv", lambda rows, s=s: rows[s]) for n, s in enumerate(np.s_[:3, 3:]))
    brief = ["--set", "epochs=1", "--set", "steps_per_epoch=150", "--set", "batch_size=4"]
    assert (
        cli(
            "train",
            "cone_detection",
            learn,
            "--config",
            "cones_and_rods",
            "--fine-tune",
            *brief,
            "--out",
            tmp_path / "b",
        ).status
        == 0
    )
    assert cli("evaluate", tmp_path / "b", test, "--set", "format=metricks", "--out", tmp_path / "e").status == 0
    assert min(by_class(read_csv(tmp_path / "e/scores.csv"), "dice").values()) > 0.75
    counts = by_class(read_csv(tmp_path / "e/summary.csv"), "cones")
    assert counts["rod"] > 3 * counts["cone"] > 0
    assert cli("measure", tmp_path / "e/manifest.csv", "--out", tmp_path / "m").status == 0
    assert by_class(read_csv(tmp_path / "m/measures.csv"), "cones") == counts
    assert len((tmp_path / "e/sim04_01_class2_coords.csv").read_text().split()) == counts["rod"]
    row, detector = read_csv(test)[0], ConeDetector(tmp_path / "b")
    found = detector(
        um_per_px=float(row["um_per_px"]), **{n: read_image(tmp_path / row[n]) for n in ("confocal", "split")}
    )
    assert {name: (found[:, 3] == n).sum() for n, name in enumerate(detector.classes, 1)} == counts
    metadata = json.loads((tmp_path / "b/configs/metadata.json").read_text())
    assert metadata["network_data_format"]["outputs"]["pred"]["channel_def"] == {"0": "cone", "1": "rod"}
    assert "several classes" in cli("evaluate", "cone_detection", test, "--out", tmp_path / "n").err


def test_an_overlay_teaches_and_tracks_two_kinds_of_lesion(encoder, cli, read_csv, edit_manifest, tmp_path):
    options = ["--kind", "stargardt", "--subjects", 2, "--visits", 2, "--size", 384]
    assert cli("simulate", "lesions", *options, "--out", tmp_path).status == 0
    manifest = tmp_path / "manifest.csv"
    brief = ["--set", "epochs=1", "--set", "steps_per_epoch=40", "--set", "batch_size=3", "--jobs", 1]
    study = [
        "--config",
        "stargardt",
        "--fine-tune",
        "--experiment",
        "stargardt",
        "--keep-doubtful",
        *brief,
        "--out",
        tmp_path / "s",
    ]
    assert cli("cross-validate", "lesion_network", manifest, *study).status == 0
    assert [row["class"] for row in read_csv(tmp_path / "s/scores.csv")] == ["ddaf", "qdaf"] * 4
    client = MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name("stargardt").experiment_id])
    assert any(run.data.metrics.get("dice_ddaf_mean", 0) > 0.5 and "dice_qdaf_mean" in run.data.metrics for run in runs)

    numbers = np.asarray(Image.open(tmp_path / "s/sim01_v01_mask.png"))
    areas = by_class(read_csv(tmp_path / "s/summary.csv")[:2], "area_px")
    assert areas == {"ddaf": (numbers == 1).sum(), "qdaf": (numbers == 2).sum()}
    low, high = (by_class(read_csv(tmp_path / "s/summary.csv")[:2], f"area_{end}_mm2") for end in ("low", "high"))
    assert all(low[name] <= area * 0.023**2 + 1e-6 <= high[name] + 2e-6 for name, area in areas.items())
    assert high["ddaf"] - high["qdaf"] == pytest.approx((areas["ddaf"] - areas["qdaf"]) * 0.023**2)
    images = {name: read_image(tmp_path / f"sim01_v01_{name}.png") for name in ("ir", "af")}
    np.testing.assert_array_equal(LesionSegmenter(tmp_path / "s/folds/01")(um_per_px=23, **images), numbers)

    unlabelled = edit_manifest(manifest, "new.csv", lambda rows: [r | {"label": "", "classes": ""} for r in rows[:2]])
    assert (
        cli(
            "track", unlabelled, "--bundle", tmp_path / "s/folds/01", "--keep-doubtful", "--out", tmp_path / "t1"
        ).status
        == 0
    )
    assert cli("track", tmp_path / "s/manifest.csv", "--keep-doubtful", "--out", tmp_path / "t2").status == 0
    direct, saved = (
        by_class(read_csv(tmp_path / name / "eyes.csv")[:2], "growth_mm2_per_year") for name in ("t1", "t2")
    )
    assert direct == pytest.approx(saved) and list(saved) == ["ddaf", "qdaf"]

    assert cli("track", manifest, "--out", tmp_path / "t3").status == 0
    visits = [row for row in read_csv(tmp_path / "t3/progression.csv") if row["id"] == "sim02_v02"]
    truth = np.asarray(Image.open(tmp_path / "sim02_v02_ir_label.png"))
    assert by_class(visits, "area_px") == pytest.approx(
        {"ddaf": (truth == 1).sum(), "qdaf": (truth == 2).sum()}, rel=0.02
    )
