"""From a manifest to MONAI's lists of dictionaries, and the datasets over them."""

from monai_retina.data.case import Case, Data, case_of
from monai_retina.data.datalist import Datalist
from monai_retina.data.datasets import RowDataset, VoronoiPatchDataset, capped_sampler
from monai_retina.data.partition import Partition

__all__ = ["Case", "Data", "Datalist", "Partition", "RowDataset", "VoronoiPatchDataset", "capped_sampler", "case_of"]
