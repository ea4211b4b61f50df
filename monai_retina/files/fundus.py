"""Which pixels of a fundus image show retina: not the exporter's information bar, an OCT panel or margins."""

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
        # The left square is tried too, since an OCT panel beside it is as black as the bar.
        if 0.7 * height <= top <= height - 16 and any(
            _black_strip_starts(part, top) for part in (image, image[:, :top])
        ):
            return top
    return height


def blank_information_bar(image: np.ndarray) -> np.ndarray:
    """Return the image with its information bar, which can hold a patient's details, set to 0. The size is kept."""
    top = information_bar_top(image)
    if top == len(image) and np.mean(image[-16:] <= 4 * BLACK) <= 0.3:
        return image
    blanked = image.copy()
    blanked[top:] = 0
    # Under a round or a cropped field, or once registration has shifted or turned it, a bar has no straight edge in
    # the usual place. So if anything is written below the retina, all that lies there goes.
    below = _below(fundus_field(image))
    if (blanked[below] > 8 * BLACK).any():
        blanked[below] = 0
    return blanked


def remove_offset(image: np.ndarray) -> np.ndarray:
    """Return an image whose black is 0, where its detector stored black as a large number. Others are unchanged.

    Only data deeper than 8 bits has such an offset. Black is the lowest level if pixels pile up there. Where no pixel
    is black, an offset shows only as a contrast that no fundus has, and the darkest pixel is given its usual level.

    Args:
        image: (H, W) or (H, W, 3), from 0 to 1. What is exactly 0 is margin, and stays so.
    """
    step = max(1, min(image.shape[:2]) // 384)
    sample = image[::step, ::step]
    sample = sample[sample > 0]
    if np.allclose(255 * sample, np.rint(255 * sample), rtol=0, atol=0.01) or len(np.unique(sample)) < 32:
        return image
    darkest, lit = float(sample.min()), float(np.percentile(sample, 80))
    if darkest > 0.05 * lit and np.count_nonzero(sample == darkest) > max(20, 2e-4 * sample.size) and darkest < lit:
        black = darkest
    elif 0.6 * lit < darkest < lit:
        black = darkest - (lit - darkest) / 4
    else:
        return image
    return ((image - black) / (image.max() - black)).clip(min=0)


def fundus_field(image: np.ndarray) -> np.ndarray:
    """Return the imaged retina as a boolean (H, W) mask.

    A camera's field is convex, so this is the convex hull of what is lit. Black atrophy therefore stays inside,
    even where it reaches the edge, while margins, their lettering, an OCT panel and the information bar stay outside.

    Args:
        image: (H, W) or (H, W, 3), from 0 to 1.
    """
    field = np.zeros(image.shape[:2], bool)
    picture = _brightest_channel(image[: information_bar_top(image)])
    columns = _beside_oct(picture)
    picture = picture[:, columns]
    frame = _pale_frame(picture)
    if frame is not None:
        picture = np.where(frame, 0, picture)
    field[: len(picture), columns] = _hull(picture > _margin_level(picture))
    return field


def _beside_oct(picture: np.ndarray) -> slice:
    """The columns of the square fundus picture that an export puts beside a B-scan, or else all of them."""
    height, width = picture.shape
    if width >= 1.5 * height >= 96:
        for fundus, panel in ((np.s_[:height], np.s_[height:]), (np.s_[-height:], np.s_[:-height])):
            if _is_b_scan(picture[:, panel]) and not _is_b_scan(picture[:, fundus]):
                return fundus
    return slice(None)


def _is_b_scan(panel: np.ndarray) -> bool:
    """Whether one band crosses nearly the whole width of a flat black or white background."""
    small = cv2.resize(np.asarray(panel, np.float32), (32, 64), interpolation=cv2.INTER_AREA)
    dark, background, light = np.percentile(small, [10, 50, 90])
    departure = small - dark if background - dark < light - background else light - small
    if dark > 0.15 and light < 0.85:
        return False
    band_share = (departure > 0.35 * np.percentile(departure, 99)).mean(axis=0)
    return bool(np.mean((band_share > 0) & (band_share < 0.5)) > 0.8 and np.median(departure[2:8]) < 0.05)


def _below(field: np.ndarray) -> np.ndarray:
    """The pixels more than two rows under a field's lower edge, which is continued level to either side."""
    columns = np.flatnonzero(field.any(axis=0))
    if not len(columns):
        return np.zeros_like(field)
    edge = np.interp(np.arange(field.shape[1]), columns, len(field) - field[::-1, columns].argmax(axis=0))
    return np.arange(len(field))[:, None] >= edge + 2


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
