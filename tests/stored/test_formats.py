"""What users stored with a release must open in every later one. Add a folder for a new format; never edit one.

Each holds a tiny bundle trained on simulated images, one of those images, and the result that it gave then.
"""

import shutil
from pathlib import Path
from pydoc import locate

import pytest
from monai.bundle import create_workflow

from monai_retina.workflows.format_1 import NEW_NAMES

BUNDLES = sorted(Path(__file__).parent.glob("format_*/*"))


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_stored_bundle_repeats_its_stored_result(cli, read_csv, tmp_path, bundle):
    assert cli("predict", bundle, bundle / "manifest.csv", "--out", tmp_path / "now").status == 0
    listed = tmp_path / "now/manifest.csv"
    listed.write_text(listed.read_text().replace(",model", ",accepted"))
    assert cli("compare", listed, bundle / "results", "--out", tmp_path / "both").status == 0
    (scores,) = read_csv(tmp_path / "both/scores.csv")
    assert float(scores.get("manual_cones") or scores["manual_area_px"]) > 10
    assert float(scores["dice"]) > 0.995


@pytest.mark.parametrize("bundle", [path for path in BUNDLES if path.parent.name == "format_1"], ids=lambda p: p.name)
def test_an_upgraded_bundle_runs_under_monai_with_the_same_result_and_trains(cli, read_csv, tmp_path, bundle):
    before = {path: path.read_bytes() for path in bundle.rglob("*") if path.is_file()}
    new = shutil.copytree(bundle, tmp_path / "old")
    (new / "LICENSE").write_text("terms")
    assert cli("upgrade", new, "--out", tmp_path / "new").status == 0
    assert cli("upgrade", new, "--out", new, "--overwrite").status == 2
    configs = "".join(path.read_text() for path in (tmp_path / "new/configs").iterdir())
    assert '"monai_retina_format": 2' in configs and "monai_retina.parts" not in configs
    assert (tmp_path / "new/simulated.png").is_file()

    config, manifest = str(tmp_path / "new/configs/inference.json"), bundle / "manifest.csv"
    with pytest.warns(UserWarning, match="parsing config_file"):
        workflow = create_workflow(
            config_file=config, workflow_type="infer", manifest=manifest, output_dir=tmp_path / "a"
        )
    assert workflow.check_properties() == []
    workflow.run()
    assert cli("predict", bundle, manifest, "--out", tmp_path / "b").status == 0
    assert read_csv(tmp_path / "a/summary.csv") == read_csv(tmp_path / "b/summary.csv")

    job = ["cones", "--size", 64] if "cone" in bundle.name else ["lesions", "--size", 192, "--kind", "geographic"]
    assert cli("simulate", *job, "--subjects", 1, "--out", tmp_path / "images").status == 0
    brief = [] if "forest" in bundle.name else ["--fine-tune", "--set", "epochs=1", "--set", "steps_per_epoch=2"]
    assert cli("train", new, tmp_path / "images/manifest.csv", *brief, "--out", tmp_path / "again").status == 0
    assert cli("export", new, "--out", tmp_path / "export").status == 0
    for folder in ("again", "export"):
        assert cli("predict", tmp_path / folder, manifest, "--out", tmp_path / f"by_{folder}").status == 0
    assert before == {path: path.read_bytes() for path in bundle.rglob("*") if path.is_file()}


def test_the_changelog_names_every_old_class_and_each_new_one_exists(repository):
    changelog = (repository / "CHANGELOG.md").read_text(encoding="utf-8")
    for old, new in NEW_NAMES.items():
        assert old.rpartition(".")[2] in changelog and new.rpartition(".")[2] in changelog
        assert locate(f"monai_retina.{new}") and not locate(f"monai_retina.{old}")
