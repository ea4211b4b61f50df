import datetime
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from monai_retina.cli import simulate_lesions
from monai_retina.errors import InputError
from monai_retina.evaluation.task import Prediction
from monai_retina.files.images import read_mask, write_image
from monai_retina.files.manifest import read_manifest, write_manifest
from monai_retina.files.tables import read_table
from monai_retina.lesions.progression.tracking import track_rows


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    simulate_lesions.run(folder, subjects=1, visits=8, size=384, kind="geographic", growth="spurt", months=9)
    return read_manifest(folder / "manifest.csv")


def run(rows, folder, **options):
    write_manifest(folder / "visits.csv", rows)
    status = track_rows(read_manifest(folder / "visits.csv"), folder / "out", **options)
    return status, *(read_table(folder / "out" / name).records() for name in ("progression.csv", "eyes.csv"))


def test_a_shuffled_series_gives_its_true_areas_its_spurt_and_its_pictures(rows, tmp_path):
    status, visits, (eye,) = run(rows[::-1], tmp_path)
    assert status == 0
    assert ",".join(visits[0]).startswith(
        "subject,eye,date,id,status,area_mm2,cumulative_area_mm2,new_area_mm2,rate_mm2_per_day"
    )
    assert [cells["id"] for cells in visits] == [row.id for row in rows]
    for cells in visits:
        assert float(cells["area_mm2"]) == pytest.approx(float(cells["true_area_mm2"]), rel=0.02)
        assert cells["growth_spurt"] == cells["spurt"]
    assert eye["visits_used"] == "8"
    with Image.open(tmp_path / "out/figures/1_sim01_OD.gif") as animation:
        assert animation.n_frames == 8
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert 'type="range"' in report
    assert "Simulated" in report


def test_unchanging_spots_do_not_grow(tmp_path):
    simulate_lesions.run(tmp_path, subjects=1, visits=6, kind="spots", growth="none")
    _, visits, (eye,) = run(read_manifest(tmp_path / "manifest.csv"), tmp_path)
    assert sum(float(cells["new_area_mm2"]) for cells in visits[1:]) < 0.03 * float(eye["first_area_mm2"])
    assert float(eye["last_area_mm2"]) == pytest.approx(float(eye["first_area_mm2"]), rel=0.02)
    assert (eye["new_lesions"], eye["spurt_dates"]) == ("0", "")


def test_bad_rows_are_reported_and_the_rest_go_on(rows, tmp_path):
    write_image(tmp_path / "black.png", np.zeros((384, 384), np.uint8))
    bad = [
        replace(rows[0], images={"ir": tmp_path / "black.png"}),
        replace(rows[1], label=None),
        replace(rows[2], date=None),
        replace(rows[3], subject="<b>../other", images={"ir": tmp_path / "absent.png"}),
    ]
    status, visits, eyes = run(bad + rows[4:6], tmp_path)
    messages = {cells["id"]: cells["message"] for cells in visits if cells["status"] == "failed"}
    assert (status, len(messages)) == (1, 4)
    for row, cause in zip(bad, ("black", "--bundle", "date", "absent.png"), strict=True):
        assert cause in messages[row.id]
    assert [(eye["status"], eye["visits_used"]) for eye in eyes] == [("failed", "0"), ("ok", "2")]
    assert "<b>../other" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_only_visits_without_a_label_are_segmented(rows, tmp_path):
    _, visits, (eye,) = run(
        [rows[0], replace(rows[1], label=None)], tmp_path, segment=lambda _: Prediction(read_mask(rows[1].label))
    )
    assert [cells["mask_source"] for cells in visits] == ["label on ir", "bundle"]
    assert "mask source changed" in eye["flags"]


def test_a_single_visit_without_a_scale_says_why_its_figures_are_empty(rows, tmp_path):
    status, (cells,), (eye,) = run([replace(rows[0], um_per_px=None)], tmp_path)
    assert (status, cells["area_mm2"], eye["growth_px_per_year"]) == (0, "", "")
    assert int(cells["area_px"]) == read_mask(rows[0].label).sum()
    assert "two dates" in eye["message"]
    assert "No scale" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("change", "remedy"), [({"date": None}, "date column"), ({"label": None}, "--bundle")])
def test_a_manifest_that_cannot_be_tracked_is_refused_before_anything_is_written(rows, tmp_path, change, remedy):
    with pytest.raises(InputError, match=remedy):
        run([replace(row, **change) for row in rows], tmp_path)
    assert not (tmp_path / "out").exists()


def test_results_are_replaced_only_when_asked_and_leave_no_stale_picture(rows, tmp_path):
    run(rows[:2], tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        run(rows[:2], tmp_path)
    run([replace(rows[0], date=datetime.date(2019, 1, 1)), replace(rows[1], label=None)], tmp_path, overwrite=True)
    assert [path.stem for path in (tmp_path / "out/overlays").iterdir()] == [rows[0].id]


def test_the_real_series_keeps_the_areas_of_its_masks(real_data, tmp_path):
    status, visits, _ = run(read_manifest(real_data / "ga_series/visits.csv"), tmp_path)
    assert status == 0
    assert [float(cells["area_mm2"]) for cells in visits] == pytest.approx([0, 6.8, 13.7], abs=0.05)


def test_a_visit_with_an_empty_eye_cell_fails_rather_than_start_a_series(rows, tmp_path):
    status, visits, _ = run([*rows[:2], replace(rows[2], eye="")], tmp_path)
    assert status == 1
    assert [cells["id"] for cells in visits if "eye cell is empty" in cells["message"]] == [rows[2].id]


def test_two_scales_that_disagree_are_both_flagged(rows, tmp_path):
    _, visits, _ = run([replace(rows[0], um_per_px=rows[0].um_per_px / 2), rows[1]], tmp_path)
    assert all("stated scale" in cells["flags"] for cells in visits)


def test_the_report_names_the_bundle_and_its_settings(cli, rows, tmp_path):
    write_manifest(tmp_path / "visits.csv", [replace(row, label=None) for row in rows[:2]])
    options = ["--bundle", "lesion_network", "--set", "max_hole_mm2=0.0123", "--out", tmp_path]
    assert cli("track", tmp_path / "visits.csv", *options).status == 0
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "lesion_network" in report
    assert "0.0123" in report


def test_a_speck_at_one_visit_is_no_new_lesion_until_it_stays(rows, tmp_path):
    speckled = read_mask(rows[0].label)
    speckled[60:66, 180:186] = True
    write_image(tmp_path / "speck.png", speckled)
    same = [replace(rows[0], id=f"v{n}", date=rows[n].date) for n in range(7)]
    series = [replace(row, label=tmp_path / "speck.png") if n in (1, 5, 6) else row for n, row in enumerate(same)]
    assert [cells["new_lesions"] for cells in run(series, tmp_path)[1]] == ["", "0", "0", "0", "0", "1", "0"]
