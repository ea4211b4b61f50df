"""Writing a stored bundle anew in the current format."""

from pathlib import Path

from monai_retina.errors import InputError
from monai_retina.files.ledger import LEDGER_NAME
from monai_retina.files.output import write_json
from monai_retina.files.staging import KEPT_FOLDER, copy_files, files_under
from monai_retina.shipped import PACKAGE
from monai_retina.workflows.bundle_files import FORMAT_VERSION, read_configs, read_metadata
from monai_retina.workflows.export import EXPORT_NAMES, stage_package
from monai_retina.workflows.trained_bundle import BUNDLE_NAMES, staged_bundle


def upgrade_bundle(root: Path, out: Path, *, overwrite: bool = False) -> int:
    """Copy all of a bundle's folder, with migrated configs. An export's copy of the package becomes this one."""
    out, files, metadata = out.resolve(), read_configs(root), read_metadata(root)
    if root in (out, *out.parents):
        raise InputError(f"{out} lies within the bundle, which stays as it is. Choose another folder.")
    exported = (root / PACKAGE.name).exists()
    copied = [name for name in files_under(root) if name[0] != "." and name != LEDGER_NAME]
    copied = [name for name in copied if name.partition("/")[0] not in (PACKAGE.name, KEPT_FOLDER)]
    names = dict.fromkeys([*(EXPORT_NAMES if exported else BUNDLE_NAMES), *(name.split("/")[0] for name in copied)])
    with staged_bundle(out, "upgrade", list(names), overwrite=overwrite, inputs=[root / "configs"]) as staging:
        stage = staging.folder
        copy_files(root, stage, copied)
        if exported:
            stage_package(stage, metadata)
        for name, content in (files | {"metadata": metadata}).items():
            write_json(stage / "configs" / f"{name}.json", content)
    print(f"{out} is the bundle in format {FORMAT_VERSION}.")
    return 0
