import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from monai_retina.alignment import label_on_first
from monai_retina.cli import compare, simulate_lesions
from monai_retina.errors import InputError
from monai_retina.evaluation.folder import record, record_failure, write_results
from monai_retina.evaluation.methods import method_names
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.images import read_mask, write_image
from monai_retina.files.manifest import read_manifest, write_manifest
from monai_retina.files.points import write_points
from monai_retina.lesions.task import Lesions

MARKS = np.array([(x, y) for x in range(10, 110, 10) for y in range(10, 60, 10)], float)
IDS = [f"s{index}" for index in range(6)]


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def numbers(cells, *names):
    return [float(cells[name]) for name in names]


def write_lines(path, *lines):
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def box(top, left, height, width):
    mask = np.zeros((100, 140), bool)
    mask[top : top + height, left : left + width] = True
    return mask


@pytest.fixture
def cones(tmp_path):
    """Six subjects with 50 marks each. `exact` finds all; `short` misses 1, 2, ... 6 of them."""
    write_image(tmp_path / "a.png", np.random.default_rng(0).integers(60, 200, (70, 120), np.uint8))
    write_points(tmp_path / "a.csv", MARKS)
    for missed, row_id in enumerate(IDS, start=1):
        write_points(tmp_path / f"exact/{row_id}_cones.csv", MARKS)
        write_points(tmp_path / f"short/{row_id}_cones.csv", MARKS[missed:])
    lines = [f"{row_id},{row_id},a.png,a.csv,0.5,near" for row_id in IDS]
    return write_lines(tmp_path / "m.csv", "id,subject,confocal,label,um_per_px,place", *lines)


@pytest.fixture
def lesions(tmp_path):
    """An eye with a large lesion of 1,600 px and a small one of 16 px, and an eye with none."""
    write_image(tmp_path / "a.png", np.random.default_rng(0).integers(60, 200, (100, 140), np.uint8))
    write_image(tmp_path / "ill.png", box(30, 30, 40, 40) | box(20, 120, 4, 4))
    write_image(tmp_path / "well.png", box(0, 0, 0, 0))
    lines = ["ill,a,a.png,ill.png,30", "well,b,a.png,well.png,30"]
    return write_lines(tmp_path / "m.csv", "id,subject,af,label,um_per_px", *lines)


@pytest.mark.parametrize(
    ("name", "published"), [("split_test", [0.9315, 0.0231, 0.9515]), ("confocal_test", [0.9923, 0.0079, 0.9921])]
)
def test_the_2017_cnn_gets_its_published_scores(real_data, tmp_path, name, published):
    assert compare.run(real_data / f"duke/{name}.csv", [real_data / "duke/cnn2017"], tmp_path) == 0
    means = np.mean([numbers(cells, "tpr", "fdr", "dice") for cells in table(tmp_path / "scores.csv")], axis=0)
    assert means == pytest.approx(published, abs=0.001)


def test_two_methods_get_scores_a_table_a_paired_test_and_limits(cones, tmp_path, capsys):
    out = tmp_path / "out"
    assert compare.run(cones, [tmp_path / "exact", tmp_path / "short"], out) == 0
    scores = table(out / "scores.csv")
    assert list(scores[0])[:8] == ["id", "subject", "method", "tpr", "fdr", "dice", "manual_cones", "predicted_cones"]
    assert [(cells["method"], cells["id"]) for cells in scores] == [(m, i) for m in ("exact", "short") for i in IDS]
    assert scores[0]["place"] == "near"
    assert numbers(table(out / "methods.csv")[1], "tpr_mean", "tpr_sd") == pytest.approx([0.93, 3.5**0.5 / 50])
    assert "0.9300 (0.0374)" in capsys.readouterr().out
    assert numbers(table(out / "paired_tests.csv")[0], "subjects", "wilcoxon_p") == [6, 2 / 2**6]
    limits = numbers(table(out / "agreement.csv")[1], "bias", "upper_limit")
    assert limits == pytest.approx([-3.5, -3.5 + 1.96 * 3.5**0.5])
    assert len(list((out / "overlays").iterdir())) == 6


