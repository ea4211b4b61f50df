import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from monai_retina.evaluation.statistics import bland_altman, holm, paired_test, study_summary


def test_mean_and_sd_are_over_images_and_the_interval_over_subjects():
    summary = study_summary([1, 3, 3, 5, 5, 7], list("aabbcc"))
    low, high = stats.t.interval(0.95, 2, loc=4, scale=stats.sem([2, 4, 6]))
    assert summary == pytest.approx({"mean": 4, "sd": math.sqrt(22 / 5), "ci_low": low, "ci_high": high})


@given(st.lists(st.floats(0, 1), min_size=2, max_size=8), st.integers(2, 20))
def test_repeating_each_subjects_images_does_not_narrow_the_interval(values, times):
    subjects = [str(index) for index in range(len(values))]
    once, often = study_summary(values, subjects), study_summary(values * times, subjects * times)
    assert (often["ci_low"], often["ci_high"]) == pytest.approx((once["ci_low"], once["ci_high"]), abs=1e-9)


def test_the_interval_covers_the_truth_when_subjects_have_unequal_numbers_of_images():
    rng, sizes = np.random.default_rng(0), [2, 3, 5, 8, 10, 20, 30, 40]
    subjects = np.repeat(list("abcdefgh"), sizes).tolist()
    studies = [np.repeat(rng.normal(size=8), sizes) + rng.normal(size=sum(sizes)) for _ in range(1000)]
    summaries = [study_summary(values, subjects) for values in studies]
    assert 0.92 < np.mean([summary["ci_low"] < 0 < summary["ci_high"] for summary in summaries]) < 0.98


def test_what_is_undefined_is_nan():
    assert all(map(math.isnan, study_summary([], []).values()))
    one_subject = study_summary([0.5, math.nan, 0.7], ["", "b", ""])
    assert one_subject["mean"] == pytest.approx(0.6)
    assert math.isnan(one_subject["ci_low"])


def test_an_interval_stays_within_its_bounds():
    assert study_summary([0.9, 1.0], ["a", "b"], bounds=(0, 1))["ci_high"] == 1


def test_bias_is_predicted_minus_manual():
    figures = bland_altman([10, 20, 30], [11, 23, 35], list("abc"))
    assert (figures["bias"], figures["lower_limit"], figures["upper_limit"]) == pytest.approx((3, -0.92, 6.92))


def test_paired_tests_count_each_subject_once():
    gains = [0.01, 0.02, 0.03, 0.04, 0.05, 0.06]
    test = paired_test(gains + [0.06] * 50, [0] * 56, list("abcdef") + ["f"] * 50)
    assert (test["subjects"], test["difference"], test["wilcoxon_p"]) == pytest.approx((6, 0.035, 2 / 2**6))
    assert test["t_test_p"] == pytest.approx(stats.ttest_1samp(gains, 0).pvalue)


def test_equal_methods_do_not_differ_and_one_subject_gives_no_test():
    assert paired_test([0.1 + 0.2, 0.5], [0.3, 0.5], ["a", "b"])["wilcoxon_p"] == 1
    assert math.isnan(paired_test([1, 1, 1], [0, 0.1, 0.2], ["a"] * 3)["wilcoxon_p"])


def test_holm():
    assert holm([0.04, math.nan, 0.01, 0.03]) == pytest.approx([0.06, math.nan, 0.03, 0.06], nan_ok=True)
