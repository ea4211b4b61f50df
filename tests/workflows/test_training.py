import json
import shutil
import sys

import pytest
import torch
from mlflow import MlflowClient
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from monai_retina.files.manifest import read_manifest
from monai_retina.shipped import BUNDLES


def config(bundle, name):
    return json.loads((bundle / "configs" / f"{name}.json").read_text())


def weights(bundle):
    return torch.cat([value.flatten().float() for value in torch.load(bundle / "models/model.pt").values()])


def test_training_through_monai_learns_and_survives_a_move(cli, python, read_csv, repository, cone_manifest, tmp_path):
    options = ["--config_file", repository / "bundles/cone_detection/configs/train.json", "--manifest", cone_manifest]
    settings = ["--epochs", 1, "--steps_per_epoch", 80, "--batch_size", 6, "--modalities", "confocal"]
    assert python("-m", "monai.bundle", "run", *options, *settings, cwd=tmp_path).returncode == 0
    assert cli("evaluate", tmp_path / "trained", cone_manifest, "--allow-seen", "--out", tmp_path / "a").status == 0
    moved = shutil.move(tmp_path / "trained", tmp_path / "else where")
    assert cli("predict", moved, cone_manifest, "--out", tmp_path / "b").status == 0
    assert read_csv(tmp_path / "a/summary.csv") == read_csv(tmp_path / "b/summary.csv")
    assert sum(float(row["dice"]) for row in read_csv(tmp_path / "a/scores.csv")) / 12 > 0.7


def test_the_bundle_keeps_its_settings_and_no_path(trained, read_csv, cone_manifest):
    assert config(trained, "train")["epochs"] == 2
    assert config(trained, "inference")["peak_threshold"] in (0.1, 0.2, 0.3)
    assert config(trained, "train")["peak_threshold"] == 0.35
    assert config(trained, "metadata")["monai_retina_format"] == 2
    assert not any(cone_manifest.parent.name in path.read_text() for path in (trained / "configs").iterdir())
    tuned = {row["id"][:5] for row in read_csv(trained / "folds.csv") if row["role"] == "tune"}
    learned = {row["id"][:5] for row in read_csv(trained / "folds.csv") if row["role"] == "train"}
    assert (len(tuned), len(learned), tuned & learned) == (1, 3, set())


def test_a_seed_repeats_a_training_and_both_logs_have_its_curves(cli, trained, cone_manifest, brief, tmp_path):
    command = ["train", "cone_detection", cone_manifest, *brief, "--experiment", "seeds"]
    assert cli(*command, "--out", tmp_path / "same").status == 0
    assert cli(*command, "--out", tmp_path / "other", "--set", "seed=1").status == 0
    assert torch.equal(weights(tmp_path / "same"), weights(trained))
    assert not torch.equal(weights(tmp_path / "other"), weights(trained))

    client = MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("seeds").experiment_id], "params.seed = '1'")
    board = EventAccumulator(str(next((tmp_path / "other/logs").iterdir()))).Reload()
    for name in ("train_loss", "tune_dice"):
        logged = [metric.value for metric in client.get_metric_history(run.info.run_id, name)]
        assert len(logged) == 2
        assert [event.value for event in board.Scalars(name)] == pytest.approx(logged)


def test_few_images_fine_tune_untuned_and_say_so(cli, edit_manifest, trained, cone_manifest, brief, tmp_path):
    few = edit_manifest(cone_manifest, "few.csv", lambda rows: [row | {"confocal": ""} for row in rows[:5]])
    result = cli("train", trained, few, "--fine-tune", "--out", tmp_path, *brief, "--set", "learning_rate=1e-9")
    assert result.status == 0
    assert "Not tuned" in result.out
    assert config(tmp_path, "inference")["peak_threshold"] == config(trained, "inference")["peak_threshold"]
    assert config(tmp_path, "inference")["modalities"] == ["split"]
    before, after = (torch.load(bundle / "models/model.pt") for bundle in (trained, tmp_path))
    torch.testing.assert_close(after, {key: before[key] for key in after})
    assert (tmp_path / "models/seen_images.json").read_text() == (trained / "models/seen_images.json").read_text()


def test_few_images_move_the_weights_only_part_of_the_way(cli, edit_manifest, cone_manifest, brief, tmp_path):
    few = edit_manifest(cone_manifest, "three.csv", lambda rows: rows[:3])
    for name, options in (("part", []), ("whole", ["--set", "few_images_share=1"])):
        assert (
            cli("train", "cone_detection", few, "--fine-tune", *brief, *options, "--out", tmp_path / name).status == 0
        )
    parent = weights(BUNDLES / "cone_detection")
    torch.testing.assert_close(weights(tmp_path / "part"), parent.lerp(weights(tmp_path / "whole"), 0.25))
    assert not torch.equal(weights(tmp_path / "whole"), parent)


def test_a_threshold_that_the_user_sets_is_kept(cli, cone_manifest, brief, tmp_path):
    options = [*brief[:6], "--set", "peak_threshold=0.61"]
    assert cli("train", "cone_detection", cone_manifest, "--out", tmp_path, *options).status == 0
    assert config(tmp_path, "inference")["peak_threshold"] == 0.61


def test_a_bad_row_stops_training_before_it_starts(cli, edit_manifest, cone_manifest, tmp_path):
    bad = edit_manifest(cone_manifest, "bad.csv", lambda rows: [*rows[:-1], rows[-1] | {"label": "gone.csv"}])
    result = cli("train", "cone_detection", bad, "--out", tmp_path)
    assert result.status == 2
    assert "gone.csv" in result.err
    assert not list(tmp_path.iterdir())


