import pytest

from monai_retina.cli import simulate_cones
from monai_retina.errors import InputError
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest
from monai_retina.files.points import read_points


def test_writes_a_labelled_cohort_marked_as_simulated(tmp_path):
    assert simulate_cones.run(tmp_path, subjects=3, images=2, size=120, kind="mixed") == 0
    rows = read_manifest(tmp_path / "manifest.csv")
    assert [row.subject for row in rows] == ["sim01", "sim01", "sim02", "sim02", "sim03", "sim03"]
    assert [row.extra["kind"] for row in rows[::2]] == ["healthy", "achromatopsia", "patchy"]
    for row in rows:
        assert row.extra["simulated"] == "yes"
        assert list(load_acquisition(row).images) == ["confocal", "split"]
        assert len(read_points(row.label, origin=row.origin, shape=(120, 120))) > 0


def test_the_seed_decides_the_images_and_nothing_is_overwritten_unasked(tmp_path):
    def image(**options):
        simulate_cones.run(tmp_path, subjects=1, images=1, size=64, **options)
        return (tmp_path / "sim01_01_split.png").read_bytes()

    first = image()
    with pytest.raises(InputError, match="overwrite"):
        image(seed=1)
    assert image(seed=1, overwrite=True) != first
    assert image(overwrite=True) == first


@pytest.mark.parametrize(("options", "words"), [({"kind": "x"}, "achromatopsia"), ({"size": 8}, "size of 32")])
def test_refuses_what_it_cannot_make(tmp_path, options, words):
    with pytest.raises(InputError, match=words):
        simulate_cones.run(tmp_path, **options)
