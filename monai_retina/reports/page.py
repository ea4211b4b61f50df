"""Writing a report.html, and reading one back as a section of another."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monai_retina import __version__
from monai_retina.files.output import write_text
from monai_retina.reports.blocks import MAX_TABLE_ROWS, Included, Picture, Section, Table
from monai_retina.reports.wording import decimals_for, is_empty, is_number, show, title_and_unit, without_folder

if TYPE_CHECKING:
    from jinja2 import Template

REPORT_NAME = "report.html"


def write_report(path: Path, title: str, sections: Sequence[Section], *, subtitle: str = "") -> None:
    """Write one page that needs no other file and no network, with the research-use line on it."""
    write_text(path, _template().render(title=title, subtitle=subtitle, sections=sections, version=__version__))


def read_section(folder: Path, title: str) -> Section:
    """Everything that the report of a result folder shows, as one section for another page."""
    page = (folder / REPORT_NAME).read_text(encoding="utf-8")
    return Section(title, [Included(page.partition("<main>")[2].rpartition("</main>")[0])])


@dataclass(frozen=True)
class _Column:
    name: str
    numeric: bool
    decimals: int


def _columns(table: Table) -> list[_Column]:
    rows = table.rows[:MAX_TABLE_ROWS]
    columns = []
    for name in table.columns or dict.fromkeys(name for row in rows for name in row):
        values = [row[name] for row in rows if not is_empty(row.get(name))]
        if values:
            columns.append(_Column(name, all(map(is_number, values)), decimals_for(values)))
    return columns


def _tint(row: Mapping[str, Any]) -> str:
    if row.get("status", "ok") not in ("ok", "doubtful"):
        return "failed"
    return "flagged" if row.get("flags") or row.get("status") == "doubtful" else ""


def _data_url(picture: Picture) -> str:
    return f"data:{picture.media_type};base64,{base64.b64encode(picture.data).decode('ascii')}"


@cache
def _template() -> "Template":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["max_rows"] = MAX_TABLE_ROWS
    environment.filters.update(
        columns=_columns,
        data_url=_data_url,
        kind=lambda block: type(block).__name__,
        show=show,
        tint=_tint,
        title_and_unit=title_and_unit,
        without_folder=without_folder,
    )
    return environment.get_template("page.html")
