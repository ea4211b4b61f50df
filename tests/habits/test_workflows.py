import shutil

import pytest
import torch
from mlflow import MlflowClient
from monai.bundle import ConfigParser, create_workflow
from monai.data import DataLoader, Dataset
from monai.handlers import MeanDice, from_engine

from monai_retina.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def workflow(job, *names, **options):
    kind = "train" if "train" in names else "infer"
    return create_workflow(config_file=[job.config(name) for name in names], workflow_type=kind, **options)


@pytest.mark.parametrize("names", [["inference"], ["inference", "evaluate"], ["train"], ["train", "cross_validate"]])
def test_no_property_is_missing_and_looking_writes_nothing(job, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert workflow(job, *names).check_properties() == []
    assert not list(tmp_path.iterdir())


def test_the_evaluator_saves_what_the_command_does(job, cli, read_csv, tmp_path):
    options = {"dataset_dir": str(job.folder), "output_dir": str(tmp_path / "a")}
    workflow(job, "inference", handlers=[], **options).evaluator.run()
    assert cli("predict", job.name, job.manifest, "--out", tmp_path / "b").status == 0
    assert read_csv(tmp_path / "a/summary.csv") == read_csv(tmp_path / "b/summary.csv")
    assert {path.name for path in (tmp_path / "a").iterdir()} == {path.name for path in (tmp_path / "b").iterdir()}
    with pytest.raises(InputError, match="already exists"):
        workflow(job, "inference", **options).evaluator.run()


def test_an_evaluator_without_images_says_so(job):
    with pytest.raises(InputError, match="No images were given"):
        workflow(job, "inference").evaluator.run()


def test_dataset_dir_without_a_manifest_is_paired(job, read_csv, tmp_path, capsys):
    images = shutil.copytree(job.folder, tmp_path / "images", ignore=shutil.ignore_patterns("manifest.csv"))
    shutil.copyfile(job.image, images / "stray.png")
    workflow(job, "inference", "evaluate", dataset_dir=str(images), output_dir=str(tmp_path / "out")).run()
    assert [float(row["dice"]) > 0.5 for row in read_csv(tmp_path / "out/scores.csv")] == [True, True]
    assert "Left out 1 file" in capsys.readouterr().out


def test_a_plain_datalist_is_predicted_and_a_bad_item_fails_alone(job, read_csv, tmp_path):
    flow = workflow(job, "inference", output_dir=str(tmp_path))
    flow.dataset_data = [{job.modality: str(job.image)}, {job.modality: str(tmp_path / "gone.png")}]
    flow.initialize()
    flow.evaluator.run()
    good, bad = read_csv(tmp_path / "summary.csv")
    assert (good["status"], bad["status"]) == ("ok", "failed")
    assert float(good[job.amount]) > 10


@pytest.mark.parametrize("name", ["inference", "train"])
def test_a_plain_parser_builds_every_component(job, name, tmp_path):
    parser = ConfigParser()
    parser.read_config(job.config(name))
    parser.update({"bundle_root": str(job.root), "manifest": str(job.manifest), "output_dir": str(tmp_path)})
    for key in job.read(name).keys() - {"run"}:
        parser.get_parsed_content(key)
    image = parser.get_parsed_content("preprocessing")({job.modality: str(job.image)})["image"]
    assert len(image) == 2
    assert parser.get_parsed_content("network")(torch.as_tensor(image)[None]).shape == (1, 1, *image.shape[1:])


def test_monais_dataset_loader_and_evaluator_stand_in_for_ours(job, read_csv, tmp_path):
    stock = {
        "dataset#_target_": "CacheDataset",
        "dataloader": {"_target_": "DataLoader", "dataset": "@dataset", "num_workers": 2},
    }
    variants = {"ours": {}, "loader": stock, "engine": stock | {"evaluator#_target_": "SupervisedEvaluator"}}
    for name, changes in variants.items():
        workflow(job, "inference", manifest=str(job.manifest), output_dir=str(tmp_path / name), **changes).run()
    ours, loader, engine = (read_csv(tmp_path / name / "summary.csv") for name in variants)
    assert loader == engine == ours


def test_preprocessing_serves_any_loader_in_spawned_workers(job):
    dataset = Dataset([{job.modality: job.image}] * 2, workflow(job, "inference").preprocessing)
    (batch,) = DataLoader(dataset, batch_size=2, num_workers=1, multiprocessing_context="spawn")
    torch.testing.assert_close(batch["image"][1], torch.as_tensor(dataset[0]["image"]))


def test_mean_dice_agrees_with_our_scores(job, read_csv, tmp_path):
    evaluator = workflow(job, "inference", "evaluate", manifest=str(job.manifest), output_dir=str(tmp_path)).evaluator
    MeanDice(output_transform=from_engine(["pred", "label"])).attach(evaluator, "dice")
    evaluator.run()
    ours = sum(float(row["dice"]) for row in read_csv(tmp_path / "scores.csv")) / 2
    # For cones, MONAI's is the overlap of the heat maps' spots, which is harsher than matching them.
    assert evaluator.state.metrics["dice"] == pytest.approx(ours, abs=0.5 if job.amount == "cones" else 1e-4)


def test_monais_handlers_work_in_training(job, train, tmp_path, caplog):
    pair = "$monai.handlers.from_engine(['pred', 'label'])"
    loss = "$monai.handlers.from_engine(['loss'], first=True)"
    saver = {"_target_": "CheckpointSaver", "save_dir": "$@output_dir + '/models'", "save_dict": {"model": "@network"}}
    changes = {
        "tune_subjects": ["sim02"],
        "num_workers": 2,
        "validate#key_metric": {"val_mean_dice": {"_target_": "MeanDice", "output_transform": pair}},
        "+train#handlers": [{"_target_": "StatsHandler", "output_transform": loss}, saver | {"save_final": True}],
    }
    result = train(tmp_path / "out", changes, "--fine-tune", "--experiment", f"handlers {job.name}")
    assert result.status == 0, result.err
    client = MlflowClient()
    (run,) = client.search_runs([client.get_experiment_by_name(f"handlers {job.name}").experiment_id])
    assert 0.1 < run.data.metrics["val_mean_dice"] <= 1
    assert len(list((tmp_path / "out/models").glob("*.pt"))) == 2


def test_the_trainer_fine_tunes_by_itself(job, tmp_path):
    flow = workflow(job, "train", dataset_dir=str(job.folder), fine_tune=True, steps_per_epoch=2, batch_size=2)
    flow.max_epochs = 1
    flow.initialize()
    name, head = next((name, value) for name, value in flow.trainer.network.named_parameters() if "head.weight" in name)
    shipped = torch.load(job.root / "models/model.pt")[name].float()
    assert torch.equal(head, shipped)
    flow.trainer.run()
    assert flow.trainer.state.iteration == 2
    assert not torch.equal(head, shipped)


def test_tracking_logs_one_finished_run_for_training_and_for_inference(job, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.chdir(tmp_path)
    options = {"tracking": "mlflow", "manifest": str(job.manifest)}
    workflow(job, "train", output_dir="mine", epochs=2, steps_per_epoch=2, batch_size=2, **options).run()
    assert "MLFlowHandler" not in (tmp_path / "mine/configs/train.json").read_text()
    workflow(job, "inference", "evaluate", output_dir="scored", **options).run()
    for folder, metric in (("mine", "train_loss"), ("scored", "dice_mean")):
        client = MlflowClient(f"sqlite:///{tmp_path / folder / 'mlruns.db'}")
        (run,) = client.search_runs([client.get_experiment_by_name("monai_experiment").experiment_id])
        assert run.info.status == "FINISHED"
        assert run.data.metrics[metric] > 0


def test_monais_own_tracking_handler_serves_the_engines(job, tmp_path):
    options = {"tracking": "mlflow", "manifest": str(job.manifest), "output_dir": str(tmp_path)}
    options["experiment_name"] = f"engines {job.name}"
    workflow(job, "train", epochs=1, steps_per_epoch=2, batch_size=2, **options).trainer.run()
    workflow(job, "inference", **options).evaluator.run()
    client = MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name(options["experiment_name"]).experiment_id])
    assert sorted("train_loss" in run.data.metrics for run in runs) == [False, True]
