import cv2
import numpy as np
import pytest
from skimage.exposure import equalize_adapthist

from monai_retina.lesions.features import (
    PAPER_WINDOWS_PX,
    WELL_LIT,
    equalisations,
    erase_graphics,
    fill_margins,
    relative_brightness,
)
from monai_retina.lesions.simulator import simulate_eye


@pytest.fixture(scope="module")
def image():
    return simulate_eye(np.random.default_rng(0)).visit().af / np.float32(255)


def test_equalisations_are_close_to_scikit_images(image):
    for window, ours in zip(PAPER_WINDOWS_PX, equalisations(image), strict=True):
        assert np.abs(ours / 255 - equalize_adapthist(image, window)).mean() < 0.03


def test_windows_scale_with_the_image(image):
    doubled = equalisations(np.kron(image, np.ones((2, 2), np.float32)))[:, ::2, ::2]
    differences = np.abs(doubled[:, None] - equalisations(image).astype(float)).mean(axis=(2, 3))
    assert differences.argmin(axis=0).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("shape", [(1, 1), (7, 90), (90, 7)])
def test_any_shape_is_equalised(shape):
    assert equalisations(np.random.default_rng(0).random(shape, np.float32)).shape == (4, *shape)


def test_margins_continue_the_nearest_retina():
    columns = np.indices((12, 20))[1:].astype(np.float32)
    field = (columns[0] >= 3) & (columns[0] < 15)
    assert np.array_equal(fill_margins(columns * field, field), columns.clip(5, 12))


def test_brightness_ignores_exposure_margins_and_large_atrophy():
    image = np.full((10, 20), 0.5, np.float32)
    image[:7], image[:, 10:] = 0.1, 0
    relative = relative_brightness(image, image > 0)
    assert relative[9, 0] == pytest.approx(WELL_LIT)
    assert relative_brightness(image / 3, image > 0) == pytest.approx(relative, abs=1e-5)
    assert not relative_brightness(0 * image, image > 0).any()


@pytest.mark.parametrize("ink", [0, 255])
def test_lettering_and_scale_bars_are_erased(ink):
    drawn = np.full((768, 768), 120, np.uint8)
    drawn[0, 0] = 255
    cv2.putText(drawn, "200 um OD", (40, 700), cv2.FONT_HERSHEY_SIMPLEX, 1, ink, 2, cv2.LINE_AA)
    drawn[720:730, 40:140] = ink
    assert erase_graphics(drawn / np.float32(255))[1:] == pytest.approx(120 / 255, abs=0.05)


@pytest.mark.parametrize("level", [0, 1])
def test_clipped_lesions_are_not_taken_for_graphics(level):
    image = np.full((768, 768, 3), 0.5, np.float32)
    for x, radius in ((50, 4), (100, 12), (400, 150)):
        cv2.circle(image, (x, 400), radius, (level,) * 3, cv2.FILLED)
    assert np.array_equal(erase_graphics(image), image)
