import numpy as np
import pytest

from monai_retina.errors import InputError
from monai_retina.files.arrays import acquisition_from_arrays

GREY = np.random.default_rng(0).integers(0, 256, (20, 30), dtype=np.uint8)


@pytest.mark.parametrize("image", [GREY, GREY[None], np.dstack([GREY] * 3), GREY.astype(np.float32), GREY.tolist()])
def test_arrays_are_converted_as_files_are_and_left_unchanged(image):
    before = np.copy(image)
    acquisition = acquisition_from_arrays({"split": image, "ir": None, "confocal": GREY}, 0.5)
    assert list(acquisition.images) == ["confocal", "split"]
    assert np.allclose(acquisition.images["split"], GREY / 255)
    assert np.array_equal(image, before)


@pytest.mark.parametrize(
    ("images", "um_per_px", "message"),
    [
        ({"ir": None}, None, "No image"),
        ({"ir": "a.png"}, None, "array of numbers"),
        ({"ir": np.stack([GREY] * 3)}, None, "not a stack"),
        ({"ir": GREY[:0]}, None, "no pixels"),
        ({"ir": GREY}, 0.0115, "write 11.5"),
        ({"confocal": GREY, "split": GREY.T}, None, "confocal is 30 × 20, but split is 20 × 30"),
    ],
)
def test_mistakes_are_named(images, um_per_px, message):
    with pytest.raises(InputError, match=message):
        acquisition_from_arrays(images, um_per_px)
