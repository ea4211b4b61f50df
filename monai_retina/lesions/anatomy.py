"""The fovea and the optic disc, from maps of where each is likely to be."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

Point = tuple[float, float]

FOVEA_RADIUS_UM, DISC_RADIUS_UM = 400.0, 700.0
SURE_WITH_DISC, SURE_ALONE = 0.7, 0.85
"""The probability that the fovea must have of lying within its radius of the place given."""
DISC_INSIDE, DISC_AT_EDGE = 0.5, 0.01
"""The same for the disc. A 30° view of the macula cuts it, and "out of view" then takes nearly all the probability."""
EDGE_UM = 350.0
FOVEA_TO_DISC_UM = (2500.0, 7000.0)
"""Far around the usual 4.5 mm, to allow for long eyes and a nominal scale."""


@dataclass(frozen=True)
class Landmarks:
    """Positions as x, y; None where out of view or unsure. A disc that the image's edge cuts is put just inside it."""

    fovea: Point | None = None
    disc: Point | None = None


def find_landmarks(maps: np.ndarray, field: np.ndarray, um_per_px: float) -> Landmarks:
    """Find the landmarks, in the maps' own pixels. A fovea at no anatomical distance from the disc is withheld.

    Args:
        maps: (2, H, W), the probability that each pixel is the fovea, and that it is the disc's centre.
        field: (H, W), true on the imaged retina.
        um_per_px: The scale of the maps.
    """
    fovea, fovea_share = _likeliest(maps[0], FOVEA_RADIUS_UM / um_per_px)
    disc, disc_share = _likeliest(maps[1], DISC_RADIUS_UM / um_per_px)
    height, width = field.shape
    at_edge = min(*disc, width - 1 - disc[0], height - 1 - disc[1]) * um_per_px < EDGE_UM
    has_disc = disc_share >= max(DISC_AT_EDGE if at_edge else DISC_INSIDE, 0.7 * maps[1].sum())
    has_fovea = fovea_share >= (SURE_WITH_DISC if has_disc else SURE_ALONE) and field[round(fovea[1]), round(fovea[0])]
    apart_um = math.dist(fovea, disc) * um_per_px
    if has_disc and apart_um > FOVEA_TO_DISC_UM[1]:
        has_fovea = False
    if (has_disc or disc_share > 0.1) and apart_um < FOVEA_TO_DISC_UM[0]:  # even a suspected disc rules it out
        has_fovea = False
    return Landmarks(fovea if has_fovea else None, disc if has_disc else None)


def implied_eye(fovea: Point | None, disc: Point | None) -> str | None:
    """`OD` where the disc lies to the right of the fovea, as it does in a right eye's image, and `OS` to the left.

    None without both, or where the disc lies more above or below the fovea than beside it.
    """
    if fovea is None or disc is None:
        return None
    across, down = disc[0] - fovea[0], disc[1] - fovea[1]
    if abs(across) <= abs(down):
        return None
    return "OD" if across > 0 else "OS"


def _likeliest(probability: np.ndarray, radius_px: float) -> tuple[Point, float]:
    """The centre of mass around the highest peak, and the probability within `radius_px` of it."""
    smooth = cv2.GaussianBlur(probability, (0, 0), radius_px / 3, borderType=cv2.BORDER_CONSTANT)
    row, column = np.unravel_index(smooth.argmax(), smooth.shape)
    y, x = np.ogrid[: len(probability), : probability.shape[1]]
    near = probability * ((x - column) ** 2 + (y - row) ** 2 <= radius_px**2)
    share = float(near.sum())
    if share == 0:
        return (float(column), float(row)), 0.0
    return (float((near * x).sum() / share), float((near * y).sum() / share)), share
