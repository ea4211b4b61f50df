"""The package as users install it: from a wheel, or straight from git."""

import os
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.full


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_outside_the_checkout(python, repository, tmp_path, source):
    if source == "wheel":
        assert python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository).returncode == 0
    requirement = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{repository.as_uri()}"
    site = tmp_path / "site"
    assert python("-m", "pip", "install", "--no-deps", "--target", site, requirement).returncode == 0
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}

    script = next(site.glob("*/monai-retina*"))
    listed = subprocess.run([script, "bundles"], capture_output=True, text=True, check=True, **options).stdout
    paths = [Path(line) for line in listed.splitlines()]
    assert all(site in path.parents for path in paths)
    assert {"cone_detection", "lesion_forest", "lesion_network", "sd_cnn.json"} <= {path.name for path in paths}
    demo = python("-m", "monai_retina", "demo", **options)
    assert demo.returncode == 0, demo.stderr
    assert (tmp_path / "demo/report.html").is_file()
