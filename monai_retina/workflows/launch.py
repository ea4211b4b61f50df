"""The way in from `python -m monai.bundle run`, and from the command line, which runs the same configs."""

import inspect
import logging
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from monai_retina.errors import InputError, exit_status, explain
from monai_retina.files.output import write_json
from monai_retina.shipped import find_bundle, find_overlay
from monai_retina.workflows.bundle_files import FORMAT_VERSION, read_configs, stored_format
from monai_retina.workflows.config import Config, verbatim
from monai_retina.workflows.prediction import run_prediction
from monai_retina.workflows.settings import checked_config
from monai_retina.workflows.stopping import stoppable
from monai_retina.workflows.study import run_study
from monai_retina.workflows.tracking import without_monais_tracking
from monai_retina.workflows.training import run_training


def bundle_root() -> str:
    """The folder of the bundle whose config is running, whatever the working directory."""
    return str(_running_workflow().config_root_path.resolve().parent)


def predict() -> None:
    _launch(run_prediction)


def evaluate() -> None:
    """The same as `predict`: it is evaluate.json's datalist that brings in the labels."""
    _launch(run_prediction)


def train() -> None:
    _launch(run_training)


def cross_validate() -> None:
    _launch(run_study)


def run_bundle(
    bundle: str | Path, configs: Sequence[str], overlays: Sequence[str | Path], overrides: Mapping[str, Any]
) -> int:
    """Do what `python -m monai.bundle run` does with these configs, and return its exit status."""
    try:
        _open_workflow(bundle, configs, overlays, overrides).run()
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def open_config(bundle: str | Path, overlays: Sequence[str | Path], overrides: Mapping[str, Any]) -> Config:
    """A bundle's checked inference config."""
    return _config_of(_open_workflow(bundle, ["inference"], overlays, overrides))


def _open_workflow(
    bundle: str | Path, configs: Sequence[str], overlays: Sequence[str | Path], overrides: Mapping[str, Any]
) -> ConfigWorkflow:
    """MONAI's workflow for some of a bundle's configs, with overlay files and then single settings laid over them."""
    root = find_bundle(bundle)
    overlay_files = [_overlay_file(name) for name in overlays]
    logging.getLogger("monai.bundle.workflows").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as migrated:  # MONAI merges only files.
        folder = root / "configs"
        if stored_format(root) < FORMAT_VERSION:
            folder = Path(migrated)
            for name, content in read_configs(root).items():
                write_json(folder / f"{name}.json", content)
        files = [str(folder / f"{name}.json") for name in configs] + overlay_files
        try:
            workflow = ConfigWorkflow(files, str(root / "configs" / "metadata.json"), False, workflow_type=None)
            workflow.config_root_path = root / "configs"
            workflow.parser.update({"bundle_root": verbatim(root), **overrides})
            workflow.initialize()
        except (KeyError, IndexError, ValueError) as error:
            message = f"An overlay or a setting does not fit the bundle {root.name}. {explain(error)}"
            raise InputError(message) from error
    return workflow


def _overlay_file(name: str | Path) -> str:
    path = find_overlay(name)
    try:
        ConfigParser.load_config_file(path).keys()
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path} is not an overlay: one JSON object, saved as plain UTF-8. ({error})") from error
    return str(path)


def _config_of(workflow: ConfigWorkflow) -> Config:
    parser = workflow.parser
    return checked_config(without_monais_tracking(parser.get()), Path(parser.get_parsed_content("bundle_root")))


def _launch(work: Callable[[Config], int]) -> None:
    # Ignite logs every exception that passes through an engine, which would repeat our message.
    logging.getLogger("ignite").setLevel(logging.CRITICAL)
    workflow = _running_workflow()

    def run() -> int:
        with stoppable():
            return work(_config_of(workflow))

    if status := exit_status(run, traceback=str(workflow.parser.get("traceback")).lower() == "true"):
        sys.exit(status)


def _running_workflow() -> ConfigWorkflow:
    """MONAI hands an expression neither its config nor its path, so find the workflow among the callers."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(frame.f_locals.get("self"), ConfigWorkflow):
            return frame.f_locals["self"]
        frame = frame.f_back
    raise InputError("The bundle's folder is unknown outside `monai.bundle run`. Set bundle_root to it.")
