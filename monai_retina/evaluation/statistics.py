"""Study statistics. Images of one subject are alike, so intervals and tests count subjects, not images.

Undefined values (NaN) are left out, and an undefined result is NaN. Images without a subject count as one subject.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike


def study_summary(
    values: ArrayLike, subjects: Sequence[str], *, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> dict[str, float]:
    """The `mean` and sample `sd` over images, and the mean's 95% interval over subjects, `ci_low` to `ci_high`.

    The standard error is the leave-one-subject-out jackknife's, and the degrees of freedom come from Kish's effective
    number of subjects. Where all subjects have equally many images, this gives the usual t interval of their means.
    The interval is cut to `bounds`, such as (0, 1) for Dice.
    """
    defined, sums, sizes = _by_subject(values, subjects)
    mean = float(defined.mean()) if len(defined) else math.nan
    sd = float(defined.std(ddof=1)) if len(defined) > 1 else math.nan
    margin = math.nan
    if len(sums) > 1:
        from scipy.special import stdtrit

        means_without_one = (sums.sum() - sums) / (sizes.sum() - sizes)
        effective_subjects = max(sizes.sum() ** 2 / (sizes**2).sum(), 2)
        margin = stdtrit(effective_subjects - 1, 0.975) * math.sqrt((len(sums) - 1) * means_without_one.var())
    low, high = np.clip([mean - margin, mean + margin], *bounds).tolist()
    return {"mean": mean, "sd": sd, "ci_low": low, "ci_high": high}


def bland_altman(manual: ArrayLike, predicted: ArrayLike, subjects: Sequence[str]) -> dict[str, float]:
    """The bias (predicted minus manual) with its interval over subjects, and the limits, bias ± 1.96 SD."""
    summary = study_summary(np.subtract(predicted, manual, dtype=float), subjects)
    return {
        "bias": summary["mean"],
        "bias_ci_low": summary["ci_low"],
        "bias_ci_high": summary["ci_high"],
        "lower_limit": summary["mean"] - 1.96 * summary["sd"],
        "upper_limit": summary["mean"] + 1.96 * summary["sd"],
    }


def paired_test(first: ArrayLike, second: ArrayLike, subjects: Sequence[str]) -> dict[str, float]:
    """Two-sided tests of `first` minus `second`, on one mean difference per subject.

    Gives the number of `subjects`, their mean `difference` with its 95% interval, and the p values of Wilcoxon's
    signed-rank test and the paired t test. The tests need two subjects, and the t test differences that vary.
    """
    from scipy import stats

    _, sums, sizes = _by_subject(np.subtract(first, second, dtype=float), subjects)
    differences = np.round(sums / sizes, 12)  # or rounding error would break ties and give a zero a sign
    summary = study_summary(differences, [str(index) for index in range(len(differences))])
    wilcoxon_p = t_test_p = math.nan
    if len(differences) > 1:
        wilcoxon_p = float(stats.wilcoxon(differences).pvalue) if differences.any() else 1.0
        t_test_p = float(stats.ttest_1samp(differences, 0).pvalue) if np.ptp(differences) else math.nan
    return {
        "subjects": len(differences),
        "difference": summary["mean"],
        "ci_low": summary["ci_low"],
        "ci_high": summary["ci_high"],
        "wilcoxon_p": wilcoxon_p,
        "t_test_p": t_test_p,
    }


def holm(p_values: ArrayLike) -> list[float]:
    """P values corrected for their number by Holm's step-down method."""
    corrected = np.array(p_values, dtype=float)
    order = np.argsort(corrected)[: np.count_nonzero(~np.isnan(corrected))]
    corrected[order] = np.maximum.accumulate(corrected[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected.tolist()


def _by_subject(values: ArrayLike, subjects: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The defined values, and their sum and number for each subject that has any."""
    values = np.asarray(values, dtype=float)
    defined = ~np.isnan(values)
    _, groups = np.unique(np.asarray(subjects, dtype=str)[defined], return_inverse=True)
    return values[defined], np.bincount(groups, values[defined]), np.bincount(groups)
