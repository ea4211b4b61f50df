"""The rows that a bundle works on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from monai_retina.data.case import Data
from monai_retina.data.items import ItemReader, item_of
from monai_retina.errors import InputError
from monai_retina.evaluation.status import with_truth
from monai_retina.files.label_sources import with_sources
from monai_retina.files.manifest import MANIFEST_NAME, Row, read_manifest, with_classes
from monai_retina.files.pairing import pair_files
from monai_retina.files.row import with_recorded
from monai_retina.reports.wording import count

NO_DATA = "No images were given. Add --manifest FILE.csv, or --dataset_dir FOLDER."


class Datalist:
    """Reads a manifest or a folder when it is first asked. Given neither, it is empty.

    Args:
        modalities: The image columns that the bundle reads.
        manifest: A table with a row for each acquisition.
        dataset_dir: Without `manifest`, the folder whose manifest.csv is read, or else whose files are paired.
        rows: Rows that have been read already, in place of both.
        labelled: Whether to read labels, and so to pass over the rows without one that a person stands for.
        classes: The names of the labels' classes.
        modality_facts: See `monai_retina.modalities.parse_modality_facts`.
    """

    def __init__(
        self,
        modalities: Sequence[str],
        manifest: str | Path | None = None,
        dataset_dir: str | Path | None = None,
        rows: Sequence[Row] = (),
        labelled: bool = False,
        classes: Sequence[str] = (),
        modality_facts: Mapping[str, Any] | None = None,
    ) -> None:
        self.reader = ItemReader(modalities, classes, modality_facts)
        self.manifest = manifest
        self.dataset_dir = dataset_dir
        self.given = rows
        self.labelled = labelled
        self.notes: list[str] = []
        """What reading the rows left out."""

    @cached_property
    def rows(self) -> list[Row]:
        rows = self._read()
        if not self.labelled:
            return [replace(row, classes=self.reader.classes) for row in rows]
        labelled = [row for row in rows if row.label is not None]
        if rows and not labelled:
            raise InputError(f"No row of {self.manifest or self.dataset_dir} has a `label`. Fill in that column.")
        if len(labelled) < len(rows):
            self.notes.append(f"Skipped {count(len(rows) - len(labelled), 'row')} without a label.")
        true, notes = with_truth(labelled, self.manifest or self.dataset_dir or "these rows")
        self.notes += notes
        return with_classes(true, self.reader.classes)

    @cached_property
    def items(self) -> list[Data]:
        """The `data` of a MONAI dataset."""
        return [item_of(row, labelled=self.labelled) for row in self.rows]

    def required_rows(self) -> list[Row]:
        if not self.rows:
            raise InputError(NO_DATA)
        return self.rows

    def _read(self) -> list[Row]:
        reader = self.reader
        if self.given:
            return [replace(row, facts=row.facts | reader.facts) for row in self.given]
        if self.manifest:
            return read_manifest(self.manifest, reader.modalities, reader.facts)
        if not self.dataset_dir:
            return []
        folder = Path(self.dataset_dir).resolve()
        if (folder / MANIFEST_NAME).is_file():
            return read_manifest(folder / MANIFEST_NAME, reader.modalities, reader.facts)
        return self._pair(folder)

    def _pair(self, folder: Path) -> list[Row]:
        if not folder.is_dir():
            raise InputError(f"dataset_dir is {folder}, which is not a folder. Name the one that holds your images.")
        rows, unpaired = pair_files(folder)
        remedy = "`monai-retina manifest` says why, and makes a manifest that you can mend."
        if not rows:
            raise InputError(f"{folder} holds no {MANIFEST_NAME}, and no image whose name gives its modality. {remedy}")
        if unpaired:
            self.notes.append(f"Left out {count(len(unpaired), 'file')} of dataset_dir that fit no row. {remedy}")
        return with_sources(with_recorded(replace(row, facts=self.reader.facts, manifest=None)) for row in rows)
