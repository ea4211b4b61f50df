"""A cone row's gradable map and doubt stay with it through reviews and other manifests."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from monai_retina.cones.task import Cones
from monai_retina.evaluation.task import Prediction
from monai_retina.files.images import write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.files.points import read_marks, write_points
from monai_retina.review.pages import Answer
from monai_retina.review.session import Session

POINTS = np.array([(x + 0.3, y + 0.2, 0.9) for x in range(10, 70, 10) for y in range(10, 50, 10)])
LEFT = np.broadcast_to(np.arange(80) < 35, (60, 80))


@pytest.fixture
def drafted(tmp_path, draft):
    """Of `a` and of the doubtful `b` the left 12 cones are gradable, and of `c` none."""
    write_image(tmp_path / "image.png", np.random.default_rng(0).integers(60, 200, (60, 80), np.uint8))

    def answer(row):
        return Prediction(POINTS, gradable=LEFT & (row.id != "c"), doubts=[] if row.id == "a" else ["too dim"])

    def make(roi=""):
        lines = [f"{name},image.png,1,{roi}" for name in "abc"]
        (tmp_path / "plain.csv").write_text("\n".join(["id,confocal,um_per_px,roi", *lines]))
        return draft(Cones(), tmp_path / "plain.csv", tmp_path / "out", answer)

    return make


def decide(folder, row_id, added=(), **options):
    with closing(Session(folder, "Ann")) as session:
        page = session.load([row.id for row in session.rows].index(row_id))
        points = np.vstack([page.saved.label.value, *added])
        session.decide(page, Answer(replace(page.saved.label, value=points), None), **options)


def test_another_manifest_keeps_a_drafts_map_doubt_and_veto(drafted, cli, by_id, tmp_path):
    decide(drafted(), "c", ungradable="blinked")
    lines = [f"my_{name},image.png,1,out/{name}_cones.csv" for name in "abc"]
    (tmp_path / "own.csv").write_text("\n".join(["id,confocal,um_per_px,label", *lines]))
    assert cli("measure", tmp_path / "own.csv", "--out", tmp_path / "m").status == 0
    table = tmp_path / "m/measures.csv"
    assert by_id(table, "cones") == {"my_a": "12", "my_b": "12", "my_c": ""}
    assert by_id(table, "message") == {"my_a": "", "my_b": "too dim", "my_c": "ungradable: blinked"}


def test_accepting_a_row_without_gradable_retina_makes_no_truth(drafted, cli, by_id, tmp_path):
    out = drafted()
    decide(out, "a")
    decide(out, "c")
    assert [row.ungradable for row in read_manifest(out)] == ["", "", "no retina is gradable"]
    assert cli("compare", out, out, "--out", tmp_path / "c").status == 0
    assert list(by_id(tmp_path / "c/scores.csv", "dice")) == ["a"]


def test_a_labels_map_narrows_the_score_but_not_the_predictions_figures(cli, by_id, tmp_path):
    assert cli("simulate", "cones", "--subjects", 1, "--images", 1, "--size", 96, "--out", tmp_path / "in").status == 0
    assert cli("predict", "cone_detection", tmp_path / "in", "--out", tmp_path / "p").status == 0
    (row,) = read_manifest(tmp_path / "p")
    write_image(row.gradable, np.broadcast_to(np.arange(96) < 40, (96, 96)))
    assert cli("evaluate", "cone_detection", tmp_path / "p", "--out", tmp_path / "e").status == 0
    found = int(by_id(tmp_path / "p/summary.csv", "cones")[row.id])
    assert int(by_id(tmp_path / "e/summary.csv", "cones")[row.id]) == found
    assert 0 < int(by_id(tmp_path / "e/scores.csv", "predicted_cones")[row.id]) < 0.6 * found


def test_a_cone_added_on_ungradable_retina_is_flagged_at_once(drafted, by_id):
    decide(out := drafted(), "a", added=[(75, 55)])
    assert "left out of the densities: 1" in by_id(out / "summary.csv", "flags")["a"]


def test_rounding_to_whole_pixels_is_no_correction_but_moving_by_one_is(drafted):
    label = drafted() / "b_cones.csv"
    points = read_marks(label).points.round()
    write_points(label, points)
    assert [(row.label_source, row.doubt) for row in read_manifest(label.parent)][1] == ("model", "too dim")
    points[0, 0] += 1
    write_points(label, points)
    assert read_manifest(label.parent)[1].label_source == "corrected"


def test_predicting_again_applies_a_new_roi_and_redrafts_a_deleted_label(drafted, by_id, tmp_path):
    out = drafted()
    decide(out, "a")
    decide(out, "b", ungradable="blinked")
    (out / "b_cones.csv").unlink()
    write_image(tmp_path / "top.png", np.broadcast_to(np.arange(60)[:, None] < 25, (60, 80)))
    drafted(roi="top.png")
    assert by_id(out / "summary.csv", "cones") == {"a": "6", "b": "6", "c": "0"}
    assert by_id(out / "summary.csv", "message")["b"] == "too dim"
