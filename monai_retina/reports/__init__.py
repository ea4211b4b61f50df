"""Self-contained HTML reports: a page is a list of sections, and a section is a list of blocks."""

from monai_retina.reports.blocks import (
    Block,
    Gallery,
    Headline,
    Headlines,
    Legend,
    Notes,
    Picture,
    Section,
    Settings,
    Slider,
    Table,
    Text,
)
from monai_retina.reports.page import REPORT_NAME, read_section, write_report
from monai_retina.reports.pictures import embed, embed_plot, encode, new_plot, shrink, to_rgb

__all__ = [
    "REPORT_NAME",
    "Block",
    "Gallery",
    "Headline",
    "Headlines",
    "Legend",
    "Notes",
    "Picture",
    "Section",
    "Settings",
    "Slider",
    "Table",
    "Text",
    "embed",
    "embed_plot",
    "encode",
    "new_plot",
    "read_section",
    "shrink",
    "to_rgb",
    "write_report",
]
