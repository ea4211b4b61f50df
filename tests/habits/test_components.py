import json

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser

from monai_retina.api import ConeDetector, LesionSegmenter, read_image
from monai_retina.transforms import with_augmentation

NETWORKS = {
    "UNet": {"channels": [4] * 7, "strides": [2] * 6},
    "SegResNet": {"init_filters": 8, "blocks_down": [1, 1, 1], "blocks_up": [1, 1]},
}


def parsed(job, name, **changes):
    parser = ConfigParser(job.read(name))
    parser.update({"bundle_root": str(job.root), "manifest": str(job.manifest), **changes})
    return parser.get_parsed_content


def answer(job, bundle=None, **settings):
    model = (ConeDetector if job.amount == "cones" else LesionSegmenter)(bundle, **settings)
    return model(**{job.modality: read_image(job.image)})


def agreement(first, second):
    """Dice of two masks, or the share of cones off the edge that have a partner within a pixel and a half."""
    if first.dtype == bool:
        return 2 * (first & second).sum() / (first.sum() + second.sum())
    near = np.linalg.norm(first[:, None, :2] - second[None, :, :2], axis=2) < 1.5
    inner = [(abs(cones[:, :2] - 50) < 44).all(axis=1) for cones in (first, second)]
    return min(near[inner[0]].any(axis=1).mean(), near[:, inner[1]].any(axis=0).mean())


def inserted(job, name, key, place, step):
    steps = job.read(name)[key]["transforms"]
    return {f"{key}#transforms": [*steps[:place], step, *steps[place:]]}


@pytest.mark.parametrize(
    "step",
    [
        {"_target_": "EnsureTyped"},
        {"_target_": "DivisiblePadd", "k": 160, "method": "end", "mode": "reflect"},
        {"_target_": "Flipd", "spatial_axis": 1},
        {"_target_": "BorderPadd", "spatial_border": [32, 0, 64, 32], "mode": "reflect"},
        {"_target_": "Zoomd", "zoom": 1.1, "keep_size": False},
    ],
    ids=str,
)
def test_results_land_in_the_right_place_whatever_has_moved_the_image(job, step):
    plain = answer(job)
    for place in range(1, len(job.read("inference")["preprocessing"]["transforms"]) + 1):
        moved = answer(job, **inserted(job, "inference", "preprocessing", place, step | {"keys": "image"}))
        assert agreement(plain, moved) > (0.999 if step["_target_"] == "EnsureTyped" else 0.85)


def test_what_a_transform_crops_away_is_not_measured(job):
    crop = {"_target_": "CenterScaleCropd", "keys": "image", "roi_scale": 0.6}
    model = ConeDetector if job.amount == "cones" else LesionSegmenter
    found = model(**inserted(job, "inference", "preprocessing", 9, crop)).analyse(
        **{job.modality: read_image(job.image)}
    )
    assert found.region.mean() == pytest.approx(0.36, abs=0.02)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"network": {"_target_": "torch.nn.Conv2d", "in_channels": 1, "out_channels": 1, "kernel_size": 1}},
            "`network_def`",
        ),
        ({"network_def": {"_target_": "BasicUNet", "spatial_dims": 2, "in_channels": 2}}, "in_channels is 2"),
        ({"loss": {"_target_": "torch.nn.CrossEntropyLoss"}}, "Use BCEWithLogitsLoss"),
        (
            {"+augmentation#transforms": [{"_target_": "Transposed", "keys": "image", "indices": [0, 2, 1]}]},
            "no affine",
        ),
    ],
)
def test_a_part_that_cannot_work_is_refused_with_the_remedy(train, changes, message, tmp_path):
    result = train(tmp_path / "mine", changes)
    assert (result.status, message in result.err) == (2, True)


def test_monais_normalisation_is_part_of_training_and_of_prediction(job, train, cli, tmp_path):
    step = {"_target_": "NormalizeIntensityd", "keys": "image"}
    assert train(tmp_path / "mine", {"+preprocessing#transforms": [step]}).status == 0
    assert cli("predict", tmp_path / "mine", job.manifest, "--out", tmp_path / "out").status == 0
    assert json.loads((tmp_path / "mine/configs/inference.json").read_text())["preprocessing"]["transforms"][-1] == step
    steps = parsed(job, "train", **inserted(job, "train", "preprocessing", 9, step))("train#preprocessing").transforms
    assert [type(each).__name__ for each in steps].count("NormalizeIntensityd") == 1


