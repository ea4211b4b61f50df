"""The shipped judge: what it calls gradable, and what makes a row doubtful."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from monai_retina.api import ConeDetector, read_image
from monai_retina.cones.simulator import KINDS, image_mosaic, to_bytes
from monai_retina.cones.simulator.frames import single_frame
from monai_retina.cones.simulator.mosaic import grow_mosaic
from monai_retina.cones.simulator.textures import smooth_noise, unit
from monai_retina.files.images import write_image
from monai_retina.lesions.simulator import simulate_eye
from monai_retina.networks import judge
from monai_retina.shipped import BUNDLES

BOTH = ("confocal", "split")
MODES = pytest.mark.parametrize("modalities", [BOTH[:1], BOTH[1:], BOTH], ids="+".join)
CLEAR = replace(KINDS["healthy"], spacing_um=(6.0, 6.0), split_clutter=(0.2, 0.2))
PATCH, CORE = np.s_[60:160, 80:180], np.s_[75:145, 95:165]


@pytest.fixture(scope="module")
def detect():
    return ConeDetector()


def retina(seed=0, *, lost=False):
    """A clear pair without vessels. With `lost`, PATCH holds no cones."""
    rng = np.random.default_rng(seed)
    mosaic = grow_mosaic(CLEAR, (240, 260), 0.5, rng)
    if lost:
        mosaic = replace(mosaic, cones=mosaic.cones[np.abs(mosaic.cones - (130, 110)).max(axis=1) > 50])
    return image_mosaic(mosaic, CLEAR, rng, np.zeros(mosaic.shape, np.float32)).images


def blurred_in_patch(image):
    image = image.copy()
    image[PATCH] = cv2.GaussianBlur(image, (0, 0), 5)[PATCH]
    return image


@MODES
def test_sharp_retina_that_has_lost_its_cones_is_gradable(detect, modalities):
    for seed in range(3):
        found = detect.analyse(**{name: retina(seed, lost=True)[name] for name in modalities})
        assert found.status == "ok"
        assert found.gradable[PATCH].mean() > 0.9


@MODES
def test_a_blurred_patch_is_not_gradable_and_leaves_the_density_alone(detect, modalities):
    clear, blurred = (
        detect.analyse(um_per_px=0.5, **{name: change(retina()[name]) for name in modalities})
        for change in (np.copy, blurred_in_patch)
    )
    assert clear.gradable.all() and blurred.status == "ok"
    assert not blurred.gradable[CORE].any() and blurred.gradable.mean() > 0.75
    for name in ("bound_density_per_mm2", "unbound_density_per_mm2"):
        assert blurred.measures[0][name] == pytest.approx(clear.measures[0][name], rel=0.03)


def test_the_map_lies_in_the_files_pixels(detect):
    turned = np.pad(cv2.resize(blurred_in_patch(retina()["split"]), None, fx=2, fy=2).T, ((30, 0), (50, 0)))
    gradable = detect.analyse(split=turned, um_per_px=0.25).gradable
    assert not gradable[:30].any() and not gradable[:, :50].any()
    upright = gradable[30::2, 50::2].T
    assert not upright[CORE].any() and upright.mean() > 0.75


@MODES
def test_noise_is_never_ok_with_cones(detect, modalities):
    rng = np.random.default_rng(1)
    for blur_px in (0.1, 0.7, 1, 1.5, 2, 3, 4, 6, 10):
        noise = {name: to_bytes(0.5 + 0.11 * unit(smooth_noise((200, 200), blur_px, rng))) for name in modalities}
        found = detect.analyse(**noise)
        assert found.status == "doubtful" or len(found.prediction) <= 5


def test_an_image_that_is_not_what_its_column_says_is_doubtful(detect):
    pair, rng = retina(), np.random.default_rng(0)
    assert "confocal image looks like a split" in detect.analyse(confocal=pair["split"]).reason
    assert "split image looks like a confocal" in detect.analyse(split=pair["confocal"]).reason
    assert "fundus" in detect.analyse(confocal=simulate_eye(rng, size=384).visit().ir).reason
    assert "noisy" in detect.analyse(confocal=single_frame(pair["confocal"].astype(np.float32), 1.5, rng)).reason
    assert "one pair" in detect.analyse(confocal=pair["confocal"], split=retina(1)["split"]).reason


@pytest.mark.parametrize("modality", BOTH)
def test_a_hot_pixel_a_black_row_and_a_bar_change_no_density(detect, modality):
    clean = retina()[modality].astype(np.uint16) * 4
    faulty = clean.copy()
    faulty[100], faulty[40, 40], faulty[215:221, 20:120] = 0, 65535, 65535
    before, after = (detect.analyse(um_per_px=0.5, **{modality: image}).measures[0] for image in (clean, faulty))
    assert after["bound_density_per_mm2"] == pytest.approx(before["bound_density_per_mm2"], rel=0.01)


def test_measure_repeats_the_summary(cli, read_csv, tmp_path):
    write_image(tmp_path / "a.png", blurred_in_patch(retina()["split"]))
    assert cli("predict", "cone_detection", "--split", tmp_path / "a.png", "--out", tmp_path / "found").status == 0
    assert cli("measure", tmp_path / "found/manifest.csv", "--out", tmp_path / "measured").status == 0
    (summary,), (measured,) = read_csv(tmp_path / "found/summary.csv"), read_csv(tmp_path / "measured/measures.csv")
    assert 70 < float(summary["gradable_percent"]) < 90
    assert all(measured[name] == summary[name] for name in summary.keys() - {"flags", "scale_source"})


def test_every_training_passes_the_judge_on(cli, cone_manifest, brief, trained, tmp_path):
    assert cli("train", "cone_detection", cone_manifest, "--fine-tune", "--out", tmp_path, *brief).status == 0
    shipped = torch.load(BUNDLES / "cone_detection/models/model.pt")
    for bundle in (trained, tmp_path):
        weights = torch.load(bundle / "models/model.pt")
        assert all(torch.equal(weights[key], shipped[key].float()) for key in shipped if key.startswith("judge."))
    detect = ConeDetector(tmp_path)
    assert detect.analyse(split=retina()["split"]).status == "ok"
    assert not detect.analyse(split=blurred_in_patch(retina()["split"])).gradable[CORE].any()
    assert detect.analyse(confocal=retina()["split"]).status == "doubtful"


def test_another_modality_is_not_judged(cli, cone_manifest, brief, tmp_path):
    manifest = cone_manifest.with_name("darkfield.csv")
    manifest.write_text(cone_manifest.read_text("utf-8").replace("confocal,", "darkfield,", 1), "utf-8")
    (tmp_path / "darkfield.json").write_text(json.dumps({"modalities": ["darkfield"]}))
    options = ["--config", tmp_path / "darkfield.json", "--out", tmp_path / "mine", *brief]
    assert cli("train", "cone_detection", manifest, *options).status == 0
    found = ConeDetector(tmp_path / "mine").analyse(darkfield=blurred_in_patch(retina()["split"]))
    assert (found.status, found.gradable) == ("ok", None)


def test_bands_give_the_whole_images_verdict(monkeypatch):
    torch.manual_seed(0)
    network, image = judge.MosaicJudge(), np.random.default_rng(0).standard_normal((1203, 77), np.float32)
    whole = network.verdict(image)
    monkeypatch.setattr(judge, "_PIXELS_AT_ONCE", 1)
    assert whole.gradable.shape == (151, 10)
    np.testing.assert_allclose(network.verdict(image).gradable, whole.gradable, atol=1e-6)


def test_an_unresolved_fovea_is_not_gradable_and_its_neighbour_is_measured(detect, real_data):
    fovea, tile = (detect.analyse(confocal=read_image(real_data / f"canon/{name}.tif")) for name in ("fovea", "tile3"))
    assert not fovea.gradable[410:570, 350:510].any()
    assert tile.status == "ok" and tile.gradable.mean() > 0.8


def test_real_faults_change_nothing_or_are_doubtful(cli, read_csv, real_data, tmp_path):
    assert cli("predict", "cone_detection", real_data / "faults/cones/manifest.csv", "--out", tmp_path).status == 0
    rows = {row["id"]: row for row in read_csv(tmp_path / "summary.csv")}
    for row in rows.values():
        if row["status"] == "ok" or "not ok" not in row["expected"]:
            own, clean = (float(each["bound_density_per_mm2"]) for each in (row, rows[row["clean"]]))
            assert own == pytest.approx(clean, rel=0.05), row["id"]
