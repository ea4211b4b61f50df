import numpy as np
import pytest

from monai_retina.lesions.anatomy import Landmarks, find_landmarks, implied_eye

FIELD = np.ones((100, 200), bool)
UM_PER_PX = 50


def blob(x, y, mass=1.0):
    rows, columns = np.indices(FIELD.shape)
    bell = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 8)
    return (mass * bell / bell.sum()).astype(np.float32)


def find(fovea, disc, field=FIELD):
    return find_landmarks(np.stack([fovea, disc]), field, UM_PER_PX)


def test_clear_landmarks_are_found_between_pixels():
    found = find(blob(40.3, 50.5), blob(130, 44))
    assert (*found.fovea, *found.disc) == pytest.approx((40.3, 50.5, 130, 44), abs=0.02)


def test_a_landmark_out_of_view_or_in_two_places_is_not_given():
    assert find(blob(40, 50, 0.3), blob(130, 44, 0)) == Landmarks(None, None)
    assert find(blob(40, 50, 0.55) + blob(40, 80, 0.45), blob(130, 44)).fovea is None


@pytest.mark.parametrize("disc", [blob(45, 50), blob(45, 50, 0.3), blob(195, 50)])
def test_a_fovea_on_the_disc_or_too_far_from_it_is_not_given(disc):
    assert find(blob(40, 50), disc).fovea is None


def test_a_fovea_in_the_margin_is_not_given():
    assert find(blob(40, 50), blob(130, 44), FIELD & (np.arange(200) > 60)).fovea is None


@pytest.mark.parametrize(("disc", "eye"), [((90, -5), "OD"), ((-90, -5), "OS"), ((10, 90), None), (None, None)])
def test_the_disc_is_nasal(disc, eye):
    assert implied_eye((0, 0), disc) == eye


def test_a_disc_cut_by_the_edge_is_given_and_steadies_the_fovea():
    assert find(blob(110, 50, 0.8), blob(196, 44, 0.03)).disc == pytest.approx((196, 44), abs=0.5)
    assert find(blob(110, 50, 0.8), blob(196, 44, 0.03)).fovea is not None
    assert find(blob(80, 50, 0.8), blob(170, 44, 0.03)) == Landmarks(None, None)
