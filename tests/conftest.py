import csv
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from monai_retina.cli import main
from monai_retina.encoder_file import EncoderUnavailableError

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parents[1]


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run tests that need a server, a browser or a wheel")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "full" in item.keywords and not config.getoption("--all"):
            item.add_marker(pytest.mark.skip(reason="runs under scripts/test --all"))


@pytest.fixture(scope="session")
def real_data():
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real images are not at {folder}")
    return folder


@pytest.fixture(scope="session")
def encoder():
    """Fetches it, so that no test does."""
    from monai_retina.networks.encoder import load_encoder

    try:
        return load_encoder()
    except EncoderUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def repository():
    return REPOSITORY


@pytest.fixture(scope="session", autouse=True)
def mlflow_store(tmp_path_factory):
    """One store for all the tests of a process, since making one takes seconds."""
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{tmp_path_factory.mktemp('mlflow').as_posix()}/mlflow.db"
    return os.environ["MLFLOW_TRACKING_URI"]


@pytest.fixture
def cli(capsys):
    """Run a `monai-retina` command in this process."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run


@pytest.fixture(scope="session")
def python():
    """Run Python in a process of its own."""

    def run(*arguments, **options):
        return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="session")
def read_csv():
    def read(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture(scope="session")
def edit_manifest(read_csv):
    """Write a manifest beside another, with its rows passed through a function."""

    def edit(path, name, change):
        rows = change(read_csv(path))
        with path.with_name(name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return path.with_name(name)

    return edit


@pytest.fixture(scope="session")
def cone_manifest(tmp_path_factory):
    """Four simulated subjects with three small labelled pairs each."""
    out = tmp_path_factory.mktemp("cones")
    assert main(["simulate", "cones", "--out", str(out), "--subjects", "4", "--images", "3", "--size", "72"]) == 0
    return out / "manifest.csv"


@pytest.fixture(scope="session")
def brief():
    """Options that make a training take a moment."""
    settings = ["epochs=2", "steps_per_epoch=3", "batch_size=4", 'tuning_grid={"peak_threshold":[0.1,0.2,0.3]}']
    return [word for setting in settings for word in ("--set", setting)]


@pytest.fixture(scope="session")
def trained(cone_manifest, brief, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "mine"
    assert main(["train", "cone_detection", str(cone_manifest), "--out", str(out), *brief]) == 0
    return out
