import numpy as np
import pytest
from PIL import Image

from monai_retina.errors import InputError
from monai_retina.files.classes import parse_classes, read_class_mask, write_class_mask
from monai_retina.files.images import write_image
from monai_retina.files.manifest import read_manifest
from monai_retina.files.points import read_marks, read_points
from monai_retina.modalities import parse_modality_facts

NUMBERS = np.pad(np.repeat(np.array([[1, 2]], np.uint8), 4, axis=1), 3)
NAMES = ("dark", "faint")


def test_a_written_mask_holds_its_numbers_under_a_palette(tmp_path):
    write_class_mask(tmp_path / "a.png", NUMBERS)
    with Image.open(tmp_path / "a.png") as image:
        assert image.mode == "P"
        np.testing.assert_array_equal(image, NUMBERS)


@pytest.mark.parametrize("saved_as", ["grey", "16-bit", "ours", "RGB", "RGBA", "reordered", "other palette"])
def test_a_mask_means_the_same_however_an_editor_saved_it(tmp_path, saved_as):
    path = tmp_path / "a.png"
    write_class_mask(path, NUMBERS)
    image = Image.open(path).copy()
    if saved_as in ("grey", "16-bit"):
        write_image(path, NUMBERS.astype(np.uint8 if saved_as == "grey" else np.uint16))
    elif saved_as == "reordered":
        image.remap_palette([2, 0, 1]).save(path)
    elif saved_as == "other palette":
        image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
        image.save(path)
    elif saved_as != "ours":
        image.convert(saved_as).save(path)
    np.testing.assert_array_equal(read_class_mask(path, NAMES), NUMBERS)


@pytest.mark.parametrize("values", [NUMBERS * 127, NUMBERS > 0, NUMBERS + (NUMBERS > 0)])
def test_values_that_are_no_class_numbers_are_refused(tmp_path, values):
    write_image(tmp_path / "a.png", values)
    with pytest.raises(InputError, match="0 for none, 1 for dark, 2 for faint"):
        read_class_mask(tmp_path / "a.png", NAMES)


def test_a_class_column_holds_names_in_any_case_or_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("X;Y;Class\n1;2;Rod\n3;4;cone\n5;6;2\n")
    assert read_marks(tmp_path / "a.csv", classes=["cone", "rod"]).classes.tolist() == [2, 1, 2]
    with pytest.raises(InputError, match=r"line 2.*'rod', which is not one of cone, rpe"):
        read_marks(tmp_path / "a.csv", classes=["cone", "rpe"])
    with pytest.raises(InputError, match="must not be counted as one"):
        read_points(tmp_path / "a.csv")
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match="no `class` column"):
        read_marks(tmp_path / "a.csv", classes=["cone", "rod"])


@pytest.mark.parametrize("value", ["a, b", "a;b", "['a','b']", ["a", " b"]])
def test_names_come_as_a_list_or_as_text(value):
    assert parse_classes(value) == ("a", "b")


@pytest.mark.parametrize("value", [["a", "A"], ["=1+1"], ["2"], [1, 2], ["a", ""], list("abcdefghi")])
def test_names_that_would_be_misread_are_refused(value):
    with pytest.raises(InputError):
        parse_classes(value)


def test_a_manifest_has_one_set_of_classes_and_a_class_column_stays_the_users(tmp_path):
    (tmp_path / "m.csv").write_text("af,classes,class\na.png,,mild\nb.png,dark; faint,severe\n")
    assert [(row.classes, row.extra["class"]) for row in read_manifest(tmp_path / "m.csv")] == [
        (NAMES, "mild"),
        (NAMES, "severe"),
    ]
    (tmp_path / "m.csv").write_text("af,classes\na.png,faint; dark\nb.png,dark; faint\n")
    with pytest.raises(InputError, match="in the same order"):
        read_manifest(tmp_path / "m.csv")


@pytest.mark.parametrize("facts", [{"like": "oct"}, {"optic": "fundus"}, {"um_per_px": [5, 1]}, {"color": "yes"}, 3])
def test_facts_that_make_no_sense_are_refused(facts):
    with pytest.raises(InputError, match="modality_facts"):
        parse_modality_facts({"new": facts})
