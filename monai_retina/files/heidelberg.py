"""The fundus image of a Heidelberg `.vol` file, by eyepy's description of the format.

Only the fields named here are parsed, so the patient's cannot reach a result or even an error. The B-scans are not
read, so their pattern and their number do not matter.
"""

import datetime
import math
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from monai_retina.files.decoded import Pixels, Recorded, check_size

_FIELDS = ("size_x_slo", "size_y_slo", "scale_x_slo", "scale_y_slo", "scan_position")
_DATE_FIELDS = ("exam_time", "visit_date")


def decode_vol(path: Path) -> Pixels:
    with path.open("rb") as file:
        header = _header(file)
        height, width = header["size_y_slo"], header["size_x_slo"]
        check_size(path, height, width, frames=1)
        values = np.fromfile(file, np.uint8, height * width)
    if values.size < height * width:
        raise EOFError("the file ends before its fundus image does")
    return Pixels(values.reshape(height, width))


def read_vol_header(path: Path) -> Recorded:
    with path.open("rb") as file:
        header = _header(file)
    spacing_um = 1e3 * header["scale_x_slo"], 1e3 * header["scale_y_slo"]
    dates = [datetime.datetime.fromisoformat(header[name]).date() for name in _DATE_FIELDS if name in header]
    return Recorded(
        spacing_um=spacing_um if all(0 < side < math.inf for side in spacing_um) else None,
        eye=header["scan_position"] if header["scan_position"] in ("OD", "OS") else "",
        date=next((date for date in dates if date.year > 1900), None),  # A blanked date is in 1601 or 1899.
        source="vol",
    )


def _header(file: BinaryIO) -> dict[str, Any]:
    """Parse the fields that we use, and leave the file at the start of the fundus image."""
    from eyepy.io.he.vol_reader import vol_format

    header = {}
    for field in vol_format.subcons:
        if field.name == "localizer":
            break
        content = file.read(field.sizeof())
        if field.name in _FIELDS:
            header[field.name] = field.parse(content)
        elif field.name in _DATE_FIELDS:
            with suppress(OverflowError, ValueError):  # An anonymiser may fill a date with any bytes.
                header[field.name] = field.parse(content)
    return header
