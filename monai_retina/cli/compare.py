"""`compare`: score folders of predictions, or other graders' manifests, against a manifest's labels."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from tqdm import tqdm

from monai_retina.cli.options import Parser, add_manifest, add_out
from monai_retina.errors import InputError
from monai_retina.evaluation.comparison import compare_image
from monai_retina.evaluation.comparison_report import comparison_sections, region_notes
from monai_retina.evaluation.folder import overlay_path, write_overlay
from monai_retina.evaluation.methods import Method, open_methods
from monai_retina.evaluation.scores import SCORES_NAME, Study, summarise_methods, write_scores
from monai_retina.evaluation.scores_report import FAILURE_RULE, bland_altman_plot, methods_table
from monai_retina.evaluation.status import has_draft, with_truth
from monai_retina.evaluation.task import Cells, Task
from monai_retina.files.manifest import Row, read_manifest, with_classes
from monai_retina.files.output import write_bytes
from monai_retina.files.staging import Staging, staged
from monai_retina.files.tables import write_table
from monai_retina.jobs import task_for_label
from monai_retina.reports import REPORT_NAME, write_report
from monai_retina.reports.batch import batch_notes
from monai_retina.reports.wording import count, full_title

TABLES = ("methods", "agreement", "paired_tests", "pooled")
MAX_MESSAGES = 10


def add_arguments(parser: Parser) -> None:
    add_manifest(parser)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER", help="predictions, or another manifest")
    add_out(parser)


def run(manifest: Path, folders: Sequence[Path], out: Path, *, overwrite: bool = False) -> int:
    """Write the scores, tables and report, and print the main table. Returns 1 if a prediction failed or is missing."""
    every_row = read_manifest(manifest)
    task, methods = _task(manifest, every_row), open_methods(folders, every_row)
    every_row = with_classes(every_row, _classes(every_row, methods))
    rows, skipped = with_truth(every_row, manifest)
    unscaled, unlabelled = sum(not row.um_per_px for row in rows), sum(not row.label for row in every_row)
    notes = [*batch_notes(every_row, unscaled=unscaled, unlabelled=unlabelled), *skipped]
    with _staged(out, every_row, methods, overwrite=overwrite) as staging:
        scores, studies = _compare(task, rows, methods, staging.folder, manifest=manifest, notes=notes)
    print(
        "\n".join([*_aligned(methods_table(task, studies)), f"Mean (SD) over images. See {out / REPORT_NAME}", *notes])
    )
    return _report_unfinished(scores)


def _compare(
    task: Task, rows: Sequence[Row], methods: Sequence[Method], out: Path, *, manifest: Path, notes: list[str]
) -> tuple[list[Cells], list[Study]]:
    """Write the files, and add to the notes."""
    scores = []
    for row in tqdm(rows, desc="Comparing", unit="image", disable=None):
        compared = compare_image(task, row, methods)
        scores += compared.scores
        if compared.picture is not None:
            write_overlay(out, row.id, compared.picture)
    studies = summarise_methods(task, scores)
    write_scores(out, rows, [cells for study in studies for own in study.scores.values() for cells in own])
    for name in TABLES:
        if table := [cells for study in studies for cells in getattr(study, name)]:
            write_table(out / f"{name}.csv", table)
    plots = [bland_altman_plot(study) for study in studies]
    for name, plot in zip(_plot_names(rows[0]), plots, strict=True):
        write_bytes(out / name, plot.data)

    notes += region_notes(task, studies)
    settings = {"labels": manifest} | {f"{at}. {method.name}": method.path for at, method in enumerate(methods, 1)}
    sections = comparison_sections(
        task, studies, plots=plots, picture_of=partial(overlay_path, out), notes=notes, settings=settings
    )
    subtitle = f"{count(len(methods), 'method')} against the labels of {count(len(rows), 'image')}"
    write_report(out / REPORT_NAME, f"{task.name.capitalize()}: comparison", sections, subtitle=subtitle)
    return scores, studies


def _task(manifest: Path, rows: Sequence[Row]) -> Task:
    tasks = {task_for_label(row.label): row for row in rows if row.label is not None}
    if not tasks:
        raise InputError(f"No row of {manifest} has a label to compare with. Fill in its label column.")
    if len(tasks) > 1:
        examples = " and ".join(f"{task.name} (row {row.id})" for task, row in tasks.items())
        raise InputError(f"{manifest} has labels of both {examples}. Make one manifest for each.")
    return next(iter(tasks))


def _classes(rows: Sequence[Row], methods: Sequence[Method]) -> tuple[str, ...]:
    """The classes that the manifest or a method names. A label's numbers mean nothing unless all agree."""
    named = {row.classes: row.manifest for row in (*rows, *(r for each in methods for r in each.rows.values()))}
    named.pop((), None)
    if len(named) > 1:
        listing = ", but ".join(f"{manifest} has {', '.join(classes)}" for classes, manifest in named.items())
        raise InputError(f"The classes differ: {listing}. Compare answers with the same classes, in the same order.")
    return next(iter(named), ())


def _plot_names(row: Row) -> list[str]:
    return [f"bland_altman_class{number}.png" for number, _ in enumerate(row.classes, 1)] or ["bland_altman.png"]


def _staged(
    out: Path, rows: Sequence[Row], methods: Sequence[Method], *, overwrite: bool
) -> AbstractContextManager[Staging]:
    if any(method.path.resolve() == out.resolve() for method in methods):
        raise InputError(f"{out} holds predictions, whose report and overlays would be lost. Choose another --out.")
    names = [SCORES_NAME, REPORT_NAME, *_plot_names(rows[0]), *(f"{name}.csv" for name in TABLES)]
    names += [str(overlay_path(Path(), row.id)) for row in rows]
    every_row = [*rows, *(row for method in methods for row in method.rows.values())]
    return staged(out, "compare", names, overwrite=overwrite, inputs=[path for row in every_row for path in row.files])


def _aligned(table: Sequence[Cells]) -> list[str]:
    lines = [[full_title(name) for name in table[0]], *([str(value) for value in cells.values()] for cells in table)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def _report_unfinished(scores: Sequence[Cells]) -> int:
    unfinished = [cells for cells in scores if not has_draft(cells)]
    for cells in unfinished[:MAX_MESSAGES]:
        print(f"{cells['method']}, {cells['id']}, {cells['status']}: {cells['message']}", file=sys.stderr)
    if unfinished:
        print(f"{len(unfinished):,} failed or missing, all listed in {SCORES_NAME}. {FAILURE_RULE}", file=sys.stderr)
    return int(bool(unfinished))
