"""Which pixels of a fundus image show retina: not the exporter's information bar, and not margins."""

from itertools import compress

import cv2
import numpy as np

BAR_ROWS = 100
BLACK = 3 / 255


def information_bar_top(image: np.ndarray) -> int:
    """Return the first row of a HEYEX information bar, or the image's height where it has none.

    HEYEX puts 100 rows under a square picture. At that size, whatever does not continue the picture is the bar.
    Under a wider or a resized export, only a black strip that starts at a straight edge is one.

    Args:
        image: (H, W) or (H, W, 3), from 0 to 1.
    """
    height, width = image.shape[:2]
    if height - width == BAR_ROWS and width >= 3 * BAR_ROWS:
        return height if _picture_continues(image, width) else width
    for top in (width, height - BAR_ROWS):
        if 0.7 * height <= top <= height - 16 and _black_strip_starts(image, top):
            return top
    return height


def blank_information_bar(image: np.ndarray) -> np.ndarray:
    """Return the image with its information bar, which can hold a patient's details, set to 0. The size is kept."""
    top = information_bar_top(image)
    if top == len(image) and np.mean(image[-16:] <= 4 * BLACK) > 0.6:
        # Under a round or a cropped field a bar has no straight edge to find, so all that lies below the retina goes.
        rows = np.flatnonzero(fundus_field(image).any(axis=1))
        top = int(rows[-1]) + 1 if len(rows) else top
    if top == len(image):
        return image
    blanked = image.copy()
    blanked[top:] = 0
    return blanked


def fundus_field(image: np.ndarray) -> np.ndarray:
    """Return the imaged retina as a boolean (H, W) mask.

    A camera's field is convex, so this is the convex hull of what is lit. Black atrophy therefore stays inside,
    even where it reaches the edge, while margins, lettering in the margins and the information bar stay outside.

    Args:
        image: (H, W) or (H, W, 3), from 0 to 1.
    """
    field = np.zeros(image.shape[:2], bool)
    picture = _brightest_channel(image[: information_bar_top(image)])
    frame = _pale_frame(picture)
    if frame is not None:
        picture = np.where(frame, 0, picture)
    field[: len(picture)] = _hull(picture > _margin_level(picture))
    return field


def _hull(lit: np.ndarray) -> np.ndarray:
    """The convex hull of a mask, without its specks, thin lines and small islands."""
    hull = np.zeros(lit.shape, np.uint8)
    solid = cv2.morphologyEx(cv2.medianBlur(lit.astype(np.uint8), 3), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    outlines, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        areas = np.array([cv2.contourArea(outline) for outline in outlines])
        large = list(compress(outlines, areas >= 0.02 * areas.max()))
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(large)), (1,))
    return hull.view(bool)


def _pale_frame(picture: np.ndarray) -> np.ndarray | None:
    """A flat grey or white surround, as in a figure or a screenshot, if the picture has one.

    It would make the retina look dark, and its rim would match that of any other eye in the same frame.
    """
    corners = _corners(picture)
    level = float(np.median(corners))
    if level < 0.1 or corners.std() > 1 / 255:
        return None
    differs = np.abs(picture - level) > BLACK
    inside = _hull(differs)
    is_picture = inside.mean() > 0.3 and differs[inside].mean() > 0.7 and picture[inside & differs].std() > BLACK
    return ~inside if is_picture else None


def _corners(picture: np.ndarray) -> np.ndarray:
    """The 6×6 pixels of each corner, as four rows."""
    return np.stack([picture[:6, :6], picture[:6, -6:], picture[-6:, :6], picture[-6:, -6:]]).reshape(4, -1)


def _brightest_channel(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])


def _picture_continues(image: np.ndarray, row: int) -> bool:
    """Whether the step into `row` is no sharper than those between its neighbours."""
    rows = _brightest_channel(image[row - 5 : row + 5]).astype(np.float32)
    steps = np.abs(np.diff(rows, axis=0)).mean(axis=1)
    is_lit = np.percentile(rows[5], 90) > BLACK
    return bool(is_lit and steps[4] <= 2 * min(steps[:4].max(), steps[5:].max()) + 0.5 / 255)


def _black_strip_starts(image: np.ndarray, row: int) -> bool:
    """Whether the picture stops at `row`, give or take the blur of resizing and JPEG, above mostly black."""
    above, below = _brightest_channel(image[row - 3]), _brightest_channel(image[row + 2])
    if np.median(below) > BLACK or np.percentile(below, 98) > 4 * BLACK or np.median(above) <= 2 * BLACK:
        return False
    return bool(np.mean(image[row:] <= 4 * BLACK) > 0.6)


def _margin_level(picture: np.ndarray) -> float:
    """The brightness up to which a pixel may be margin. Cameras and JPEG leave margins a little above black."""
    step = max(1, min(picture.shape) // 128)
    sample = picture[::step, ::step]
    bright = float(np.percentile(sample, 90))
    corners = _corners(sample)
    levels = np.median(corners, axis=1)
    is_margin = (corners.std(axis=1) < 2 / 255) & (levels < 0.15 * bright)
    if is_margin.sum() < 3:
        return min(1.5 * BLACK, 0.04 * bright)
    return float(np.median(levels[is_margin])) + min(4 * BLACK, 0.1 * bright)
