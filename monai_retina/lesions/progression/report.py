"""The page of `track`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from monai_retina.lesions.progression.pictures import FIGURE_INCHES, LEGEND
from monai_retina.reports import (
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
    write_report,
)
from monai_retina.reports.pictures import embed_file
from monai_retina.reports.wording import count, is_empty, show

MAX_SLIDER_PICTURES = 150
MAX_EYES = 20
GROWTHS = (("growth", "mm2"), ("sqrt_growth", "mm"), ("perimeter_adjusted_growth", "mm"))
EYE_COLUMNS = (
    *("subject", "eye", "class", "status", "visits_used", "interval_years"),
    *(f"{name}_{unit}_per_year" for name, unit in GROWTHS),
    *("visits_doubtful", "growth_with_drafts_mm2_per_year", "new_lesions", "flags", "message"),
)
VISIT_COLUMNS = (
    *("date", "id", "status", "area_mm2", "cumulative_area_mm2", "new_area_mm2", "rate_mm2_per_day"),
    *("area_low_mm2", "area_high_mm2", "area_px", "lesions", "new_lesions", "flags", "message"),
)
METHOD = {
    "Alignment": "each visit's first modality to the baseline's, by an affine map",
    "Growth": "least-squares slope of the visits' own areas, on the retina that they all show; 365.25 days a year",
    "Cumulative area": "all that was ever lesion; it also gathers each visit's errors, so growth does not use it",
}


@dataclass
class EyeResult:
    """An eye's rows of the two tables, and its picture files: the figure, and each aligned visit's frame by id.

    With classes, an eye has one for each.
    """

    name: str
    cells: dict[str, Any]
    visits: list[dict[str, Any]]
    figure: Path | None = None
    frames: dict[str, Path] = field(default_factory=dict)


def write_progression_report(
    path: Path, eyes: Sequence[EyeResult], *, notes: Sequence[str], settings: Mapping[str, Any]
) -> None:
    """Write the page, with the eyes that need a look first. Its size does not grow with a large study."""
    eyes = sorted(eyes, key=lambda eye: (eye.cells["status"] == "ok", not eye.cells["flags"]))
    shown = _within_budget(eyes)
    visits = [cells for eye in eyes for cells in eye.visits]
    failed = len({cells["id"] for cells in visits if not cells.get("mask_source")})
    flagged = len({cells["id"] for cells in visits if cells.get("flags")})
    counts = [
        Headline("Eyes", len({(eye.cells["subject"], eye.cells["eye"]) for eye in eyes})),
        Headline("Visits", len({cells["id"] for cells in visits})),
        Headline("Visits left out", failed, warning=failed > 0),
        Headline("Visits that need a look", flagged, warning=flagged > 0),
    ]
    table = Table([eye.cells for eye in eyes], EYE_COLUMNS, "eyes.csv")
    sections = [Section("", [Headlines(counts), Notes(notes), table]), *map(_eye_section, shown)]
    if len(shown) < len(eyes):
        rest = f"The pictures of {count(len(eyes) - len(shown), 'more eye')} are in the folders figures and overlays."
        sections.append(Section("", [Text(rest)]))
    sections.append(Section("Settings", [Settings({**settings, **METHOD})]))
    write_report(path, "Atrophy over time", sections)


def _within_budget(eyes: Sequence[EyeResult]) -> Sequence[EyeResult]:
    pictures = 0
    for index, eye in enumerate(eyes[:MAX_EYES]):
        pictures += len(eye.frames)
        if index and pictures > MAX_SLIDER_PICTURES:
            return eyes[:index]
    return eyes[:MAX_EYES]


def _eye_section(eye: EyeResult) -> Section:
    table = Table(eye.visits, VISIT_COLUMNS, "progression.csv")
    if eye.figure is None:
        return Section(eye.name, [table])
    frames = [
        embed_file(eye.frames[cells["id"]], _caption(cells), warning=cells["flags"])
        for cells in eye.visits
        if cells["id"] in eye.frames
    ]
    caption = "Area and its rate, under the visits up to the highest rate"
    figure = Picture(
        eye.figure.read_bytes(), "image/png", caption, width_over_height=FIGURE_INCHES[0] / FIGURE_INCHES[1]
    )
    return Section(
        eye.name,
        [Headlines(_headlines(eye.cells)), Legend(LEGEND), Slider(frames), Gallery([figure], wide=True), table],
    )


def _headlines(cells: Mapping[str, Any]) -> list[Headline]:
    headlines = []
    for name, unit in GROWTHS:
        column = f"{name}_{unit}_per_year"
        low, high = (cells[f"{name}_ci_{end}_{unit}_per_year"] for end in ("low", "high"))
        detail = "" if is_empty(low) else f"95% CI {show(low)} to {show(high)}"
        headlines.append(Headline(column, cells[column], detail))
    headlines.append(Headline("Visits used", cells["visits_used"], f"{cells['first_date']} to {cells['last_date']}"))
    if "new_lesions" in cells:
        headlines.append(Headline("new_lesions", cells["new_lesions"]))
    if cells["spurt_dates"]:
        headlines.append(Headline("Growth spurt", cells["spurt_dates"], warning=True))
    return headlines


def _caption(cells: Mapping[str, Any]) -> str:
    area = f"{show(cells['area_px'])} px" if is_empty(cells["area_mm2"]) else f"{cells['area_mm2']:.3f} mm²"
    return f"{cells['date']}, {cells['id']}: {area} in {count(cells['lesions'], 'lesion')}"
