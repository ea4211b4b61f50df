"""Bring fundus images into register, across modalities and visits, and refuse where that cannot be done."""

from monai_retina.alignment.acquisitions import align_acquisition, label_on_first
from monai_retina.alignment.pairs import METHODS, AlignmentError, align
from monai_retina.alignment.transform import Alignment

__all__ = ["METHODS", "Alignment", "AlignmentError", "align", "align_acquisition", "label_on_first"]
