"""Turning a folder of images and labels into manifest rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.files.columns import in_modality_order
from monai_retina.files.formats import image_format, is_image_name
from monai_retina.files.ids import with_ids
from monai_retina.files.ledger import DRAFTS_FOLDER, LEDGER_NAME
from monai_retina.files.names import NamedFile, describe
from monai_retina.files.points import POINT_SUFFIXES, is_points_name, read_points
from monai_retina.files.row import Row, read_headers
from monai_retina.files.scale_tables import Scale, has_scale_header, is_scale_name, read_scales, scale_for
from monai_retina.modalities import MODALITIES


def pair_files(folder: Path, *, modality: str = "") -> tuple[list[Row], dict[Path, str]]:
    """Return a row for each acquisition under `folder`, and the reason for each file that is in none.

    Files belong together when their paths differ only in words for a modality or a kind of file.

    Args:
        modality: What to take an image for when its name and its folders do not say.
    """
    unpaired: dict[Path, str] = {}
    groups: dict[tuple[str, ...], list[NamedFile]] = defaultdict(list)
    paths = list(_candidates(folder))
    scale_files = [path for path in paths if is_points_name(path.name) and is_scale_name(path)]
    for path in (path for path in paths if path not in scale_files):
        file = describe(path, folder)
        if file.role == "image" and not file.modality:
            file = replace(file, modality=modality)
        if file.role == "image" and file.modality not in (*MODALITIES, modality or None):
            unpaired[path] = f"a {file.modality} image" if file.modality else "no single modality is in its name"
        else:
            groups[file.key].append(file)
    rows = [row for files in groups.values() if (row := _row(files, unpaired))]
    scale_files += [path for path in unpaired if is_points_name(path.name) and has_scale_header(path)]
    scales = _read_scale_files(scale_files, unpaired)
    if all(is_points_name(path.name) for path in paths):
        tables = [file for files in groups.values() for file in files if file.path not in scale_files]
        rows = [row for file in tables if (row := _row_of_marks(file, unpaired))]
    # As if the manifest lay in `folder`, which decides how many folders an id needs.
    rows = [replace(row, manifest=folder / "manifest.csv", line=line) for line, row in enumerate(rows, start=2)]
    return with_ids([_with_scale(_with_headers_first(row), scales) for row in rows]), dict(sorted(unpaired.items()))


def _candidates(folder: Path) -> Iterator[Path]:
    """Images and tables, but not hidden files or those that macOS and Excel leave about."""
    for path in sorted(folder.rglob("*")):
        if any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts):
            continue
        if path.name in ("manifest.csv", "unpaired.csv") or not path.is_file():
            continue
        if path.parent.name == DRAFTS_FOLDER and (path.parents[1] / LEDGER_NAME).exists():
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


def _row_of_marks(file: NamedFile, unpaired: dict[Path, str]) -> Row | None:
    """In a folder without images, each coordinate file is a row."""
    try:
        read_points(file.path, origin=0)
    except InputError as error:
        unpaired[file.path] = str(error)
        return None
    del unpaired[file.path]
    return Row("", {}, file.subject, file.eye, file.date, label=file.path)


def _with_headers_first(row: Row) -> Row:
    """What the instrument recorded outranks what a name suggests, whose date may be the export's."""
    headers = read_headers(row).values()
    eyes = {header.eye for header in headers if header.eye}
    date = next((header.date for header in headers if header.date), row.date)
    return replace(row, eye=eyes.pop() if len(eyes) == 1 else "" if eyes else row.eye, date=date)


def _read_scale_files(paths: list[Path], unpaired: dict[Path, str]) -> dict[Path, list[Scale]]:
    """The scales that each folder's tables give."""
    scales: dict[Path, list[Scale]] = defaultdict(list)
    for path in paths:
        unpaired.pop(path, None)
        try:
            scales[path.parent] += read_scales(path)
        except InputError as error:
            unpaired[path] = str(error)
    return scales


def _with_scale(row: Row, scales: dict[Path, list[Scale]]) -> Row:
    """Take the scale of the subject in the file's path from the nearest scale file above it."""
    path = row.files[0]
    folder = next((folder for folder in path.parents if folder in scales), None)
    scale = scale_for(scales[folder], path.relative_to(folder), row.subject, row.eye) if folder else None
    return replace(row, subject=row.subject or scale.subject, um_per_px=scale.um_per_px) if scale else row