def test_scoring_on_learned_images_is_refused_but_predicting_is_not(cli, trained, cone_manifest, tmp_path):
    for command in (["evaluate"], ["cross-validate", "--fine-tune"]):
        result = cli(command[0], trained, cone_manifest, *command[1:], "--out", tmp_path)
        assert result.status == 2
        assert "learned from 12 rows" in result.err
    assert cli("predict", trained, cone_manifest, "--out", tmp_path).status == 0


def test_a_newer_format_is_refused(cli, trained, cone_manifest, tmp_path):
    bundle = shutil.copytree(trained, tmp_path / "newer")
    (bundle / "configs/metadata.json").write_text(json.dumps(config(bundle, "metadata") | {"monai_retina_format": 3}))
    assert "format 3" in cli("predict", bundle, cone_manifest, "--out", tmp_path / "out").err


@pytest.mark.parametrize("command", ["train", "export"])
def test_overwrite_never_takes_a_folder_that_is_not_a_bundles(cli, trained, cone_manifest, tmp_path, command):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/thesis.txt").write_text("mine")
    words = [command, trained, *[cone_manifest] * (command == "train"), "--overwrite", "--out"]
    assert "not part of a bundle" in cli(*words, tmp_path).err
    assert (tmp_path / "docs/thesis.txt").read_text() == "mine"
    assert "this run's inputs" in cli(*words, trained).err


def test_a_studys_setting_is_refused_in_plain_training(cli, cone_manifest, tmp_path):
    result = cli("train", "cone_detection", cone_manifest, "--out", tmp_path, "--set", "folds=2")
    assert "It belongs to cross_validate.json" in result.err


@pytest.mark.parametrize("bundle", ["lesion_network", "lesion_forest"])
def test_tune_subjects_are_held_out_though_nothing_is_tuned(cli, read_csv, bundle, tmp_path):
    assert (
        cli("simulate", "lesions", "--subjects", 2, "--size", 256, "--kind", "geographic", "--out", tmp_path).status
        == 0
    )
    brief = ["--set", "epochs=1", "--set", "steps_per_epoch=2"] if bundle == "lesion_network" else []
    command = ["train", bundle, tmp_path / "manifest.csv", *brief, "--set", "tune_subjects=sim02", "--out"]
    assert cli(*command, tmp_path / "a").status == 0
    assert [row["role"] for row in read_csv(tmp_path / "a/folds.csv")] == ["train", "tune"]
    assert 0 <= config(tmp_path / "a", "metadata")["training"]["tune_dice"] <= 1
    shutil.copyfile(tmp_path / "sim01_ir_label.png", tmp_path / "sim02_ir_label.png")
    assert cli(*command, tmp_path / "b").status == 0
    assert torch.equal(weights(tmp_path / "a"), weights(tmp_path / "b"))


def test_a_new_modality_of_any_name_trains_logs_and_keeps_its_facts(
    cli, read_csv, edit_manifest, cone_manifest, brief, tmp_path
):
    name = "disc, left (OD) 1.5"
    manifest = edit_manifest(cone_manifest, "odd.csv", lambda rows: [{name: r.pop("confocal"), **r} for r in rows])
    overlay = {
        "modalities": [name, "split"],
        "branch_sources": {name: "confocal"},
        "modality_facts": {name: {"like": "confocal"}},
    }
    (tmp_path / "odd.json").write_text(json.dumps(overlay))
    options = ["--config", tmp_path / "odd.json", "--fine-tune", "--experiment", "odd", *brief]
    result = cli("train", "cone_detection", manifest, *options, "--out", tmp_path / "mine")
    assert (result.status, "afresh" in result.out) == (0, False)
    client = MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name("odd").experiment_id])
    assert run.info.status == "FINISHED"
    assert sum(value for key, value in run.data.metrics.items() if key.startswith("fusion")) == pytest.approx(1)

    coarse = edit_manifest(
        manifest,
        "coarse.csv",
        lambda rows: [r | {"split": "", "um_per_px": 5.5 if n else 0.5} for n, r in enumerate(rows[:2])],
    )
    assert cli("predict", tmp_path / "mine", coarse, "--out", tmp_path / "out").status == 1
    assert "which have 0.05 to 5" in read_csv(tmp_path / "out/summary.csv")[1]["message"]
    assert read_manifest(tmp_path / "out/manifest.csv")[0].modality(name.lower()).adaptive


def test_the_store_stays_in_an_oddly_named_folder_and_follows_its_renaming(
    cli, python, cone_manifest, brief, tmp_path, monkeypatch
):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    first, second = tmp_path / ("a%20b" if sys.platform == "win32" else "a%20b?c"), tmp_path / "renamed"
    first.mkdir()
    command = ["train", "cone_detection", cone_manifest, *brief, "--out"]
    assert python("-m", "monai_retina", *command, "one", cwd=first).returncode == 0
    monkeypatch.chdir(first.rename(second))
    assert cli(*command, "two").status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["renamed"]
    client = MlflowClient(f"sqlite:///{second / 'mlflow.db'}")
    runs = client.search_runs([client.get_experiment_by_name("cones").experiment_id])
    assert [len(client.list_artifacts(run.info.run_id)) for run in runs] == [2, 2]
