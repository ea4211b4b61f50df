import math

import numpy as np
import pytest

from monai_retina.lesions.scoring import pool_scores, score_masks

FRAME = np.ones((200, 300), bool)


def squares(*corners_and_sides):
    mask = ~FRAME
    for x, y, side in corners_and_sides:
        mask[y : y + side, x : x + side] = True
    return mask


def test_pixel_scores_within_a_region():
    manual, predicted = squares((10, 10, 20), (200, 0, 50)), squares((15, 10, 20), (60, 60, 10))
    scores = score_masks(manual, predicted, squares((0, 0, 100)), um_per_px=10)
    expected = {
        "tp_px": 300,
        "fp_px": 200,
        "fn_px": 100,
        "tn_px": 9400,
        "accuracy": 0.97,
        "sensitivity": 0.75,
        "specificity": 9400 / 9600,
        "dice": 2 / 3,
        "manual_area_mm2": 0.04,
        "predicted_area_px": 500,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_lesions_by_size():
    manual = squares((0, 0, 100), (150, 0, 10), (150, 50, 10), (200, 0, 40))
    predicted = squares((0, 0, 20), (50, 50, 20), (152, 2, 10), (200, 100, 50))
    scores = score_masks(manual, predicted, FRAME, um_per_px=10)
    table = {
        size: [scores[f"{kind}_{size}lesions"] for kind in ("manual", "found", "false")]
        for size in ("", "small_", "medium_", "large_")
    }
    assert table == {"": [4, 2, 1], "small_": [2, 1, 0], "medium_": [1, 0, 1], "large_": [1, 1, 0]}
    unscaled = score_masks(manual, predicted, FRAME)
    assert unscaled["found_lesions"] == 2 and math.isnan(unscaled["found_small_lesions"])


def test_an_eye_without_lesions_counts():
    spot = squares((5, 5, 10))
    clean, invented = score_masks(~FRAME, ~FRAME, FRAME), score_masks(~FRAME, spot, FRAME)
    assert (clean["dice"], invented["dice"]) == (1, 0)
    assert math.isnan(clean["sensitivity"])
    pooled = pool_scores([clean, invented, score_masks(spot, spot, FRAME)])
    assert (pooled["dice"], pooled["sensitivity"], pooled["false_lesions"]) == (pytest.approx(2 / 3), 1, 1)


def test_an_empty_region_earns_no_score():
    assert math.isnan(score_masks(FRAME, FRAME, ~FRAME)["dice"])
