"""Pictures of cones, of their Voronoi cells and of their density."""

import math
from collections.abc import Iterable, Mapping

import cv2
import numpy as np
from scipy.spatial import KDTree

from monai_retina.cones.artefacts import usual_range
from monai_retina.cones.density import DensityMap
from monai_retina.cones.mosaic import Mosaic
from monai_retina.ratios import pixel_area_mm2
from monai_retina.reports.canvas import RED, VIOLET, Canvas, Colour, side_by_side

CELL_LEGEND = {
    "cell of five sides or fewer": (86, 160, 233),
    "six sides": (225, 228, 215),
    "seven or more": (230, 159, 0),
    "unbound cell": (105, 105, 105),
}
INK = (20, 20, 20)
UNGRADABLE = (255, 0, 160)
UNGRADABLE_LEGEND = {"not gradable (tinted)": UNGRADABLE}
_FINEST_SPACING_PX = 6
_MOST_ENLARGED_PX = 1600


def draw_cones(
    images: Iterable[np.ndarray], groups: Mapping[Colour, np.ndarray], region: np.ndarray, gradable: np.ndarray
) -> np.ndarray:
    """Return the images side by side as RGB, each with every group of x, y points in its colour.

    Marks are sized for the densest part of the mosaic, and a foveal one is enlarged, so that its cones still show.
    """
    spacing_px = _least_spacing_px(np.concatenate([points[:, :2] for points in groups.values()]))
    side_px = max(region.shape)
    zoom = min(math.ceil(_FINEST_SPACING_PX / spacing_px), _MOST_ENLARGED_PX // side_px)
    hidden = region & ~gradable
    pictures = []
    for image in images:
        canvas = Canvas(_stretched(image, region), least_zoom=zoom)
        if hidden.any():
            canvas.tint(hidden, UNGRADABLE)
        if not region.all():
            canvas.outline(region, VIOLET)
        for colour, points in groups.items():
            canvas.dots(points, colour, radius=min(int(spacing_px * canvas.zoom[0] / 8), 3))
        pictures.append(canvas.rgb)
    return side_by_side(pictures)


def _least_spacing_px(points: np.ndarray) -> float:
    """The distance between neighbours in the densest tenth of a mosaic."""
    if len(points) < 4:
        return 100.0
    distances, _ = KDTree(points, balanced_tree=False).query(points[:: 1 + len(points) // 500], k=[3, 4])
    return max(float(np.quantile(distances.mean(axis=1), 0.1)), 1.0)


def _stretched(image: np.ndarray, region: np.ndarray) -> np.ndarray:
    """An image that uses little of its range, as 16-bit ones do, spread from black to white."""
    low, high = usual_range(image, region)
    return (image - np.float32(low)) / np.float32(high - low) if 0 < high - low < 0.6 else image


def draw_cells(mosaic: Mosaic) -> np.ndarray:
    """Return the Voronoi diagram in the colours of CELL_LEGEND, black outside the region."""
    canvas = Canvas(mosaic.region * np.uint8(255))
    columns, rows = canvas.place(mosaic.points).T
    background = np.ones(canvas.rgb.shape[:2], np.uint8)
    background[rows, columns] = 0
    _, labels = cv2.distanceTransformWithLabels(background, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    cells = np.asarray(labels, np.int32)
    kinds = np.full(cells.max() + 1, len(CELL_LEGEND) - 1)
    kinds[cells[rows, columns][mosaic.bound]] = np.sign(mosaic.sides[mosaic.bound] - 6) + 1
    picture = np.array(list(CELL_LEGEND.values()), np.uint8)[kinds][cells]
    if cells.size > 50 * len(rows):  # else the borders would hide the cells
        picture[:, 1:][cells[:, 1:] != cells[:, :-1]] = picture[1:][cells[1:] != cells[:-1]] = INK
    return cv2.bitwise_and(picture, picture, mask=canvas.fit(mosaic.region))


def draw_density(density: DensityMap, region: np.ndarray, um_per_px: float | None) -> np.ndarray:
    """Return the map above its colour scale, with a cross on the peak and a ring on the centroid."""
    canvas = Canvas(region * np.uint8(255))
    # The scale spans a tenth of the peak at least, so that an even mosaic looks even.
    most = density.peak_density
    least = min(float(np.nanmin(density.values)), 0.9 * most)
    levels = np.nan_to_num((density.values - least) / (most - least) * 255).astype(np.uint8)
    levels = np.where(np.isnan(density.values), cv2.dilate(levels, np.ones((3, 3), np.uint8)), levels)
    to_picture = np.column_stack([np.diag(canvas.zoom * density.step_px), canvas.place(density.nodes[0, :1])[0]])
    colours = _colours(cv2.warpAffine(levels, to_picture, canvas.size, borderMode=cv2.BORDER_REPLICATE))
    picture = cv2.bitwise_and(colours, colours, mask=canvas.fit(region))
    weight = max(canvas.size) / 400
    if not np.isnan(density.peak).any():
        peak, centroid = canvas.place(np.array([density.peak, density.centroid])).tolist()
        cv2.drawMarker(picture, peak, RED, cv2.MARKER_CROSS, round(14 * weight), round(1.5 * weight))
        cv2.circle(picture, centroid, round(7 * weight), RED, round(1.5 * weight), cv2.LINE_AA)
    factor, unit = (1 / pixel_area_mm2(um_per_px), "square mm") if um_per_px else (1e6, "megapixel")
    labels = (f"{least * factor:,.0f}", f"cones per {unit}", f"{most * factor:,.0f}")
    return np.vstack([picture, _colour_scale(canvas.size[0], labels)])


def _colours(levels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGB)


def _colour_scale(width: int, labels: tuple[str, str, str]) -> np.ndarray:
    """Return a colour bar with a label under its left end, its middle and its right end."""
    scale = np.full((72, 800, 3), 255, np.uint8)
    scale[10:34] = _colours(np.linspace(0, 255, 800).astype(np.uint8)[None])
    for label, position in zip(labels, (0, 0.5, 1), strict=True):
        (text_width, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.9, 1)
        origin = round(position * (800 - text_width)), 63
        cv2.putText(scale, label, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.9, INK, 1, cv2.LINE_AA)
    return cv2.resize(scale, (width, math.ceil(72 * width / 800)), interpolation=cv2.INTER_AREA)
