"""The network and dictionary transforms for cone detection, under the names that configs use."""

from monai_retina.parts.cones.augmentation import HeatMapd, RandDegraded, RandNoiseModalityd, RandViewd
from monai_retina.parts.cones.network import MosaicNet
from monai_retina.parts.cones.postprocessing import ExtendedMaximad, FindPeaksd, MergeTwinsd, Smoothd, ToFilePointsd
from monai_retina.parts.cones.preprocessing import NormaliseContrastd, ToWorkingGridd

__all__ = [
    "ExtendedMaximad",
    "FindPeaksd",
    "HeatMapd",
    "MergeTwinsd",
    "MosaicNet",
    "NormaliseContrastd",
    "RandDegraded",
    "RandNoiseModalityd",
    "RandViewd",
    "Smoothd",
    "ToFilePointsd",
    "ToWorkingGridd",
]
