"""What a DICOM or NIfTI header records about an acquisition."""

import datetime
import math
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from monai_retina.errors import InputError
from monai_retina.files.cells import parse_date
from monai_retina.files.formats import PICTURE_SUFFIXES, decoding, image_format

# Converters write these when they know no better: 1 is the default everywhere, and 0.01 is oct-converter's.
_DICOM_PLACEHOLDERS_MM = (1.0, 0.01)
_UM_PER_NIFTI_UNIT = {"meter": 1e6, "mm": 1e3, "micron": 1.0, "unknown": 1e3}
_DATE_TAGS = ("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "SeriesDate", "StudyDate")


class Recorded(NamedTuple):
    """A header's facts. `spacing_um` holds a pixel's two sides."""

    spacing_um: tuple[float, float] | None = None
    eye: str = ""
    date: datetime.date | None = None


def read_recorded(path: Path) -> Recorded:
    """Read the header alone. A picture format records nothing that can be trusted: its dpi describes a print."""
    kind = "" if path.suffix.lower() in PICTURE_SUFFIXES else image_format(path)
    with decoding(path, kind):
        if kind == "DICOM":
            return _from_dicom(path)
        return _from_nifti(path) if kind == "NIfTI" else Recorded()


def _from_dicom(path: Path) -> Recorded:
    import pydicom

    dataset = pydicom.dcmread(path, stop_before_pixels=True)
    # Multi-frame types keep the spacing inside their functional groups.
    groups = [*dataset.get("SharedFunctionalGroupsSequence", []), *dataset.get("PerFrameFunctionalGroupsSequence", [])]
    holders = [dataset, *(item for group in groups for item in group.get("PixelMeasuresSequence", []))]
    sides = next((holder["PixelSpacing"] for holder in holders if holder.get("PixelSpacing")), None)
    spacing_mm = [float(side) for side in sides.value] if sides and sides.VM == 2 else []
    laterality = dataset.get("ImageLaterality") or dataset.get("Laterality")
    return Recorded(
        spacing_um=_real_spacing(spacing_mm, 1e3, placeholders=_DICOM_PLACEHOLDERS_MM),
        eye={"R": "OD", "L": "OS"}.get(str(laterality), ""),
        date=_dicom_date(dataset),
    )


def _dicom_date(dataset: Any) -> datetime.date | None:
    for tag in _DATE_TAGS:
        with suppress(InputError):
            date = parse_date(str(dataset.get(tag, ""))[:8])
            if date.year > 1900:  # Anonymisers write 1900-01-01.
                return date
    return None


def _from_nifti(path: Path) -> Recorded:
    import nibabel

    image: Any = nibabel.load(path)
    header = image.header
    sides = [
        float(str(side)) for side, size in zip(header.get_zooms(), header.get_data_shape(), strict=True) if size > 1
    ]
    return Recorded(_real_spacing(sides, _UM_PER_NIFTI_UNIT[header.get_xyzt_units()[0]], placeholders=(1.0,)))


def _real_spacing(
    sides: list[float], um_per_unit: float, placeholders: tuple[float, ...]
) -> tuple[float, float] | None:
    if len(sides) != 2 or not all(0 < side < math.inf for side in sides):
        return None
    if sides[0] == sides[1] and sides[0] in placeholders:
        return None
    return sides[0] * um_per_unit, sides[1] * um_per_unit
