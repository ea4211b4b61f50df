from statistics import fmean

import numpy as np
import pytest

from monai_retina.cli import main
from monai_retina.files.images import read_mask
from monai_retina.lesions.grid import central_disc


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    out = tmp_path_factory.mktemp("eyes")
    assert main(["simulate", "lesions", "--out", str(out), "--subjects", "4", "--size", "256"]) == 0
    return out / "manifest.csv"


def test_the_shipped_forest_says_that_it_is_untrained(cli, manifest, tmp_path):
    result = cli("predict", "lesion_forest", manifest, "--out", tmp_path)
    assert result.status == 2
    assert "untrained" in result.err


def test_a_trained_forest_finds_lesions_in_the_central_field(cli, read_csv, edit_manifest, manifest, tmp_path):
    forest = tmp_path / "forest"
    assert cli("train", "lesion_forest", manifest, "--out", forest).status == 0
    assert cli("evaluate", forest, manifest, "--allow-seen", "--out", tmp_path / "a").status == 0
    assert fmean(float(row["dice"]) for row in read_csv(tmp_path / "a/scores.csv")) > 0.7
    assert not (read_mask(tmp_path / "a/sim01_region.png") & ~central_disc(np.ones((256, 256)), 0.75)).any()

    one = edit_manifest(manifest, "one.csv", lambda rows: [rows[0], rows[1] | {"af": ""}])
    assert cli("predict", forest, one, "--out", tmp_path / "b").status == 1
    assert "needs ir and af" in read_csv(tmp_path / "b/summary.csv")[1]["message"]
    assert "cannot read af" in cli("predict", forest, one, "--config", "af_only", "--out", tmp_path / "c").err


def test_a_study_on_af_alone_scores_every_eye(cli, read_csv, manifest, tmp_path):
    options = ["--config", "af_only", "--config", "ometto_cleanup", "--folds", 2, "--set", "jobs=1"]
    assert cli("cross-validate", "lesion_forest", manifest, *options, "--out", tmp_path).status == 0
    scores = read_csv(tmp_path / "scores.csv")
    assert len(scores) == 4
    assert fmean(float(row["dice"]) for row in scores) > 0.4