def test_a_second_graders_manifest_is_matched_by_id_and_read_with_its_own_origin(cones, tmp_path):
    np.savetxt(tmp_path / "shifted.csv", MARKS + np.array([5, 0]), delimiter=",", header="x,y", comments="")
    cones.write_text(cones.read_text(encoding="utf-8").replace(",0.5,", ",1.9,"), encoding="utf-8")  # matches to 4.2 px
    lines = [f"{row_id},a.png,shifted.csv,{int(row_id == 's0')}" for row_id in reversed(IDS)]
    grader = write_lines(tmp_path / "grader.csv", "id,confocal,label,origin", *lines)
    assert compare.run(cones, [grader], tmp_path / "out") == 0
    assert [float(cells["dice"]) for cells in table(tmp_path / "out/scores.csv")] == [1, 0, 0, 0, 0, 0]


def test_failed_and_missing_predictions_count_as_worst_and_unlabelled_rows_are_skipped(cones, tmp_path, capsys):
    (tmp_path / "exact/s0_cones.csv").unlink()
    write_lines(tmp_path / "exact/s1_cones.csv", "x,y", "10,oops")
    write_lines(cones, cones.read_text(encoding="utf-8"), "extra,s0,a.png,,0.5,far")
    assert compare.run(cones, [tmp_path / "exact"], tmp_path / "out") == 1
    scores = table(tmp_path / "out/scores.csv")
    assert [cells["status"] for cells in scores] == ["missing", "failed", "ok", "ok", "ok", "ok"]
    assert "s1_cones.csv" in scores[1]["message"]
    (means,) = table(tmp_path / "out/methods.csv")
    assert numbers(means, "images", "failed", "missing", "dice_mean", "fdr_mean") == pytest.approx(
        [6, 1, 1, 4 / 6, 2 / 6]
    )
    assert table(tmp_path / "out/agreement.csv")[0]["left_out"] == "2"
    printed = capsys.readouterr()
    assert "Skipped for want of a label: 1 row" in printed.out
    assert "s0_cones.csv" in printed.err


def test_unreadable_images_fail_for_every_method_and_still_give_a_report(cones, tmp_path):
    (tmp_path / "a.png").write_bytes(b"")
    assert compare.run(cones, [tmp_path / "exact", tmp_path / "short"], tmp_path / "out") == 1
    assert [cells["status"] for cells in table(tmp_path / "out/scores.csv")] == ["failed"] * 12
    assert "a.png" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_lesions_are_pooled_and_counted_by_size(lesions, tmp_path):
    write_image(tmp_path / "net/ill_mask.png", box(30, 30, 40, 20))
    write_image(tmp_path / "net/well_mask.png", box(50, 50, 20, 20))
    assert compare.run(lesions, [tmp_path / "net", lesions], tmp_path / "out") == 0
    assert [float(cells["dice"]) for cells in table(tmp_path / "out/scores.csv")] == pytest.approx(
        [1600 / 2416, 0, 1, 1]
    )
    pooled = table(tmp_path / "out/pooled.csv")[0]
    assert float(pooled["dice"]) == pytest.approx(1600 / 2816)
    counts = "manual_small", "found_small", "manual_large", "found_large", "false_medium", "false"
    assert numbers(pooled, *(f"{name}_lesions" for name in counts)) == [1, 0, 1, 1, 1, 1]
    agreement = table(tmp_path / "out/agreement.csv")[0]
    assert (agreement["measure"], float(agreement["bias"])) == ("area_mm2", pytest.approx((400 - 816) / 2 * 0.03**2))


def test_all_methods_are_scored_on_one_region_and_what_it_leaves_out_is_told(lesions, tmp_path, capsys):
    for row_id, mask in (("ill", box(30, 30, 40, 40)), ("well", box(0, 0, 0, 0))):
        write_image(tmp_path / f"central/{row_id}_mask.png", mask)
        write_image(tmp_path / f"central/{row_id}_region.png", box(10, 10, 80, 100))
        write_image(tmp_path / f"whole/{row_id}_mask.png", mask | box(50, 125, 10, 10))
    compare.run(lesions, [tmp_path / "central", tmp_path / "whole"], tmp_path / "out")
    central, _, whole, _ = table(tmp_path / "out/scores.csv")
    assert numbers(whole, "dice", "tn_px", "unscored_area_px") == [1, 8000 - 1600, 16]
    assert central == whole | {"method": "central"}
    assert "leaves out 1.0% of what is labelled" in capsys.readouterr().out


