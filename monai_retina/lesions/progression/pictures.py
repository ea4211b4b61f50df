"""An eye's visits in register, and Figure 3 of Ometto et al. (2020) with its animation."""

import io
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from monai_retina.alignment.geometry import resample, resample_mask
from monai_retina.lesions.progression import Change, Progression
from monai_retina.lesions.progression.changes import FIRST_IMAGED, HEALTHY, NEW, NOT_FOUND, NOT_IMAGED, OLD
from monai_retina.reports import embed_plot, new_plot, shrink
from monai_retina.reports.canvas import CYAN, RED, REGION_LEGEND, VIOLET, WHITE, YELLOW, Canvas, side_by_side

PANEL_PX = 560
FRAME_MS = 400
FIGURE_INCHES = (10, 6.8)
STATES = {
    NOT_IMAGED: ("not imaged", (40, 48, 64)),
    HEALTHY: ("no lesion", (0, 0, 0)),
    OLD: ("lesion seen before", WHITE),
    NEW: ("new lesion area", RED),
    FIRST_IMAGED: ("lesion on retina not imaged before", CYAN),
    NOT_FOUND: ("seen before, but not now", (128, 128, 128)),
}
LEGEND = {"outline of this visit's mask": YELLOW} | REGION_LEGEND | dict(STATES.values())
AREA_COLOUR, RATE_COLOUR = "#d62728", "#1f5fbf"


def change_map(change: Change) -> np.ndarray:
    """Old lesion white and new red, as RGB on the series' grid."""
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[list(STATES), 0] = [colour for _, colour in STATES.values()]
    return cv2.applyColorMap(change.states, palette)


def frame(change: Change) -> np.ndarray:
    """The visit's image in register with the baseline, beside its map of change."""
    placed = change.placed
    image = resample(placed.visit.image, placed.to_grid, placed.mask.shape)
    image[~resample_mask(np.ones_like(placed.visit.mask), placed.to_grid, placed.mask.shape)] = 0
    canvas = Canvas(image)
    canvas.outline(placed.region, VIOLET)
    canvas.outline(placed.mask, YELLOW)
    states = cv2.resize(change_map(change), canvas.size, interpolation=cv2.INTER_NEAREST_EXACT)
    panels = [shrink(panel, PANEL_PX) for panel in (canvas.rgb, states)]
    cv2.putText(panels[1], str(placed.visit.date), (10, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, WHITE, 1, cv2.LINE_AA)
    return side_by_side(panels)


def animation(frames: Sequence[np.ndarray]) -> bytes:
    """A looping GIF that rests on the last visit."""
    from PIL import Image

    pictures = [Image.fromarray(rgb).quantize(method=Image.Quantize.FASTOCTREE) for rgb in frames]
    durations = [FRAME_MS] * (len(frames) - 1) + [4 * FRAME_MS]
    buffer = io.BytesIO()
    pictures[0].save(
        buffer, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0, optimize=False
    )
    return buffer.getvalue()


def growth_figure(progression: Progression) -> bytes:
    """A PNG of area and its rate over time, under the maps of the visits that lead up to the highest rate."""
    changes = [change for change in progression.changes if not change.repeat]
    peak = int(np.argmax(np.nan_to_num([change.rate_per_day for change in changes], nan=-np.inf)))
    shown = changes[max(peak - 2, 0) :][:3]
    figure, (top, area, rate) = new_plot(3, size_inches=FIGURE_INCHES)
    top.remove()
    cells = top.get_subplotspec().subgridspec(1, len(shown))
    for index, change in enumerate(shown):
        plot = figure.add_subplot(cells[index])
        plot.imshow(shrink(change_map(change), PANEL_PX))
        plot.set_title(str(change.placed.visit.date), fontsize=10)
        plot.axis("off")
    _draw_curves(area, rate, changes, "mm²" if progression.scaled else "baseline px")
    for change in changes:
        if progression.visits[change.placed.visit.id]["growth_spurt"] == "yes":
            rate.annotate(" spurt", (change.placed.visit.date, change.rate_per_day), va="center")
    return embed_plot(figure).data


def _draw_curves(area: Any, rate: Any, changes: Sequence[Change], unit: str) -> None:
    from matplotlib.dates import ConciseDateFormatter

    rate.sharex(area)
    dates = [change.placed.visit.date for change in changes]
    area.plot(dates, [change.placed.area() for change in changes], "o-", color=AREA_COLOUR, ms=4, label="Own area")
    area.plot(dates, [change.cumulative_area for change in changes], "--", color="#666666", label="Cumulative area")
    area.set_ylabel(f"Area ({unit})")
    area.update_datalim([(area.dataLim.x0, 0)])
    area.legend(frameon=False)
    area.tick_params(labelbottom=False)
    rate.plot(dates, [change.rate_per_day for change in changes], "o-", color=RATE_COLOUR, ms=4)
    rate.axhline(0, color="#666666", linewidth=0.8)
    rate.set_ylabel(f"Rate ({unit}/day)")
    rate.xaxis.set_major_formatter(ConciseDateFormatter(rate.xaxis.get_major_locator()))
