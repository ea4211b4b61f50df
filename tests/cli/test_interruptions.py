"""A full disk, Ctrl-C or a kill leaves no partial file under a final name, and harms no earlier result."""

import errno
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch


def contents(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in paths if ".partial" not in str(path) and "logs" not in path.parts}


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_prediction_keeps_the_earlier_one(cli, edit_manifest, cone_manifest, tmp_path, name):
    many = edit_manifest(cone_manifest, "many.csv", lambda rows: [rows[0] | {"id": f"r{n}"} for n in range(150)])
    command = ["predict", "cone_detection", many, "--out", tmp_path, "--overwrite"]
    assert cli(*command).status == 0
    earlier = contents(tmp_path)
    with subprocess.Popen(
        [sys.executable, "-m", "monai_retina", *map(str, [*command, "--set", "peak_threshold=0.9"])],
        stderr=subprocess.PIPE,
    ) as process:
        while not list(tmp_path.glob(".partial*/r5_cones.csv")):
            assert process.poll() is None
            time.sleep(0.002)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode in (130, -9)
    assert contents(tmp_path) == earlier


@pytest.mark.skipif(sys.platform == "win32", reason="limits file sizes, as POSIX can")
def test_a_full_disk_keeps_earlier_predictions(cli, python, cone_manifest, tmp_path):
    command = ["predict", "cone_detection", cone_manifest, "--out", tmp_path, "--overwrite"]
    assert cli(*command).status == 0
    earlier = contents(tmp_path)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    result = python("-B", "-c", f"import sys; from monai_retina.cli import main; {limit}; sys.exit(main())", *command)
    assert result.returncode == 2
    assert "Could not write" in result.stderr
    assert "Traceback" not in result.stderr
    assert contents(tmp_path) == earlier


def test_a_full_disk_keeps_an_earlier_bundle(cli, trained, cone_manifest, brief, tmp_path, monkeypatch):
    def fill(weights, file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    out = shutil.copytree(trained, tmp_path / "mine")
    earlier = contents(out)
    monkeypatch.setattr(torch, "save", fill)
    result = cli("train", "cone_detection", cone_manifest, "--out", out, "--overwrite", *brief, "--set", "seed=3")
    assert result.status == 2
    assert "No space left" in result.err
    assert contents(out) == earlier
