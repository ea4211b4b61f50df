"""Writing a stored bundle anew in the current format."""

import shutil
import tempfile
from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.files.output import write_json
from monai_retina.shipped import PACKAGE
from monai_retina.workflows.bundle_files import FORMAT_VERSION, read_configs, read_metadata
from monai_retina.workflows.export import EXPORT_NAMES, stage_package
from monai_retina.workflows.trained_bundle import claim_bundle, swap_in


def upgrade_bundle(root: Path, out: Path, *, overwrite: bool = False) -> int:
    """Copy all of a bundle's folder, with migrated configs. An export's copy of the package becomes this one."""
    out, files, metadata = out.resolve(), read_configs(root), read_metadata(root)
    if root in (out, *out.parents):
        raise InputError(f"{out} lies within the bundle, which stays as it is. Choose another folder.")
    # The weights move in last, so a mixture of two bundles has none.
    names = sorted((path.name for path in root.iterdir() if path.name[0] != "."), key=lambda name: name == "models")
    exported = PACKAGE.name in names
    if exported:
        names = list(dict.fromkeys([*(name for name in EXPORT_NAMES if name not in names), *names]))
    claim_bundle(out, names, overwrite=overwrite, inputs=[root / "configs"])
    with tempfile.TemporaryDirectory(prefix=".partial", dir=out) as folder:
        stage = Path(folder) / "bundle"
        shutil.copytree(root, stage, copy_function=shutil.copyfile)
        if exported:
            shutil.rmtree(stage / PACKAGE.name)
            stage_package(stage, metadata)
        for name, content in (files | {"metadata": metadata}).items():
            write_json(stage / "configs" / f"{name}.json", content)
        swap_in(stage, out, names)
    print(f"{out} is the bundle in format {FORMAT_VERSION}.")
    return 0
