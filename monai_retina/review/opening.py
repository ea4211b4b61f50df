"""Finding the folder in which a review takes place, and making one for a plain manifest."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.evaluation.folder import SUMMARY_NAME
from monai_retina.evaluation.reviewed import REVIEW_WRITER
from monai_retina.files.ledger import read_ledger
from monai_retina.files.locking import only_run_in
from monai_retina.files.manifest import MANIFEST_NAME, Row, read_manifest, with_classes, write_manifest
from monai_retina.files.staging import Staging
from monai_retina.reports import REPORT_NAME

_LISTING_WRITERS = ("manifest", "simulate")


def review_folder(path: Path, *, out: Path | None = None, classes: tuple[str, ...] = ()) -> Path:
    """A result folder is reviewed in place. A plain manifest and its labels stay as they are, so it gets a folder.

    That is `out`, or else one beside it. Opened again, the folder gains any rows that the manifest has gained.
    """
    path = Path(path).resolve()
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a result folder or a manifest.")
    manifest = path / MANIFEST_NAME if path.is_dir() else path
    if any(manifest.parent.glob(".partial*")):
        with only_run_in(manifest.parent):  # It undoes a save that a crash cut short.
            pass
    if not manifest.exists():
        raise InputError(f"{path} holds no {MANIFEST_NAME}. Make one with `monai-retina manifest` or `predict`.")
    if manifest.name == MANIFEST_NAME and _holds_results(manifest.parent):
        if out or classes:
            raise InputError(f"{manifest.parent} is reviewed in place, with its own classes. Leave those options out.")
        return manifest.parent
    rows = read_manifest(manifest)
    if problems := [row.error(" ".join(row.problems)) for row in rows if row.problems]:
        raise InputError(f"{problems[0]} `monai-retina check` lists every problem.")
    folder = (out or manifest.with_name(f"{manifest.stem}_review")).resolve()
    _list_in(folder, with_classes(rows, classes) if classes else rows)
    return folder


def _holds_results(folder: Path) -> bool:
    if entry := read_ledger(folder).get(MANIFEST_NAME):
        return entry.writer not in _LISTING_WRITERS
    return (folder / SUMMARY_NAME).is_file() and (folder / REPORT_NAME).is_file()


def _list_in(folder: Path, rows: Sequence[Row]) -> None:
    with only_run_in(folder), Staging(folder, REVIEW_WRITER) as staging:
        earlier = []
        if (folder / MANIFEST_NAME).exists():
            if not staging.has_written:
                raise InputError(f"{folder / MANIFEST_NAME} already exists, and is no review's. Use another --out.")
            earlier = read_manifest(folder)
        known = {row.id.casefold(): row for row in earlier}
        for row in rows:
            if (old := known.get(row.id.casefold())) and _image_names(old) != _image_names(row):
                raise row.error(f"in {folder}, this id has other images. Use another --out.")
        classes = earlier[0].classes if earlier else rows[0].classes
        if rows[0].classes not in ((), classes):
            raise InputError(f"The review in {folder} has other classes. Use another --out.")
        if new := [replace(row, classes=classes) for row in rows if row.id.casefold() not in known]:
            write_manifest(staging.folder / MANIFEST_NAME, [*earlier, *new], folder=folder)
            staging.amend([MANIFEST_NAME])


def _image_names(row: Row) -> list[str]:
    return [path.name for path in row.images.values()]
