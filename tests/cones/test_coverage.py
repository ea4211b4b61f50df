import numpy as np

from monai_retina.cones.coverage import imaged_region, inside


def test_margins_and_gaps_are_not_retina():
    image = np.zeros((120, 200), np.float32)
    image[10:100, 1:80] = 0.5
    image[30:119, 90:190] = 0.004
    np.testing.assert_array_equal(imaged_region([image]), image > 0)


def test_a_wide_hole_is_a_gap_but_clipped_dark_spots_are_retina():
    image = np.random.default_rng(0).random((200, 150), np.float32)
    image[image < 0.2] = 0
    image[20:32, 20:32] = 0
    assert imaged_region([image]).all()
    image[100:140, 50:90] = 0
    imaged = imaged_region([image])
    assert not imaged[100:140, 50:90].any()
    assert (~imaged).sum() < 1.02 * 40 * 40


def test_a_gap_starts_at_400_pixels_and_keeps_its_islands():
    image = np.ones((100, 200), np.float32)
    image[10:30, 10:30] = image[40:90, 100:150] = 0
    image[60:63, 120:123] = 1
    expected = image > 0
    image[50:69, 10:31] = 0
    np.testing.assert_array_equal(imaged_region([image]), expected)


def test_either_modality_makes_retina():
    black = np.zeros((40, 60), np.float32)
    assert imaged_region([black, black + 0.3]).all()
    assert not imaged_region([black]).any()


def test_a_point_belongs_to_its_nearest_pixel():
    region = np.zeros((3, 5), bool)
    region[0, 4] = True
    points = np.array([(4, 0), (3.6, -0.4), (3.4, 0), (4.5, 0), (0, 4), (-1, 0), (np.nan, 0)])
    assert inside(points, region).tolist() == [True, True, False, False, False, False, False]
