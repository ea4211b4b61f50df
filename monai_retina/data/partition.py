"""Choosing the rows of a manifest for training, tuning and testing."""

import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import zip_longest

from monai_retina.data.case import Data
from monai_retina.data.items import item_of
from monai_retina.errors import InputError
from monai_retina.files.manifest import Row
from monai_retina.reports.wording import count

MIN_IMAGES_TO_TUNE = 8
MIN_SUBJECTS_TO_TUNE = 3


class Partition:
    """Labelled rows, parted into the items that the weights learn from, `train`, and those to `tune` on.

    Args:
        tuning_grid: Without one, no row is set aside but those of `subjects`. `tuning_rows` has the other arguments.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        tuning_grid: Mapping[str, Sequence] | None = None,
        share: float = 0.2,
        seed: int = 0,
        by: str = "subject",
        most: int = 200,
        subjects: Sequence[str] = (),
    ) -> None:
        share = share if tuning_grid else 0
        aside = tuning_rows(rows, share=share, seed=seed, by=by, most=most, subjects=subjects) if rows else []
        self.roles = {row.id: "train" for row in rows} | {row.id: "tune" for row in aside}
        self.train: list[Data] = [item_of(row, labelled=True) for row in rows if self.roles[row.id] == "train"]
        self.tune: list[Data] = [item_of(row, labelled=True) for row in in_turn(aside, seed)[:most]]


def tuning_rows(
    rows: Sequence[Row], *, share: float, seed: int, by: str = "subject", most: int = 200, subjects: Sequence[str] = ()
) -> list[Row]:
    """The rows to set aside for tuning: whole subjects, or images where subjects are few, or none of a few images.

    Args:
        rows: The labelled rows.
        share: How much of the subjects or images to take.
        seed: Seeds the choice.
        by: "image" takes images from every subject, however many subjects there are.
        most: The most images to take singly.
        subjects: Names the choice outright.
    """
    if by not in ("subject", "image"):
        raise InputError(f"`tune_by` is '{by}'. Use subject or image.")
    if subjects:
        chosen = [row for row in rows if row.subject in subjects]
        if {row.subject for row in chosen} != set(subjects) or len(chosen) == len(rows):
            raise InputError(f"tune_subjects is {subjects}. Name some, but not all, of the labelled subjects.")
        return chosen
    if len(rows) < MIN_IMAGES_TO_TUNE or share <= 0:
        return []
    order = in_turn(rows, seed)
    if by == "subject" and len({row.subject for row in rows}) >= MIN_SUBJECTS_TO_TUNE:
        return _set_aside(order, lambda row: row.subject, share)
    return _set_aside(order, lambda row: row.id, share)[:most]


def in_turn(rows: Sequence[Row], seed: int) -> list[Row]:
    """Shuffled so that subjects take turns: the first few rows are never all of the subject who has the most."""
    shuffled = random.Random(seed).sample(rows, len(rows))
    turns: dict[str, list[Row]] = {subject: [] for subject in sorted({row.subject for row in rows})}
    for row in shuffled:
        turns[row.subject].append(row)
    queues = random.Random(seed).sample(list(turns.values()), len(turns))
    return [row for turn in zip_longest(*queues) for row in turn if row is not None]


def _set_aside(rows: Sequence[Row], group: Callable[[Row], str], share: float) -> list[Row]:
    """The first groups' rows, so that each modality is both tuned on and learned from wherever the rows allow it."""
    modalities = sorted({name for row in rows for name in row.images})
    having = [{group(row) for row in rows if name in row.images} for name in modalities]
    aside: set[str] = set()
    for members in having:
        for name in dict.fromkeys(map(group, rows)):
            if len(aside & members) >= max(1, round(share * len(members))):
                break
            if name in members and all(others - aside - {name} for others in having):
                aside.add(name)
    return [row for row in rows if group(row) in aside]


def make_folds(rows: Sequence[Row], *, by: str, folds: int, seed: int) -> list[list[Row]]:
    """Each fold's test rows: one subject or eye each, or with `folds`, that many groups of about equal size."""
    groups: dict[Hashable, list[Row]] = {}
    key = _group_key(rows, by)
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    if len(groups) < max(folds, 2) or folds == 1:
        raise InputError(
            f"Cannot make {folds or 'leave-one-out'} folds from {count(len(groups), by)}. "
            f"A study needs at least 2 folds, and a labelled {by} for each."
        )
    members = [groups[name] for name in sorted(groups, key=str)]
    if not folds:
        return members
    random.Random(seed).shuffle(members)
    tests: list[list[Row]] = [[] for _ in range(folds)]
    for group in sorted(members, key=len, reverse=True):
        min(tests, key=len).extend(group)
    return tests


def _group_key(rows: Sequence[Row], by: str) -> Callable[[Row], Hashable]:
    if by not in ("subject", "eye"):
        raise InputError(f"`by` is '{by}'. Use subject or eye.")
    spellings: dict[str, str] = {}
    for row in rows:
        if (other := spellings.setdefault(row.subject.casefold(), row.subject)) != row.subject:
            raise row.error(
                f"the subjects '{other}' and '{row.subject}' differ only in letter case. If they are one person, "
                "spell them alike, or each would be in the other's training. If not, rename one."
            )
        for column in dict.fromkeys(["subject", by]):
            if not getattr(row, column):
                raise row.error(
                    f"it has no `{column}`. Cross-validation by {by} needs that column in every labelled row, "
                    f"to keep a {by}'s images out of its own training."
                )
    return (lambda row: row.subject) if by == "subject" else (lambda row: (row.subject, row.eye))
