import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.cones.matching import match_cones, match_distance_px

SHAPE = (60, 100)
NONE = np.empty((0, 2))


@st.composite
def scattered(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    marks = rng.random((draw(st.integers(0, 60)), 2)) * (99, 59)
    near = marks[rng.random(len(marks)) < 0.8]
    stray = rng.random((draw(st.integers(0, 20)), 2)) * (99, 59)
    return marks, np.vstack([near + rng.normal(0, 2, near.shape), stray])


def counts(matches):
    return len(matches.pairs), len(matches.missed), len(matches.false)


def plain_counts(marks, detections, limit):
    claims = {}
    for index, mark in enumerate(marks):
        distance, nearest = min(((math.dist(mark, d), n) for n, d in enumerate(detections)), default=(math.inf, 0))
        if distance <= limit:
            claims[nearest] = min(claims.get(nearest, (math.inf, 0)), (distance, index))
    partner = {mark: detection for detection, (_, mark) in claims.items()}

    def kept(point):
        return 7 <= point[0] <= 92 and 7 <= point[1] <= 52

    return (
        sum(kept(marks[mark]) and kept(detections[detection]) for mark, detection in partner.items()),
        sum(kept(mark) for index, mark in enumerate(marks) if index not in partner),
        sum(kept(detection) for index, detection in enumerate(detections) if index not in claims),
    )


@given(scattered())
def test_agrees_with_the_rule_written_plainly(case):
    marks, detections = case
    expected = plain_counts(marks, detections, match_distance_px(marks, 1.0))
    assert counts(match_cones(marks, detections, SHAPE, um_per_px=1.0)) == expected


@given(scattered())
def test_order_and_transposition_change_nothing(case):
    marks, detections = case
    turned = match_cones(marks[::-1, ::-1], detections[::-1, ::-1], SHAPE[::-1])
    assert counts(turned) == counts(match_cones(marks, detections, SHAPE))


@given(scattered())
def test_no_point_counts_twice(case):
    matches = match_cones(*case, SHAPE)
    for used in ([*matches.pairs[:, 0], *matches.missed], [*matches.pairs[:, 1], *matches.false]):
        assert len(set(used)) == len(used)


@given(scattered())
def test_marks_match_themselves(case):
    assert match_cones(case[0], case[0], SHAPE).scores()["dice"] == 1


@pytest.mark.parametrize(
    ("marks", "um_per_px", "expected"),
    [
        ([(0, 0), (8, 0)], 0.5, 6),
        ([(0, 0), (0, 0), (8, 0), (8, 0)], 0.5, 6),
        ([(0, 0), (80, 0)], 0.8, 10),
        ([(0, 0), (80, 0)], None, 60),
        ([(0, 0)], 0.8, 10),
        ([(0, 0)], None, 16),
        (NONE, None, 16),
    ],
)
def test_match_distance(marks, um_per_px, expected):
    assert match_distance_px(np.array(marks, float), um_per_px) == pytest.approx(expected)


def test_the_loser_of_a_detection_takes_no_second_choice():
    marks, detections = np.array([(20.0, 20), (25, 20)]), np.array([(22.0, 20), (29, 20)])
    matches = match_cones(marks, detections, SHAPE, distance_px=5)
    assert (matches.pairs.tolist(), matches.missed.tolist(), matches.false.tolist()) == ([[0, 0]], [1], [1])


def test_the_limit_itself_is_within_reach():
    assert counts(match_cones(np.array([(20.0, 20)]), np.array([(23.0, 24)]), SHAPE, distance_px=5)) == (1, 0, 0)


def test_a_pair_across_the_edge_of_the_region_is_dropped():
    region = np.zeros(SHAPE, bool)
    region[:, :50] = True
    marks, detections = np.array([(20.0, 20), (49, 20), (70, 20)]), np.array([(20.0, 21), (51, 20), (80, 45)])
    assert counts(match_cones(marks, detections, SHAPE, region=region, distance_px=5)) == (1, 0, 0)


def test_images_without_cones():
    two = np.array([(20.0, 20), (50, 20)])
    empty, invented, half = (match_cones(*case, SHAPE).scores() for case in [(NONE, NONE), (NONE, two), (two, two[:1])])
    assert math.isnan(empty["tpr"]) and math.isnan(empty["fdr"]) and empty["dice"] == 1
    assert math.isnan(invented["tpr"]) and (invented["fdr"], invented["dice"]) == (1, 0)
    assert (half["tpr"], half["fdr"]) == (0.5, 0)
