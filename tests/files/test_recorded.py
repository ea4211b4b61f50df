import datetime

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.encaps import encapsulate

from monai_retina.errors import InputError
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.images import read_image
from monai_retina.files.manifest import read_manifest, single_row

GREY = np.random.default_rng(0).integers(0, 256, (30, 50), dtype=np.uint8)


def write_dicom(path, values=GREY, *, bits=8, jpeg=False, shown_as="MONOCHROME2", **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.OphthalmicPhotography8BitImageStorage
    dataset.set_pixel_data(values, shown_as, bits)
    dataset.update(tags)
    if jpeg:
        space = "RGB" if values.ndim == 3 else None
        stream = imagecodecs.jpeg8_encode(values, lossless=True, predictor=1, bitspersample=bits, outcolorspace=space)
        assert b"\xff\xc3" in stream[:100]  # The start of a lossless frame.
        dataset.PixelData = encapsulate([stream[: -200 if jpeg == "cut" else None]])
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("jpeg", [False, True])
@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (GREY, {}, GREY / 255),
        (255 - GREY, {"shown_as": "MONOCHROME1"}, GREY / 255),
        (np.dstack([GREY] * 3), {"shown_as": "RGB"}, GREY / 255),
        (GREY * np.uint16(16), {"bits": 12}, GREY / 4095 * 16),
        (GREY * np.uint16(257), {"bits": 16}, GREY / 255),
    ],
)
def test_dicom_pixels(tmp_path, jpeg, values, options, expected):
    assert np.allclose(read_image(write_dicom(tmp_path / "00000001", values, jpeg=jpeg, **options)), expected)


def test_a_dicom_stack_or_a_cut_stream_is_refused(tmp_path):
    with pytest.raises(InputError, match="stack of 2"):
        read_image(write_dicom(tmp_path / "a.dcm", np.stack([GREY] * 2)))
    with pytest.raises(InputError, match="truncated"):
        read_image(write_dicom(tmp_path / "a.dcm", jpeg="cut"))


def test_scale_eye_and_date_come_from_dicom_unless_the_manifest_gives_them(tmp_path):
    write_dicom(tmp_path / "a.dcm", PixelSpacing=[0.01148] * 2, ImageLaterality="L", StudyDate="20210304")
    (tmp_path / "m.csv").write_bytes(b"id,af,um_per_px,eye,date\na,a.dcm,,,\nb,a.dcm,5.7,OD,2020-01-01")
    assert [(row.um_per_px, row.eye, row.date) for row in read_manifest(tmp_path / "m.csv")] == [
        (11.48, "OS", datetime.date(2021, 3, 4)),
        (5.7, "OD", datetime.date(2020, 1, 1)),
    ]


def test_spacing_inside_functional_groups(tmp_path):
    measures, group = pydicom.Dataset(), pydicom.Dataset()
    measures.PixelSpacing, group.PixelMeasuresSequence = [0.0057] * 2, [measures]
    assert single_row({"ir": write_dicom(tmp_path / "a", SharedFunctionalGroupsSequence=[group])}).um_per_px == 5.7


@pytest.mark.parametrize("spacing", [None, [1, 1], [0.01, 0.01], [0, 0]])
def test_placeholders_are_not_scales(tmp_path, spacing):
    row = single_row({"ir": write_dicom(tmp_path / "a.dcm", PixelSpacing=spacing)})
    assert load_acquisition(row).um_per_px is None


def test_unequal_sides_give_the_right_area_or_are_refused(tmp_path):
    row = single_row({"ir": write_dicom(tmp_path / "a.dcm", PixelSpacing=[0.0114, 0.0115])})
    assert row.um_per_px**2 == pytest.approx(11.4 * 11.5)
    with pytest.raises(InputError, match=r"a\.dcm, its pixels are not square"):
        load_acquisition(single_row({"ir": write_dicom(tmp_path / "a.dcm", PixelSpacing=[0.0039, 0.0115])}))


@pytest.mark.parametrize(
    ("side", "unit", "um_per_px"),
    [(0.0115, "mm", 11.5), (0.0115, "unknown", 11.5), (5.7, "micron", 5.7), (1, "mm", None), (1, "micron", None)],
)
def test_nifti_spacing(tmp_path, side, unit, um_per_px):
    image = nibabel.Nifti1Image(GREY.T, np.diag([side, side, 1, 1]))
    image.header.set_xyzt_units(unit)
    image.to_filename(tmp_path / "a.nii.gz")
    acquisition = load_acquisition(single_row({"ir": tmp_path / "a.nii.gz"}))
    assert (acquisition.row.id, acquisition.shape, acquisition.um_per_px) == ("a", GREY.shape, um_per_px)
