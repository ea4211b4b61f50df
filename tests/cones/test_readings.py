import numpy as np
import pytest

from monai_retina.cones.readings import better_reading
from monai_retina.cones.simulator import KINDS, simulate_pair
from monai_retina.files.points import read_points, write_points

CHANGES = {
    "x and y swapped": lambda marks: marks[:, ::-1],
    "y flipped": lambda marks: marks * (1, -1) + (0, 159),
    "x flipped": lambda marks: marks * (-1, 1) + (159, 0),
}


def simulated(kind):
    return simulate_pair(KINDS[kind], (160, 160), np.random.default_rng(3))


@pytest.mark.parametrize("modality", ["confocal", "split"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_swap_or_a_flip_is_named(modality, change):
    pair = simulated("healthy")
    assert better_reading(CHANGES[change](pair.cones), [pair.images[modality]]) == change


@pytest.mark.parametrize("kind", KINDS)
def test_true_marks_pass_however_little_shows(kind):
    pair = simulated(kind)
    assert [better_reading(pair.cones, [image]) for image in pair.images.values()] == ["", ""]


def test_marks_that_fit_in_no_reading_pass():
    marks = np.random.default_rng(0).uniform(0, 159, (200, 2))
    assert better_reading(marks, [simulated("healthy").images["split"], np.ones((160, 160))]) == ""


def test_swapped_marks_are_neither_scored_nor_learned(cli, read_csv, tmp_path):
    assert cli("simulate", "cones", "--subjects", 1, "--images", 2, "--size", 160, "--out", tmp_path).status == 0
    label, manifest = tmp_path / "sim01_01_coords.csv", tmp_path / "manifest.csv"
    write_points(label, read_points(label)[:, ::-1])
    assert cli("evaluate", "cone_detection", manifest, "--out", tmp_path / "scored").status == 1
    swapped, sound = read_csv(tmp_path / "scored/summary.csv")
    assert (swapped["status"], sound["status"]) == ("failed", "ok")
    assert "x and y swapped" in swapped["message"]
    assert "x and y swapped" in cli("train", "cone_detection", manifest, "--out", tmp_path / "mine").err
    assert not (tmp_path / "mine/models").exists()
