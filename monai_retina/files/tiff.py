"""TIFF files, which may hold thumbnails beside their picture."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.decoded import Pixels, check_size, even_bit_depth, exif_frame, through_palette, white_is_zero

# tifffile logs what it passes over, such as a bad pointer. Without a handler, Python would print that.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def decode_tiff(path: Path) -> Pixels:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = _picture_page(path, tiff)
        ends = [offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
        if max(ends) > tiff.filehandle.size:
            raise EOFError("the file ends before its pixels do")
        orientation = page.tags.valueof("Orientation", tiff.pages.first.tags.valueof("Orientation"))
        return _pixels(path, page)._replace(frame=exif_frame(orientation))


def _picture_page(path: Path, tiff: Any) -> Any:
    """The one page that is no thumbnail."""
    import tifffile

    pages = [tiff.pages.first]
    # Canon's AOSLO ends its only page with a pointer into the pixels.
    with suppress(tifffile.TiffFileError):
        pages += (page.aspage() for page in tiff.pages.first.pages or ())
        for page in tiff.pages:
            if page.offset != pages[0].offset and page.aspage().dataoffsets:
                pages.append(page.aspage())
    full = [page for page in pages if not page.is_reduced]
    if not full:
        raise InputError(f"{path} holds only a thumbnail, whose scale is not the picture's. Export it at full size.")
    largest = max(full, key=lambda page: page.imagelength * page.imagewidth)
    pictures = sum(not _is_thumbnail(page, largest) for page in full)
    # ImageJ may store a whole stack behind a single page.
    frames = max(pictures, largest.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))
    check_size(path, largest.imagelength, largest.imagewidth, frames=frames)
    return largest


def _is_thumbnail(page: Any, picture: Any) -> bool:
    """Not every writer marks one. It has the picture's proportions at no more than half its size."""
    zoom = page.imagewidth / max(picture.imagewidth, 1)
    return bool(zoom <= 0.51 and abs(page.imagelength - zoom * picture.imagelength) <= 2)


def _pixels(path: Path, page: Any) -> Pixels:
    import tifffile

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
        return through_palette(values, colours >> 8 if colours.max() > 255 else colours)
    if shown_as == "MINISWHITE":  # Inverted over all 16 bits, 12-bit data would be all but white.
        depth = even_bit_depth(values.max()) if values.dtype.kind == "u" else page.bitspersample
        return white_is_zero(values, min(page.bitspersample, depth))
    return Pixels(values)
