import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.cones.peaks import extended_maxima, find_peaks, heat_map
from monai_retina.cones.samples import patch_centres, voronoi_negatives


@given(st.floats(3, 46), st.floats(3, 26), st.floats(1.2, 3))
def test_a_mark_comes_back_from_its_heat_map_within_a_tenth_of_a_pixel(x, y, sigma):
    found = find_peaks(heat_map(np.array([[x, y]]), np.array([sigma]), (30, 50)), threshold=0.3)
    np.testing.assert_allclose(found[:, :2], [[x, y]], atol=0.1)


def test_a_flat_top_is_one_cone_and_a_low_peak_is_none():
    heat = np.zeros((9, 12), np.float32)
    heat[2:4, 5:7], heat[7, 1] = 0.8, 0.2
    np.testing.assert_allclose(find_peaks(heat, threshold=0.3), [[5.5, 2.5, 0.8]])


def test_extended_maxima_join_peaks_with_a_shallow_saddle():
    probability = np.zeros((5, 11), np.float32)
    probability[2, 2:5], probability[2, 8] = (0.9, 0.85, 0.88), 0.4
    np.testing.assert_allclose(extended_maxima(probability, height=0.1, threshold=0.5), [[3, 2, 0.9]])
    assert extended_maxima(probability, height=0, threshold=0.3)[:, 0].tolist() == [2, 4, 8]


def test_negatives_lie_midway_between_their_two_nearest_marks():
    rng = np.random.RandomState(0)
    marks = rng.uniform(0, 60, (40, 2))
    negatives = voronoi_negatives(marks, rng)
    distances = np.sort(np.linalg.norm(negatives[:, None] - marks, axis=2), axis=1)
    assert len(negatives) > 2 * len(marks)
    np.testing.assert_allclose(distances[:, 0], distances[:, 1])


def test_patches_are_cut_only_where_the_image_is_labelled():
    rng = np.random.RandomState(0)
    labelled = np.zeros((40, 60), bool)
    labelled[:, :30] = True
    centres = patch_centres(rng.uniform(0, 39, (30, 2)), labelled, rng)
    assert centres[:, 0].max() < 30
    assert set(centres[:, 2]) == {0, 1}
    assert len(patch_centres(np.array([[1.0, 1.0]]), labelled, rng)) == 1


def test_a_map_of_one_pixel_has_at_most_that_peak():
    assert [len(find_peaks(np.full((1, 1), height, np.float32), threshold=0.5)) for height in (0.1, 0.9)] == [0, 1]
