"""Ignite handlers and metrics."""

from monai_retina.handlers.metrics import TaskDice
from monai_retina.handlers.saving import ResultSaver
from monai_retina.handlers.training import IgnoreUnlabelled

__all__ = ["IgnoreUnlabelled", "ResultSaver", "TaskDice"]
