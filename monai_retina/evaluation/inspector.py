"""The interface through which `measure` goes further into an answer than a prediction's summary does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

from monai_retina.evaluation.task import Cells, Prediction, Task
from monai_retina.files.acquisition import Acquisition
from monai_retina.reports import Section

MEASURES_NAME = "measures.csv"


@dataclass
class Inspection:
    """What was found in one class of one row. `listed` holds its rows of the inspector's further `tables`."""

    measures: dict[str, float]
    flags: list[str]
    listed: dict[str, list[Cells]] = field(default_factory=dict)


class Inspector(Protocol):
    """A `stem` starts the names of the files of one class of one row."""

    tables: ClassVar[Mapping[str, Sequence[str]]]
    """The columns of each table that is written beside measures.csv, by file name."""

    @property
    def task(self) -> Task: ...

    @property
    def settings(self) -> dict[str, Any]:
        """For the report."""

    def files(self, out: Path, stem: str) -> list[Path]:
        """Name the files that `inspect` may write."""

    def inspect(self, acquisition: Acquisition, label: Prediction, out: Path, stem: str) -> Inspection: ...

    def sections(self, table: Sequence[Cells], listed: Mapping[str, Sequence[Cells]], out: Path) -> list[Section]:
        """Show the rows of measures.csv, which here also hold their `stem`, and those of the further tables."""
