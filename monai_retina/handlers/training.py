"""Handlers for a trainer: ignoring what is not labelled, learning curves, and resuming."""

import math
import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.data.utils import set_rnd
from monai.engines import IterationEvents
from monai.utils import set_determinism

from monai_retina.errors import SettingError
from monai_retina.files.output import atomic_path
from monai_retina.losses import PROBABILITY_LOSSES, expect_logits, mask_logits

History = list[dict[str, float]]
"""Each epoch's loss and metrics."""


class IgnoreUnlabelled:
    """Keeps the pixels outside a batch's `mask` from a `SupervisedTrainer`'s loss, whichever that is."""

    def attach(self, engine: Engine) -> None:
        if not engine.has_event_handler(_ignore_unlabelled, IterationEvents.FORWARD_COMPLETED):
            engine.add_event_handler(IterationEvents.FORWARD_COMPLETED, _ignore_unlabelled)


def _ignore_unlabelled(engine: Any) -> None:
    output = engine.state.output
    pred, label = output["pred"], output["label"]
    if pred.shape != label.shape:
        raise SettingError(
            f"The network gives {tuple(pred.shape)} for labels of {tuple(label.shape)}. It must keep the image's size, "
            'and have one output for each class and none for the background: "out_channels": "@out_channels".'
        )
    if isinstance(engine.loss_function, torch.nn.Module):
        expect_logits(engine.loss_function, pred.shape[1])
    if "mask" in engine.state.batch:
        mask = engine.state.batch["mask"].to(pred.device)
        output["pred"] = mask_logits(pred, mask)
        label.mul_(mask)
    if isinstance(engine.loss_function, PROBABILITY_LOSSES):
        output["pred"] = output["pred"].sigmoid()


def seed_epoch(seed: int, epoch: int, dataset: Any) -> None:
    """Make what follows depend on the seed and the epoch alone, so that a resumed run repeats an unbroken one."""
    own = int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]) >> 1
    set_determinism(own)
    set_rnd(dataset, own)


class LearningCurves:
    """Adds each epoch's mean loss, and the trainer's and the validator's metrics, to `history`."""

    def __init__(self, validator: Engine | None) -> None:
        self.validator = validator
        self.history: History = []
        self._losses: list[float] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(IterationEvents.LOSS_COMPLETED, self._step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._epoch)

    def state_dict(self) -> dict[str, History]:
        return {"history": self.history}

    def load_state_dict(self, state: Mapping[str, History]) -> None:
        self.history[:] = state["history"]

    def _step(self, engine: Any) -> None:
        self._losses.append(engine.state.output["loss"].item())
        if not math.isfinite(self._losses[-1]):
            raise SettingError("Training diverged: the loss is no longer a number. Lower learning_rate.")

    def _epoch(self, engine: Engine) -> None:
        values = {"train_loss": fmean(self._losses), **engine.state.metrics}
        self._losses.clear()
        if self.validator is not None and self.validator.state.epoch == engine.state.epoch:
            values |= self.validator.state.metrics
        self.history.append({name: float(value) for name, value in values.items() if np.ndim(value) == 0})


class Resumption:
    """Saves a training's state after each epoch, and puts it back. MONAI's saver could be killed half way through.

    Args:
        path: The file, which must be this very training's.
        parts: Whatever has a `state_dict`, besides the trainer.
    """

    def __init__(self, path: Path, parts: Sequence[Any]) -> None:
        self.path = path
        self.parts = parts

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def restore(self, engine: Engine) -> bool:
        """Put back the last epoch's state, if there is one. Returns whether any epoch remains to be run."""
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            return True

        def put_back() -> None:
            for part, own in zip(self.parts, state["parts"], strict=True):
                part.load_state_dict(own)

        put_back()
        engine.add_event_handler(Events.STARTED, put_back)  # After a CheckpointLoader has loaded the starting weights.
        engine.load_state_dict(state["trainer"])
        return not state["stopped"] and engine.state.epoch != engine.state.max_epochs

    def _save(self, engine: Engine) -> None:
        parts = [part.state_dict() for part in self.parts]
        with atomic_path(self.path) as partial, partial.open("wb") as file:
            torch.save({"trainer": engine.state_dict(), "parts": parts, "stopped": bool(engine.should_terminate)}, file)
