"""`align`: bring one fundus image onto another, or say why that cannot be done."""

import sys
from pathlib import Path

import cv2
import numpy as np

from monai_retina.alignment import Alignment, AlignmentError, align
from monai_retina.cli.options import Parser, add_out
from monai_retina.errors import InputError
from monai_retina.files.formats import decode
from monai_retina.files.fundus import blank_information_bar, fundus_field, information_bar_top
from monai_retina.files.images import read_image, write_image
from monai_retina.files.output import write_json
from monai_retina.files.points import read_landmarks
from monai_retina.files.staging import staged
from monai_retina.reports import (
    REPORT_NAME,
    Gallery,
    Headline,
    Headlines,
    Legend,
    Notes,
    Section,
    Settings,
    Slider,
    embed,
    to_rgb,
    write_report,
)

TRANSFORM_NAME, ALIGNED_NAME, OVERLAY_NAME = RESULT_NAMES = "transform.json", "aligned.png", "overlay.png"
LEGEND = {"brighter in the moving image": (255, 0, 255), "brighter in the fixed image": (0, 255, 0)}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("fixed", type=Path, metavar="FIXED")
    parser.add_argument("moving", type=Path, metavar="MOVING")
    add_out(parser)
    parser.add_argument(
        "--landmarks", type=Path, metavar="FILE", help="fixed_x,fixed_y,moving_x,moving_y; four or more"
    )
    parser.add_argument("--method", choices=["gradients", "intensity"], help="intensity is the paper's")


def run(
    fixed: Path,
    moving: Path,
    out: Path,
    *,
    landmarks: Path | None = None,
    method: str = "gradients",
    overwrite: bool = False,
) -> int:
    """Write the transform, the aligned image and the view. A refusal writes only the report, and returns 1."""
    fixed_image, moving_image = (blank_information_bar(read_image(path, color=True)) for path in (fixed, moving))
    points = _read_landmarks(landmarks, fixed, moving) if landmarks else None
    inputs = [path for path in (fixed, moving, landmarks) if path]
    names = dict(zip(("Fixed", "Moving", "Landmarks"), (Path(path).name for path in inputs), strict=False))
    with staged(out, "align", [*RESULT_NAMES, REPORT_NAME], overwrite=overwrite, inputs=inputs) as staging:
        try:
            alignment = align(fixed_image, moving_image, method=method, landmarks=points)
        except AlignmentError as error:
            print(f"{', '.join(map(str, inputs))}: {error}", file=sys.stderr)
            pair = Gallery([embed(fixed_image, "Fixed"), embed(moving_image, "Moving")], wide=True)
            refusal = Headlines([Headline("Alignment", "refused", warning=True)])
            section, status = Section("", [refusal, Notes([str(error)]), pair]), 1
        else:
            section, status = _write_result(alignment, fixed_image, moving_image, staging.folder), 0
        settings = Section("Settings", [Settings(names | {"Method": "landmarks" if landmarks else method})])
        write_report(staging.folder / REPORT_NAME, "Alignment", [section, settings])
    return status


def _read_landmarks(path: Path, *images: Path) -> tuple[np.ndarray, np.ndarray]:
    for image in images:
        if decode(Path(image)).frame.turn != 1:
            raise InputError(
                f"{image} is turned by its EXIF orientation, which some tools apply and others ignore, so the "
                "landmarks could lie either way. Save it as PNG without that tag, and place them on that."
            )
    return read_landmarks(path)


def _write_result(alignment: Alignment, fixed: np.ndarray, moving: np.ndarray, out: Path) -> Section:
    aligned = to_rgb(alignment.warp(moving))
    aligned[information_bar_top(fixed) :] = 0
    overlay = magenta_green(fixed, aligned / np.float32(255))
    is_grey = (aligned == aligned[..., :1]).all()
    write_image(out / ALIGNED_NAME, np.ascontiguousarray(aligned[..., 0]) if is_grey else aligned)
    write_image(out / OVERLAY_NAME, overlay)
    write_json(out / TRANSFORM_NAME, alignment.to_json())
    headlines = [
        Headline("Scale", alignment.scale, "fixed pixels per moving pixel"),
        Headline("rotation_deg", alignment.rotation_degrees, "clockwise"),
    ]
    notes = []
    if fit := alignment.fit:
        headlines.append(Headline("Blocks that agree", f"{fit.agreeing} of {fit.blocks}", warning=bool(fit.fault)))
        headlines.append(Headline("residual_px", fit.residual_px, "median over those blocks"))
        if fit.fault:
            notes.append("The images do not confirm these landmarks. Check the vessels in the pictures before use.")
    views = [
        embed(overlay, "Both: a vessel should show once"),
        embed(fixed, "Fixed"),
        embed(aligned, "Moving, aligned"),
    ]
    return Section("", [Headlines(headlines), Notes(notes), Legend(LEGEND), Slider(views)])


def magenta_green(fixed: np.ndarray, aligned: np.ndarray) -> np.ndarray:
    """The view of Ometto et al. (2020) of two RGB images in 0..1, each stretched over its own field."""
    green, magenta = (_stretched(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) for image in (fixed, aligned))
    return to_rgb(np.dstack([magenta, green, magenta]))


def _stretched(grey: np.ndarray) -> np.ndarray:
    values = grey[fundus_field(grey)]
    low, high = np.percentile(values, (0.5, 99.5)) if values.size else (0, 1)
    return (grey - low) / max(high - low, 1e-6)
