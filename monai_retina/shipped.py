"""Finding the bundles and overlays that come with the package."""

from pathlib import Path

from monai_retina.errors import InputError

PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package, and a checkout beside it.
_ROOT = PACKAGE if (PACKAGE / "bundles").is_dir() else PACKAGE.parent
BUNDLES = _ROOT / "bundles"
OVERLAYS = _ROOT / "configs"


def find_bundle(name: str | Path) -> Path:
    """A bundle's folder, from its path or a shipped name. A folder of that name in the working directory wins."""
    for folder in (Path(name), BUNDLES / name):
        if (folder / "configs" / "inference.json").is_file():
            return folder.resolve()
    shipped = ", ".join(sorted(path.name for path in BUNDLES.glob("*")))
    raise InputError(f"'{name}' is neither a shipped bundle ({shipped}) nor a folder with configs/inference.json.")


def find_overlay(name: str | Path) -> Path:
    """An overlay's file, from its path or a shipped name, such as `split_only` or `configs/split_only.json`."""
    path = Path(name)
    if path.is_file():
        return path.resolve()
    shipped = OVERLAYS / f"{path.stem}.json"
    if str(path.parent) in (".", "configs") and shipped.is_file():
        return shipped
    names = ", ".join(sorted(path.stem for path in OVERLAYS.glob("*.json")))
    raise InputError(f"There is no overlay file '{name}', and it is not a shipped one ({names}).")
