import ast

import pytest

from monai_retina.shipped import PACKAGE

LEVELS = {
    "torch": 2,
    "monai": 2,
    "ignite": 2,
    "parts": 2,
    "mlflow": 3,
    "workflows": 3,
    "cli": 4,
    "api": 4,
    "__main__": 4,
}
SOURCES = sorted(PACKAGE.rglob("*.py"))


def imported(source):
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).removeprefix("monai_retina.") for alias in node.names)


def test_each_layer_imports_only_from_those_above():
    for source in SOURCES:
        own = source.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top in {name.split(".")[0] for name in imported(source)}:
            assert LEVELS.get(top, 1) <= LEVELS.get(own, 1), f"{source} imports {top}"
            assert {own, top} != {"cones", "lesions"}, f"{source} imports {top}"
            assert own != "workflows" or top not in ("cones", "lesions"), f"{source} imports {top}"


@pytest.mark.parametrize("command", ["measure", "compare"])
def test_commands_without_a_bundle_never_import_torch(python, cone_manifest, tmp_path, command):
    script = "import sys; from monai_retina.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    others = [cone_manifest] if command == "compare" else []
    assert python("-c", script, command, cone_manifest, *others, "--out", tmp_path).returncode == 0
