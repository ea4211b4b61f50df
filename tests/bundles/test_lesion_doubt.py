"""The lesion bundle's doubts, bounds and landmarks, and how it comes by its encoder."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch
import yaml

from monai_retina import inferers
from monai_retina.api import LesionSegmenter, read_image
from monai_retina.cones.simulator import KINDS, simulate_pair
from monai_retina.encoder_file import SHA256, encoder_file
from monai_retina.files.images import write_image
from monai_retina.files.tables import write_table
from monai_retina.lesions.simulator import simulate_eye

BRIEF = ["--fine-tune", "--set", "epochs=1", "--set", "steps_per_epoch=3", "--set", "batch_size=3"]


@pytest.fixture(scope="module")
def visit():
    """A right eye."""
    return simulate_eye(np.random.default_rng(2), size=384, kind="geographic").visit(aligned=True)


@pytest.fixture
def manifest(visit, tmp_path):
    """Write rows whose arrays become files."""

    def write(**rows):
        table = []
        for name, cells in rows.items():
            table.append({"id": name, "um_per_px": visit.um_per_px})
            for column, value in ({"af": visit.af} | cells).items():
                if isinstance(value, np.ndarray):
                    write_image(tmp_path / f"{name}_{column}.png", value)
                    value = f"{name}_{column}.png"
                table[-1][column] = value
        write_table(tmp_path / "rows.csv", table)
        return tmp_path / "rows.csv"

    return write


@pytest.mark.parametrize("tuned", [False, True])
def test_unfit_images_are_doubtful_and_keep_their_draft_and_bounds(
    encoder, cli, read_csv, manifest, visit, tuned, tmp_path
):
    bundle = "lesion_network"
    if tuned:
        bundle = tmp_path / "mine"
        assert cli("train", "lesion_network", manifest(a={"label": visit.mask}), *BRIEF, "--out", bundle).status == 0
        assert sum(path.stat().st_size for path in bundle.rglob("*.pt")) < 5e6
    cones = simulate_pair(KINDS["healthy"], (384, 384), np.random.default_rng(0)).images["confocal"]
    rows = manifest(
        good={}, saturated={"af": cv2.multiply(visit.af, 3)}, infrared={"af": visit.ir}, cones={"af": cones}
    )
    assert cli("predict", bundle, rows, "--out", tmp_path / "out").status == 0
    good, *others = read_csv(tmp_path / "out/summary.csv")
    assert good["status"] == "ok"
    assert float(good["area_low_mm2"]) < float(good["area_mm2"]) < float(good["area_high_mm2"])
    for row, reason in zip(others, ["saturated", "looks like ir", "does not look like a fundus"], strict=True):
        assert (row["status"], row["area_mm2"], row["fovea_x"]) == ("doubtful", "", "")
        assert reason in row["message"]
        assert float(row["area_low_mm2"]) <= float(row["area_high_mm2"])
    mask, probability = (read_image(tmp_path / f"out/good_{name}.png") for name in ("mask", "probability"))
    assert ((probability > 0.5) != mask).mean() < 0.003
    assert cli("measure", tmp_path / "out/manifest.csv", "--out", tmp_path / "m").status == 0
    assert read_csv(tmp_path / "m/measures.csv")[1]["area_high_mm2"] == others[0]["area_high_mm2"]


def test_the_fovea_is_found_unless_given_and_the_disc_checks_the_eye(encoder, cli, read_csv, manifest, visit, tmp_path):
    rows = manifest(found={"eye": "OD"}, unstated={}, wrong={"eye": "OS"}, given={"fovea_x": 150, "fovea_y": 200})
    assert cli("predict", "lesion_network", rows, "--out", tmp_path / "out").status == 0
    assert cli("measure", tmp_path / "out/manifest.csv", "--out", tmp_path / "m").status == 0
    for table in ("out/summary.csv", "m/measures.csv"):
        found, unstated, wrong, given = read_csv(tmp_path / table)
        assert (float(found["fovea_x"]), float(found["fovea_y"])) == pytest.approx(visit.fovea, abs=10)
        assert (found["fovea_source"], given["fovea_source"], given["fovea_x"]) == ("found", "given", "150.0")
        assert found["foveal_involvement"] == ("yes" if float(found["foveal_distance_mm"]) == 0 else "no")
        nasal, superior = (next(name for name in found if side in name) for side in ("nasal", "superior"))
        assert found[nasal] == unstated[nasal] != ""
        assert (wrong[nasal], wrong[superior]) == ("", found[superior])
        assert "wrong side" in wrong["flags"] and "wrong side" not in found["flags"]


def test_a_bright_ground_beyond_a_roi_changes_nothing(encoder, cli, read_csv, manifest, visit, tmp_path):
    roi = np.pad(np.ones((300, 330), bool), ((40, 44), (20, 34)))
    rows = manifest(plain={"roi": roi}, bright={"roi": roi, "af": np.where(roi, visit.af, 150 + visit.ir // 4)})
    assert cli("predict", "lesion_network", rows, "--out", tmp_path / "out").status == 0
    plain, bright = (float(row["area_mm2"]) for row in read_csv(tmp_path / "out/summary.csv"))
    assert bright == pytest.approx(plain, rel=0.005)


def test_without_the_encoder_every_row_is_a_doubtful_draft_and_so_is_all_that_is_trained(
    cli, read_csv, manifest, visit, tmp_path
):
    rows, nowhere = manifest(a={"label": visit.mask}), ["--set", f"encoder={tmp_path}"]
    result = cli("evaluate", "lesion_network", rows, *nowhere, "--out", tmp_path / "out")
    assert (result.status, "monai-retina download" in result.err) == (0, True)
    assert read_csv(tmp_path / "out/summary.csv")[0]["status"] == "doubtful"
    assert float(read_csv(tmp_path / "out/scores.csv")[0]["dice"]) > 0.85
    assert cli("train", "lesion_network", rows, *nowhere, *BRIEF, "--out", tmp_path / "mine").status == 0
    with pytest.warns(UserWarning, match="trained without the pretrained encoder"):
        LesionSegmenter(tmp_path / "mine", encoder=None)(af=visit.af)


def test_an_export_lists_the_encoder_and_uses_it_where_the_zoo_puts_it(encoder, cli, manifest, visit, tmp_path):
    options = ["--set", f"encoder={encoder_file().parent}", "--out", tmp_path / "mine"]
    assert cli("train", "lesion_network", manifest(a={"label": visit.mask}), *BRIEF, *options).status == 0
    assert cli("export", tmp_path / "mine", "--out", tmp_path / "zoo").status == 0
    assert json.loads((tmp_path / "zoo/configs/train.json").read_text())["encoder"] is None
    (listed,) = yaml.safe_load((tmp_path / "zoo/large_files.yml").read_text())["large_files"]
    assert (listed["hash_val"], listed["hash_type"]) == (SHA256, "sha256")
    path = tmp_path / "zoo" / listed["path"]
    path.parent.mkdir()
    shutil.copyfile(tmp_path / "rows.csv", path)
    assert "encoder is missing" in LesionSegmenter(tmp_path / "zoo").analyse(af=visit.af).reason


@pytest.mark.full
def test_bfloat16_gives_the_same_verdict(encoder, visit, monkeypatch):
    exact = LesionSegmenter(precision="float32").analyse(af=visit.af, um_per_px=visit.um_per_px)
    monkeypatch.setattr(inferers, "fast_dtype", lambda device: torch.bfloat16)
    rough = LesionSegmenter().analyse(af=visit.af, um_per_px=visit.um_per_px)
    assert rough.status == exact.status == "ok"
    assert rough.prediction.sum() == pytest.approx(exact.prediction.sum(), rel=0.01)
    assert rough.fovea == pytest.approx(exact.fovea, abs=2)


def test_a_turned_eye_has_not_grown(encoder, cli, read_csv, manifest, real_data, tmp_path):
    image = np.rint(255 * read_image(real_data / "af_pale/eye.png")).astype(np.uint8)
    image = image[: image.shape[1]]
    turned = cv2.warpAffine(image, cv2.getRotationMatrix2D((768, 768), 4, 1), image.shape)
    visits = {"before": (image, "2020-01-01"), "after": (turned, "2021-01-01")}
    rows = manifest(**{name: {"af": af, "date": date, "um_per_px": 5.75} for name, (af, date) in visits.items()})
    assert cli("track", rows, "--bundle", "lesion_network", "--out", tmp_path / "out").status == 0
    (eye,) = read_csv(tmp_path / "out/eyes.csv")
    assert (eye["status"], eye["new_lesions"]) == ("ok", "0")
    assert abs(float(eye["growth_mm2_per_year"])) < 0.04 * float(eye["first_area_mm2"])


def test_doubt_survives_monais_inferer_and_a_training_from_scratch(encoder, cli, manifest, visit, tmp_path):
    stock = LesionSegmenter(inferer={"_target_": "SimpleInferer"})
    assert (
        cli("train", "lesion_network", manifest(a={"label": visit.mask}), *BRIEF[1:], "--out", tmp_path / "b").status
        == 0
    )
    for model in (stock, LesionSegmenter(tmp_path / "b")):
        assert "looks like ir" in model.analyse(af=visit.ir).reason
