"""The parts of a report. Each is drawn by the macro of its name in templates/blocks.html, which escapes all text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

MAX_TABLE_ROWS = 500


@dataclass(frozen=True)
class Picture:
    """An encoded picture, as `embed` and `embed_plot` make it. A `warning` is shown under the caption."""

    data: bytes
    media_type: str
    caption: str = ""
    warning: str = ""
    width_over_height: float = 1.0


@dataclass(frozen=True)
class Headline:
    """One large figure. `label` is plain words, or a column name such as `area_mm2`, which gives title and unit."""

    label: str
    value: Any
    detail: str = ""
    warning: bool = False


@dataclass(frozen=True)
class Headlines:
    items: Sequence[Headline]


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Notes:
    """What the reader must know before trusting the figures."""

    items: Sequence[str]


@dataclass(frozen=True)
class Legend:
    """What each (red, green, blue) colour of the pictures means."""

    colors: Mapping[str, tuple[int, int, int]]


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Gallery:
    """Pictures side by side at equal height. `wide` makes them larger, as plots need."""

    pictures: Sequence[Picture]
    wide: bool = False


@dataclass(frozen=True)
class Slider:
    """Pictures of one size, shown one at a time under a slider."""

    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Table:
    """Rows in the order given, under titles and units made from the column names.

    Columns without any value are left out. A row is tinted if it has `flags`, or a `status` other than `ok`.
    Only the first `MAX_TABLE_ROWS` rows are shown, and the page then points to `file`, which holds them all.
    """

    rows: Sequence[Mapping[str, Any]]
    columns: Sequence[str] | None = None
    file: str = ""


@dataclass(frozen=True)
class Included:
    """The sections of a report that we wrote earlier, as HTML. Only `read_section` makes one."""

    html: str


Block = Headlines | Text | Notes | Legend | Settings | Gallery | Slider | Table | Included


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which may be empty. Empty blocks are not drawn."""

    title: str
    blocks: Sequence[Block]
