"""What a manifest's columns mean, however their names are spelt."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from monai_retina.files.formats import is_image_name
from monai_retina.files.names import is_mask_name, names_annotation
from monai_retina.files.tables import Sheet, column_key
from monai_retina.modalities import MODALITIES

FILE_COLUMNS = ("label", "roi", "landmarks", "gradable_map")
SETTING_COLUMNS = (
    *("id", "subject", "eye", "date", *FILE_COLUMNS, "label_on", "origin", "aligned", "exif_view"),
    *("um_per_px", "px_per_degree", "axial_length_mm", "fovea_x", "fovea_y", "classes", "modality_facts"),
    *("doubt", "fovea_source", "eye_by_disc", "label_source", "ungradable_reason"),
)

# Other names with one clear meaning. Each counts only where the proper column is absent.
_SYNONYMS = {
    "subject": "subject_id patient patient_id participant participant_id",
    "eye": "laterality",
    "date": "visit_date exam_date acquisition_date scan_date",
    "split": "split_det split_detector split_detection",
    "ir": "infrared nir",
    "af": "faf baf autofluorescence",
    "color": "colour cfp",
    "label": "labels",
    "um_per_px": "um_px um_pixel um_per_pixel microns_per_pixel micron_per_pixel microns_per_px scale_um_px",
    "px_per_degree": "pixels_per_degree px_per_deg pixels_per_deg px_deg ppd",
    "axial_length_mm": "axial_length axial",
}
# Names that may stand for a column, but leave its unit or role open.
_LOOKALIKES = {
    "um_per_px": "spacing resolution px_per_um px_per_mm",
    "label": "mask masks coords coordinates annotation annotations segmentation ground_truth",
    "fovea_x": "fovea",
}
_FILE_WORD = re.compile(r"(image|img)?(file|filename|filepath|path)?$")
_SCALE_START = re.compile(r"scale|pixel(size|spacing)|(um|mm|microns?)(per)?(px|pixel)")


def _squeeze(name: str) -> str:
    return column_key(name).replace("_", "")


def _by_spelling(words: dict[str, str]) -> dict[str, str]:
    return {_squeeze(word): name for name, spellings in words.items() for word in spellings.split()}


_PROPER = {_squeeze(name): name for name in (*SETTING_COLUMNS, *MODALITIES)}
_SYNONYM_OF = _by_spelling(_SYNONYMS)
_LOOKS_LIKE = _by_spelling(_LOOKALIKES)


def _synonym(name: str) -> str | None:
    """The column that another name for it stands for, as "patient" and "AF image" do."""
    key = _FILE_WORD.sub("", _squeeze(name))
    return key if key in (*MODALITIES, *FILE_COLUMNS) else _SYNONYM_OF.get(key)


def proper_name(cell: str) -> str:
    """Our name for a column, or the user's own if it is none of ours."""
    return _PROPER.get(_squeeze(cell)) or _synonym(cell) or cell


def rate_header(cells: list[str], modalities: Sequence[str]) -> int:
    """How many of a row's cells are names of manifest columns."""
    known = {*_PROPER, *map(_squeeze, modalities)}
    return len({cell for cell in cells if _squeeze(cell) in known or _synonym(cell)})


def modality_name(text: str, modalities: Sequence[str]) -> str | None:
    """Which of `modalities` a cell names."""
    spellings = (_squeeze(text), _synonym(text))
    return next((name for name in modalities if _squeeze(name) in spellings), None)


def column_names(table: Sheet, modalities: Sequence[str]) -> list[str]:
    """The header with our columns under their proper names, and the user's own as they were typed."""
    proper = _PROPER | {_squeeze(name): name for name in modalities}
    names = [proper.get(_squeeze(cell), cell) for cell in table.first.cells]
    for index, name in enumerate(names):
        meant = _synonym(name)
        if meant and meant not in names and name not in modalities:
            names[index] = meant
    for name in filter(None, names):
        if names.count(name) > 1:
            raise table.error(table.first, f"there are two `{name}` columns. Rename or delete one.")
        if name not in proper.values() and (meant := _near_miss(name, names)):
            raise table.error(
                table.first,
                f"the column `{name}` looks like `{meant}` but would not be used as it. "
                f"Rename it `{meant}` (minding the unit), or `note_{name}` if it is something else.",
            )
    return names


def _near_miss(name: str, present: list[str]) -> str | None:
    """The absent column that `name` seems to be meant for."""
    absent = {key: column for key, column in _PROPER.items() if column not in present}
    # `class` or `double` is far likelier to be the user's own column.
    for key in ("classes", "doubt", "labelsource", "ungradablereason"):
        absent.pop(key, None)
    if _squeeze(name) == "scalesource":  # From one of our own tables.
        return None
    if "px_per_degree" in present:
        absent.pop("umperpx", None)
    key = _squeeze(name)
    lookalike = "um_per_px" if _SCALE_START.match(key) else _LOOKS_LIKE.get(_FILE_WORD.sub("", key))
    if lookalike in absent.values():
        return lookalike
    if len(key) < 4 or column_key(name).rpartition("_")[0] in present:  # `label_2` beside `label` is no slip.
        return None
    close = difflib.get_close_matches(key, [other for other in absent if abs(len(other) - len(key)) < 2], 1, 0.8)
    return absent[close[0]] if close else None


def image_columns(table: Sheet, names: list[str], modalities: Sequence[str]) -> list[str]:
    """The columns of images, in the order that decides a row's first modality."""

    def holds_images(index: int) -> bool:
        cells = [line.cells[index].replace("\\", "/") for line in table.rest if index < len(line.cells)]
        # A second grader's masks are no modality.
        if names_annotation(names[index]) or all(map(_is_mask_path, filter(None, cells))):
            return False
        # A column that only notes the names of files kept elsewhere is the user's own.
        return any(is_image_name(cell) and (table.path.parent / cell).is_file() for cell in cells if len(cell) < 255)

    return in_modality_order(
        name
        for index, name in enumerate(names)
        if name not in ("", *SETTING_COLUMNS) and (name in (*MODALITIES, *modalities) or holds_images(index))
    )


def _is_mask_path(cell: str) -> bool:
    path = PurePosixPath(cell)
    return is_mask_name(path.name) or is_mask_name(path.parent.name)


def in_modality_order(modalities: Iterable[str]) -> list[str]:
    """Our modalities in their fixed order, then the others as they came."""
    places = {name: place for place, name in enumerate(MODALITIES)}
    return sorted(modalities, key=lambda name: places.get(name, len(places)))
