"""From parsed options to a bundle's configs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from monai_retina.cli.options import KeyValues
from monai_retina.shipped import find_bundle


def run_configs(
    configs: Sequence[str],
    bundle: str,
    out: Path,
    overlays: Sequence[str] = (),
    settings: KeyValues = (),
    **options: Any,
) -> int:
    """Run a bundle's configs just as `python -m monai.bundle run` does."""
    root = find_bundle(bundle)  # A misspelt name need not wait for torch.
    from monai_retina.workflows.launch import run_bundle

    return run_bundle(root, configs, overlays, {**dict(settings), **options, "output_dir": out})
