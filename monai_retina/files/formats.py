"""Which format an image file has, and the way to its reader. Each checks sizes before it reads a pixel."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monai_retina.errors import InputError, is_out_of_memory
from monai_retina.files.decoded import Pixels, Recorded, turned
from monai_retina.files.dicom import decode_dicom, read_dicom_header
from monai_retina.files.heidelberg import decode_vol, read_vol_header
from monai_retina.files.nifti import decode_nifti, read_nifti_header
from monai_retina.files.pictures import decode_picture
from monai_retina.files.tables import unreadable
from monai_retina.files.tiff import decode_tiff

PICTURE_SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg", ".gif")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
VOL_SUFFIX = ".vol"
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *NIFTI_SUFFIXES, ".dcm", ".dicom", VOL_SUFFIX)

_VOL = "Heidelberg .vol"
_DECODERS = {"TIFF": decode_tiff, "NIfTI": decode_nifti, "DICOM": decode_dicom, _VOL: decode_vol}
_HEADER_READERS = {"NIfTI": read_nifti_header, "DICOM": read_dicom_header, _VOL: read_vol_header}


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
    if head.startswith((b"HSF-OCT", b"ep-v")):  # HEYEX writes the first, and eyepy the second.
        return _VOL
    if path.name.lower().endswith(NIFTI_SUFFIXES):
        return "NIfTI"
    signatures = {b"II": "TIFF", b"MM": "TIFF", b"\x89P": "PNG", b"BM": "BMP", b"\xff\xd8": "JPEG", b"GI": "GIF"}
    return signatures.get(head[:2], "")


@contextmanager
def _decoding(path: Path, kind: str) -> Iterator[None]:
    """Turn a decoder's complaint about a damaged file, which may be any exception, into one message."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise InputError(f"There is not enough memory to read {path}. Free some, or cut it into parts.") from error
        raise InputError(
            f"{path} could not be read as {kind}; it may be truncated or damaged ({error}). Copy or export it again."
        ) from error


def decode(path: Path, *, upright: bool = True) -> Pixels:
    """Decode an image. With `upright` it is turned as its EXIF or TIFF orientation tells viewers to."""
    kind = image_format(path)
    if not kind:
        raise InputError(
            f"{path} is empty or not a TIFF, PNG, BMP, JPEG, GIF, NIfTI, DICOM or {_VOL} image. Export it as one."
        )
    with _decoding(path, kind):
        pixels = _DECODERS[kind](path) if kind in _DECODERS else decode_picture(path, kind)
        turn = pixels.frame.turn
        if turn == 1 or not upright:
            return pixels
        indices = None if pixels.indices is None else turned(pixels.indices, turn)
        return pixels._replace(values=turned(pixels.values, turn), indices=indices)


def read_recorded(path: Path) -> Recorded:
    """Read the header alone. A picture format records nothing that can be trusted: its dpi describes a print."""
    kind = "" if path.suffix.lower() in PICTURE_SUFFIXES else image_format(path)
    with _decoding(path, kind):
        return _HEADER_READERS[kind](path) if kind in _HEADER_READERS else Recorded()
