import ast
from collections import Counter

import pytest

from monai_retina.shipped import PACKAGE

# Each package imports only from those on earlier lines. A library stands before the first that may use it.
ORDER = [
    "__init__ errors ratios",
    "shipped modalities encoder_file",
    "files",
    "alignment reports",
    "evaluation",
    "cones lesions",
    "jobs",
    "napari qtpy",
    "review",
    "torch monai ignite",
    "data precision",
    "transforms networks",
    "losses inferers optimizers",
    "engines",
    "handlers",
    "mlflow",
    "workflows",
    "api cli",
    "__main__",
]
LEVELS = {name: level for level, line in enumerate(ORDER) for name in line.split()}
SOURCES = sorted(PACKAGE.rglob("*.py"))


def package_of(source):
    return source.relative_to(PACKAGE).parts[0].removesuffix(".py")


def nodes(source, kind):
    return [node for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))) if isinstance(node, kind)]


def imported(source):
    for node in nodes(source, ast.Import | ast.ImportFrom):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        yield from ((prefix + alias.name).removeprefix("monai_retina.").split(".")[0] for alias in node.names)


def test_imports_run_one_way_in_every_package():
    for source in SOURCES:
        own = package_of(source)
        for other in set(imported(source)) & LEVELS.keys() - {own}:
            assert LEVELS[other] < LEVELS[own], f"{source} imports {other}"


def test_only_its_command_reaches_the_viewer():
    users = [source for source in SOURCES if {"review", "napari", "qtpy"} & set(imported(source))]
    assert [source for source in users if package_of(source) != "review"] == [PACKAGE / "cli" / "review.py"]


def test_generic_code_names_no_job():
    words = {"cones", "lesions", "fdr", "area_mm2", "area_px", "tn_px", "manual_lesions"}
    for source in SOURCES:
        if package_of(source) in ("evaluation", "handlers", "engines", "workflows"):
            assert not {"cones", "lesions", "jobs"} & set(imported(source)), source
            assert not words & {node.value for node in nodes(source, ast.Constant)}, source


def test_a_class_name_has_one_meaning():
    uses = Counter(node.name for source in SOURCES for node in nodes(source, ast.ClassDef) if node.name[0] != "_")
    assert [name for name, count in uses.items() if count > 1] == []


@pytest.mark.parametrize("command", ["measure", "compare"])
def test_commands_without_a_bundle_never_import_torch(python, cone_manifest, tmp_path, command):
    script = "import sys; from monai_retina.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    others = [cone_manifest] if command == "compare" else []
    assert python("-c", script, command, cone_manifest, *others, "--out", tmp_path).returncode == 0
