"""A loaded bundle, for acquisitions that are already in memory."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monai_retina.data import case_of
from monai_retina.engines import infer
from monai_retina.errors import InputError, caused_by, explain
from monai_retina.evaluation.task import Prediction
from monai_retina.files.acquisition import Acquisition
from monai_retina.workflows.launch import open_config


class Predictor:
    """Applies the preprocessing, network and postprocessing of a bundle's inference.json."""

    def __init__(
        self, bundle: str | Path, overlays: Sequence[str | Path], overrides: Mapping[str, Any], *, task: str
    ) -> None:
        config = open_config(bundle, overlays, overrides)
        if config["task"].name != task:
            raise InputError(f"The bundle {config.root.name} finds {config['task'].name}. Use one that finds {task}.")
        self.settings = config.report_settings()
        self.task = config["task"]
        self.keep_doubtful = config["keep_doubtful"]
        self.classes = config["datalist"].reader.classes
        self.facts = config["datalist"].reader.facts
        self._preprocessing = config["preprocessing"]
        self._inference = (config["network"], config["inferer"], config["device"])
        self._postprocessing = config["postprocessing"]

    def __call__(self, acquisition: Acquisition) -> Prediction:
        """The acquisition's row must have the bundle's `classes`."""
        try:
            data = self._postprocessing(infer(self._preprocessing({"acquisition": acquisition}), *self._inference))
        except RuntimeError as error:
            if caused_by(error, InputError):
                raise InputError(explain(error)) from error
            raise
        return case_of(data).prediction(data)
