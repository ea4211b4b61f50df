"""`track`: the area of atrophy over each eye's visits, and its growth per year."""

from collections.abc import Sequence
from pathlib import Path

from monai_retina.cli.options import KeyValues, Parser, add_bundle, add_keep_doubtful, add_manifest, add_out
from monai_retina.errors import InputError
from monai_retina.files.manifest import read_manifest, with_classes
from monai_retina.lesions.progression.tracking import track_rows
from monai_retina.lesions.task import Lesions


def add_arguments(parser: Parser) -> None:
    add_manifest(parser)
    add_out(parser)
    add_bundle(parser, "--bundle")
    add_keep_doubtful(parser)


def run(
    manifest: Path,
    out: Path,
    *,
    overwrite: bool = False,
    keep_doubtful: bool = False,
    bundle: str = "",
    overlays: Sequence[str] = (),
    settings: KeyValues = (),
) -> int:
    if not bundle:
        if overlays or settings:
            raise InputError("--config and --set change a bundle. Name it with --bundle.")
        return track_rows(read_manifest(manifest), Path(out), overwrite=overwrite, keep_doubtful=keep_doubtful)
    from monai_retina.workflows.predictor import Predictor

    segment = Predictor(bundle, overlays, dict(settings), task=Lesions.name)
    rows = with_classes(read_manifest(manifest, facts=segment.facts), segment.classes)
    return track_rows(
        rows,
        Path(out),
        overwrite=overwrite,
        keep_doubtful=keep_doubtful or segment.keep_doubtful,
        segment=segment,
        settings=segment.settings,
    )
