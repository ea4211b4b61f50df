from pathlib import Path

import cv2
import numpy as np
import pytest

from monai_retina.errors import InputError
from monai_retina.files.drawings import require_areas


def drawn(side, *circles):
    """Each circle is x, y, radius and the pen's width, which is -1 to fill it."""
    mask = np.zeros((side, side), np.uint8)
    for x, y, radius, pen in circles:
        cv2.circle(mask, (x, y), radius, (1,), pen)
    return mask.view(bool)


def ring(side, inner, outer):
    distance = np.hypot(*np.mgrid[:side, :side] - side / 2)
    return (distance >= inner) & (distance < outer)


def dots(radius):
    return drawn(384, *((x, y, radius, -1) for x in range(20, 380, 30) for y in range(20, 380, 30)))


@pytest.mark.parametrize(
    ("mask", "um_per_px"),
    [
        (drawn(384, (190, 190, 42, 1)), 23),
        (drawn(384, (190, 190, 42, 3)), 23),
        (drawn(128, (60, 60, 8, 1)), None),
        (drawn(1536, (700, 700, 200, 10)), 5.75),
        (drawn(384, (10, 190, 60, 1)), 23),
        (drawn(384, (100, 100, 50, -1), (280, 280, 25, 1)), 23),
        (drawn(384, (190, 190, 42, 2)) & ~drawn(384, (190, 148, 5, -1)), 23),
    ],
)
def test_outlines_are_refused(mask, um_per_px):
    with pytest.raises(InputError, match=r"outline.*Fill it in"):
        require_areas(Path("a.png"), mask, um_per_px)


@pytest.mark.parametrize(("radius", "um_per_px"), [(0, None), (2, None), (0, 23), (3, 0.5)])
def test_dots_are_refused(radius, um_per_px):
    with pytest.raises(InputError, match="144 dots"):
        require_areas(Path("a.png"), dots(radius), um_per_px)


@pytest.mark.parametrize(
    ("mask", "um_per_px"),
    [
        (ring(768, 60, 75), 11.5),
        (ring(768, 150, 175), None),
        (ring(128, 12, 17), None),
        (ring(4000, 150, 170), 14),
        (ring(768, 60, 75) & ~drawn(768, (384, 320, 40, -1)), 11.5),
        (dots(2), 11.5),
        (drawn(64, (9, 9, 0, -1), (30, 30, 1, 1)), 138),
        (drawn(64), None),
    ],
)
def test_rings_horseshoes_and_small_spots_are_lesions(mask, um_per_px):
    require_areas(Path("a.png"), mask, um_per_px)
