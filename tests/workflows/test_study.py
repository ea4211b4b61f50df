import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from mlflow import MlflowClient

from monai_retina.cli import main


def runs(experiment):
    client = MlflowClient()
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return [run for run in found if "fold" not in run.data.tags], [run for run in found if "fold" in run.data.tags]


@pytest.fixture(scope="module")
def command(cone_manifest, brief):
    def words(out, *more, manifest=cone_manifest):
        options = ["--out", out, "--experiment", out.name, "--jobs", 1, *brief, *more]
        return ["cross-validate", "cone_detection", *map(str, [manifest, *options])]

    return words


@pytest.fixture(scope="module")
def study(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    assert main(command(out)) == 0
    return out


def test_each_subject_is_left_out_once(study, read_csv, cone_manifest):
    subject = {row["id"]: row["subject"] for row in read_csv(cone_manifest)}
    roles = {}
    for row in read_csv(study / "folds.csv"):
        roles.setdefault((row["fold"], subject[row["id"]]), set()).add(row["role"])
    assert all(len(own) == 1 for own in roles.values())
    assert sorted(name for (_, name), own in roles.items() if own == {"test"}) == sorted(set(subject.values()))
    assert [row["id"] for row in read_csv(study / "scores.csv")] == list(subject)
    assert all((study / f"{row_id}_cones.csv").is_file() for row_id in subject)


def test_mlflow_holds_a_parent_and_a_child_for_each_fold(study, read_csv):
    (parent,), children = runs(study.name)
    scores = read_csv(study / "scores.csv")
    assert parent.data.params["modalities"] == "confocal+split"
    assert parent.data.params["method"] == scores[0]["method"]
    assert parent.data.metrics["dice_mean"] == pytest.approx(sum(float(row["dice"]) for row in scores) / 12, abs=1e-5)
    assert {"dice_sd", "dice_ci_low", "dice_ci_high", "fusion_share_split"} <= parent.data.metrics.keys()
    assert len(children) == 4
    for child in children:
        own = [float(row["dice"]) for row in scores if row["subject"] == child.data.params["test_subject"]]
        assert child.data.metrics["dice"] == pytest.approx(sum(own) / 3, abs=1e-5)
        assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
        artifacts = {item.path for item in MlflowClient().list_artifacts(child.info.run_id)}
        assert artifacts == {"bundle", "config.json", "overlays", "scores.csv"}


def test_the_test_subjects_labels_change_nothing_in_its_fold(study, command, cone_manifest, read_csv, tmp_path):
    data = shutil.copytree(cone_manifest.parent, tmp_path / "data")
    for row in read_csv(cone_manifest)[:3]:
        (data / row["label"]).write_text("x,y\n20,20\n40,30\n")
    assert main(command(tmp_path / "relabelled", manifest=data / "manifest.csv")) == 0

    def model(out, fold):
        return [(out / "folds" / fold / name).read_bytes() for name in ("models/model.pt", "configs/inference.json")]

    assert model(tmp_path / "relabelled", "01") == model(study, "01")
    assert any(model(tmp_path / "relabelled", fold) != model(study, fold) for fold in ("02", "03", "04"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_killed_study_resumes_to_the_same_scores(study, command, tmp_path, jobs):
    if jobs > 1 and os.environ.get("OMP_NUM_THREADS") != "1":
        pytest.skip("rounding follows the count of threads, which scripts/test fixes")
    out = tmp_path / f"killed{jobs}"
    words = [sys.executable, "-m", "monai_retina", *command(out, "--jobs", jobs)]
    with subprocess.Popen(words) as process:
        while not (out / "folds/01/fold.json").is_file() or not (out / "folds/02").is_dir():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not (out / "scores.csv").exists()
    kept = (out / "folds/01/models/model.pt").stat().st_mtime_ns
    assert main(words[3:]) == 0

    assert (out / "scores.csv").read_text() == (study / "scores.csv").read_text()
    assert (out / "folds/01/models/model.pt").stat().st_mtime_ns == kept
    (parent,), children = runs(out.name)
    assert parent.info.status == "FINISHED"
    assert sorted(run.data.tags["fold"] for run in children if run.info.status != "KILLED") == ["1", "2", "3", "4"]
    assert {run.info.status for run in children} <= {"FINISHED", "KILLED"}


def test_running_a_complete_study_again_changes_nothing(study, command):
    before = {path: path.stat().st_mtime_ns for path in study.rglob("*.csv")}
    assert main(command(study)) == 0
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert [len(found) for found in runs(study.name)] == [1, 4]


def test_overwrite_replaces_a_study_only_once_the_new_one_is_done(cli, study, command, tmp_path):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}

    out = shutil.copytree(study, tmp_path / "replaced")
    earlier = contents()
    assert cli(*command(out, "--overwrite", "--set", "network_def#widths=wide")).status == 2
    assert contents() == earlier
    assert cli(*command(out, "--overwrite", "--folds", 2, "--set", "epochs=1")).status == 0
    assert sorted(path.name for path in out.glob("*/")) == ["drafts", "folds", "overlays"]
    assert sorted(path.name for path in out.glob("folds/*")) == ["01", "02"]


def test_changed_settings_or_data_do_not_mix_with_a_study(cli, study, command, edit_manifest, cone_manifest):
    assert "differs from this one in seed" in cli(*command(study, "--set", "seed=5")).err
    rescaled = edit_manifest(cone_manifest, "rescaled.csv", lambda rows: [row | {"um_per_px": 0.6} for row in rows])
    assert "differs from this one in the data" in cli(*command(study, manifest=rescaled)).err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [row | {"subject": ""} for row in rows], "has no `subject`"),
        (lambda rows: [*rows[:-1], rows[-1] | {"split": rows[0]["split"]}], "same image as"),
        (lambda rows: [*rows[:-1], rows[-1] | {"subject": rows[-1]["subject"].upper()}], "only in letter case"),
    ],
)
def test_a_manifest_that_could_leak_is_refused(cli, command, edit_manifest, cone_manifest, tmp_path, change, message):
    result = cli(*command(tmp_path / "out", manifest=edit_manifest(cone_manifest, "leaky.csv", change)))
    assert result.status == 2
    assert message in result.err


@pytest.mark.parametrize(("overlay", "branches"), [("lf_dm_cnn", 2), ("sd_cnn", 1), ("c_cnn", 1), ("split_only", 1)])
def test_the_overlays_run_a_study(cli, read_csv, brief, tmp_path, overlay, branches):
    cli("simulate", "cones", "--out", tmp_path, "--subjects", 2, "--images", 1, "--size", 40)
    options = ["--out", tmp_path / "out", "--config", overlay, "--jobs", 1, *brief[:6]]
    assert cli("cross-validate", "cone_detection", tmp_path / "manifest.csv", *options).status == 0
    statuses = [row["status"] for row in read_csv(tmp_path / "out/summary.csv")]
    assert len(statuses) == 2 and set(statuses) <= {"ok", "doubtful"}  # So brief a training leaves marginal cones.
    inference = json.loads((tmp_path / "out/folds/01/configs/inference.json").read_text())
    assert len(inference["modalities"]) == branches
    assert inference["network_def"]["_target_"].endswith("PatchNet") == overlay.endswith("cnn")
