"""Dictionary transforms. Each takes `keys`, works on arrays or tensors, and can stand beside any of MONAI's."""

from monai_retina.transforms.cone_augmentation import RandDegraded, RandMosaicViewd, RandNoiseModalityd
from monai_retina.transforms.cone_judgement import JudgeMosaicd
from monai_retina.transforms.cone_postprocessing import (
    DropBeyondEdged,
    ExtendedMaximad,
    FindPeaksd,
    MergeTwinsd,
    Smoothd,
    ToFilePointsd,
)
from monai_retina.transforms.cone_preprocessing import LoadMosaicd, NormaliseContrastd
from monai_retina.transforms.lesion_augmentation import RandFundusViewd, RandLightingd
from monai_retina.transforms.lesion_postprocessing import (
    CloseMaskd,
    DropUnsupportedd,
    FillSmallHolesd,
    OpenMaskd,
    ToFileMaskd,
)
from monai_retina.transforms.lesion_preprocessing import (
    EqualiseLocallyd,
    FillMarginsd,
    LoadFundusd,
    RelativeBrightnessd,
)
from monai_retina.transforms.samples import RandDropModalityd, ToSampled, with_augmentation

__all__ = [
    "CloseMaskd",
    "DropBeyondEdged",
    "DropUnsupportedd",
    "EqualiseLocallyd",
    "ExtendedMaximad",
    "FillMarginsd",
    "FillSmallHolesd",
    "FindPeaksd",
    "JudgeMosaicd",
    "LoadFundusd",
    "LoadMosaicd",
    "MergeTwinsd",
    "NormaliseContrastd",
    "OpenMaskd",
    "RandDegraded",
    "RandDropModalityd",
    "RandFundusViewd",
    "RandLightingd",
    "RandMosaicViewd",
    "RandNoiseModalityd",
    "RelativeBrightnessd",
    "Smoothd",
    "ToFileMaskd",
    "ToFilePointsd",
    "ToSampled",
    "with_augmentation",
]
