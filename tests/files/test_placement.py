"""A label lies on its picture, however either file is turned."""

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from monai_retina.cones.task import Cones
from monai_retina.errors import InputError
from monai_retina.evaluation.folder import record, write_results
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.images import read_image, write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.lesions.task import Lesions

GREY = np.random.default_rng(0).integers(60, 256, (80, 100), dtype=np.uint8)
NUMBERS = np.zeros(GREY.shape, np.uint8)
NUMBERS[10:30, 20:45], NUMBERS[40:50, 60:70] = 1, 2
MASK = NUMBERS > 0


def save_turned(path, values, turn):
    exif = Image.Exif()
    exif[274] = turn
    Image.fromarray(values).save(path, exif=exif)


@pytest.fixture
def load(tmp_path):
    def load_row(**cells):
        (tmp_path / "m.csv").write_text(f"{','.join(cells)}\n{','.join(map(str, cells.values()))}\n")
        return load_acquisition(read_manifest(tmp_path / "m.csv")[0])

    return load_row


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("turn", range(1, 9))
def test_a_picture_is_read_as_viewers_show_it(tmp_path, name, turn):
    save_turned(tmp_path / name, GREY, turn)
    with (tmp_path / name).open("rb") as file:
        shown = np.asarray(ImageOps.exif_transpose(Image.open(file)))
    assert np.allclose(read_image(tmp_path / name), shown / 255)


@pytest.mark.parametrize(
    "cells",
    [
        {"label": "l.png"},
        {"label": "l.png", "classes": "a"},
        {"roi": "l.png"},
        {"landmarks": "k.csv"},
        {"fovea_x": 5, "fovea_y": 5},
    ],
)
def test_what_was_placed_on_a_turned_picture_must_say_which_way(tmp_path, load, cells):
    save_turned(tmp_path / "a.png", GREY, 3)
    write_image(tmp_path / "l.png", MASK)
    with pytest.raises(InputError, match=r"EXIF.*`exif_view`"):
        Lesions().read_label(load(af="a.png", **cells))


def test_the_row_or_the_masks_own_tag_says_which_way(tmp_path, load):
    save_turned(tmp_path / "a.png", GREY, 6)
    save_turned(tmp_path / "tagged.png", NUMBERS, 6)
    write_image(tmp_path / "stored.png", NUMBERS)
    write_image(tmp_path / "upright.png", np.rot90(NUMBERS, -1).copy())
    for label, view in (("tagged.png", ""), ("stored.png", "stored"), ("upright.png", "upright")):
        acquisition = load(af="a.png", label=label, exif_view=view, classes="a;b")
        numbers = Lesions().read_label(acquisition).classes
        assert acquisition.images["af"][numbers == 2].mean() == pytest.approx(GREY[NUMBERS == 2].mean() / 255)


def test_sectors_are_withheld_on_a_picture_left_on_its_side(tmp_path, load):
    save_turned(tmp_path / "a.png", GREY, 3)
    for view in ("upright", "stored"):
        acquisition = load(af="a.png", exif_view=view, um_per_px=100, fovea_x=50, fovea_y=40)
        measures = Lesions().measure(acquisition, Prediction(MASK))
        assert np.isnan(measures["etdrs_inner_superior_mm2"]) == bool(acquisition.flags) == (view == "stored")


