"""`review`: check and correct a folder's labels in napari."""

import os
import subprocess
import sys
from collections import Counter
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from monai_retina.cli.options import Parser
from monai_retina.errors import InputError
from monai_retina.files.classes import parse_classes
from monai_retina.jobs import TASKS

_START_QT = "from qtpy.QtGui import QGuiApplication; QGuiApplication([])"


def add_arguments(parser: Parser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a result folder, or a manifest")
    parser.add_argument("--grader", metavar="NAME", help="for reviews.csv (default: your login name)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for a plain manifest's labels (default: beside it)")
    parser.add_argument("--job", choices=list(TASKS), help="what to label, where no label or modality says")
    parser.add_argument("--classes", metavar="NAMES", help="for a plain manifest, parted by commas")


def run(folder: Path, *, grader: str = "", out: Path | None = None, job: str = "", classes: str = "") -> int:
    _require_viewer()
    from monai_retina.review.opening import review_folder
    from monai_retina.review.session import Session, login_name

    folder = review_folder(folder, out=out, classes=parse_classes(classes))
    with closing(Session(folder, grader or login_name(), job=job)) as session:
        print(f"Decisions are saved in {folder}", flush=True)
        from monai_retina.review.window import run_window

        run_window(session)
    states = Counter(session.state(row) or "not reviewed" for row in session.rows)
    print(f"{', '.join(f'{number:,} {state}' for state, number in states.items())}.")
    return 0


def _require_viewer() -> None:
    """Qt ends the whole process if it cannot reach a display, so another process tries first."""
    needs_server = sys.platform not in ("win32", "darwin")
    if needs_server and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("`review` needs a display, and there is none. Run it on a desktop, or over `ssh -X`.")
    if not find_spec("napari"):
        raise InputError("`review` needs napari. Install this package with its `review` extra, or use scripts/run.")
    if needs_server and subprocess.run([sys.executable, "-c", _START_QT], capture_output=True).returncode:
        raise InputError("`review` cannot open the display. Check DISPLAY, and that Qt's libraries are installed.")
