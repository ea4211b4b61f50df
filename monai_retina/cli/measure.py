"""`measure`: cone or lesion measures from a manifest's labels."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from monai_retina.cli.options import Parser, add_keep_doubtful, add_manifest, add_out
from monai_retina.errors import InputError, WriteError
from monai_retina.evaluation.folder import overlay_path, shown_measures, write_overlay
from monai_retina.evaluation.inspector import MEASURES_NAME, Inspection, Inspector
from monai_retina.evaluation.scores import carry_columns
from monai_retina.evaluation.status import DOUBTFUL, FAILED, OK, has_draft, shown
from monai_retina.evaluation.task import Cells, by_class, class_cell, class_names, class_stem
from monai_retina.files.acquisition import load_acquisition
from monai_retina.files.manifest import Row, read_manifest
from monai_retina.files.messages import without_folders
from monai_retina.files.staging import staged
from monai_retina.files.tables import write_table
from monai_retina.jobs import inspector_for_rows
from monai_retina.reports import REPORT_NAME, Section, Settings, write_report
from monai_retina.reports.batch import batch_notes, batch_sections
from monai_retina.reports.wording import count

_LAST_COLUMNS = ("um_per_px", "scale_source", "label_source", "status", "message", "flags")


def add_arguments(parser: Parser) -> None:
    add_manifest(parser)
    add_out(parser)
    add_keep_doubtful(parser)
    parser.add_argument("--min-lesion-mm2", type=float, metavar="AREA", help="leave out smaller lesions (default: 0)")


def run(
    manifest: Path, out: Path, *, overwrite: bool = False, keep_doubtful: bool = False, min_lesion_mm2: float = 0.0
) -> int:
    """Measure every labelled row, and write the tables, pictures and report. Returns 1 if a row failed."""
    every_row = read_manifest(manifest)
    rows = [row for row in every_row if row.label is not None]
    if not rows:
        raise InputError(
            f"No row of {manifest} has a label to measure. Fill in its label column, "
            "or run predict and measure the manifest.csv that it writes."
        )
    inspector = inspector_for_rows(rows, min_lesion_mm2)
    names = [MEASURES_NAME, REPORT_NAME, *inspector.tables]
    names += [str(path) for row in rows for path in _row_files(inspector, Path(), row)]
    inputs = [path for row in every_row for path in row.files]
    with staged(out, "measure", names, overwrite=overwrite, inputs=inputs) as staging:
        table, listed = _write_tables(inspector, rows, staging.folder, keep_doubtful=keep_doubtful)
        done = {cells["id"]: cells["um_per_px"] for cells in table if has_draft(cells)}
        unscaled = sum(not scale for scale in done.values())
        notes = batch_notes(every_row, unscaled=unscaled, unlabelled=len(every_row) - len(rows))
        _write_report(inspector, rows, table, listed, staging.folder, manifest=manifest, notes=notes)
    if doubtful := sum(bool(row.doubt) for row in rows if row.id in done):
        notes.append(f"{count(doubtful, 'row')} doubtful: see the message column.")
    print("\n".join([f"Measured {len(done):,} of {count(len(rows), 'labelled row')}: {out / MEASURES_NAME}", *notes]))
    return int(len(done) < len(rows))


def _write_tables(
    inspector: Inspector, rows: Sequence[Row], out: Path, *, keep_doubtful: bool
) -> tuple[list[Cells], dict[str, list[Cells]]]:
    """Return the rows of measures.csv, and those of the inspector's further tables."""
    results: list[Cells] = []
    listed: dict[str, list[Cells]] = {name: [] for name in inspector.tables}
    for row in tqdm(rows, desc="Measuring", unit="image", disable=None):
        inspections, state = _measure_row(inspector, row, out, keep_doubtful=keep_doubtful)
        state["label_source"] = row.label_source
        for name, found in inspections.items():
            head = {"id": row.id, **class_cell(name)}
            results.append(head | found.measures | state | {"flags": "; ".join(found.flags)})
            for file, entries in found.listed.items():
                listed[file] += [head | entry for entry in entries]
    heads = ["id", "class"] if rows[0].classes else ["id"]
    first = dict.fromkeys([*heads, *inspector.task.main_measures, *(name for cells in results for name in cells)])
    columns = [*(name for name in first if name not in _LAST_COLUMNS), *_LAST_COLUMNS]
    table = [{name: cells.get(name) for name in columns} for cells in results]
    write_table(out / MEASURES_NAME, carry_columns(table, rows))
    for file, own_columns in inspector.tables.items():
        write_table(out / file, listed[file], [*heads, *own_columns])
    return table, listed


def _row_files(inspector: Inspector, out: Path, row: Row) -> list[Path]:
    own = [path for name in class_names(row) for path in inspector.files(out, class_stem(row, name))]
    return [overlay_path(out, row.id), *own]


def _measure_row(
    inspector: Inspector, row: Row, out: Path, *, keep_doubtful: bool
) -> tuple[dict[str, Inspection], Cells]:
    """Return what was found in each class and the cells that they share, having written the row's own files."""
    task = inspector.task
    try:
        acquisition = load_acquisition(row, marks_suffice=True)
        label = task.read_label(acquisition)
        inspections = {
            name: inspector.inspect(acquisition, part, out, class_stem(row, name))
            for name, part in by_class(task, row, label).items()
        }
        write_overlay(out, row.id, task.overlay(acquisition, label))
    except WriteError:
        raise
    except InputError as error:
        message = str(row.error(str(error)))
        tqdm.write(message, file=sys.stderr)
        state = {"status": FAILED, "message": without_folders(message, [row], [out])}
        return {name: Inspection({}, []) for name in class_names(row)}, state
    for found in inspections.values():
        found.flags += acquisition.flags
    if row.ungradable or (row.doubt and not keep_doubtful):
        inspections = {
            name: Inspection(shown(task, row, own.measures, keep_doubtful=keep_doubtful), own.flags)
            for name, own in inspections.items()
        }
        for path in _row_files(inspector, out, row)[1:]:
            path.unlink(missing_ok=True)
    state = {"status": DOUBTFUL if row.doubt else OK, "message": row.doubt}
    return inspections, {"um_per_px": row.um_per_px, "scale_source": row.scale_source, **state}


def _write_report(
    inspector: Inspector,
    rows: Sequence[Row],
    table: Sequence[Cells],
    listed: Mapping[str, Sequence[Cells]],
    out: Path,
    *,
    manifest: Path,
    notes: Sequence[str],
) -> None:
    task = inspector.task
    sections = batch_sections(
        table,
        main=shown_measures(task, table),
        kept=task.kept_when_doubtful,
        file=MEASURES_NAME,
        picture=lambda cells: overlay_path(out, cells["id"]),
        legend=task.legend(rows[0].classes, labelled=False),
        notes=notes,
    )
    stems = [class_stem(row, name) for row in rows for name in class_names(row)]
    sections += inspector.sections(
        [cells | {"stem": stem} for cells, stem in zip(table, stems, strict=True)], listed, out
    )
    sections.append(Section("Settings", [Settings({"manifest": manifest} | inspector.settings)]))
    write_report(out / REPORT_NAME, f"{task.name.capitalize()}: measures", sections, subtitle=manifest.name)
