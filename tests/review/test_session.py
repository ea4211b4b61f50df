"""A review without its window."""

import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from monai_retina.errors import InputError
from monai_retina.files.images import read_mask
from monai_retina.files.manifest import read_manifest
from monai_retina.review.decisions import read_decisions
from monai_retina.review.growing import grow_region
from monai_retina.review.opening import review_folder
from monai_retina.review.pages import Answer
from monai_retina.review.session import Session


def painted(page, where, fovea=None):
    mask = page.saved.label.value.copy()
    mask[where] = True
    return Answer(replace(page.saved.label, value=mask), fovea)


def decide(folder, row_id, where=np.s_[:0], grader="Ann", fovea=None, **options):
    with closing(Session(folder, grader)) as session:
        page = session.load([row.id for row in session.rows].index(row_id))
        session.decide(page, painted(page, where, fovea), **options)


def order(folder):
    with closing(Session(folder, "Ann")) as session:
        return [(row.id, session.state(row), session.reason(row)) for row in session.rows]


def test_doubtful_rows_come_first_and_reopening_resumes(lesions):
    out = lesions()
    assert order(out) == [("b", "", "too dim"), ("a", "", ""), ("c", "", "")]
    decide(out, "b")
    assert order(out) == [("a", "", ""), ("c", "", ""), ("b", "accepted", "")]


def test_each_decision_reaches_the_log_the_summary_and_the_measures(lesions, cli, read_csv, by_id, tmp_path):
    out = lesions()
    decide(out, "a", np.s_[40:50, 100:110], fovea=(30.5, 31.0))  # Outside the model's region.
    decide(out, "b")
    logged = (out / "reviews.csv").read_bytes()
    decide(out, "c", ungradable="=cataract, dense")
    assert (out / "reviews.csv").read_bytes().startswith(logged)
    log = read_csv(out / "reviews.csv")
    assert [(row["id"], row["grader"], row["decision"]) for row in log] == [
        ("a", "Ann", "corrected"),
        ("b", "Ann", "accepted"),
        ("c", "Ann", "ungradable"),
    ]
    assert [float(log[0][name]) for name in ("before", "after")] == pytest.approx([1, 1.25])
    assert read_mask(out / "drafts/a_mask.png").sum() == 400
    assert cli("measure", out, "--out", tmp_path / "m", "--keep-doubtful").status == 0
    for redraft in (False, True):
        if redraft:
            lesions(10)
        for table in (out / "summary.csv", tmp_path / "m/measures.csv"):
            assert by_id(table, "area_px") == {"a": "500", "b": "400", "c": ""}
            assert by_id(table, "label_source") == {"a": "corrected", "b": "accepted", "c": "model"}
            assert by_id(table, "message")["c"] == "ungradable: =cataract, dense"
            assert [bool(cell) for cell in by_id(table, "area_low_mm2").values()] == [False, True, False]
            assert by_id(table, "arm")["a"] == "007"
        rows = read_manifest(out)
        assert [row.has_truth for row in rows] == [True, True, False]
        assert (rows[0].fovea, rows[0].fovea_source) == ((30.5, 31), "grader")
    assert not (out / "kept").exists()


def test_a_save_that_fails_changes_nothing(lesions, monkeypatch):
    out = lesions()
    earlier = {path: path.read_bytes() for path in out.rglob("*.*")}

    def fill(path, ledger):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("monai_retina.files.staging.write_ledger", fill)
    with pytest.raises(InputError, match="No space left"):
        decide(out, "a", np.s_[:5])
    assert {path: path.read_bytes() for path in out.rglob("*.*") if path.stat().st_size} == earlier


def test_tables_that_a_spreadsheet_has_saved_go_on(lesions):
    out = lesions()
    decide(out, "a")
    for name in ("manifest.csv", "reviews.csv"):
        text = (out / name).read_text().replace(",", ";").replace("50.0", "50,0").strip()
        (out / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    decide(out, "b", fovea=(1.234, 2.0))
    assert read_decisions(out) == {"a": "accepted", "b": "accepted"}
    assert [(row.um_per_px, row.fovea) for row in read_manifest(out)][:2] == [(50, None), (50, (1.234, 2))]


def test_corrected_cones_leave_no_stale_file_in_another_format(cones, cli, by_id, tmp_path):
    out = cones("metricks")
    with closing(Session(out, "Ann")) as session:
        page = session.load(0)
        session.decide(page, Answer(replace(page.saved.label, value=page.saved.label.value[4:]), None))
    assert [path.name for path in out.glob("b_*")] == ["b_cones.csv"]
    assert cli("measure", out, "--out", tmp_path / "m").status == 0
    assert by_id(tmp_path / "m/measures.csv", "cones") == {"a": "24", "b": "20", "c": "24"}


def test_two_graders_are_compared(lesions, cli, read_csv, tmp_path):
    first = lesions()
    second = shutil.copytree(first, tmp_path / "second")
    decide(first, "a")
    decide(second, "a", np.s_[40:60, 20:40], grader="Ben")
    assert cli("compare", first, second, "--out", tmp_path / "c").status == 0
    (row,) = read_csv(tmp_path / "c/scores.csv")
    assert (row["label_source"], row["method_label_source"]) == ("accepted", "corrected")
    assert float(row["dice"]) == pytest.approx(2 / 3)


def test_a_plain_manifest_is_labelled_from_nothing_and_stays_as_it_is(lesions, cli, by_id, tmp_path):
    lesions()
    plain = tmp_path / "plain.csv"
    text, folder = plain.read_text(), review_folder(plain)
    assert folder == tmp_path / "plain_review"
    decide(folder, "b", np.s_[10:20, 10:20])
    decide(folder, "c")
    assert plain.read_text() == text
    plain.write_text(f"{text}\nd,image.png,50,007,")
    assert [entry[:2] for entry in order(review_folder(plain))] == [
        ("a", ""),
        ("d", ""),
        ("b", "labelled"),
        ("c", "labelled"),
    ]
    assert cli("measure", folder, "--out", tmp_path / "m").status == 0
    assert by_id(tmp_path / "m/measures.csv", "area_px") == {"b": "100", "c": "0"}


def test_no_command_writes_into_an_open_review(cones, cli, tmp_path):
    with closing(Session(out := cones(), "Ann")):
        assert (
            "Another run" in cli("predict", "cone_detection", tmp_path / "plain.csv", "--out", out, "--overwrite").err
        )


def test_a_region_grows_within_its_tolerance_and_field_and_spares_islands():
    grey, field = np.ones((9, 9)), np.ones((9, 9), bool)
    grey[1:6, 1:6], grey[3, 3], grey[6, 1:6], grey[8, 8], field[:, 5:] = 0.2, 1, 0.4, 0.2, False
    assert [grow_region(grey, (1, 1), tolerance=each, field=field).sum() for each in (0.1, 0.3)] == [19, 23]


def test_without_a_display_it_says_so_in_one_line(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    result = cli("review", tmp_path)
    assert (result.status, result.err.count("\n"), "needs a display" in result.err) == (2, 1, True)
