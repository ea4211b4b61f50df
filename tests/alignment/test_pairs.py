import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monai_retina.alignment import Alignment, AlignmentError, align
from monai_retina.alignment.geometry import fit_affine, similarity, transform_points
from monai_retina.errors import InputError
from monai_retina.files.fundus import blank_information_bar
from monai_retina.files.images import read_image
from monai_retina.files.points import read_landmarks
from monai_retina.lesions.simulator import simulate_eye

CORNERS = np.array([(80.0, 80), (300, 90), (290, 310), (90, 300)])


def photograph(seed):
    return simulate_eye(np.random.default_rng(seed), size=384, kind="geographic").visit()


@pytest.fixture(scope="module")
def image():
    return photograph(1).ir / np.float32(255)


def moved(image, *, scale=1.0, degrees=0.0, shift=(0, 0), side=384):
    """Return the image as another camera saw it, and the true map back."""
    middle = np.add(shift, side / 2)
    matrix = similarity(scale=scale, degrees=degrees, shift=middle) @ similarity(shift=(-192, -192))
    return cv2.warpAffine(image, matrix[:2], (side, side), flags=cv2.INTER_CUBIC).clip(0, 1), np.linalg.inv(matrix)


def error_px(matrix, truth):
    return np.abs(transform_points(matrix @ np.linalg.inv(truth), CORNERS) - CORNERS).max()


@settings(max_examples=12)
@given(st.floats(0.7, 2), st.floats(-15, 15), st.floats(-0.2, 0.2), st.floats(0.7, 1), st.booleans())
def test_turned_resized_cut_and_inverted_images_align_within_a_pixel(image, scale, degrees, shift, kept, inverted):
    side = round(384 * scale * kept)
    moving, truth = moved(
        1 - 0.8 * image if inverted else image, scale=scale, degrees=degrees, shift=(shift * side, 0), side=side
    )
    assert error_px(align(image, moving).matrix, truth) < 0.5


def test_a_field_half_as_wide_aligns_both_ways_round(image):
    moving, truth = moved(image, scale=2, degrees=6, shift=(60, -40))
    assert error_px(align(image, moving).matrix, truth) < 0.5
    assert error_px(np.linalg.inv(align(moving, image).matrix), truth) < 0.5


def test_af_aligns_to_ir_and_always_alike():
    visit = photograph(2)
    first, second = (align(visit.ir / np.float32(255), visit.af / np.float32(255)) for _ in range(2))
    assert error_px(first.matrix, visit.af_to_ir) < 1
    assert np.array_equal(first.matrix, second.matrix)


@pytest.mark.parametrize("method", ["gradients", "intensity"])
def test_other_eyes_mirror_images_and_noise_are_refused(image, method):
    noise = np.random.default_rng(0).random(image.shape, np.float32)
    for moving in (
        photograph(3).ir / np.float32(255),
        image[::-1],
        noise,
        np.full_like(image, 0.5),
        0 * image,
        image[:5],
    ):
        with pytest.raises(AlignmentError, match="do not align"):
            align(image, moving, method=method)


@pytest.mark.parametrize("margin", [0.0, 0.3, 1.0])
def test_a_shared_margin_does_not_align_different_eyes(image, margin):
    y, x = np.ogrid[:384, :384]
    inside = np.hypot(x - 192, y - 192) < 180
    fixed, moving = (np.where(inside, each, np.float32(margin)) for each in (image, photograph(3).ir / np.float32(255)))
    with pytest.raises(AlignmentError):
        align(fixed, moving)


def test_the_intensity_method_follows_a_small_movement_but_not_inverted_contrast(image):
    moving, truth = moved(image, scale=1.04, degrees=1, shift=(3, -2))
    assert error_px(align(image, moving, method="intensity").matrix, truth) < 0.5
    with pytest.raises(AlignmentError):
        align(image, 1 - moving, method="intensity")


def test_an_unknown_method_names_the_choices(image):
    with pytest.raises(InputError, match="gradients or intensity"):
        align(image, image, method="sift")


def test_the_local_warp_passes_through_its_landmarks(image):
    targets = CORNERS + np.array([(6, 0), (-4, 5), (7, 3), (0, -6)])
    alignment = align(image, image, landmarks=(CORNERS, targets))
    for (x, y), target in zip(CORNERS, targets.astype(int), strict=True):
        dot = cv2.circle(np.zeros((384, 384), np.uint8), target.tolist(), 5, 1, -1).astype(bool)
        for warped in (alignment.warp(dot), alignment.warp(dot.astype(np.float32)) > 0.5):
            assert np.argwhere(warped).mean(axis=0) == pytest.approx((y, x), abs=0.3)


@pytest.mark.parametrize(
    ("moving", "cause"),
    [
        (CORNERS[:3], "at least 4"),
        (CORNERS[[0, 1, 2, 2]], "repeat"),
        (np.array([(50.0, 50), (100, 101), (200, 200), (300, 299)]), "one line"),
        (CORNERS + 100, "landmark 2 lies outside the moving image"),
        (CORNERS[[1, 0, 2, 3]], "same spot"),
        (CORNERS[[1, 0, 3, 2]], "mirror"),
        (CORNERS + np.array([(0, 0), (0, 0), (70, 0), (0, 0)]), "same spot"),
    ],
)
def test_unusable_landmarks_are_refused(image, moving, cause):
    with pytest.raises(AlignmentError, match=cause):
        align(image, image, landmarks=(CORNERS[: len(moving)], moving))


@pytest.mark.parametrize("scale", [0.5, 1.0, 2.0])
def test_warping_keeps_the_area_and_place_of_small_spots(scale):
    rng = np.random.default_rng(0)
    mask = np.zeros((400, 400), np.uint8)
    for x, y in itertools.product(range(60, 340, 20), repeat=2):
        cv2.circle(mask, (x + int(rng.integers(4)), y + int(rng.integers(4))), 4, 1, -1)
    matrix = similarity(scale=scale, degrees=5, shift=(20.5, 0.3))
    warped = Alignment(matrix, (900, 900), "gradients").warp(mask.astype(bool))
    assert warped.sum() == pytest.approx(mask.sum() * scale**2, rel=0.01)
    centre = transform_points(matrix, np.argwhere(mask).mean(axis=0)[::-1])
    assert np.argwhere(warped).mean(axis=0)[::-1] == pytest.approx(centre, abs=0.5)


def test_real_pairs_across_modalities_align_and_their_landmarks_are_usable(real_data):
    for path in sorted((real_data / "landmarks").glob("*.csv")):
        fixed, moving = read_landmarks(path)
        images = [read_image(path.with_name(f"{path.stem}_{part}.png"), color=True) for part in ("fixed", "moving")]
        found, best = (
            np.linalg.norm(transform_points(matrix, moving) - fixed, axis=1).mean()
            for matrix in (align(*images).matrix, fit_affine(moving, fixed))
        )
        assert found <= best + 3, path.name
        assert align(*images, landmarks=(fixed, moving)).method == "landmarks"


def test_real_images_align_only_within_an_eye(real_data):
    names = ["ga_series/*.jpg", "ir_pairs/ALB_OD_*", "ir_pairs/H_OD_*", "ir_healthy/example1_*"]
    eyes = [[blank_information_bar(read_image(path)) for path in sorted(real_data.glob(name))] for name in names]
    for eye in eyes:
        assert not align(eye[0], eye[-1]).fit.fault
    for one, other in itertools.combinations(eyes, 2):
        with pytest.raises(AlignmentError):
            align(one[0], other[0])
