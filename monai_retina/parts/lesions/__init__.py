"""Dictionary transforms and an inferer for lesion segmentation, under the names that configs use."""

from monai_retina.parts.lesions.augmentation import RandLightingd, RandViewd
from monai_retina.parts.lesions.inferer import MirrorInferer
from monai_retina.parts.lesions.postprocessing import (
    CloseMaskd,
    DropDoubtfuld,
    FillHolesd,
    OpenMaskd,
    ToFileMaskd,
    ToPredictiond,
)
from monai_retina.parts.lesions.preprocessing import (
    AlignModalitiesd,
    CentralFieldd,
    EqualiseLocallyd,
    FillMarginsd,
    RelativeBrightnessd,
    ToWorkingGridd,
)

__all__ = [
    "AlignModalitiesd",
    "CentralFieldd",
    "CloseMaskd",
    "DropDoubtfuld",
    "EqualiseLocallyd",
    "FillHolesd",
    "FillMarginsd",
    "MirrorInferer",
    "OpenMaskd",
    "RandLightingd",
    "RandViewd",
    "RelativeBrightnessd",
    "ToFileMaskd",
    "ToPredictiond",
    "ToWorkingGridd",
]
