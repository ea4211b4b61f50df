import json
from statistics import fmean

import cv2
import numpy as np
import pytest

from monai_retina.api import LesionSegmenter, read_image
from monai_retina.errors import InputError
from monai_retina.files.images import write_image
from monai_retina.lesions.measures import find_lesions
from monai_retina.lesions.simulator import simulate_eye


@pytest.fixture(scope="module")
def segment(encoder):
    return LesionSegmenter()


@pytest.fixture(scope="module")
def visit():
    return simulate_eye(np.random.default_rng(3), size=512, kind="geographic").visit()


def dice(mask, truth):
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())


def test_a_misaligned_pair_gives_the_mask_on_ir_at_any_af_resolution(segment, visit):
    for af in (visit.af, cv2.resize(visit.af, (700, 700))):
        assert dice(segment(ir=visit.ir, af=af, um_per_px=visit.um_per_px), visit.mask) > 0.93


def test_a_mirrored_eye_gives_the_mirrored_mask(segment, visit):
    assert dice(segment(af=visit.af[:, ::-1])[:, ::-1], segment(af=visit.af)) > 0.98


def test_an_information_bar_and_a_black_frame_change_nothing(segment, visit):
    plain = segment(ir=visit.ir)
    with_bar = segment(ir=np.vstack([visit.ir, np.tile(np.uint8([0, 0, 0, 255]), (100, 128))]))
    assert np.array_equal(with_bar, np.pad(plain, ((0, 100), (0, 0))))
    assert dice(segment(ir=np.pad(visit.ir, 200)), np.pad(plain, 200)) > 0.97


@pytest.mark.parametrize(("size", "eyes"), [(768, 4), (1536, 1)])
def test_nine_in_ten_small_spots_are_found(segment, size, eyes):
    found = []
    for seed in range(eyes):
        visit = simulate_eye(np.random.default_rng(seed), size=size, kind="spots").visit(aligned=True)
        mask = segment(ir=visit.ir, af=visit.af, um_per_px=visit.um_per_px, aligned=True)
        found += list(find_lesions(visit.mask).touching(mask))
    assert fmean(found) >= 0.9


@pytest.mark.parametrize("um_per_px", [23.0, None])
def test_a_spared_island_survives_unless_the_papers_clean_up_is_chosen(segment, um_per_px):
    af = simulate_eye(np.random.default_rng(1), size=384, kind="healthy").visit().af
    distance = np.hypot(*(np.indices(af.shape) - np.reshape([150, 130], (2, 1, 1))))
    af = np.where((distance > 7) & (distance < 50), af // 5, af)
    mask = segment(af=af, um_per_px=um_per_px)
    assert mask[150, 160]
    assert not mask[150, 130]
    assert LesionSegmenter(overlays=["ometto_cleanup"])(af=af, um_per_px=um_per_px)[150, 130]


def test_a_blank_image_and_a_wrong_setting_are_refused(segment):
    with pytest.raises(InputError, match="af image is blank"):
        segment(af=np.zeros((200, 200), np.uint8))
    for setting in ({"opening_px": -1}, {"closing_px": 1.5}, {"max_hole_mm2": -1}, {"lesion_threshold": 50}):
        with pytest.raises(InputError, match=next(iter(setting))):
            LesionSegmenter(**setting)


def test_real_atrophy_is_found_and_a_dark_fovea_is_not(encoder, cli, read_csv, real_data, tmp_path):
    assert cli("evaluate", "lesion_network", real_data / "ga_series/visits.csv", "--out", tmp_path).status == 0
    assert float(read_csv(tmp_path / "summary.csv")[0]["area_mm2"]) <= 0.1
    assert fmean(float(row["dice"]) for row in read_csv(tmp_path / "scores.csv")[1:]) >= 0.9


def test_pale_atrophy_is_found(segment, real_data):
    found = segment.analyse(af=read_image(real_data / "af_pale/eye.png"), um_per_px=5.75)
    truth = read_image(real_data / "af_pale/eye_label.png") > 0
    assert found.status == "ok"
    assert dice(found.prediction[: len(truth)], truth) >= 0.93
    assert found.bounds[0] < truth.sum() * 0.00575**2 < found.bounds[1]


def test_every_fault_gives_the_clean_area_or_none(encoder, cli, read_csv, real_data, tmp_path):
    cli("predict", "lesion_network", real_data / "faults/lesions/manifest.csv", "--out", tmp_path)
    clean, *others = read_csv(tmp_path / "summary.csv")
    for row in others:
        if row["status"] == "ok" or "not ok" not in row["expected"]:
            assert float(row["area_mm2"]) == pytest.approx(float(clean["area_mm2"]), rel=0.01), row["id"]


MISSED = pytest.mark.xfail(strict=True, reason="0.064 mm² is marked in this test image; see the bundle's page")


@pytest.mark.parametrize(("view", "most_mm2"), [("onh", 0.05), ("mac", 0.1), pytest.param("mac", 0.05, marks=MISSED)])
def test_real_healthy_infrared_has_no_lesion(segment, real_data, view, most_mm2):
    found = segment.analyse(ir=read_image(real_data / "ir_healthy" / f"example3_{view}.tif"), um_per_px=11.5)
    assert found.status == "ok"
    assert found.measures[0]["area_mm2"] <= most_mm2


@pytest.mark.parametrize("name", ["ir_pairs/H_OD_spectralis.tif", "ir_healthy/example1_mac.tif"])
def test_black_margins_make_no_lesion(segment, real_data, name):
    image = read_image(real_data / name)
    y, x = np.indices(image.shape)
    for field in (y < 730, np.hypot(x - 384, y - 384) < 384, x + y > 300):
        assert segment(ir=image * field, um_per_px=11.5).sum() * 0.0115**2 <= 0.1


@pytest.fixture
def colour_manifest(tmp_path):
    """Orange fundi with a yellow disc of atrophy each."""
    rng, lines = np.random.default_rng(0), ["id,subject,color,label"]
    for number in range(3):
        mask = np.hypot(*(np.indices((64, 64)) - rng.uniform(26, 38, (2, 1, 1)))) < 11
        image = np.where(mask[..., None], [230, 190, 60], [190, 100, 40]) + rng.normal(0, 5, (64, 64, 3))
        write_image(tmp_path / f"{number}.png", image.astype(np.uint8))
        write_image(tmp_path / f"{number}_label.png", mask)
        lines.append(f"{number},{number},{number}.png,{number}_label.png")
    (tmp_path / "colour.csv").write_text("\n".join(lines))
    return tmp_path / "colour.csv"


BRIEF = [word for setting in ("epochs=1", "steps_per_epoch=60", "batch_size=2") for word in ("--set", setting)]


@pytest.mark.parametrize(("bundle", "options"), [("lesion_forest", []), ("lesion_network", ["--fine-tune", *BRIEF])])
def test_one_overlay_turns_either_bundle_to_colour(encoder, cli, read_csv, colour_manifest, tmp_path, bundle, options):
    mine = tmp_path / "mine"
    assert cli("train", bundle, colour_manifest, "--config", "color_atrophy", *options, "--out", mine).status == 0
    notes = json.loads((mine / "configs/metadata.json").read_text())["training"]["notes"]
    assert ("Layers started afresh: small.branches.color.stem." in notes) == bool(options)
    assert cli("evaluate", mine, colour_manifest, "--allow-seen", "--out", tmp_path / "out").status == 0
    assert fmean(float(row["dice"]) for row in read_csv(tmp_path / "out/scores.csv")) > 0.8
