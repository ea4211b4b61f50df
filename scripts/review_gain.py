"""What correcting the five most doubtful images gains on the other subjects.

Usage: python scripts/review_gain.py MANIFEST FOLDER [OPTIONS OF TRAIN]

The manifest's marks stand in for a grader, who corrects the first five rows that `review` lists.
"""

import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from monai_retina.cli import main
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import read_manifest, write_manifest
from monai_retina.files.tables import read_table
from monai_retina.review.pages import Answer
from monai_retina.review.session import Session

CORRECTED = 5


def command(*words: object) -> None:
    if main([str(word) for word in words]):
        sys.exit(f"{words[0]} failed.")


def study(manifest: Path, out: Path, options: list[str]) -> None:
    marked = {row.id: row for row in read_manifest(manifest)}
    command("predict", "cone_detection", manifest, "--out", out / "drafts")
    with closing(Session(out / "drafts", "the manifest's marks")) as session:
        chosen = session.rows[:CORRECTED]
        for index, row in enumerate(chosen):
            print(f"Correcting {row.id}: {session.reason(row) or 'not doubtful'}")
            marks = session.task.read_label(load_acquisition(marked[row.id]))
            page = session.load(index)
            session.decide(page, Answer(replace(marks, region=page.saved.label.region), row.fovea))
    command("train", "cone_detection", out / "drafts", "--fine-tune", "--out", out / "taught", *options)
    seen = {row.subject for row in chosen}
    write_manifest(out / "others.csv", [row for row in marked.values() if row.subject not in seen])
    for name, bundle in (("before", "cone_detection"), ("after", out / "taught")):
        command("evaluate", bundle, out / "others.csv", "--out", out / name)
    command("compare", out / "others.csv", out / "before", out / "after", "--out", out / "compared")
    scores = read_table(out / "compared/scores.csv").records()
    for subject in dict.fromkeys(cells["subject"] for cells in scores):
        own = [cells for cells in scores if cells["subject"] == subject]
        means = [
            fmean(float(cells["dice"]) for cells in own if cells["method"] == name) for name in ("before", "after")
        ]
        print(f"{subject}: Dice {means[0]:.3f} before, {means[1]:.3f} after")


if __name__ == "__main__":
    study(Path(sys.argv[1]), Path(sys.argv[2]).absolute(), sys.argv[3:])
