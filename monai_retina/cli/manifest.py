"""`manifest`: pair the files in a folder by their names."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from monai_retina.cli.options import Parser, add_out
from monai_retina.errors import InputError
from monai_retina.files.manifest import Row, write_manifest
from monai_retina.files.pairing import pair_files
from monai_retina.files.row import with_recorded
from monai_retina.files.scale import check_scale
from monai_retina.files.staging import staged
from monai_retina.files.tables import write_table
from monai_retina.reports.wording import count

_SHOWN_PER_REASON = 10


def add_arguments(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    add_out(parser)
    parser.add_argument("--modality", metavar="NAME", help="the column for images whose names do not say")
    parser.add_argument("--um-per-px", type=float, metavar="SCALE", help="the scale of rows that no scale file covers")


def run(folder: Path, out: Path, *, modality: str = "", um_per_px: float | None = None, overwrite: bool = False) -> int:
    """Write `manifest.csv`, and `unpaired.csv` for the files that are in no row.

    Args:
        modality: The column for images whose names do not give one.
        um_per_px: The scale of every row that no scale file covers. Being typed, it beats a header's.
    """
    folder, out = Path(folder).resolve(), Path(out)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds your images.")
    rows, unpaired = pair_files(folder, modality=modality)
    left_over = [{"file": path.relative_to(folder).as_posix(), "reason": why} for path, why in unpaired.items()]
    if not rows:
        remedy = "Put confocal, split, ir, af or color in the images' or their folder's names, or give --modality."
        raise InputError("\n".join([f"Found no image to list under {folder}. {remedy}", *_by_reason(left_over)]))
    rows = [with_recorded(_with_typed_scale(row, um_per_px)) for row in rows]
    inputs = [path for row in rows for path in row.files if path != row.manifest]
    with staged(out, "manifest", ["manifest.csv", "unpaired.csv"], overwrite=overwrite, inputs=inputs) as staging:
        write_table(staging.folder / "unpaired.csv", left_over, ["file", "reason"])
        write_manifest(staging.folder / "manifest.csv", rows, folder=out)
    kinds = Counter(" + ".join(row.images) or "coordinates" for row in rows)
    print(f"Wrote {out / 'manifest.csv'}: {', '.join(count(n, f'{kind} row') for kind, n in kinds.items())}.")
    print(*_to_fill_in(rows), sep="\n")
    if left_over:
        print(f"Could not pair {count(len(left_over), 'file')} (all are in {out / 'unpaired.csv'}):")
        print(*_by_reason(left_over), sep="\n")
    return 0


def _with_typed_scale(row: Row, um_per_px: float | None) -> Row:
    if um_per_px is None or row.um_per_px is not None:
        return row
    first = next(iter(row.images), "retinal")
    try:
        check_scale(um_per_px, first, row.modality(first))
    except InputError as error:
        raise InputError(f"In --um-per-px, {error}") from error
    return replace(row, um_per_px=um_per_px)


def _by_reason(left_over: list[dict[str, str]]) -> list[str]:
    files = defaultdict(list)
    for entry in left_over:
        files[entry["reason"]].append(entry["file"])
    lines = []
    for reason, names in files.items():
        lines += [f"  {reason} ({len(names)}):", *(f"    {name}" for name in names[:_SHOWN_PER_REASON])]
        if len(names) > _SHOWN_PER_REASON:
            lines.append("    ...")
    return lines


def _to_fill_in(rows: list[Row]) -> list[str]:
    """What the names did not tell."""
    lacking = {
        "`label`": sum(row.label is None for row in rows),
        "`subject`, which cross-validation and tracking need": sum(not row.subject for row in rows),
        "`um_per_px`, which measures in µm and mm need": sum(row.um_per_px is None for row in rows),
        "`label_on`, the image that the mask was drawn on": sum(row.lacks_label_on for row in rows),
    }
    lines = [f"  {count(number, 'row')} without {what}" for what, number in lacking.items() if number]
    lines += [f"  {row.id}: {remark}" for row in rows for remark in (*row.problems, *row.flags)][:_SHOWN_PER_REASON]
    return [
        *lines,
        "Subjects, eyes and dates come from names and headers: look them over, then run `check`.",
    ]
