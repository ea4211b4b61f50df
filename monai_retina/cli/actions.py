"""From parsed options to the layer that does the work. Imports are late, so `--help` never waits for torch."""

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monai_retina.errors import InputError
from monai_retina.shipped import BUNDLES, OVERLAYS, find_bundle

MODALITIES = ("confocal", "split", "ir", "af", "color")

Settings = Sequence[tuple[str, Any]]


def without_bundle(module: str, **options: Any) -> int:
    return importlib.import_module(f"monai_retina.cli.{module}").run(**options)


def bundles() -> int:
    print(*sorted(BUNDLES.iterdir()), *sorted(OVERLAYS.glob("*.json")), sep="\n")
    return 0


def run(
    configs: Sequence[str],
    bundle: str,
    out: Path,
    overlays: Sequence[str] = (),
    settings: Settings = (),
    **options: Any,
) -> int:
    """Run a bundle's configs just as `python -m monai.bundle run` does. Options are named as the configs' keys."""
    root = find_bundle(bundle)
    from monai_retina.workflows.launch import run_bundle

    return run_bundle(root, configs, overlays, {**dict(settings), **options, "output_dir": out})


def predict(um_per_px: float | None = None, **options: Any) -> int:
    images = {name: options.pop(name) for name in MODALITIES if name in options}
    if bool(images) == bool(options["manifest"]):
        raise InputError("Give either a manifest or one acquisition's images, such as --confocal F --split F.")
    if images:
        from monai_retina.files.manifest import single_row

        options["rows"] = (single_row(images, um_per_px),)
    elif um_per_px is not None:
        raise InputError("--um-per-px is for one acquisition. In a manifest, fill in the um_per_px column.")
    return run(["inference"], **options)


def track(bundle: str = "", overlays: Sequence[str] = (), settings: Settings = (), **options: Any) -> int:
    if bundle:
        from monai_retina.workflows.predictor import Predictor

        options["segment"] = Predictor(bundle, overlays, dict(settings), task="lesions")
        options["settings"] = options["segment"].settings
    elif overlays or settings:
        raise InputError("--config and --set change a bundle. Name it with --bundle.")
    return without_bundle("track", **options)


def export(bundle: str, overlays: Sequence[str] = (), settings: Settings = (), **options: Any) -> int:
    from monai_retina.workflows.export import export_bundle
    from monai_retina.workflows.launch import open_config

    return export_bundle(open_config(bundle, overlays, dict(settings)), **options)


def demo(**options: Any) -> int:
    from monai_retina.cli.demo import run_demo

    return run_demo(**options)
