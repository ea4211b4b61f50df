"""No command opens a network connection. An audit hook records any attempt, and stops it before it leaves."""

import os

WATCHED = """
import runpy, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        with open("attempts.txt", "a") as file:
            print(event, arguments, file=file)
        raise ConnectionRefusedError

sys.addaudithook(watch)
"""

EVERY_COMMAND = """
from monai_retina.cli import main

brief = "--set epochs=1 --set steps_per_epoch=2"
cones, visits = "demo/images/cones/manifest.csv", "demo/images/growth/manifest.csv"
for line in [
    "download",
    "demo",
    "manifest demo/images/cones --out a",
    f"check {cones}",
    f"predict cone_detection {cones} --out b",
    f"train cone_detection {cones} --out c {brief}",
    f"cross-validate cone_detection {cones} --folds 2 --jobs 1 --out d {brief}",
    f"compare {cones} b d --out e",
    f"measure {visits} --out f",
    "align demo/images/growth/sim01_v01_ir.png demo/images/growth/sim01_v01_af.png --out g",
    "export c --out h",
]:
    assert main(line.split()) == 0, line
"""


def as_a_user():
    """MLflow is silent under pytest and in CI by itself, which would hide a fault."""
    hidden = ("CI", "PYTEST_", "MLFLOW_", "DO_NOT_TRACK", "GITHUB_")
    return {name: value for name, value in os.environ.items() if not name.startswith(hidden)}


def test_no_command_connects_once_the_encoder_is_there(encoder, python, tmp_path):
    result = python("-c", WATCHED + EVERY_COMMAND, cwd=tmp_path, env=as_a_user())
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "mlflow.db").is_file()
    assert "Lesion growth" in (tmp_path / "demo/report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "attempts.txt").exists(), (tmp_path / "attempts.txt").read_text()


def test_without_the_encoder_the_demo_shows_its_figures_and_says_so(python, read_csv, tmp_path):
    offline = as_a_user() | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    script = "from monai_retina.cli import main; assert main(['download']) == 2; sys.exit(main(['demo']))"
    result = python("-c", WATCHED + script, cwd=tmp_path, env=offline)
    assert result.returncode == 0, result.stderr
    assert "monai-retina download" in result.stderr
    assert all(
        row["status"] == "doubtful" and row["area_mm2"] for row in read_csv(tmp_path / "demo/lesions/summary.csv")
    )
    assert "shows their figures anyway" in (tmp_path / "demo/report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "attempts.txt").exists()


def test_training_through_monai_does_not_connect(python, repository, cone_manifest, tmp_path):
    script = WATCHED + "runpy.run_module('monai.bundle', run_name='__main__')"
    options = ["--config_file", repository / "bundles/cone_detection/configs/train.json", "--manifest", cone_manifest]
    result = python("-c", script, "run", *options, "--epochs", 1, "--steps_per_epoch", 2, cwd=tmp_path, env=as_a_user())
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / "attempts.txt").exists(), (tmp_path / "attempts.txt").read_text()


def test_the_watch_sees_an_attempt(python, tmp_path):
    python("-c", WATCHED + "import socket; socket.getaddrinfo('localhost', 0)", cwd=tmp_path)
    assert "getaddrinfo" in (tmp_path / "attempts.txt").read_text()
