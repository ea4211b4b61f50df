"""What a gradable map does to measures, files and pictures, on a square lattice of 10 px."""

import math

import numpy as np
import pytest

from monai_retina.cones.inspector import ConeInspector
from monai_retina.cones.judgement import coverage_doubt, marginal_doubt
from monai_retina.cones.peaks import centred_inside, find_peaks, heat_map
from monai_retina.cones.task import Cones
from monai_retina.evaluation.task import Prediction
from monai_retina.files.arrays import acquisition_from_arrays
from monai_retina.reports.canvas import YELLOW

LATTICE = np.mgrid[4.5:300:10, 4.5:300:10].reshape(2, -1).T
FIELD = acquisition_from_arrays({"confocal": np.full((300, 300), 0.5)}, 1.0)


def hiding(box):
    """The lattice, of which every second cone is missed where it is not gradable."""
    gradable = np.ones((300, 300), bool)
    gradable[box] = False
    seen = gradable[tuple(LATTICE[:, ::-1].astype(int).T)] | (np.arange(len(LATTICE)) % 2 == 0)
    return Prediction(LATTICE[seen], gradable=gradable)


def test_densities_cover_the_gradable_retina_and_scores_all_of_it():
    answer = hiding(np.s_[:, :120])
    measures = Cones().measure(FIELD, answer)
    assert (measures["gradable_percent"], measures["cones"], measures["cones_not_gradable"]) == (60, 540, 180)
    assert measures["unbound_density_per_mm2"] == measures["bound_density_per_mm2"] == pytest.approx(10_000)
    assert Cones().score(FIELD, answer.value, answer) == Cones().score(FIELD, answer.value, Prediction(answer.value))
    assert math.isnan(Cones().measure(FIELD, Prediction(LATTICE))["gradable_percent"])


def test_the_map_is_saved_with_every_detection_and_a_stale_one_is_removed(tmp_path):
    answer = hiding(np.s_[:, :120])
    assert Cones().write(FIELD, answer, tmp_path).gradable == tmp_path / "image_gradable.png"
    saved = Cones().read(FIELD, tmp_path)
    np.testing.assert_array_equal(saved.gradable, answer.gradable)
    assert len(saved.value) == 720
    Cones().write(FIELD, Prediction(LATTICE), tmp_path)
    assert Cones().read(FIELD, tmp_path).gradable is None


@pytest.mark.parametrize(("box", "given"), [(np.s_[100:200, 100:200], False), (np.s_[:, 140:170], True)])
def test_a_patch_may_hide_the_peak_but_a_capillary_does_not(box, given, tmp_path):
    found = ConeInspector().inspect(FIELD, hiding(box), tmp_path, "image")
    assert math.isfinite(found.measures["peak_density_per_mm2"]) == given
    assert any("no peak or centroid" in flag for flag in found.flags) != given


def test_an_overlay_tints_what_is_not_gradable():
    red, green, _ = Cones().overlay(FIELD, hiding(np.s_[:, :120])).astype(int).transpose(2, 0, 1)
    assert ((red - green)[5:-5, 5:230] > 60).all() and np.median((red - green)[:, 250:]) == 0


def test_an_overlay_stretches_16_bits_and_leaves_foveal_cones_in_view():
    cones = np.mgrid[2:500:4, 2:500:4].reshape(2, -1).T.astype(float)
    image = (33_000 + 3000 * heat_map(cones, np.ones(len(cones)), (500, 500))).astype(np.uint16)
    picture = Cones().overlay(acquisition_from_arrays({"confocal": image}), Prediction(cones))
    marked = (picture == YELLOW).all(axis=2)
    assert 0 < marked.mean() < 0.1
    assert np.ptp(picture[~marked]) > 150


def test_a_cone_beyond_the_edge_is_not_on_the_map():
    cones = np.array([(-1.5, 10), (0.3, 25), (20, 40.4), (35, 38.8), (20, 20)])
    heat = heat_map(cones, np.full(5, 2.0), (40, 50))
    peaks = find_peaks(heat, threshold=0.3)
    assert len(peaks) == 5
    np.testing.assert_allclose(peaks[centred_inside(peaks, heat), :2], cones[[4, 1, 3]], atol=0.4)


def test_doubt_needs_a_share_and_a_number():
    assert coverage_doubt(49.9, 50).startswith("only 49.9%") and not coverage_doubt(50, 50)
    assert marginal_doubt(np.repeat([0.3, 0.9], [30, 70]), 25).startswith("30%")
    assert not marginal_doubt(np.repeat([0.3, 0.9], [20, 80]), 25)
    assert not marginal_doubt(np.full(3, 0.3), 25)
