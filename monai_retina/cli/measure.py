"""`measure`: cone or lesion measures from a manifest's labels."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from monai_retina.cones.density import map_density, measure_density, tabulate_density
from monai_retina.cones.pictures import CELL_LEGEND, draw_cells, draw_density
from monai_retina.cones.task import Cones
from monai_retina.errors import InputError
from monai_retina.evaluation.folder import overlay_path, write_overlay
from monai_retina.evaluation.scores import Cells, carry_columns
from monai_retina.evaluation.task import Prediction, Task
from monai_retina.files.acquisition import Acquisition, load_acquisition
from monai_retina.files.images import write_image
from monai_retina.files.manifest import Row, read_manifest
from monai_retina.files.output import claim_output
from monai_retina.files.tables import write_table
from monai_retina.jobs import task_for_label
from monai_retina.lesions.measures import SINGLE_COLUMNS
from monai_retina.lesions.task import Lesions
from monai_retina.reports import REPORT_NAME, Section, Settings, write_report
from monai_retina.reports.batch import batch_notes, batch_sections
from monai_retina.reports.measures import cell_sections, density_sections, lesion_sections
from monai_retina.reports.wording import count

MEASURES_NAME = "measures.csv"
LESIONS_NAME = "lesions.csv"


def run(manifest: Path, out: Path, *, overwrite: bool = False, min_lesion_mm2: float = 0.0) -> int:
    """Measure every labelled row, and write the tables, pictures and report. Returns 1 if a row failed."""
    every_row = read_manifest(manifest)
    rows = [row for row in every_row if row.label is not None]
    task = _choose_task(manifest, rows, min_lesion_mm2)
    names = [MEASURES_NAME, REPORT_NAME, *[LESIONS_NAME] * isinstance(task, Lesions)]
    names += [str(path) for row in rows for path in _row_files(task, Path(), row.id)]
    claim_output(out, names, overwrite=overwrite, inputs=[path for row in every_row for path in row.files])

    results, lesions = [], []
    for row in tqdm(rows, desc="Measuring", unit="image", disable=None):
        cells, singles = _measure_row(task, row, out)
        results.append(cells)
        lesions += [{"id": row.id} | single for single in singles]
    last = ("um_per_px", "status", "message", "flags")
    first = dict.fromkeys(["id", *task.main_measures, *(name for cells in results for name in cells)])
    columns = [*(name for name in first if name not in last), *last]
    table = [{name: cells.get(name) for name in columns} for cells in results]
    write_table(out / MEASURES_NAME, carry_columns(table, rows))
    if isinstance(task, Lesions):
        write_table(out / LESIONS_NAME, lesions, ["id", *SINGLE_COLUMNS])

    done = [cells for cells in table if cells["status"] == "ok"]
    unscaled = sum(not cells["um_per_px"] for cells in done)
    notes = batch_notes(every_row, unscaled=unscaled, unlabelled=len(every_row) - len(rows))
    _write_report(task, table, lesions, out, manifest=manifest, notes=notes)
    print("\n".join([f"Measured {len(done):,} of {count(len(rows), 'labelled row')}: {out / MEASURES_NAME}", *notes]))
    return int(len(done) < len(rows))


def _choose_task(manifest: Path, rows: Sequence[Row], min_lesion_mm2: float) -> Cones | Lesions:
    """Return the task of most labels. A row of the other kind then fails by itself."""
    kinds = Counter(task_for_label(row.label).name for row in rows if row.label is not None)
    if not kinds:
        raise InputError(
            f"No row of {manifest} has a label to measure. Fill in its label column, "
            "or run predict and measure the manifest.csv that it writes."
        )
    if kinds[Lesions.name] > kinds[Cones.name]:
        return Lesions(min_lesion_mm2)
    if min_lesion_mm2:
        raise InputError(f"The labels of {manifest} are cones, which have no smallest lesion. Leave that option out.")
    return Cones()


def _picture_path(out: Path, kind: str, row_id: str) -> Path:
    return overlay_path(out, row_id).with_name(f"{row_id}_{kind}.png")


def _row_files(task: Task, out: Path, row_id: str) -> list[Path]:
    """Return a row's overlay, and for cones its Voronoi diagram, its density picture and its density table."""
    overlay = overlay_path(out, row_id)
    if not isinstance(task, Cones):
        return [overlay]
    pictures = [_picture_path(out, kind, row_id) for kind in ("voronoi", "density")]
    return [overlay, *pictures, out / f"{row_id}_density.csv"]


