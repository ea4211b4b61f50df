import shutil

import numpy as np
import pytest

from monai_retina.api import ConeDetector, read_image
from monai_retina.errors import InputError
from monai_retina.files.images import write_image
from monai_retina.files.points import read_points


def test_bundle_run_the_command_line_and_python_agree(cli, python, read_csv, repository, cone_manifest, tmp_path):
    config = repository / "bundles/cone_detection/configs/inference.json"
    options = ["--config_file", config, "--manifest", cone_manifest, "--output_dir", "a b/c#1"]
    assert python("-m", "monai.bundle", "run", *options, cwd=tmp_path).returncode == 0
    row = read_csv(cone_manifest)[0]
    files = {name: cone_manifest.parent / row[name] for name in ("confocal", "split")}
    images = [word for name, path in files.items() for word in (f"--{name}", path)]
    assert cli("predict", "cone_detection", *images, "--out", tmp_path / "one").status == 0

    expected = read_points(tmp_path / "a b/c#1" / f"{row['id']}_cones.csv")
    assert len(expected) > 10
    np.testing.assert_allclose(read_points(next((tmp_path / "one").glob("*_cones.csv"))), expected, atol=0.01)
    found = ConeDetector()(**{name: read_image(path) for name, path in files.items()})
    np.testing.assert_allclose(found[:, :2], expected, atol=0.01)


def test_bad_rows_are_named_and_the_others_complete(cli, read_csv, edit_manifest, cone_manifest, tmp_path):
    shutil.copytree(cone_manifest.parent, tmp_path / "in")
    rows = read_csv(cone_manifest)
    (tmp_path / "in" / rows[0]["split"]).unlink()
    truncated = tmp_path / "in" / rows[1]["confocal"]
    truncated.write_bytes(truncated.read_bytes()[:300])
    write_image(tmp_path / "in" / rows[2]["split"], np.ones((50, 60), np.uint8))
    (tmp_path / "in" / rows[3]["label"]).write_text("x,y\n500,3\n")

    result = cli("evaluate", "cone_detection", tmp_path / "in/manifest.csv", "--out", tmp_path / "out")
    summary = read_csv(tmp_path / "out/summary.csv")
    assert result.status == 1
    assert [row["status"] for row in summary] == ["failed"] * 4 + ["ok"] * 8
    for row, cause in zip(summary, [rows[0]["split"], truncated.name, "differ in size", "outside"], strict=False):
        assert cause in row["message"]
        assert row["message"] in result.err


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("peak_treshold=0.4", "Did you mean `peak_threshold`?"),
        ("peak_threshold=high", "must be a number"),
        ("peak_threshold=40", "between 0 and 1"),
        ("overwrite=perhaps", "true or false"),
        ("network_def#widht=3", "widht"),
        ("network_def#widths=[8,8]", "do not fit the network"),
        ("netwrk_def#widths=[8,8]", "netwrk_def"),
        ("modalities=ir", "the images given are confocal and split"),
    ],
)
def test_a_bad_setting_stops_the_run_with_one_message(cli, cone_manifest, tmp_path, setting, message):
    result = cli("predict", "cone_detection", cone_manifest, "--out", tmp_path / "out", "--set", setting)
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()


def test_a_misspelt_override_through_monai_has_no_traceback(python, repository, cone_manifest, tmp_path):
    config = repository / "bundles/cone_detection/configs/inference.json"
    result = python("-m", "monai.bundle", "run", "--config_file", config, "--manifets", cone_manifest, cwd=tmp_path)
    assert result.returncode == 2
    assert "Did you mean `manifest`?" in result.stderr
    assert "Traceback" not in result.stderr


def test_earlier_results_stay_unless_asked(cli, cone_manifest, tmp_path):
    command = ["predict", "cone_detection", cone_manifest, "--out", tmp_path]
    (tmp_path / "summary.csv").write_text("mine")
    assert cli(*command).status == cli(*command, "--set", "overwrite=False").status == 2
    assert (tmp_path / "summary.csv").read_text() == "mine"
    assert cli(*command, "--overwrite").status == 0


def test_measure_on_the_written_manifest_repeats_the_summary(cli, read_csv, cone_manifest, tmp_path):
    assert cli("predict", "cone_detection", cone_manifest, "--out", tmp_path / "p", "--format", "metricks").status == 0
    assert cli("measure", tmp_path / "p/manifest.csv", "--out", tmp_path / "m").status == 0
    columns = ["id", "cones", "bound_density_per_mm2", "nnd_um"]
    tables = [read_csv(tmp_path / name) for name in ("p/summary.csv", "m/measures.csv")]
    assert [[row[c] for c in columns] for row in tables[0]] == [[row[c] for c in columns] for row in tables[1]]


def test_python_refuses_the_other_jobs_bundle_and_images():
    with pytest.raises(InputError, match="reads confocal or split"):
        ConeDetector()(ir=np.ones((64, 64)))
    with pytest.raises(InputError, match="finds lesions"):
        ConeDetector("lesion_network")


def test_compare_takes_neither_stale_files_nor_swapped_ids(cli, read_csv, edit_manifest, cone_manifest, tmp_path):
    two = edit_manifest(cone_manifest, "two.csv", lambda rows: rows[:2])
    for manifest in (cone_manifest, two):
        assert cli("predict", "cone_detection", manifest, "--out", tmp_path / "p", "--overwrite").status == 0
    assert cli("compare", cone_manifest, tmp_path / "p", "--out", tmp_path / "c").status == 1
    assert [row["status"] for row in read_csv(tmp_path / "c/scores.csv")] == ["ok"] * 2 + ["missing"] * 10
    swapped = edit_manifest(two, "swapped.csv", lambda rows: [rows[n] | {"id": rows[1 - n]["id"]} for n in (0, 1)])
    assert "this id has another image" in cli("compare", swapped, tmp_path / "p", "--out", tmp_path / "d").err


def test_an_overview_of_another_size_is_passed_over(cli, edit_manifest, cone_manifest, tmp_path):
    write_image(tmp_path / "overview.png", np.full((30, 40), 9, np.uint8))
    manifest = edit_manifest(
        cone_manifest, "overview.csv", lambda rows: [rows[0] | {"overview": tmp_path / "overview.png"}]
    )
    result = cli("predict", "cone_detection", manifest, "--out", tmp_path / "out")
    assert result.status == 0
    assert "does not read the overview images" in result.out
