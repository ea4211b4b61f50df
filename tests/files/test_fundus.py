import cv2
import numpy as np
import pytest

from monai_retina.files.fundus import blank_information_bar, fundus_field, information_bar_top, remove_offset


def retina(height, width):
    noise = np.random.default_rng(0).random((height, width), np.float32)
    return 0.2 + 0.6 * cv2.GaussianBlur(noise, (0, 0), 2)


def export(height, width, background=0.0):
    bar = np.full((100, width), round(255 * background), np.uint8)
    cv2.putText(bar, "DOE, JANE 1950-01-01", (10, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
    return np.vstack([retina(height, width), bar / np.float32(255)])


def through_jpeg(image):
    encoded = cv2.imencode(".jpg", (255 * image).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE) / np.float32(255)


def round_field(height, width, radius):
    y, x = np.ogrid[:height, :width]
    return np.hypot(x - width / 2, y - height / 2) < radius


@pytest.mark.parametrize("save", [np.asarray, through_jpeg, lambda image: np.dstack([image] * 3)])
@pytest.mark.parametrize(("height", "width"), [(496, 496), (500, 500), (768, 768), (1536, 1536), (496, 1264)])
def test_the_bar_is_blanked_and_the_picture_is_kept(height, width, save):
    image = save(export(height, width))
    blanked = blank_information_bar(image)
    assert not blanked[height:].any()
    assert np.array_equal(blanked[:height], image[:height])
    assert information_bar_top(blanked) == height
    assert not fundus_field(image)[height:].any()


@pytest.mark.parametrize("background", [0.2, 0.5, 1.0])
def test_a_pale_bar_is_found(background):
    assert information_bar_top(export(768, 768, background)) == 768


def test_a_resized_export_still_loses_its_bar():
    assert information_bar_top(cv2.resize(export(768, 768), (512, 579), interpolation=cv2.INTER_AREA)) == 512


@pytest.mark.parametrize("shape", [(868, 768), (900, 768), (600, 800), (3, 3)])
def test_an_ordinary_image_is_not_cut(shape):
    assert information_bar_top(retina(*shape)) == shape[0]
    assert information_bar_top(retina(*shape) * round_field(*shape, 0.41 * shape[0])) == shape[0]


def test_margins_and_their_lettering_are_outside_the_field():
    inside = round_field(400, 500, 190)
    image = np.where(inside, retina(400, 500), np.float32(0.02))
    image[20:32, 20:60] = 1
    assert np.mean(fundus_field(image) != inside) < 0.005


def test_black_atrophy_is_inside_the_field_even_at_its_edge():
    image = retina(300, 300)
    image[100:200, 100:] = 0
    assert fundus_field(image).all()


def test_a_black_image_has_no_field():
    assert not fundus_field(np.zeros((50, 60), np.float32)).any()


@pytest.mark.parametrize("level", [0.3, 1.0])
def test_a_pale_frame_is_outside_the_field(level):
    framed = np.pad(retina(300, 300), 40, constant_values=level)
    assert np.sum(fundus_field(framed) != np.pad(np.ones((300, 300), bool), 40)) <= 4  # the very corners


def test_a_plain_background_around_a_drawn_lesion_is_no_frame():
    assert fundus_field(np.where(round_field(300, 300, 120), np.float32(0.2), np.float32(0.6))).all()


def test_a_bar_under_a_round_field_of_any_size_is_blanked():
    image = export(700, 768)
    image[:700] *= round_field(700, 768, 330)
    blanked = blank_information_bar(cv2.resize(image, (600, 625), interpolation=cv2.INTER_AREA))
    assert not blanked[540:].any()
    assert blanked[525].any()


@pytest.mark.parametrize(("degrees", "down"), [(0, -70), (0, 30), (4, -40), (-4, 0)])
@pytest.mark.parametrize("rows", [868, 768])
def test_a_bar_that_registration_moved_is_blanked(degrees, down, rows):
    matrix = cv2.getRotationMatrix2D((384, 384), degrees, 1) + np.array([[0, 0, 0], [0, 0, down]])
    image, picture = (cv2.warpAffine(each, matrix, (768, rows)) for each in (export(768, 768), retina(768, 768)))
    blanked = blank_information_bar(image)
    assert not blanked[picture == 0].any()
    assert np.array_equal(blanked[:660], image[:660])


def b_scan(height, width):
    y, x = np.ogrid[:height, :width]
    band = np.abs(y - 0.45 * height - 20 * np.sin(x / 200)) < 0.1 * height
    return ((0.06 + 0.6 * band) * np.random.default_rng(0).random((height, width))).astype(np.float32)


@pytest.mark.parametrize("panel", [b_scan(496, 768), 1 - b_scan(496, 512)])
@pytest.mark.parametrize("side", [1, -1])
def test_an_oct_panel_is_outside_the_field(panel, side):
    field = fundus_field(np.hstack([retina(496, 496), panel])[:, ::side])[:, ::side]
    assert field[:, :496].all()
    assert not field[:, 496:].any()


def test_a_bar_under_a_picture_and_its_oct_panel_is_found():
    image = export(496, 1264)
    image[:496, 496:] = 0.5 * b_scan(496, 768)
    assert information_bar_top(image) == 496


@pytest.mark.parametrize("width", [600, 800])
def test_a_round_field_in_a_wide_image_has_no_oct_panel(width):
    inside = round_field(400, width, 220)
    assert np.mean(fundus_field(retina(400, width) * inside) != inside) < 0.005


def test_a_16_bit_offset_is_removed():
    image = retina(300, 300)
    image[:10], image[-1, -1] = 0, 1
    assert remove_offset((32768 + 4080 * image) / 65535) == pytest.approx(image, abs=1e-4)


def test_an_offset_without_any_black_leaves_a_usual_contrast():
    restored = remove_offset((32768 + 4080 * retina(300, 300)) / 65535)
    assert restored.min() / np.percentile(restored, 80) == pytest.approx(0.2, abs=0.001)


def test_an_image_without_an_offset_is_left_alone():
    for image in (np.rint(255 * retina(99, 99)) / 255, retina(99, 99) - 0.35, np.zeros((9, 9), np.float32)):
        assert remove_offset(image) is image
