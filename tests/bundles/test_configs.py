import json

import pytest

from monai_retina.shipped import BUNDLES, OVERLAYS
from monai_retina.workflows.config import MODEL_KEYS, needed_keys

ROOTS = sorted(BUNDLES.iterdir())


def read_config(root, name):
    return json.loads((root / "configs" / f"{name}.json").read_text())


@pytest.mark.parametrize("root", ROOTS, ids=lambda root: root.name)
def test_train_and_inference_define_one_model(root):
    train, inference = read_config(root, "train"), read_config(root, "inference")
    keys = needed_keys(inference, MODEL_KEYS) - set(train["tuning_grid"])
    assert {key: train[key] for key in keys} == {key: inference[key] for key in keys}


@pytest.mark.parametrize("root", ROOTS, ids=lambda root: root.name)
def test_bundles_have_the_zoos_layout(root):
    assert {"bundle_root", "device", "network_def", "inferer"} <= read_config(root, "inference").keys()
    assert read_config(root, "metadata")["version"] in read_config(root, "metadata")["changelog"]
    assert (root / "LICENSE").is_file()
    assert (root / "docs/README.md").is_file()
    assert all(path.stat().st_size < 3_000_000 for path in root.rglob("*"))
    for name in ("evaluate", "cross_validate"):
        assert read_config(root, name)["run"] == [f"$workflows.{name}()"]


def test_the_patch_overlays_differ_only_in_modalities_and_starting_thresholds():
    own = {"method", "modalities", "smoothing_px", "peak_height", "peak_threshold"}
    first, *others = (json.loads(path.read_text()) for path in OVERLAYS.glob("*_cnn.json"))
    assert len(others) == 2
    assert all(other[key] == first[key] for other in others for key in (first.keys() | other.keys()) - own)
