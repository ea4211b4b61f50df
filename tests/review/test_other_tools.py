"""Corrections that are made in other tools are known, counted and never lost."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from monai_retina.evaluation.task import Prediction
from monai_retina.files.images import read_mask, write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.files.points import read_points, write_points
from monai_retina.lesions.progression.tracking import track_rows
from monai_retina.lesions.task import Lesions


def sources(folder):
    return [row.label_source for row in read_manifest(folder)]


def paint(path, where):
    mask = read_mask(path)
    mask[where] = True
    write_image(path, mask)


@pytest.fixture
def accept(edit_manifest):
    def type_in(folder, row_id, word="Accepted"):
        def change(rows):
            return [row | {"label_source": word} if row["id"] == row_id else row for row in rows]

        edit_manifest(folder / "manifest.csv", "manifest.csv", change)

    return type_in


def test_changed_pixels_are_a_correction_and_saving_again_is_none(lesions):
    out = lesions()
    Image.open(out / "a_mask.png").convert("RGB").save(out / "a_mask.png")
    paint(out / "b_mask.png", (0, 0))
    assert [(row.label_source, row.doubt) for row in read_manifest(out)][:2] == [("model", ""), ("corrected", "")]


def test_changed_points_are_a_correction_and_saving_again_is_none(cones):
    out = cones()
    points = read_points(out / "a_cones.csv")
    write_points(out / "a_cones.csv", points[::-1].round(2), style="napari")
    write_points(out / "b_cones.csv", points[1:])
    write_points(out / "c_cones.csv", points + np.eye(24, 2))
    assert sources(out) == ["model", "corrected", "corrected"]


def test_a_correction_counts_in_either_of_a_rows_two_files(cones, cli, by_id, tmp_path):
    out = cones("metricks")
    points = read_points(out / "a_cones.csv")
    write_points(out / "a_cones.csv", points[1:])
    write_points(out / "b_coords.csv", points[2:], style="metricks")
    assert cli("measure", out, "--out", tmp_path / "m").status == 0
    assert by_id(tmp_path / "m/measures.csv", "cones") == {"a": "23", "b": "22", "c": "24"}


def test_a_draft_is_known_in_any_manifest_and_a_typed_word_is_checked(lesions, accept, tmp_path):
    out = lesions()
    shutil.copyfile(out / "a_mask.png", tmp_path / "mine.png")
    labels = ["out/a_mask.png", "out/drafts/a_mask.png", "mine.png"]
    (tmp_path / "m.csv").write_text("\n".join(["id,af,label", *(f"r{n},image.png,{x}" for n, x in enumerate(labels))]))
    assert sources(tmp_path / "m.csv") == ["model", "model", "user"]
    accept(out, "a", "acepted")
    assert "'acepted' is unknown" in read_manifest(out)[0].problems[0]


def test_predicting_again_redrafts_only_what_nobody_reviewed(lesions, accept, by_id, capsys):
    out = lesions()
    paint(out / "a_mask.png", np.s_[60:70, 50:60])
    accept(out, "b")
    for side in (10, 30):
        lesions(side)
    assert by_id(out / "summary.csv", "area_px") == {"a": "500", "b": "400", "c": "900"}
    assert by_id(out / "summary.csv", "label_source") == {"a": "corrected", "b": "accepted", "c": "model"}
    assert [read_mask(out / f"drafts/{name}_mask.png").sum() for name in "abc"] == [400, 400, 900]
    assert "Kept 2 reviewed rows, not redrafted: a, b." in capsys.readouterr().out
    (out / "b_mask.png").unlink()
    assert sources(lesions()) == ["corrected", "model", "model"]


def test_a_reviewed_row_outlives_its_manifest_row_but_never_meets_another_image(cones, accept, cli, tmp_path):
    out = cones()
    accept(out, "b")
    write_image(tmp_path / "other.png", np.full((60, 80), 99, np.uint8))
    for row_id, status in (("b", 2), ("d", 0)):
        (tmp_path / "m.csv").write_text(f"id,confocal\n{row_id},other.png")
        assert cli("predict", "cone_detection", tmp_path / "m.csv", "--out", out, "--overwrite").status == status
    assert sorted(path.name for path in out.glob("*_cones.csv")) == ["b_cones.csv", "d_cones.csv"]
    assert sources(out) == ["model", "accepted"]


@pytest.mark.parametrize("has_record", [True, False])
def test_paint_outside_the_models_region_is_measured(lesions, cli, read_csv, tmp_path, has_record):
    out = lesions()
    if not has_record:
        as_released(out)
    paint(out / "a_mask.png", np.s_[40:50, 100:110])
    assert cli("measure", out / "manifest.csv", "--out", tmp_path / "m").status == 0
    row = read_csv(tmp_path / "m/measures.csv")[0]
    assert (row["area_px"], row["label_source"]) == ("500", "corrected" if has_record else "user")
    assert "100 px were painted outside the model's region" in row["flags"]


def as_released(out):
    (out / "written.json").unlink()
    shutil.rmtree(out / "drafts")
    (out / "manifest.csv").write_text((out / "manifest.csv").read_text().replace(",model,", ",,"))


def test_a_folder_without_a_record_is_the_users_and_moves_aside(lesions):
    out = lesions()
    as_released(out)
    assert sources(out) == ["user"] * 3
    lesions(10)
    assert [read_mask(folder / "a_mask.png").sum() for folder in (out, out / "kept/1")] == [100, 400]


@pytest.mark.parametrize("command", ["train", "evaluate", "cross-validate", "compare"])
def test_unreviewed_drafts_are_no_truth(cones, cli, tmp_path, command):
    out = cones()
    result = cli(command, out if command == "compare" else "cone_detection", out, "--out", tmp_path / "next")
    assert result.status == 2
    assert "nobody has reviewed" in result.err
    assert not (tmp_path / "next").exists()


def test_an_ungradable_row_gives_no_figure_whatever_predicts_it(lesions, draft, by_id, tmp_path):
    lesions()
    (tmp_path / "m.csv").write_text("id,af,ungradable_reason\na,image.png,cataract\nb,image.png,")
    out = draft(Lesions(), tmp_path / "m.csv", tmp_path / "p", lambda row: Prediction(np.eye(100, 120, dtype=bool)))
    assert by_id(out / "summary.csv", "area_px") == {"a": "", "b": "100"}
    assert [row.ungradable for row in read_manifest(out)] == ["cataract", ""]


def test_only_reviewed_rows_are_scored(cones, accept, cli, by_id, tmp_path):
    out = cones()
    accept(out, "b")
    assert "Skipped 2 rows" in cli("evaluate", "cone_detection", out, "--out", tmp_path / "e").out
    assert by_id(tmp_path / "e/scores.csv", "label_source") == {"b": "accepted"}


def test_track_saves_its_masks_and_flags_a_lone_correction(cli, accept, read_csv, tmp_path):
    cli("simulate", "lesions", "--subjects", 1, "--visits", 2, "--size", 256, "--kind", "geographic", "--out", tmp_path)
    true, out = {row.id: row for row in read_manifest(tmp_path)}, tmp_path / "growth"

    def track():
        rows = [replace(row, label=None) for row in true.values()]
        segment = lambda seen: Lesions().read_label(replace(seen, row=true[seen.row.id]))  # noqa: E731
        assert track_rows(rows, out, segment=segment, overwrite=True) == 0
        return read_csv(out / "eyes.csv")[0]

    drafted = track()
    assert sources(out) == ["model", "model"]
    paint(out / "sim01_v02_mask.png", np.s_[60:80, 120:140])
    mixed = track()
    assert float(mixed["growth_mm2_per_year"]) > float(drafted["growth_mm2_per_year"])
    assert (mixed["label_source"], "unreviewed drafts" in mixed["flags"]) == ("corrected; model", True)
    accept(out, "sim01_v01")
    assert cli("track", out, "--out", out, "--overwrite").status == 0
    (reviewed,) = read_csv(out / "eyes.csv")
    assert (reviewed["growth_mm2_per_year"], reviewed["flags"]) == (mixed["growth_mm2_per_year"], drafted["flags"])
    assert sources(out) == ["accepted", "corrected"]


def test_a_full_disk_keeps_earlier_measures(lesions, cli, tmp_path, monkeypatch):
    command = ["measure", lesions(), "--out", tmp_path / "m", "--overwrite"]

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "m").rglob("*")}

    def fill(path, content):
        raise OSError(28, "No space left on device")

    assert cli(*command).status == 0
    earlier = contents()
    monkeypatch.setattr("pathlib.Path.write_bytes", fill)
    assert (cli(*command).status, contents()) == (2, earlier)