@pytest.mark.parametrize("keys", [["image"], ["image", "label"], ["image", "label", "mask"]])
def test_a_flip_anywhere_in_the_augmentation_takes_label_and_mask_along(job, keys):
    """The label is made the image's first channel, so that the two can be compared after any step."""
    flip = {"_target_": "RandFlipd", "keys": keys, "prob": 1.0, "spatial_axis": 0}
    view = next(step for step in job.read("train")["augmentation"]["transforms"] if "View" in str(step))
    for steps in ([flip, view], [view, flip]):
        build = parsed(job, "train", **{"augmentation#transforms": steps, "modalities": [job.modality]})
        data = build("loading")(build("partition").train[0])
        data["mask"][:, : data["mask"].shape[1] // 3] = False
        data["label"] = data["label"] * data["mask"]
        data["image"] = data["label"] + 2 * data["mask"].astype(np.float32)
        sample = with_augmentation(lambda given: given, build("augmentation")).set_random_state(1)(data)
        expected = sample["label"] + 2 * sample["mask"]
        assert sample["label"].max() > 0.5
        assert (np.abs(sample["image"] - expected) > 0.3).mean() < 0.04


def test_a_transform_that_works_in_place_leaves_the_cache_alone(job):
    dropout = {"_target_": "RandCoarseDropoutd", "keys": "image", "holes": 2, "spatial_size": 20, "prob": 1.0}
    changes = inserted(job, "train", "augmentation", 0, dropout | {"fill_value": 99})
    dataset = parsed(job, "train", **changes)("train#dataset")
    assert dataset[0]["label"].min() >= 0
    assert dataset._cache[0]["image"].max() < 50


def test_monais_postprocessing_mixes_with_ours(job):
    plain, steps = answer(job), job.read("inference")["postprocessing"]["transforms"]
    for place in range(len(steps) + 1):
        changes = inserted(job, "inference", "postprocessing", place, {"_target_": "EnsureTyped", "keys": "pred"})
        np.testing.assert_array_equal(answer(job, **changes), plain)
    if job.amount == "area_px":
        stock = [steps[0], {"_target_": "AsDiscreted", "keys": "pred", "threshold": 0.5}]
        assert agreement(answer(job, **{"postprocessing#transforms": stock}), plain) > 0.9
        erased = [*steps, {"_target_": "Lambdad", "keys": "pred", "func": "$lambda mask: 0 * mask"}]
        assert not answer(job, **{"postprocessing#transforms": erased}).any()


def test_postprocessing_that_gives_no_answer_stops_the_run(job, cli, overlay, tmp_path):
    only_sigmoid = overlay({"postprocessing": {"_target_": "Activationsd", "keys": "pred", "sigmoid": True}})
    result = cli("predict", job.name, job.manifest, "--config", only_sigmoid, "--out", tmp_path / "out")
    assert result.status == 2
    assert "The postprocessing leaves" in result.err


@pytest.mark.parametrize("name", NETWORKS)
def test_a_stock_network_trains_and_predicts_at_any_size(job, train, name, tmp_path):
    network = {"_target_": name, "spatial_dims": 2, "in_channels": "$len(@modalities)", "out_channels": "@out_channels"}
    result = train(tmp_path / "mine", {"network_def": network | NETWORKS[name], "tune_subjects": ["sim01"]})
    assert result.status == 0, result.err
    model = (ConeDetector if job.amount == "cones" else LesionSegmenter)(tmp_path / "mine")
    for shape in [(9, 13), (101, 77), (1100, 45)]:
        found = model(**{job.modality: np.random.default_rng(0).integers(60, 200, shape)})
        assert found.shape == shape if found.dtype == bool else (found[:, :2] < shape[::-1]).all()


def test_a_network_with_a_background_channel_is_refused(job, train, tmp_path):
    network = {"_target_": "UNet", "spatial_dims": 2, "in_channels": 1, "out_channels": 2} | NETWORKS["UNet"]
    result = train(tmp_path / "mine", {"network_def": network})
    assert result.status == 2
    assert "one output for each class" in result.err


@pytest.mark.parametrize(
    "loss",
    [{"_target_": "DiceCELoss", "sigmoid": True}, {"_target_": "DiceLoss"}, {"_target_": "torch.nn.MSELoss"}],
    ids=str,
)
def test_any_loss_stays_positive_and_ignores_what_is_not_labelled(job, loss):
    build = parsed(job, "train", loss=loss, epochs=1, steps_per_epoch=3, batch_size=3, fine_tune=True, progress=False)
    trainer, seen = build("train#trainer"), []

    def forward(_network, _inputs, logits):
        mask = trainer.state.batch["mask"]
        mask[..., :20] = False
        logits.register_hook(lambda gradient: seen.append((gradient[~mask].abs().max(), gradient[mask].abs().max())))

    trainer.network.register_forward_hook(forward)
    trainer.run()
    assert all(outside == 0 < inside for outside, inside in seen) and len(seen) == 3
    assert 0 < trainer.state.output[0]["loss"] < 3
    assert all(0 <= each["label"].min() <= each["label"].max() <= 1 for each in trainer.state.output)


def test_our_transforms_take_any_key_as_array_or_tensor(job):
    build = parsed(job, "train")
    image = np.random.default_rng(0).random((2, 64, 80), np.float32)
    lists = [job.read("train")[key]["transforms"] for key in ("preprocessing", "augmentation", "postprocessing")]
    steps = [build.__self__[step[1:]].copy() if isinstance(step, str) else step for steps in lists for step in steps]
    steps = [step for step in steps if "monai_retina" in step["_target_"]]
    for step in steps:
        if not any(word in step["_target_"] for word in ("Load", "ToFile", "MergeTwins")):
            transform = parsed(job, "train", step=step | {"keys": "mine"})("step")
            results = []
            for value in (image.copy(), torch.from_numpy(image.copy())):
                getattr(transform, "set_random_state", int)(0)
                results.append(transform({"mine": value})["mine"])
                np.testing.assert_array_equal(value, image)
            assert isinstance(results[0], np.ndarray) and isinstance(results[1], torch.Tensor)
            np.testing.assert_array_equal(*results)
