import cv2
import numpy as np
import pytest

from monai_retina.cones.artefacts import clean_image, without_line_noise
from monai_retina.cones.coverage import imaged_region
from monai_retina.cones.simulator import KINDS, simulate_pair


@pytest.fixture(params=["confocal", "split"])
def image(request):
    pair = simulate_pair(KINDS["healthy"], (120, 140), np.random.default_rng(1))
    return 0.1 + 0.7 * pair.images[request.param].astype(np.float32) / 255


def cleaned(image, roi=None):
    return clean_image(image, imaged_region([image]), roi)


def test_a_clean_image_and_its_retina_outside_a_roi_stay_as_they_are(image):
    roi = np.zeros(image.shape, bool)
    roi[30:80, 30:80] = True
    for result, retina in (cleaned(image), cleaned(image, roi)):
        np.testing.assert_array_equal(result, image)
        assert retina.all()


@pytest.mark.parametrize(
    ("where", "value"), [(np.s_[50, 60], 60), (np.s_[50:52, 60:62], 60), (np.s_[50], 0), (np.s_[:, 60], 0)], ids=str
)
def test_stuck_pixels_and_black_lines_are_filled_in(image, where, value):
    faulty = image.copy()
    faulty[where] = value
    result, retina = cleaned(faulty)
    assert retina.all() and (faulty[where] == value).all()
    assert np.abs(result - image)[where].mean() < 0.7 * image.std()
    assert np.count_nonzero(result != image) <= image[where].size


def test_only_noise_that_alternates_from_line_to_line_is_averaged(image):
    retina = np.ones(image.shape, bool)
    assert without_line_noise(image, retina) is image
    striped = image + np.float32(0.2) * (np.arange(len(image), dtype=np.float32) % 2)[:, None]
    for turn in (np.asarray, np.transpose):
        assert turn(without_line_noise(np.ascontiguousarray(turn(striped)), turn(retina)) - turn(image)).std() < 0.03


def test_a_white_bar_and_its_lettering_are_no_retina(image):
    burnt = np.zeros(image.shape, np.uint8)
    burnt[100:105, 20:80] = 1
    cv2.putText(burnt, "50 um", (22, 94), cv2.FONT_HERSHEY_PLAIN, 1, 1)
    _, retina = cleaned(np.where(burnt, np.float32(1), image))
    assert not retina[burnt > 0].any()
    assert retina[:75].all() and retina[:, 90:].all()


@pytest.mark.parametrize("ground", [0, 128, 255])
def test_a_jpeg_ground_around_a_roi_is_no_retina(image, ground):
    roi = np.pad(np.ones(image.shape, bool), 43)
    framed = np.pad(np.rint(255 * image).astype(np.uint8), 43, constant_values=ground)
    jpeg = cv2.imdecode(cv2.imencode(".jpg", framed)[1], cv2.IMREAD_GRAYSCALE).astype(np.float32) / 255
    np.testing.assert_array_equal(cleaned(jpeg, roi)[1], roi)
