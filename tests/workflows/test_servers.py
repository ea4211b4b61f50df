"""Studies against a real Dask cluster and a real MLflow server, both started here on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from mlflow import MlflowClient

pytestmark = pytest.mark.full


@contextmanager
def serving(command, folder):
    """Run a module that takes --host and --port until the block ends, and give its port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    words = [sys.executable, "-m", *command, "--host", "127.0.0.1", "--port", str(port)]
    process = psutil.Popen(words, cwd=folder, env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    try:
        for _ in range(1200):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
                break
            time.sleep(0.1)
        yield port
    finally:
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with serving(
        ["distributed.cli.dask_scheduler", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"], folder
    ) as port:
        address = f"tcp://127.0.0.1:{port}"
        options = [address, "--host", "127.0.0.1", "--nthreads", "2", "--no-nanny", "--no-dashboard"]
        # A store that cannot be opened shows that workers never use it.
        blind = os.environ | {"MLFLOW_TRACKING_URI": "nowhere://store"}
        with subprocess.Popen(
            [sys.executable, "-m", "distributed.cli.dask_worker", *options], cwd=folder, env=blind
        ) as worker:
            yield address
            worker.kill()


def test_a_study_on_dask_logs_to_an_mlflow_server(cli, scheduler, cone_manifest, brief, tmp_path, monkeypatch):
    command = ["cross-validate", "cone_detection", cone_manifest, *brief, "--folds", 2]
    assert cli(*command, "--out", tmp_path / "local", "--jobs", 1).status == 0
    server = ["mlflow", "server", "--backend-store-uri", "sqlite:///served.db", "--workers", "1"]
    with serving(server, tmp_path) as port:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        assert cli(*command, "--out", tmp_path / "dask", "--scheduler", scheduler).status == 0
        client = MlflowClient()
        runs = client.search_runs([client.get_experiment_by_name("cones").experiment_id])
        assert [run.info.status for run in runs] == ["FINISHED"] * 3
        child = next(run for run in runs if "fold" in run.data.tags)
        assert "bundle/models/model.pt" in [
            item.path for item in client.list_artifacts(child.info.run_id, "bundle/models")
        ]
    assert (tmp_path / "dask/scores.csv").read_text() == (tmp_path / "local/scores.csv").read_text()


def test_predictions_on_dask_equal_local_ones(cli, scheduler, cone_manifest, tmp_path):
    command = ["predict", "cone_detection", cone_manifest]
    assert cli(*command, "--out", tmp_path / "local").status == 0
    assert cli(*command, "--out", tmp_path / "dask", "--scheduler", scheduler).status == 0
    assert (tmp_path / "dask/summary.csv").read_text() == (tmp_path / "local/summary.csv").read_text()
