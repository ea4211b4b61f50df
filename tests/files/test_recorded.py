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
from monai_retina.files.row import with_recorded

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
    row = single_row({"ir": tmp_path / "a.nii.gz"})
    assert (row.id, row.um_per_px, row.scale_source) == ("a", um_per_px, "nifti" if um_per_px else "")


@pytest.mark.parametrize("side_mm", [25.4 / 72, 25.4 / 96, 0.0847, 1000 / 11811, 25.4 / 600, 25.4 / 1200, 1 / 300])
def test_a_print_dpi_is_no_scale(tmp_path, side_mm):
    nibabel.Nifti1Image(GREY.T, np.diag([side_mm, side_mm, 1, 1])).to_filename(tmp_path / "a.nii")
    write_dicom(tmp_path / "a.dcm", PixelSpacing=[f"{side_mm:.9f}"] * 2)
    for name in ("a.nii", "a.dcm"):
        row = single_row({"ir": tmp_path / name})
        assert (row.um_per_px, row.problems) == (None, ())


def test_a_typed_scale_beats_the_files_with_a_flag(tmp_path):
    write_dicom(tmp_path / "a.dcm", PixelSpacing=[0.011483] * 2)
    rows = [single_row({"ir": tmp_path / "a.dcm"}, scale) for scale in (None, 11.483, 11.5, 12)]
    assert [row.scale_source for row in rows] == ["dicom", "dicom", "um_per_px", "um_per_px"]
    assert [len(with_recorded(row).flags) for row in rows] == [0, 0, 0, 1]
    assert rows[3].um_per_px == 12


def test_only_an_acquisition_or_a_study_date_is_the_visit(tmp_path):
    def row(**dates):
        path = write_dicom(tmp_path / "a.dcm", ContentDate="20240308", SeriesDate="20240308", **dates)
        return single_row({"ir": path})

    assert row().date is None
    assert row(StudyDate="20200701").date == datetime.date(2020, 7, 1)
    assert row(StudyDate="20200701", AcquisitionDateTime="20200702101500").date == datetime.date(2020, 7, 2)
    assert "future" in row(StudyDate="21710101").problems[0]


def test_images_of_two_eyes_are_no_row(tmp_path):
    images = {name: write_dicom(tmp_path / name, ImageLaterality=eye) for name, eye in (("ir", "L"), ("af", "R"))}
    assert "different eyes" in single_row(images).problems[0]


SMOOTH = np.add.outer(np.arange(30), np.arange(50)).astype(np.uint8) * 3
COLOUR = np.dstack([SMOOTH, 255 - SMOOTH, SMOOTH // 2])
DEEP, DEEP_COLOUR = SMOOTH * np.uint16(16), COLOUR * np.uint16(257)


def jpeg2k(values, **options):
    return imagecodecs.jpeg2k_encode(values, codecformat="j2k", **options)


@pytest.mark.parametrize(
    ("syntax", "values", "shown_as", "bits", "encode"),
    [
        ("JPEGLSLossless", DEEP, "MONOCHROME2", 12, imagecodecs.jpegls_encode),
        ("JPEGLSNearLossless", COLOUR, "RGB", 8, lambda values: imagecodecs.jpegls_encode(values, level=1)),
        ("JPEGExtended12Bit", DEEP, "MONOCHROME2", 12, lambda v: imagecodecs.jpeg8_encode(v, 98, bitspersample=12)),
        ("JPEGExtended12Bit", COLOUR, "YBR_FULL_422", 8, lambda values: imagecodecs.jpeg8_encode(values, 98)),
        ("JPEGBaseline8Bit", COLOUR, "YBR_FULL_422", 8, lambda values: imagecodecs.jpeg8_encode(values, 98)),
        ("JPEG2000Lossless", DEEP, "MONOCHROME2", 12, lambda values: jpeg2k(values, bitspersample=12)),
        ("JPEG2000Lossless", COLOUR, "YBR_RCT", 8, jpeg2k),
        ("JPEG2000Lossless", COLOUR, "RGB", 8, lambda values: jpeg2k(values, mct=False)),
        ("JPEG2000Lossless", DEEP_COLOUR, "YBR_RCT", 16, jpeg2k),
        ("JPEG2000", COLOUR, "YBR_ICT", 8, lambda values: jpeg2k(values, reversible=False)),
        ("HTJ2KLossless", SMOOTH, "MONOCHROME2", 8, imagecodecs.htj2k_encode),
    ],
)
def test_compressed_dicom(tmp_path, syntax, values, shown_as, bits, encode):
    dataset = pydicom.dcmread(
        write_dicom(tmp_path / "a.dcm", values, bits=bits, shown_as="RGB" if values.ndim == 3 else shown_as)
    )
    dataset.PhotometricInterpretation, dataset.PixelData = shown_as, encapsulate([encode(values)])
    dataset.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    dataset.save_as(tmp_path / "a.dcm")
    assert np.abs(read_image(tmp_path / "a.dcm", color=values.ndim == 3) - values / (2**bits - 1)).max() < 0.03


@pytest.mark.parametrize("shown_as", ["RGB", "MONOCHROME2"])
def test_colour_declared_with_one_sample_is_refused(tmp_path, shown_as):
    write_dicom(tmp_path / "a.dcm", COLOUR, shown_as="RGB", SamplesPerPixel=1, PhotometricInterpretation=shown_as)
    with pytest.raises(InputError, match="contradicts itself"):
        read_image(tmp_path / "a.dcm")


@pytest.mark.parametrize(("stored", "slope", "intercept"), [(255 - GREY, -1, 255), (GREY + np.uint16(900), 1, -900)])
def test_rescale_is_applied(tmp_path, stored, slope, intercept):
    write_dicom(tmp_path / "a.dcm", stored, bits=8 * stored.itemsize, RescaleSlope=slope, RescaleIntercept=intercept)
    assert np.allclose(read_image(tmp_path / "a.dcm"), GREY / 255)
