"""DICOM files of one frame."""

import datetime
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.dates import parse_date
from monai_retina.files.decoded import Pixels, Recorded, check_size, white_is_zero
from monai_retina.files.scale import real_spacing

# Converters write these when they know no better: 1 is the default everywhere, and 0.01 is oct-converter's.
_PLACEHOLDERS_MM = (1.0, 0.01)
# A converter fills the content's and the series' date with the day on which it ran.
_DATE_TAGS = ("AcquisitionDateTime", "AcquisitionDate", "StudyDate")
_ONE_SAMPLE = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")


def decode_dicom(path: Path) -> Pixels:
    import pydicom

    dataset = pydicom.dcmread(path, defer_size="1 MB")
    if "Rows" not in dataset:
        raise InputError(f"{path} is DICOM without an image: a report, an index or a truncated file. Name the image.")
    check_size(path, dataset.Rows, dataset.Columns, frames=int(dataset.get("NumberOfFrames") or 1))
    shown_as = dataset.PhotometricInterpretation
    shape = (dataset.Rows, dataset.Columns) if shown_as in _ONE_SAMPLE else (dataset.Rows, dataset.Columns, 3)
    if dataset.SamplesPerPixel != (1 if shown_as in _ONE_SAMPLE else 3):
        raise InputError(
            f"{path} contradicts itself: it declares {shown_as} with {dataset.SamplesPerPixel} samples per pixel. "
            "Export it again, or as PNG."
        )
    values = _stored_values(path, dataset)
    if values.shape != shape:
        raise InputError(
            f"{path} contradicts itself: its header gives the shape {shape}, but its pixels have {values.shape}. "
            "Export it again, or as PNG."
        )
    if shown_as == "PALETTE COLOR":
        return Pixels(pydicom.pixels.apply_color_lut(values, dataset), indices=values)
    if values.ndim == 2:
        values = _rescaled(values, dataset)
    return white_is_zero(values, dataset.BitsStored) if shown_as == "MONOCHROME1" else Pixels(values)


def _stored_values(path: Path, dataset: Any) -> np.ndarray:
    """Grey values, palette indices or RGB."""
    from pydicom import uid

    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in (*uid.UncompressedTransferSyntaxes, uid.RLELossless, uid.JPEGBaseline8Bit):
        return np.asarray(dataset.pixel_array)
    if syntax not in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        raise InputError(f"{path} is compressed as {syntax.name}, which is not read. Export it uncompressed.")
    values = _decompressed(dataset, syntax)
    if dataset.PixelRepresentation and values.dtype.kind == "u":
        spare_bits = 8 * values.itemsize - dataset.BitsStored
        return (values << spare_bits).view(f"i{values.itemsize}") >> spare_bits
    return values


def _decompressed(dataset: Any, syntax: Any) -> np.ndarray:
    """Decode with imagecodecs. Of pydicom's own decoders for these, one is GPL and GDCM can abort the process."""
    import imagecodecs
    from pydicom import uid
    from pydicom.encaps import get_frame
    from pydicom.pixels import convert_color_space

    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if b"\xff\xd9" not in frame[-8:]:
        raise EOFError("the JPEG stream has no end")
    colour = dataset.SamplesPerPixel == 3
    is_ybr = dataset.PhotometricInterpretation.startswith("YBR_FULL")  # JPEG 2000 undoes YBR_RCT and YBR_ICT itself.
    if syntax in uid.JPEG2000TransferSyntaxes:
        values = imagecodecs.jpeg2k_decode(frame)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame)
    elif syntax == uid.JPEGExtended12Bit and is_ybr:
        return imagecodecs.jpeg8_decode(frame, colorspace="YCBCR", outcolorspace="RGB")
    else:
        space = "RGB" if colour else None  # The same space in and out, so that the samples come back as stored.
        values = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    if colour and values.shape == (3, dataset.Rows, dataset.Columns):
        values = np.moveaxis(values, 0, -1)
    return convert_color_space(values, "YBR_FULL", "RGB") if is_ybr and values.ndim == 3 else values


def _rescaled(values: np.ndarray, dataset: Any) -> np.ndarray:
    from pydicom.pixels import apply_modality_lut

    if dataset.get("ModalityLUTSequence"):
        return np.asarray(apply_modality_lut(values, dataset))
    slope, intercept = (
        _find(dataset, tag, "PixelValueTransformationSequence") for tag in ("RescaleSlope", "RescaleIntercept")
    )
    slope, intercept = float(slope or 1), float(intercept or 0)
    return values if (slope, intercept) == (1, 0) else values * slope + intercept


def _find(dataset: Any, tag: str, sequence: str) -> Any:
    """A tag's value. Multi-frame types keep it in a sequence inside their functional groups."""
    groups = [*dataset.get("SharedFunctionalGroupsSequence", []), *dataset.get("PerFrameFunctionalGroupsSequence", [])]
    holders = [dataset, *(item for group in groups for item in group.get(sequence, []))]
    return next((holder.get(tag) for holder in holders if holder.get(tag)), None)


def read_dicom_header(path: Path) -> Recorded:
    import pydicom

    dataset = pydicom.dcmread(path, stop_before_pixels=True)
    sides = _find(dataset, "PixelSpacing", "PixelMeasuresSequence")
    spacing_mm = [float(side) for side in sides] if isinstance(sides, pydicom.multival.MultiValue) else []
    laterality = dataset.get("ImageLaterality") or dataset.get("Laterality")
    return Recorded(
        spacing_um=real_spacing(spacing_mm, 1e3, placeholders=_PLACEHOLDERS_MM),
        eye={"R": "OD", "L": "OS"}.get(str(laterality), ""),
        date=_date(dataset),
        source="dicom",
    )


def _date(dataset: Any) -> datetime.date | None:
    for tag in _DATE_TAGS:
        with suppress(InputError):
            date = parse_date(str(dataset.get(tag, ""))[:8])
            if date.year > 1900:  # Anonymisers write 1900-01-01.
                return date
    return None
