"""Turning a folder of images and labels into manifest rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.files.cells import parse_small_number
from monai_retina.files.columns import in_modality_order
from monai_retina.files.formats import image_format, is_image_name
from monai_retina.files.ids import with_ids
from monai_retina.files.names import NamedFile, describe, words_of
from monai_retina.files.points import POINT_SUFFIXES
from monai_retina.files.row import Row
from monai_retina.files.scale import check_scale
from monai_retina.files.tables import column_key, read_table
from monai_retina.modalities import MODALITIES, Modality

_Scales = dict[tuple[str, ...], tuple[str, float]]
"""Each subject's name and µm per pixel, under the words of that name."""


def pair_files(folder: Path, *, modality: str = "") -> tuple[list[Row], dict[Path, str]]:
    """Return a row for each acquisition under `folder`, and the reason for each file that is in none.

    Files belong together when their paths differ only in words for a modality or a kind of file.

    Args:
        modality: What to take an image for when its name and its folders do not say.
    """
    unpaired: dict[Path, str] = {}
    scales: dict[Path, _Scales] = defaultdict(dict)
    groups: dict[tuple[str, ...], list[NamedFile]] = defaultdict(list)
    for path in _candidates(folder):
        if path.suffix.lower() in POINT_SUFFIXES and words_of(path.stem)[:1] in (["scale"], ["scales"]):
            try:
                scales[path.parent] |= _read_scales(path)
            except InputError as error:
                unpaired[path] = str(error)
            continue
        file = describe(path, folder)
        if file.role == "image" and not file.modality:
            file = replace(file, modality=modality)
        if file.role == "image" and file.modality not in (*MODALITIES, modality or None):
            unpaired[path] = f"a {file.modality} image" if file.modality else "no single modality is in its name"
        else:
            groups[file.key].append(file)
    rows = [row for files in groups.values() if (row := _row(files, unpaired))]
    # As if the manifest lay in `folder`, which decides how many folders an id needs.
    rows = [replace(row, manifest=folder / "manifest.csv", line=line) for line, row in enumerate(rows, start=2)]
    return with_ids([_with_scale(row, scales) for row in rows]), dict(sorted(unpaired.items()))


def _candidates(folder: Path) -> Iterator[Path]:
    """Images and tables, but not hidden files or those that macOS and Excel leave about."""
    for path in sorted(folder.rglob("*")):
        if any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts):
            continue
        if path.name in ("manifest.csv", "unpaired.csv") or not path.is_file():
            continue
        is_named = is_image_name(path.name) or path.suffix.lower() in POINT_SUFFIXES
        if is_named or (not path.suffix[1:].isalpha() and image_format(path) == "DICOM"):
            yield path


def _row(files: list[NamedFile], unpaired: dict[Path, str]) -> Row | None:
    """The row for files that share a key. Those that it cannot use go into `unpaired`."""
    by_column: dict[str, list[NamedFile]] = defaultdict(list)
    for file in files:
        by_column[file.modality if file.role == "image" else file.role].append(file)
    chosen = {column: rivals[0] for column, rivals in by_column.items() if len(rivals) == 1}
    images = in_modality_order(column for column, file in chosen.items() if file.role == "image")
    for column, rivals in by_column.items():
        if not images and rivals[0].role != "image":
            unpaired |= {file.path: "no image matches its name" for file in rivals}
        elif len(rivals) > 1:
            unpaired |= {file.path: f"several files could be the same row's `{column}`" for file in rivals}
    if not images:
        return None
    first, label = chosen[images[0]], chosen.get("label")
    is_mask = label is not None and label.path.suffix.lower() not in POINT_SUFFIXES
    if label and first.modality in MODALITIES and is_mask == MODALITIES[first.modality].adaptive:
        unpaired[label.path] = f"{first.modality} images are not labelled by a {'mask' if is_mask else 'table'}"
        del chosen["label"]
    paths = {column: file.path for column, file in chosen.items()}
    return Row(
        id="",
        images={name: paths[name] for name in images},
        subject=first.subject,
        eye=first.eye,
        date=first.date,
        label=paths.get("label"),
        roi=paths.get("roi"),
        landmarks=paths.get("landmarks"),
        label_on=label.modality if label and is_mask and "label" in paths and label.modality in images else "",
    )


def _read_scales(path: Path) -> _Scales:
    """Read a table of subjects and their µm per pixel."""
    table = read_table(path, rate=lambda cells: int(len(cells) == 2))
    scales: _Scales = {}
    for line in (table.first, *table.rest):
        if len(line.cells) != 2:
            raise table.error(line, "a scale file has two columns, the subject and um_per_px.")
        subject, text = line.cells
        if column_key(text) != "um_per_px":
            try:
                entry = subject, parse_small_number(text)
                check_scale(entry[1], "retinal", Modality())
            except InputError as error:
                raise table.error(line, str(error)) from error
            if scales.setdefault(tuple(words_of(subject)), entry) != entry:
                raise table.error(line, f"{subject} has two scales. Keep one.")
    return scales


def _with_scale(row: Row, scales: dict[Path, _Scales]) -> Row:
    """Take the subject and scale that start the image's name from the nearest scale file above it."""
    path = next(iter(row.images.values()))
    words = tuple(words_of(path.name))
    nearest = next((scales[folder] for folder in path.parents if folder in scales), {})
    for length in range(len(words), 0, -1):
        if words[:length] in nearest:
            subject, um_per_px = nearest[words[:length]]
            return replace(row, subject=row.subject or subject, um_per_px=um_per_px)
    return row
