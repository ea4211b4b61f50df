"""Dictionary transforms for lesion segmentation, under the names that configs use."""

from monai_retina.parts.lesions.augmentation import RandLightingd, RandViewd
from monai_retina.parts.lesions.postprocessing import CloseMaskd, FillHolesd, OpenMaskd, ToFileMaskd, ToPredictiond
from monai_retina.parts.lesions.preprocessing import (
    AlignModalitiesd,
    CentralFieldd,
    EqualiseLocallyd,
    RelativeBrightnessd,
    ToWorkingGridd,
)

__all__ = [
    "AlignModalitiesd",
    "CentralFieldd",
    "CloseMaskd",
    "EqualiseLocallyd",
    "FillHolesd",
    "OpenMaskd",
    "RandLightingd",
    "RandViewd",
    "RelativeBrightnessd",
    "ToFileMaskd",
    "ToPredictiond",
    "ToWorkingGridd",
]