def test_failing_on_a_healthy_eye_is_no_perfect_answer(lesions, tmp_path):
    ill, well = rows = read_manifest(lesions)
    folder = tmp_path / "net"
    outcomes = [record(Lesions(), load_acquisition(ill), Prediction(read_mask(ill.label)), folder)]
    outcomes.append(record_failure(Lesions(), well, "would not align", folder))
    write_results(Lesions(), rows, outcomes, folder, title="", method="", settings={})
    assert compare.run(lesions, [folder], tmp_path / "out") == 1
    failed = table(tmp_path / "out/scores.csv")[1]
    assert (failed["status"], failed["message"]) == ("failed", "would not align")
    assert numbers(failed, "accuracy", "specificity", "dice") == [0, 0, 0]
    assert numbers(table(tmp_path / "out/pooled.csv")[0], "accuracy") == [0.5]


def test_an_unreadable_label_is_left_out_of_every_methods_pooled_figures_and_counted(lesions, tmp_path):
    (tmp_path / "well.png").unlink()
    assert compare.run(lesions, [lesions], tmp_path / "out") == 1
    assert numbers(table(tmp_path / "out/pooled.csv")[0], "left_out", "found_lesions") == [1, 2]


def test_masks_made_on_the_other_modality_are_aligned_before_scoring(tmp_path):
    simulate_lesions.run(tmp_path / "eyes", subjects=1, size=384, kind="geographic")
    (row,) = read_manifest(tmp_path / "eyes/manifest.csv")
    af_only = replace(row, images={"af": row.images["af"]}, label_on="af")
    on_af, folder = np.zeros((384, 384), bool), tmp_path / "af_only"
    on_af[150:180, 170:200] = True
    outcome = record(Lesions(), load_acquisition(af_only), Prediction(on_af), folder)
    write_results(Lesions(), [af_only], [outcome], folder, title="", method="", settings={})
    on_ir = label_on_first(load_acquisition(replace(row, label_on="af")), on_af)
    assert (on_ir & on_af).sum() < 0.9 * on_af.sum()
    write_image(tmp_path / "truth.png", on_ir)
    write_manifest(tmp_path / "m.csv", [replace(row, label=tmp_path / "truth.png")])

    assert compare.run(tmp_path / "m.csv", [folder, folder / "manifest.csv"], tmp_path / "out") == 0
    assert [float(cells["dice"]) for cells in table(tmp_path / "out/scores.csv")] == [1, 1]


def test_method_names_are_distinct(tmp_path):
    grader = write_lines(tmp_path / "grader.csv")
    paths = [
        tmp_path / "a/out",
        tmp_path / "b/out",
        tmp_path / "v1.2",
        grader,
        tmp_path / "c/manifest.csv",
        tmp_path / "c",
    ]
    assert method_names(paths) == ["a/out", "b/out", "v1.2", "grader", "c (5)", "c (6)"]


def test_mistakes_stop_the_command_before_it_starts(cones, tmp_path):
    exact, out = tmp_path / "exact", tmp_path / "out"
    unlabelled = write_lines(tmp_path / "u.csv", "confocal", "a.png")
    mixed = write_lines(tmp_path / "x.csv", "id,confocal,label", "a,a.png,a.csv", "b,a.png,a.png")
    for manifest, folder, target, message in [
        (cones, tmp_path / "typo", out, "typo does not exist"),
        (unlabelled, exact, out, "has a label"),
        (mixed, exact, out, "both cones .* and lesions"),
        (cones, exact, exact, "holds predictions"),
    ]:
        with pytest.raises(InputError, match=message):
            compare.run(manifest, [folder], target, overwrite=True)
    assert not out.exists()


def test_earlier_results_are_replaced_only_on_request_and_then_wholly(cones, tmp_path):
    compare.run(cones, [tmp_path / "exact", tmp_path / "short"], tmp_path / "out")
    with pytest.raises(InputError, match="--overwrite"):
        compare.run(cones, [tmp_path / "exact"], tmp_path / "out")
    compare.run(cones, [tmp_path / "exact"], tmp_path / "out", overwrite=True)
    assert not (tmp_path / "out/paired_tests.csv").exists()


def test_compare_does_not_import_torch():
    code = "import sys, monai_retina.cli.compare; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
