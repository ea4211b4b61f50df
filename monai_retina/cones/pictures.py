"""Pictures of cones and of their density."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from monai_retina.canvas import VIOLET, Canvas, Colour, side_by_side


def draw_cones(images: Iterable[np.ndarray], groups: Mapping[Colour, np.ndarray], region: np.ndarray) -> np.ndarray:
    """Return the images side by side as RGB, each with every group of x, y points in its colour."""
    spacing_px = math.sqrt(np.count_nonzero(region) / max(sum(map(len, groups.values())), 1))
    pictures = []
    for image in images:
        canvas = Canvas(image)
        if not region.all():
            canvas.outline(region, VIOLET)
        for colour, points in groups.items():
            canvas.dots(points, colour, radius=min(int(spacing_px * canvas.zoom[0] / 6), 3))
        pictures.append(canvas.rgb)
    return side_by_side(pictures)
