"""A training can be watched, ends honestly whatever stops it, and goes on from its last epoch."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
import torch
from mlflow import MlflowClient

COMPONENTS = """
import os, sys, time
from ignite.engine import Events

class Trouble:
    '''Does what the environment says at the start of the third epoch.'''
    def attach(self, engine):
        engine.add_event_handler(Events.EPOCH_STARTED(once=3), lambda: eval(os.environ.get("TROUBLE", "0")))

def broken(data):
    return data["no such key"]
"""


@pytest.fixture
def components(tmp_path, monkeypatch):
    (tmp_path / "my_components.py").write_text(COMPONENTS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


@pytest.fixture
def command(components, cone_manifest, brief, tmp_path):
    start = {"load_path": "$@bundle_root + '/models/model.pt'", "load_dict": {"model": "@network"}}
    overlay = {"+train#handlers": [{"_target_": "my_components.Trouble"}, {"_target_": "CheckpointLoader", **start}]}
    (tmp_path / "trouble.json").write_text(json.dumps(overlay))
    options = [*brief, "--set", "epochs=4", "--config", tmp_path / "trouble.json", "--experiment", tmp_path.name]
    return ["train", "cone_detection", cone_manifest, *options]


def runs(experiment):
    client = MlflowClient()
    found = client.get_experiment_by_name(experiment)
    runs = client.search_runs([found.experiment_id], order_by=["start_time ASC"]) if found else []
    return [(run.info.status, len(client.get_metric_history(run.info.run_id, "train_loss"))) for run in runs]


def same_weights(first, second):
    one, other = (torch.load(bundle / "models/model.pt") for bundle in (first, second))
    return all(torch.equal(one[key], other[key]) for key in one)


@pytest.mark.parametrize(
    ("trouble", "message"), [("sys.exit(0)", "called sys.exit(0)"), ("1 / 0", "ZeroDivisionError")]
)
@pytest.mark.parametrize("workers", [0, 1])
def test_a_component_that_stops_fails_the_run_which_then_resumes(
    cli, command, trouble, message, workers, tmp_path, monkeypatch
):
    command += ["--set", f"num_workers={workers}"]
    monkeypatch.setenv("TROUBLE", trouble)
    result = cli(*command, "--out", tmp_path / "broken")
    assert (result.status, runs(tmp_path.name)) == (2, [("FAILED", 2)])
    assert message in result.err
    assert not (tmp_path / "broken/models").exists()
    monkeypatch.delenv("TROUBLE")
    assert "Resuming after epoch 2" in cli(*command, "--out", tmp_path / "broken").out
    assert cli(*command, "--out", tmp_path / "whole").status == 0
    assert same_weights(tmp_path / "broken", tmp_path / "whole")
    assert not (tmp_path / "broken/checkpoints").exists()


def test_another_training_neither_resumes_nor_destroys_a_checkpoint(cli, command, tmp_path, monkeypatch):
    monkeypatch.setenv("TROUBLE", "1 / 0")
    assert cli(*command, "--out", tmp_path / "out").status == 2
    monkeypatch.delenv("TROUBLE")
    assert "Resuming" not in cli(*command, "--out", tmp_path / "out", "--set", "seed=5").out
    assert "Resuming" in cli(*command, "--out", tmp_path / "out", "--overwrite").out


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("name", "status", "left"), [("SIGTERM", 143, "KILLED"), ("SIGKILL", -9, "RUNNING")])
def test_curves_show_while_it_runs_and_a_killed_run_resumes(cli, command, name, status, left, tmp_path):
    words = [sys.executable, "-m", "monai_retina", *map(str, command), "--out", str(tmp_path / "killed")]
    runs("none")  # Makes the store, which two processes must not do together.
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(words, env=os.environ | threads | {"TROUBLE": "time.sleep(300)"}) as process:
        while runs(tmp_path.name) != [("RUNNING", 2)]:
            assert process.poll() is None
            time.sleep(0.2)
        assert "Another run is writing" in cli(*command, "--out", tmp_path / "killed").err
        process.send_signal(getattr(signal, name))
    assert (process.returncode, runs(tmp_path.name)) == (status, [(left, 2)])
    assert cli(*command, "--out", tmp_path / "killed").status == 0
    assert runs(tmp_path.name) == [("KILLED", 2), ("FINISHED", 4)]
    assert cli(*command, "--out", tmp_path / "whole").status == 0
    assert same_weights(tmp_path / "killed", tmp_path / "whole")


@pytest.mark.parametrize("steps", ["preprocessing", "postprocessing"])
@pytest.mark.parametrize("name", ["predict", "train"])
def test_a_programming_error_is_no_bad_row(cli, components, cone_manifest, brief, name, steps, tmp_path):
    step = {"_target_": "Lambda", "func": "$__import__('my_components').broken"}
    (tmp_path / "bug.json").write_text(json.dumps({f"+{steps}#transforms": [step]}))
    words = [name, "cone_detection", cone_manifest, "--config", tmp_path / "bug.json", "--out", tmp_path / "out"]
    words += brief if name == "train" else []
    quiet, loud = cli(*words), cli(*words, "--traceback")
    assert quiet.status == loud.status == 2
    assert all(text in quiet.err for text in ("KeyError", "my_components.py", "--traceback"))
    assert "Traceback" not in quiet.err and "bad row" not in quiet.err
    assert 'return data["no such key"]' in loud.err
    assert not (tmp_path / "out/summary.csv").exists()
