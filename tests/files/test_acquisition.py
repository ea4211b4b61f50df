from dataclasses import replace

import numpy as np
import pytest

from monai_retina.errors import InputError
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.images import write_image
from monai_retina.files.manifest import single_row


@pytest.fixture
def image(tmp_path):
    def save(name, height=20, width=30):
        write_image(tmp_path / name, np.full((height, width), 255, np.uint8))
        return tmp_path / name

    return save


def test_the_first_modality_gives_the_shape(image):
    acquisition = load_acquisition(single_row({"color": image("c.png", 8, 9), "ir": image("i.png")}, 115))
    assert (acquisition.first, acquisition.shape, acquisition.um_per_px) == ("ir", (20, 30), 115)
    assert acquisition.images["color"].shape == (8, 9, 3)


def test_the_information_bar_is_blanked_and_an_roi_may_leave_it_off(tmp_path, image):
    export = np.full((484, 384), 100, np.uint8)
    export[384:] = 0
    export[420:430, 10:90] = 255
    write_image(tmp_path / "a.png", export)
    acquisition = load_acquisition(replace(single_row({"af": tmp_path / "a.png"}), roi=image("roi.png", 384, 384)))
    assert np.array_equal(acquisition.images["af"] > 0, export == 100)
    assert np.array_equal(acquisition.roi, export == 100)
    assert load_acquisition(single_row({"split": tmp_path / "a.png"})).images["split"][384:].any()


@pytest.mark.parametrize(("modality", "um_per_px"), [("af", 0.0115), ("af", 0), ("split", 0.00045), ("split", 600)])
def test_an_implausible_scale_is_refused(image, modality, um_per_px):
    with pytest.raises(InputError, match=f"implausible for {modality}"):
        load_acquisition(single_row({modality: image("a.png")}, um_per_px))


def test_all_of_a_rows_problems_are_named(tmp_path, image):
    row = single_row({"confocal": image("c.png"), "split": image("s.png", 30, 20), "af": tmp_path / "gone.png"})
    with pytest.raises(InputError, match=r"30 × 20, but.*20 × 30.*gone\.png does not exist.*roi\.png is 5 × 5"):
        load_acquisition(replace(row, roi=image("roi.png", 5, 5)))


def test_a_fovea_outside_a_fundus_image_is_refused(image):
    with pytest.raises(InputError, match="fovea at x=15, y=25 lies outside"):
        load_acquisition(replace(single_row({"ir": image("a.png")}), fovea=(15, 25)))
