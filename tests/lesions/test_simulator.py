import numpy as np
import pytest

from monai_retina.lesions.simulator import FLAWS, LOOKS, simulate_eye


def eye(**options):
    return simulate_eye(np.random.default_rng(0), size=192, kind="geographic", **options)


def test_a_seed_without_options_keeps_its_images():
    plain = eye()
    plain.visit()
    visit = plain.visit(advance_mm=0.1)
    assert (visit.ir.mean(), visit.af.mean(), visit.mask.sum()) == pytest.approx((120.08, 81.63, 9536), rel=1e-3)


@pytest.mark.parametrize("look", LOOKS)
def test_a_look_changes_the_tissue_and_not_the_lesions(look):
    plain, changed = eye(), eye(looks=[look])
    assert np.array_equal(plain.border_mm, changed.border_mm)
    before, after = ([each.render(one.canvas, one.border_mm) for each in (one.ir, one.af)] for one in (plain, changed))
    assert np.isfinite(after).all()
    assert not np.allclose(before, after, atol=0.02)


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_changes_the_images_and_not_the_mask(flaw):
    plain, flawed = eye().visit(), eye().visit(flaws=[flaw])
    assert np.array_equal(plain.mask, flawed.mask)
    assert not np.array_equal(plain.af, flawed.af)


@pytest.mark.parametrize("right_eye", [True, False])
def test_a_view_can_be_centred_on_the_disc(right_eye):
    wide = eye(wide=True, right_eye=right_eye)
    visit = wide.visit(centre_mm=wide.disc_mm)
    assert visit.disc == pytest.approx((95.5, 95.5), abs=450 / visit.um_per_px)
    assert (visit.fovea[0] < visit.disc[0]) == right_eye


def test_unknown_names_and_views_off_the_eye_are_refused():
    with pytest.raises(ValueError, match="looks must be a list"):
        eye(looks=["shiny"])
    with pytest.raises(ValueError, match="simulate a wide eye"):
        eye().visit(centre_mm=(4, 0))
