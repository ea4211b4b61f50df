from pathlib import Path

import numpy as np
import pytest

from monai_retina.alignment import Alignment, AlignmentError, align_acquisition, label_on_first
from monai_retina.errors import InputError
from monai_retina.files.acquisition import Acquisition
from monai_retina.files.manifest import Row
from monai_retina.lesions.simulator import simulate_eye


@pytest.fixture(scope="module")
def visit():
    return simulate_eye(np.random.default_rng(2), size=384, kind="geographic").visit()


def acquire(images, **cells):
    row = Row("eye7", {name: Path(f"{name}.png") for name in images}, **cells)
    return Acquisition(row, {name: image / np.float32(255) for name, image in images.items()})


def test_a_mask_drawn_on_af_lands_on_ir(visit):
    on_af = Alignment(np.linalg.inv(visit.af_to_ir), (384, 384), "gradients").warp(visit.mask)
    found = label_on_first(acquire({"ir": visit.ir, "af": visit.af}, label_on="af"), on_af)
    assert np.sum(found != visit.mask) < 0.2 * np.sum(on_af != visit.mask)


def test_label_on_is_never_guessed(visit):
    images = {"ir": visit.ir, "af": visit.af}
    with pytest.raises(InputError, match=r"eye7.*label_on is empty"):
        label_on_first(acquire(images), visit.mask)
    assert np.array_equal(label_on_first(acquire(images, aligned=True), visit.mask), visit.mask)


def test_a_mask_may_leave_off_the_bar_but_no_more(visit):
    acquisition = acquire({"af": np.pad(visit.af, ((0, 100), (0, 0)))})
    assert np.array_equal(label_on_first(acquisition, visit.mask), np.pad(visit.mask, ((0, 100), (0, 0))))
    with pytest.raises(InputError, match="384×380, but its af image is 384×484"):
        label_on_first(acquisition, visit.mask[:380])


def test_a_refusal_names_the_row_and_landmarks_overcome_it(visit, tmp_path):
    images = {"ir": visit.ir, "af": np.full_like(visit.af, 90)}
    with pytest.raises(AlignmentError, match=r"eye7.*af to ir"):
        align_acquisition(acquire(images), ["ir", "af"])
    path = tmp_path / "points.csv"
    rows = [f"{x},{y},{x + 5},{y}" for x in (50, 300) for y in (50, 300)]
    path.write_text("\n".join(["fixed_x,fixed_y,moving_x,moving_y", *rows]), encoding="utf-8")
    found = align_acquisition(acquire(images, landmarks=path), ["ir", "af", "color"])
    assert {name: each.matrix[0, 2] for name, each in found.items()} == pytest.approx({"ir": 0, "af": -5})


def test_a_pair_that_is_in_register_needs_no_label_on(visit):
    images = {"ir": visit.ir, "af": 255 - visit.ir}
    assert np.array_equal(label_on_first(acquire(images), visit.mask), visit.mask)
