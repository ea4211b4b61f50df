import csv
import math
import pickle
import re

import numpy as np
import pytest

from monai_retina.cones.task import Cones
from monai_retina.evaluation.folder import Outcome, overlay_path, record, record_failure, result_names, write_results
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.images import write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.files.points import write_points
from monai_retina.lesions.task import Lesions
from monai_retina.reports.batch import MAX_PICTURES

MARKS = np.array([(x, y) for x in range(10, 70, 10) for y in range(10, 50, 10)], float)


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def make_rows(folder, lines, header="id,confocal,label"):
    write_image(folder / "a.png", np.random.default_rng(0).integers(60, 200, (60, 80), np.uint8))
    write_points(folder / "a.csv", MARKS)
    (folder / "m.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
    return read_manifest(folder / "m.csv")


def finish(task, rows, outcomes, out):
    listed = write_results(task, rows, outcomes, out, title="Cones", method="ours", settings={"peak_threshold": 0.4})
    return int(any(outcome.status == "failed" for outcome in listed)), (out / "report.html").read_text(encoding="utf-8")


def detect(row, out, found=None, label=None):
    return record(
        Cones(),
        load_acquisition(row),
        Prediction(MARKS[:found]),
        out,
        label=None if label is None else Prediction(label),
    )


def test_a_prediction_folder_holds_what_was_claimed_and_lists_predictions_as_labels(tmp_path):
    rows, out = make_rows(tmp_path, ["one,a.png,a.csv", "two,a.png,a.csv"]), tmp_path / "out"
    outcomes = [record_failure(Cones(), rows[1], "it is truncated", out), detect(rows[0], out, 20)]
    status, page = finish(Cones(), rows, outcomes, out)

    summary = table(out / "summary.csv")
    assert status == 1
    assert [list(cells.items())[:4] for cells in summary] == [
        [("id", "one"), ("status", "ok"), ("message", ""), ("cones", "20")],
        [("id", "two"), ("status", "failed"), ("message", "it is truncated"), ("cones", "")],
    ]
    assert [row.label for row in read_manifest(out / "manifest.csv")] == [out / "one_cones.csv", None]
    assert {*out.glob("*.*"), *out.glob("overlays/*")} <= {out / name for name in result_names(Cones(), rows)}
    assert not (out / "scores.csv").exists()
    assert all(text in page for text in ("it is truncated", "No scale for 1 image", "peak_threshold", "research use"))


def test_the_manifests_columns_are_carried_and_never_replace_a_result(tmp_path):
    header = "id,confocal,subject,arm,status,manifest_status,cones,dice"
    rows = make_rows(tmp_path, ["one,a.png,007,<b>placebo</b>,dropout,kept,many,six"], header)
    finish(Cones(), rows, [detect(rows[0], tmp_path / "out", label=MARKS)], tmp_path / "out")
    (summary,), (scores,) = table(tmp_path / "out/summary.csv"), table(tmp_path / "out/scores.csv")
    assert (summary["status"], summary["cones"], summary["manifest_cones"]) == ("ok", "24", "many")
    assert (summary["manifest_status"], summary["manifest_manifest_status"]) == ("kept", "dropout")
    assert (scores["subject"], scores["arm"], scores["dice"], scores["manifest_dice"]) == (
        "007",
        "<b>placebo</b>",
        "1.0",
        "six",
    )


def test_a_failed_row_gets_the_worst_scores_and_an_unlabelled_one_is_counted(tmp_path):
    rows, out = make_rows(tmp_path, ["one,a.png,a.csv", "two,a.png,a.csv", "three,a.png,"]), tmp_path / "out"
    outcomes = [detect(rows[0], out, 12, MARKS), record_failure(Cones(), rows[1], "broken", out)]
    _, page = finish(Cones(), rows, outcomes, out)
    half, failed = table(out / "scores.csv")
    assert list(half)[:8] == ["id", "subject", "method", "tpr", "fdr", "dice", "manual_cones", "predicted_cones"]
    assert float(half["dice"]) == pytest.approx(2 / 3)
    assert [failed[name] for name in ("tpr", "fdr", "dice", "predicted_cones")] == ["0.0", "1.0", "0.0", ""]
    assert "0.3333" in page
    assert "Skipped for want of a label: 1 row" in page


def test_lesion_results_survive_json_pickle_and_a_move_of_the_folder(tmp_path):
    rows = make_rows(tmp_path, ["one,a.png,100,yes"], "id,af,um_per_px,simulated")
    mask = np.zeros((60, 80), bool)
    mask[20:30, 30:50] = True
    outcome = record(Lesions(), load_acquisition(rows[0]), Prediction(mask), tmp_path / "first", label=Prediction(mask))
    restored = Outcome.from_json(pickle.loads(pickle.dumps(outcome)).to_json())
    assert restored.to_json() == outcome.to_json()
    assert math.isnan(restored.figures[""].measures["foveal_distance_mm"])

    out = (tmp_path / "first").rename(tmp_path / "moved")
    status, page = finish(Lesions(), rows, [restored], out)
    ((summary,), (listed,)) = table(out / "summary.csv"), read_manifest(out / "manifest.csv")
    assert status == 0
    assert list(summary)[3:5] == ["area_px", "area_mm2"]
    assert float(summary["area_mm2"]) == pytest.approx(2)
    assert (listed.label, listed.roi, listed.label_on) == (out / "one_mask.png", out / "one_region.png", "af")
    assert "Simulated data" in page
    assert "No scale" not in page


def test_a_large_batch_shows_doubtful_rows_first_and_a_bounded_number_of_pictures(tmp_path):
    rows, out = make_rows(tmp_path, [f"r{index},a.png,a.csv" for index in range(40)]), tmp_path / "out"
    outcomes = [detect(row, out, 22 if row.id == "r30" else None, MARKS) for row in rows[:-1]]
    for outcome in outcomes:
        outcome.figures[""].flags = ["odd"] if outcome.id == "r35" else []
    _, page = finish(Cones(), rows, [*outcomes, record_failure(Cones(), rows[-1], "broken", out)], out)
    assert re.findall(r"<td>(r\d+)</td>", page)[:4] == ["r39", "r35", "r30", "r0"]
    assert re.findall(r"<figcaption>(r\d+)", page)[:2] == ["r35", "r30"]
    assert page.count("data:image/jpeg") == MAX_PICTURES
    assert f"{MAX_PICTURES} of 39 images" in page
    assert all(overlay_path(out, row.id).exists() for row in rows[:-1])
