"""PNG, BMP, JPEG and GIF files."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from monai_retina.files.decoded import Frame, Pixels, check_size, exif_frame, through_palette

_ORIENTATION_TAG = 274


def decode_picture(path: Path, kind: str) -> Pixels:
    # Image.open has a lower limit on pixels than ours, which could be lifted only for the whole process.
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.GifImagePlugin import GifImageFile
    from PIL.JpegImagePlugin import JpegImageFile
    from PIL.PngImagePlugin import PngImageFile

    readers: dict[str, Any] = {"PNG": PngImageFile, "BMP": BmpImageFile, "JPEG": JpegImageFile, "GIF": GifImageFile}
    with readers[kind](path) as image:
        check_size(path, image.height, image.width, frames=getattr(image, "n_frames", 1))
        return _pixels(path, image)._replace(frame=_frame(image))


def _pixels(path: Path, image: Any) -> Pixels:
    if image.mode == "P":
        image.apply_transparency()
        mode = image.palette.mode if image.palette and image.palette.mode == "RGBA" else "RGB"
        return through_palette(np.asarray(image), np.reshape(image.getpalette(mode) or [], (-1, len(mode))))
    has_clear_colour = "transparency" in image.info
    if image.format == "PNG":
        is_deep_colour = image.mode in ("RGB", "RGBA") and "16" in str(image.tile[0].args)
        if is_deep_colour or has_clear_colour:  # Pillow would keep only 8 bits, and no alpha.
            import imagecodecs

            return Pixels(imagecodecs.png_decode(path.read_bytes()))
    if has_clear_colour:
        return Pixels(np.asarray(image.convert("RGBA")))
    return Pixels(np.asarray(image.convert("RGB") if image.mode == "CMYK" else image))


def _frame(image: Any) -> Frame:
    try:
        return exif_frame(image.getexif().get(_ORIENTATION_TAG))
    except (SyntaxError, ValueError, struct.error):  # Viewers pass over damaged EXIF too.
        return Frame()
