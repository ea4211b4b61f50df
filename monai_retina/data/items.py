"""The dictionaries that stand for acquisitions before they are loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from monai_retina.data.case import Data, wrap
from monai_retina.errors import InputError
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.arrays import acquisition_from_arrays
from monai_retina.files.classes import parse_classes
from monai_retina.files.label_sources import with_sources
from monai_retina.files.manifest import Row, single_row
from monai_retina.modalities import parse_modality_facts

_FILES = ("label", "roi", "landmarks")
_CELLS = ("subject", "label_on", "origin", "aligned", "fovea", "label_source")


def item_of(row: Row, *, labelled: bool) -> Data:
    """A row as MONAI lists it: its files by column, and the whole `row`. Only a `label` that is listed is read."""
    files = {**row.images, "label": row.label} if labelled else row.images
    return {name: str(path) for name, path in files.items()} | {"row": wrap(row.id, row)}


class ItemReader:
    """Understands the items of `item_of`, and plain ones such as `{"split": path, "um_per_px": 0.5}`.

    A plain item's images may be arrays. Its `acquisition`, if it has one, is taken as it is.
    """

    def __init__(
        self, modalities: Sequence[str], classes: Sequence[str] = (), modality_facts: Mapping[str, Any] | None = None
    ) -> None:
        self.modalities = list(modalities)
        self.classes = parse_classes(classes)
        self.facts = parse_modality_facts(modality_facts or {})

    def row(self, item: Mapping[str, Any]) -> Row:
        if "row" in item:
            return item["row"].content
        row = single_row({name: Path(path) for name, path in self._images(item).items()}, item.get("um_per_px"))
        return self._described(row, item)

    def acquisition(self, item: Mapping[str, Any]) -> Acquisition:
        if "acquisition" in item:
            return item["acquisition"]
        if "row" in item or all(isinstance(image, str | Path) for image in self._images(item).values()):
            return load_acquisition(self.row(item))
        arrays = acquisition_from_arrays(self._images(item), item.get("um_per_px"), facts=self.facts)
        return replace(arrays, row=self._described(arrays.row, item))

    def _images(self, item: Mapping[str, Any]) -> dict[str, Any]:
        images = {name: item[name] for name in self.modalities if item.get(name) is not None}
        if not images:
            keys = ", ".join(map(str, item)) or "no key"
            raise InputError(f"The bundle reads {' or '.join(self.modalities)}, but this item has {keys}.")
        return images

    def _described(self, row: Row, item: Mapping[str, Any]) -> Row:
        cells: dict[str, Any] = {name: Path(item[name]).absolute() for name in _FILES if item.get(name)}
        cells |= {name: item[name] for name in _CELLS if name in item}
        return with_sources([replace(row, classes=self.classes, facts=self.facts, **cells)])[0]
