"""MONAI parts that know no task, under the names that configs use. Task-specific ones are in the subpackages."""

from monai_retina.parts.cases import CaseCache, Cases, RandomBatches
from monai_retina.parts.device import choose_device
from monai_retina.parts.engines import CaseEvaluator
from monai_retina.parts.handlers import LearningCurves, MeanTaskDice, Progress, ResultSaver
from monai_retina.parts.inferers import FastInferer, TiledInferer
from monai_retina.parts.losses import MaskedLoss
from monai_retina.parts.network import LateFusionNet
from monai_retina.parts.optimizer import ConvMuon, WarmDecay
from monai_retina.parts.transforms import RandDropModalityd, Sigmoidd
from monai_retina.parts.weights import load_weights, place

__all__ = [
    "CaseCache",
    "CaseEvaluator",
    "Cases",
    "ConvMuon",
    "FastInferer",
    "LateFusionNet",
    "LearningCurves",
    "MaskedLoss",
    "MeanTaskDice",
    "Progress",
    "RandDropModalityd",
    "RandomBatches",
    "ResultSaver",
    "Sigmoidd",
    "TiledInferer",
    "WarmDecay",
    "choose_device",
    "load_weights",
    "place",
]
