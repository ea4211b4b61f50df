from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monai_retina.data.partition import make_folds, tuning_rows
from monai_retina.errors import InputError
from monai_retina.files.manifest import Row


def cohort(sizes, modality=lambda subject: "split"):
    return [
        Row(f"{subject}_{image}", {modality(subject): Path()}, subject=f"s{subject}", eye=("OD", "OS")[image % 2])
        for subject, size in enumerate(sizes)
        for image in range(size)
    ]


@given(st.lists(st.integers(3, 9), min_size=3, max_size=12), st.integers(0, 99))
def test_tuning_takes_whole_subjects_and_leaves_every_modality_to_learn_from(sizes, seed):
    rows = cohort(sizes, lambda subject: "confocal" if subject == 0 else "split")
    aside = tuning_rows(rows, share=0.2, seed=seed)
    rest = [row for row in rows if row not in aside]
    assert aside
    assert not {row.subject for row in aside} & {row.subject for row in rest}
    assert {name for row in rest for name in row.images} == {"confocal", "split"}


def test_tuning_takes_images_of_two_subjects_and_none_of_seven():
    assert len(tuning_rows(cohort([5, 5]), share=0.2, seed=0)) == 2
    assert tuning_rows(cohort([2, 2, 3]), share=0.2, seed=0) == []


@given(st.lists(st.integers(1, 6), min_size=4, max_size=12), st.sampled_from([0, 2, 4]), st.integers(0, 99))
def test_each_row_is_tested_once_and_no_subject_is_split(sizes, folds, seed):
    rows = cohort(sizes)
    tests = make_folds(rows, by="subject", folds=folds, seed=seed)
    assert len(tests) == (folds or len(sizes))
    assert all(tests)
    assert sorted(row.id for test in tests for row in test) == sorted(row.id for row in rows)
    assert sum(len({row.subject for row in test}) for test in tests) == len(sizes)


def test_folds_by_eye_part_fellow_eyes():
    assert [len(test) for test in make_folds(cohort([3, 1]), by="eye", folds=0, seed=0)] == [2, 1, 1]


@pytest.mark.parametrize(("sizes", "folds"), [([4], 0), ([2, 2], 3), ([2, 2], 1)])
def test_impossible_folds_are_refused(sizes, folds):
    with pytest.raises(InputError, match="at least 2 folds"):
        make_folds(cohort(sizes), by="subject", folds=folds, seed=0)


def test_tuning_by_image_draws_on_every_subject_alike():
    aside = tuning_rows(cohort([50, 8, 8, 8]), share=0.2, seed=0, by="image", most=8)
    assert sorted(row.subject for row in aside) == ["s0", "s0", "s1", "s1", "s2", "s2", "s3", "s3"]
