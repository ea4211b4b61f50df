import cv2
import numpy as np
import pytest

from monai_retina.cli import simulate_lesions
from monai_retina.errors import InputError
from monai_retina.files.images import read_mask
from monai_retina.files.manifest import read_manifest
from monai_retina.lesions.measures import find_lesions
from monai_retina.lesions.simulator import simulate_eye


def series(out, **options):
    assert simulate_lesions.run(out, subjects=1, visits=6, size=256, **options) == 0
    rows = read_manifest(out / "manifest.csv")
    return rows, np.array([float(row.extra["true_area_mm2"]) for row in rows])


def test_a_spurt_is_the_largest_step_and_masks_have_the_true_areas(tmp_path):
    rows, areas = series(tmp_path, growth="spurt")
    assert (np.diff(areas) > 0).all()
    assert [row.extra["spurt"] for row in rows].index("yes") == np.diff(areas).argmax() + 1
    assert [read_mask(row.label).sum() * (row.um_per_px / 1000) ** 2 for row in rows] == pytest.approx(areas, rel=0.02)
    assert (rows[-1].date - rows[0].date).days == 1278
    assert {row.extra["simulated"] for row in rows} == {"yes"}


def test_unchanging_lesions_move_with_the_eye_and_a_seed_repeats_them(tmp_path):
    rows, areas = series(tmp_path / "a", growth="none")
    again, _ = series(tmp_path / "b", growth="none")
    assert np.ptp(areas) == 0
    assert not np.array_equal(read_mask(rows[0].label), read_mask(rows[1].label))
    assert rows[-1].images["af"].read_bytes() == again[-1].images["af"].read_bytes()


def test_spots_are_100_to_300_um_across_and_healthy_eyes_have_none():
    visit = simulate_eye(np.random.default_rng(0), kind="spots").visit()
    diameters = 2 * np.sqrt(find_lesions(visit.mask).area_px / np.pi) * visit.um_per_px
    assert len(diameters) >= 5
    assert 95 < diameters.min() < diameters.max() < 305
    assert not simulate_eye(np.random.default_rng(0), size=128, kind="healthy").visit().mask.any()


def test_the_stated_matrix_brings_dark_af_lesions_under_the_mask():
    visit = simulate_eye(np.random.default_rng(2), size=384, kind="spots").visit()
    aligned = cv2.warpAffine(visit.af, visit.af_to_ir[:2], (384, 384))
    assert aligned[visit.mask].mean() < 0.75 * visit.af[visit.mask].mean()


@pytest.mark.parametrize("option", [{"subjects": 0}, {"size": 8}, {"kind": "wet"}, {"growth": "fast"}, {"seed": -1}])
def test_a_wrong_option_is_named(tmp_path, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        simulate_lesions.run(tmp_path, **option)
