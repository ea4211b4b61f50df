"""Staging a bundle for the model zoo: a clean folder that runs without this package installed, and its zip."""

import importlib.metadata
import re
import shutil
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import yaml

from monai_retina.data.seen import SEEN_FILE
from monai_retina.errors import InputError
from monai_retina.files.output import write_json, write_text, writing
from monai_retina.files.staging import copy_files, files_under
from monai_retina.networks.weights import WEIGHTS_FILE
from monai_retina.shipped import PACKAGE
from monai_retina.workflows.bundle_files import read_metadata
from monai_retina.workflows.config import Config
from monai_retina.workflows.model_card import exported_card, study_scores
from monai_retina.workflows.trained_bundle import credit_author, describe_channels, kept_configs, staged_bundle

_COPIED = ("LICENSE", "configs/logging.conf", "docs/README.md", "docs/parent.md", WEIGHTS_FILE, SEEN_FILE)
EXPORT_NAMES = (
    "models",
    "LICENSE",
    "CHANGELOG.md",
    "requirements.txt",
    "large_files.yml",
    PACKAGE.name,
    "docs",
    "configs",
)
_LOCAL_PATH = re.compile(
    r"""(?<!\+)(?<!\+ )["'](/[^/"'\s]+/|~/|[A-Za-z]:(\\\\|/))[^"']*"""
)  # Not `@bundle_root + '/a/b'`.


def export_bundle(config: Config, out: Path, *, scores: Path | None = None, overwrite: bool = False) -> int:
    """Write the bundle of an inference config. Files are taken by name, so a run's images, ids and logs stay behind.

    Args:
        config: The bundle's inference.json, with any overlays.
        out: Becomes the bundle. Its zip lies beside it.
        scores: A `scores.csv` from `evaluate` or `cross-validate`, whose summary goes on the model card.
        overwrite: Replace an earlier export.
    """
    out = out.resolve()
    archive = out.with_name(f"{out.name}.zip")
    if PACKAGE in (out, *out.parents):
        raise InputError(f"{out} lies inside the package, which an export copies. Choose another folder.")
    trained = (config.root / WEIGHTS_FILE).is_file()
    config["network" if trained else "network_def"]
    if "encoder" in config.raw:
        config = config.replace(encoder=None)  # It is a folder of this machine.
    beside, inputs = f"../{archive.name}", [config.root / "configs", PACKAGE]
    with staged_bundle(out, "export", [*EXPORT_NAMES, beside], overwrite=overwrite, inputs=inputs) as staging:
        _stage(config, staging.folder, scores)
        names, packed = files_under(staging.folder), staging.folder / archive.name
        with writing(archive), ZipFile(packed, "w", ZIP_DEFLATED) as file:
            for name in sorted(names):
                file.write(staging.folder / name, f"{out.name}/{name}")
        staging.add(beside, packed)
    print(f"Exported {'' if trained else 'the untrained bundle to '}{out} and {archive.name}")
    return 0


def _stage(config: Config, stage: Path, scores: Path | None) -> None:
    metadata = read_metadata(config.root)
    describe_channels(metadata, config)
    if "training" in metadata:
        credit_author(metadata)
    stage_package(stage, metadata)
    for name in _COPIED:
        (stage / name).parent.mkdir(exist_ok=True)
        if (config.root / name).is_file():
            shutil.copyfile(config.root / name, stage / name)
    for name, content in kept_configs(config).items():
        path = stage / "configs" / f"{name}.json"
        write_json(path, content)
        if found := _LOCAL_PATH.search(path.read_text(encoding="utf-8")):
            raise InputError(f"{name}.json holds the local path {found[0][1:]}. Remove it before sharing the bundle.")
    if large_files := getattr(config["network_def"], "large_files", ()):
        write_text(stage / "large_files.yml", yaml.safe_dump({"large_files": list(large_files)}, sort_keys=False))
    path = stage / "docs" / "README.md"
    page = path.read_text(encoding="utf-8") if path.is_file() else f"# {metadata['name']}\n"
    page = exported_card(page, trained=(stage / WEIGHTS_FILE).is_file())
    if scores is not None:
        page += "\n" + study_scores(scores, list(config["task"].worst_scores), classes=bool(config.raw.get("classes")))
    write_text(path, page)
    write_json(stage / "configs" / "metadata.json", metadata)
    changes = "".join(f"\n## {version}\n\n{change}\n" for version, change in metadata["changelog"].items())
    write_text(stage / "CHANGELOG.md", f"# Changelog\n{changes}")


def stage_package(stage: Path, metadata: dict[str, Any]) -> None:
    """Copy the package into a bundle, and state the libraries that it needs in requirements.txt and in `metadata`."""
    unwanted = {"__pycache__", "bundles", "configs"}
    copy_files(PACKAGE, stage / PACKAGE.name, [n for n in files_under(PACKAGE) if unwanted.isdisjoint(n.split("/"))])
    versions = _requirements()
    core = {"monai": "monai_version", "torch": "pytorch_version", "numpy": "numpy_version"}
    metadata |= {key: versions[name] for name, key in core.items()}
    metadata["required_packages_version"] = {name: version for name, version in versions.items() if name not in core}
    write_text(stage / "requirements.txt", "".join(f"{name}=={version}\n" for name, version in versions.items()))


def _requirements() -> dict[str, str]:
    """The installed version of each library that the package needs, without a build tag such as +cpu."""
    lines = [line for line in importlib.metadata.requires("monai-retina") or [] if "extra ==" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in lines]
    return {name: importlib.metadata.version(name).partition("+")[0] for name in names}
