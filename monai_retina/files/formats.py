"""Decoding each image format to its stored values, with sizes checked before any pixel is read."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.tables import unreadable

MAX_PIXELS = 400_000_000
PICTURE_SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg", ".gif")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *NIFTI_SUFFIXES, ".dcm", ".dicom")

_LOSSLESS_JPEG = ("1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70")


class Pixels(NamedTuple):
    """A decoded image, as a viewer shows it.

    Attributes:
        values: (H, W), or (H, W, C) for grey + alpha, RGB or RGBA, in the file's own number type.
        inverted: Whether the file shows its stored 0 as white, so that its values and its look disagree.
        indices: What the file stores, if it shows that through a palette.
    """

    values: np.ndarray
    inverted: bool = False
    indices: np.ndarray | None = None


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def image_stem(path: Path) -> str:
    """The file's name without its image suffix, which may be double (.nii.gz) or absent (DICOM)."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]


def image_format(path: Path) -> str:
    """The format that a file's first bytes announce, whatever its name. Empty if we read no such format."""
    try:
        with path.open("rb") as file:
            head = file.read(132)
    except OSError as error:
        raise unreadable(path, error) from error
    if head[128:] == b"DICM":
        return "DICOM"
    if path.name.lower().endswith(NIFTI_SUFFIXES):
        return "NIfTI"
    signatures = {b"II": "TIFF", b"MM": "TIFF", b"\x89P": "PNG", b"BM": "BMP", b"\xff\xd8": "JPEG", b"GI": "GIF"}
    return signatures.get(head[:2], "")


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """Turn a decoder's complaint about a damaged file, which may be any exception, into one message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} could not be read as {kind}; it may be truncated or damaged ({error}). Copy or export it again."
        ) from error


def decode(path: Path) -> Pixels:
    kind = image_format(path)
    if not kind:
        raise InputError(f"{path} is empty or not a TIFF, PNG, BMP, JPEG, GIF, NIfTI or DICOM image. Export it as one.")
    with decoding(path, kind):
        if kind == "TIFF":
            return _decode_tiff(path)
        if kind == "NIfTI":
            return _decode_nifti(path)
        return _decode_dicom(path) if kind == "DICOM" else _decode_picture(path, kind)


def check_size(path: Path | str, height: int, width: int, *, frames: int) -> None:
    if frames > 1:
        raise InputError(f"{path} is a stack of {frames} images. Save the one that you mean as a file of its own.")
    if not height * width:
        raise InputError(f"{path} holds no pixels. Export it again.")
    if height * width > MAX_PIXELS:
        raise InputError(
            f"{path} is {width} × {height} pixels; the limit is {MAX_PIXELS // 10**6} megapixels. Cut it into parts."
        )


def _decode_picture(path: Path, kind: str) -> Pixels:
    # Image.open has a lower limit on pixels than ours, which could be lifted only for the whole process.
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.GifImagePlugin import GifImageFile
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    readers: dict[str, Any] = {"PNG": PngImageFile, "BMP": BmpImageFile, "JPEG": JpegImageFile, "GIF": GifImageFile}
    with readers[kind](path) as image:
        check_size(path, image.height, image.width, frames=getattr(image, "n_frames", 1))
        if kind == "PNG" and image.mode in ("RGB", "RGBA") and "16" in str(image.tile[0].args):
            import imagecodecs

            return Pixels(imagecodecs.png_decode(path.read_bytes()))  # Pillow would keep only 8 bits.
        if image.mode == "P":
            image.apply_transparency()
            mode = image.palette.mode if image.palette and image.palette.mode == "RGBA" else "RGB"
            return _through_palette(np.asarray(image), np.reshape(image.getpalette(mode) or [], (-1, len(mode))))
        return Pixels(np.asarray(image.convert("RGB") if image.mode == "CMYK" else image))


def _decode_tiff(path: Path) -> Pixels:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        full_pages = sum(not other.aspage().is_reduced for other in tiff.pages)
        # ImageJ may store a whole stack behind a single page.
        frames = max(full_pages, page.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))
        check_size(path, page.imagelength, page.imagewidth, frames=frames)
        ends = [offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
        if max(ends) > tiff.filehandle.size:
            raise EOFError("the file ends before its pixels do")
        shown_as = tifffile.PHOTOMETRIC(page.photometric).name
        is_rgb = shown_as == "RGB" or (shown_as == "YCBCR" and page.compression == tifffile.COMPRESSION.JPEG)
        if page.samplesperpixel > 4 or not (is_rgb or shown_as in ("MINISBLACK", "MINISWHITE", "PALETTE")):
            raise InputError(f"{path} has {page.samplesperpixel} channels of type {shown_as}. Save it as grey or RGB.")
        values = page.asarray()
        if page.axes.startswith("S"):
            values = np.moveaxis(values, 0, -1)
        if values.ndim == 3 and not {1, 2} & set(page.extrasamples):  # 1 and 2 are the two kinds of alpha.
            check_size(path, *values.shape[:2], frames=1 if is_rgb else values.shape[2])
            values = values[..., :3]
        if shown_as == "PALETTE" and page.colormap is not None:
            colours = page.colormap.T
            return _through_palette(values, colours >> 8 if colours.max() > 255 else colours)
        return _inverted(values, page.bitspersample) if shown_as == "MINISWHITE" else Pixels(values)


def _through_palette(indices: np.ndarray, palette: np.ndarray) -> Pixels:
    """Look up (N, 3) or (N, 4) 8-bit colours. A palette that was never filled in leaves the indices as they are."""
    if not palette.any():
        return Pixels(indices)
    is_grey = palette.shape[1] == 3 and (palette == palette[:, :1]).all()
    colours = (palette[:, 0] if is_grey else palette).astype(np.uint8)
    is_imagej_inverting = np.array_equal(colours, np.arange(255, -1, -1))
    indices = indices.astype(np.uint8) if indices.dtype == bool else indices
    return Pixels(colours[indices], is_imagej_inverting, indices)


def _inverted(values: np.ndarray, bits: int) -> Pixels:
    if values.dtype == bool:
        return Pixels(~values, inverted=True)
    return Pixels((2**bits - 1 if values.dtype.kind == "u" else values.max()) - values, inverted=True)


def _decode_nifti(path: Path) -> Pixels:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    sizes = [size for size in image.shape if size != 1]
    width, height, *others = sizes if len(sizes) >= 2 else image.shape
    check_size(path, height, width, frames=math.prod(others))
    values = np.asarray(image.dataobj).reshape(width, height).T  # NIfTI's first axis is x.
    return Pixels(np.dstack([values[name] for name in values.dtype.names]) if values.dtype.names else values)


def _decode_dicom(path: Path) -> Pixels:
    import pydicom

    dataset = pydicom.dcmread(path, defer_size="1 MB")
    check_size(path, dataset.Rows, dataset.Columns, frames=int(dataset.get("NumberOfFrames") or 1))
    lossless = dataset.file_meta.TransferSyntaxUID in _LOSSLESS_JPEG
    values = _decode_lossless_jpeg(dataset) if lossless else dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return Pixels(pydicom.pixels.apply_color_lut(values, dataset))
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    return _inverted(values, dataset.BitsStored) if inverted else Pixels(values)


def _decode_lossless_jpeg(dataset: Any) -> np.ndarray:
    """Decode with libjpeg-turbo. Of pydicom's own two decoders, one is GPL and GDCM can abort the process."""
    import imagecodecs
    from pydicom.encaps import get_frame
    from pydicom.pixels import convert_color_space

    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if b"\xff\xd9" not in frame[-8:]:
        raise EOFError("the JPEG stream has no end")
    colour = dataset.SamplesPerPixel == 3
    shape = (dataset.Rows, dataset.Columns, 3) if colour else (dataset.Rows, dataset.Columns)
    space = "RGB" if colour else None  # The same space in and out, so that the samples come back as stored.
    values = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space).reshape(shape)
    if dataset.PixelRepresentation:
        spare_bits = 8 * values.itemsize - dataset.BitsStored
        return (values << spare_bits).view(f"i{values.itemsize}") >> spare_bits
    if dataset.PhotometricInterpretation.startswith("YBR"):
        return convert_color_space(values, "YBR_FULL", "RGB")
    return values