@pytest.mark.parametrize(
    ("task", "modality", "answer"),
    [(Lesions(), "af", np.rot90(MASK).copy()), (Cones(), "split", np.array([[10.0, 90], [30, 20], [60, 50]]))],
)
def test_our_results_on_a_turned_picture_read_back(cli, tmp_path, load, task, modality, answer):
    save_turned(tmp_path / "a.png", GREY, 6)
    acquisition, out = load(**{modality: "a.png"}), tmp_path / "out"
    outcome = record(task, acquisition, Prediction(answer), out)
    write_results(task, [acquisition.row], [outcome], out, title="", method="", settings={})
    assert np.array_equal(task.read_label(load_acquisition(read_manifest(out / "manifest.csv")[0])).value, answer)
    (out / "manifest.csv").write_text((out / "manifest.csv").read_text().replace(",model", ",accepted"))
    assert cli("compare", out / "manifest.csv", out, "--out", tmp_path / "same").status == 0

    (out / "labels.csv").write_text((out / "manifest.csv").read_text())
    (out / "manifest.csv").write_text((out / "manifest.csv").read_text().replace("upright", ""))
    assert "`exif_view`" in cli("measure", out / "manifest.csv", "--out", tmp_path / "measured").err
    assert "`exif_view`" in cli("compare", out / "labels.csv", out, "--out", tmp_path / "unsaid").err


def nifti(values, signs=(1, 1)):
    return nibabel.Nifti1Image(values.T[..., None], np.diag([*(0.05 * np.array(signs)), 1, 1]))


@pytest.mark.parametrize("signs", [(1, 1), (-1, -1), (1, -1)])
@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
@pytest.mark.parametrize("flips", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_a_nifti_mask_is_laid_by_the_affines(tmp_path, load, signs, axes, flips):
    nifti(GREY, signs).to_filename(tmp_path / "a.nii")
    reordering = np.array([*zip(axes, flips, strict=True), (2, 1)])
    for name, values in (("l.nii", NUMBERS), ("r.nii", MASK.astype(np.uint8))):
        nifti(values, signs).as_reoriented(reordering).to_filename(tmp_path / name)
    acquisition = load(ir="a.nii", label="l.nii", roi="r.nii", classes="a;b")
    assert np.array_equal(Lesions().read_label(acquisition).classes, NUMBERS)
    assert np.array_equal(acquisition.roi, MASK)


def test_a_nifti_mask_that_nothing_places_is_refused(tmp_path, load):
    nifti(GREY).to_filename(tmp_path / "a.nii")
    write_image(tmp_path / "a.png", GREY)
    nifti(MASK.astype(np.uint8), (1, -1)).to_filename(tmp_path / "l.nii")
    for image, message in (("a.nii", "image's affine"), ("a.png", "reversed")):
        with pytest.raises(InputError, match=message):
            Lesions().read_label(load(ir=image, label="l.nii"))


@pytest.mark.parametrize(
    ("image", "affine"), [("a.nii", None), ("a.nii", np.eye(4)), ("a.png", np.diag([-1, -1, 1, 1]))]
)
def test_a_nifti_mask_from_a_script_or_from_itk_lies_as_stored(tmp_path, load, image, affine):
    nifti(GREY, (-1, -1)).to_filename(tmp_path / "a.nii")
    write_image(tmp_path / "a.png", GREY)
    nibabel.Nifti1Image(MASK.T.astype(np.uint8), affine).to_filename(tmp_path / "l.nii")
    assert np.array_equal(Lesions().read_label(load(ir=image, label="l.nii")).value, MASK)


def test_an_inverting_table_changes_no_class(tmp_path, load):
    write_image(tmp_path / "a.png", GREY)
    tifffile.imwrite(tmp_path / "l.tif", NUMBERS, photometric="miniswhite")
    assert np.array_equal(Lesions().read_label(load(af="a.png", label="l.tif", classes="a;b")).classes, NUMBERS)


def test_cones_that_an_inverting_table_turns_dark_are_refused(tmp_path, load):
    cones = np.full((60, 60), 20, np.uint8)
    cones[4::8, 4::8] = 250
    tifffile.imwrite(tmp_path / "bright.tif", 255 - cones, photometric="miniswhite")
    tifffile.imwrite(tmp_path / "dark.tif", cones, photometric="miniswhite")
    assert np.allclose(load(confocal="bright.tif").images["confocal"], cones / 255)
    with pytest.raises(InputError, match="Invert LUT"):
        load(confocal="dark.tif")
