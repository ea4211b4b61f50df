import numpy as np
import pytest
import torch

from monai_retina.cones.peaks import find_peaks, heat_map
from monai_retina.data import case_of
from monai_retina.errors import InputError
from monai_retina.files.arrays import acquisition_from_arrays
from monai_retina.inferers import TiledInferer
from monai_retina.networks import MosaicNet
from monai_retina.transforms import LoadMosaicd, MergeTwinsd, RandMosaicViewd, RandNoiseModalityd, Smoothd


def merged(points, sigma_px):
    heat = heat_map(np.array(points), np.full(len(points), sigma_px), (30, 50)) * np.linspace(0.8, 0.9, 50, dtype="f4")
    peaks = find_peaks(heat, threshold=0.3)
    assert len(peaks) == len(points)
    return MergeTwinsd()({"pred": heat[None], "peaks": peaks})["peaks"][:, :2]


def test_two_maxima_on_one_broad_top_are_one_cone():
    np.testing.assert_allclose(merged([(20, 15), (24, 15)], 4.0), [(24, 15)], atol=0.2)


@pytest.mark.parametrize(("points", "sigma_px"), [([(20, 15), (24, 15), (28, 15)], 1.0), ([(20, 15), (29, 15)], 4.0)])
def test_cones_with_a_valley_between_them_stay_apart(points, sigma_px):
    np.testing.assert_allclose(merged(points, sigma_px), points, atol=0.2)


def test_merging_no_peaks_gives_none():
    case = {"pred": np.zeros((1, 9, 9), np.float32), "peaks": np.empty((0, 3))}
    assert MergeTwinsd()(case)["peaks"].shape == (0, 3)


def test_the_wide_view_stays_within_the_stated_reach():
    torch.manual_seed(0)
    network, image = MosaicNet(["a", "b"], (8, 8, 16)).eval(), torch.randn(1, 2, 77, 419)
    with torch.inference_mode():
        torch.testing.assert_close(
            TiledInferer(96, precision="float32")(image, network), network(image), atol=1e-5, rtol=0
        )


def spot_case():
    truth = np.array([[61.3, 48.6]])
    image = np.stack([heat_map(truth, np.array([3.0]), (100, 120)), np.zeros((100, 120), np.float32)])
    valid = np.stack([np.ones((100, 120), bool), np.zeros((100, 120), bool)])
    return {"image": image, "valid": valid, "mask": valid[:1], "label": image[:1].copy()}


def test_marks_follow_the_image_into_every_view():
    view = RandMosaicViewd(any_angle_prob=0.5).set_random_state(0)
    for crop in (view(spot_case()) for _ in range(20)):
        (seen,), (marked,) = (find_peaks(crop[key][0], threshold=0.9) for key in ("image", "label"))
        np.testing.assert_allclose(seen[:2], marked[:2], atol=0.3)


def test_noise_as_a_partner_keeps_the_marks_and_noise_alone_has_none():
    case = spot_case()
    partnered = RandNoiseModalityd(partner_prob=1, blank_prob=0)(case)
    np.testing.assert_array_equal(partnered["image"][0], case["image"][0])
    assert partnered["image"][1].std() > 0 and partnered["valid"].all() and partnered["label"].max() > 0.9
    blank = RandNoiseModalityd(blank_prob=1)(case)
    assert not blank["label"].any() and not blank["image"][1].any()


def test_retina_that_only_an_unread_image_shows_is_not_counted_as_analysed():
    confocal, split = np.full((2, 60, 80), 0.5)
    split[:, 40:] = 0
    item = {"acquisition": acquisition_from_arrays({"confocal": confocal, "split": split})}
    alone, both = (case_of(LoadMosaicd(names)(item)) for names in (["split"], ["confocal", "split"]))
    np.testing.assert_array_equal(alone.region, split > 0)
    assert both.region is None


def test_negative_smoothing_is_refused():
    with pytest.raises(InputError, match="smoothing_px is -1"):
        Smoothd(sigma_px=-1)