def _measure_row(task: Cones | Lesions, row: Row, out: Path) -> tuple[Cells, list[dict[str, float]]]:
    """Return the row's cells of measures.csv and its single lesions, having written its own files."""
    for path in _row_files(task, out, row.id):
        path.unlink(missing_ok=True)  # an earlier run's could pass for this one's
    singles: list[dict[str, float]] = []
    try:
        acquisition = load_acquisition(row)
        if isinstance(task, Cones):
            label = Prediction(task.read_label(acquisition))
            measures, flags = _measure_cones(task, acquisition, label, out), []
        else:
            label = task.read_drawing(acquisition)
            (measures, singles), flags = task.describe(acquisition, label), _off_retina(task, acquisition, label)
        write_overlay(out, row.id, task.overlay(acquisition, label))
    except InputError as error:
        message = str(row.error(str(error)))
        tqdm.write(message, file=sys.stderr)
        return {"id": row.id, "status": "failed", "message": message, "flags": ""}, []
    state = {"status": "ok", "message": "", "flags": "; ".join(task.flags(measures) + flags)}
    return {"id": row.id, **measures, "um_per_px": acquisition.um_per_px, **state}, singles


def _measure_cones(task: Cones, acquisition: Acquisition, label: Prediction, out: Path) -> dict[str, float]:
    _, cells_picture, density_picture, density_table = _row_files(task, out, acquisition.row.id)
    measures, mosaic = task.describe(acquisition, label)
    if mosaic.bound.any():
        write_image(cells_picture, draw_cells(mosaic))
    density = map_density(mosaic)
    if density is not None:
        write_image(density_picture, draw_density(density, mosaic.region, acquisition.um_per_px))
        write_table(density_table, tabulate_density(density, acquisition.um_per_px))
    return measures | measure_density(density, acquisition.um_per_px)


def _off_retina(task: Lesions, acquisition: Acquisition, label: Prediction) -> list[str]:
    """Flag what the user drew and asked to have measured, but lies in a black margin."""
    drawn = label.value if acquisition.roi is None else label.value & acquisition.roi
    lost_px = np.count_nonzero(drawn & ~task.region(acquisition, label))
    return [f"{lost_px:,} px of the mask lie outside the imaged field, and are left out"] if lost_px else []


def _write_report(
    task: Task, table: Sequence[Cells], lesions: Sequence[Cells], out: Path, *, manifest: Path, notes: Sequence[str]
) -> None:
    sections = batch_sections(
        table,
        main=task.main_measures,
        file=MEASURES_NAME,
        pictures=lambda row_id: [overlay_path(out, row_id)],
        legend=task.legend(labelled=False),
        notes=notes,
    )
    settings: dict[str, Any] = {"manifest": manifest}
    if isinstance(task, Lesions):
        settings["min_lesion_mm2"] = task.min_lesion_mm2
        sections += lesion_sections(table, lesions, file=MEASURES_NAME, lesions_file=LESIONS_NAME)
    else:
        sections += cell_sections(table, partial(_picture_path, out, "voronoi"), CELL_LEGEND, file=MEASURES_NAME)
        sections += density_sections(table, partial(_picture_path, out, "density"), file=MEASURES_NAME)
    sections.append(Section("Settings", [Settings(settings)]))
    write_report(out / REPORT_NAME, f"{task.name.capitalize()}: measures", sections, subtitle=manifest.name)
