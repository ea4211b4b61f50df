"""The demo: the commands that a user would run, one after another, on simulated eyes."""

from itertools import count
from pathlib import Path

from monai_retina.cli import evaluate, simulate_cones, simulate_lesions, track
from monai_retina.cli.options import Parser, add_overwrite
from monai_retina.encoder_file import EncoderUnavailableError, encoder_file
from monai_retina.files.staging import staged
from monai_retina.reports import REPORT_NAME, Notes, Section, read_section, write_report

_SECTIONS = {"cones": "Cones", "lesions": "Lesions", "growth": "Lesion growth"}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder, demo or demo-2 and so on")
    add_overwrite(parser)


def run(out: Path | None = None, overwrite: bool = False) -> int:
    out = out or next(path for n in count(1) if not (path := Path("demo" if n == 1 else f"demo-{n}")).exists())
    with staged(out, "demo", [REPORT_NAME], overwrite=overwrite) as staging:
        notes = _encoder_notes()
        status = _run_commands(out, overwrite=overwrite, keep_doubtful=bool(notes))
        sections = [read_section(out / name, title) for name, title in _SECTIONS.items()]
        for note in notes:
            print(note)
            sections.insert(0, Section("", [Notes([note])]))
        write_report(staging.folder / REPORT_NAME, "monai-retina demo", sections, subtitle="Simulated eyes")
    print(f"Open {(out / REPORT_NAME).resolve()} in a browser.")
    return status


def _run_commands(out: Path, *, overwrite: bool, keep_doubtful: bool) -> int:
    cones, lesions, visits = (out / "images" / name for name in _SECTIONS)
    simulate_cones.run(cones, subjects=4, images=1, kind="mixed", overwrite=overwrite)
    simulate_lesions.run(lesions, subjects=3, overwrite=overwrite)
    simulate_lesions.run(visits, subjects=1, visits=5, kind="geographic", seed=1, overwrite=overwrite)
    statuses = [
        evaluate.run(
            bundle=bundle,
            out=out / name,
            manifest=images / "manifest.csv",
            overwrite=overwrite,
            keep_doubtful=keep_doubtful,
        )
        for bundle, name, images in (("cone_detection", "cones", cones), ("lesion_network", "lesions", lesions))
    ]
    statuses.append(track.run(manifest=visits / "manifest.csv", out=out / "growth", overwrite=overwrite))
    return max(statuses)


def _encoder_notes() -> list[str]:
    try:
        encoder_file()
    except EncoderUnavailableError:
        return [
            "The pretrained encoder could not be had, so every lesion result is a doubtful draft of the small network. "
            "The demo shows their figures anyway. Run `monai-retina download` with a connection."
        ]
    return []
