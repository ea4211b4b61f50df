"""The region that a prediction's scores and measures cover, and its file."""

from pathlib import Path

import numpy as np

from monai_retina.files.acquisition import Acquisition
from monai_retina.files.additions import REGION_ENDING
from monai_retina.files.images import read_mask


def intersect(*masks: np.ndarray | None) -> np.ndarray | None:
    """Return what all the masks share. None stands for everything."""
    given = [mask for mask in masks if mask is not None]
    return np.logical_and.reduce(given) if given else None


def region_name(row_id: str) -> str:
    return row_id + REGION_ENDING


def read_region(acquisition: Acquisition, folder: Path) -> np.ndarray | None:
    path = folder / region_name(acquisition.row.id)
    return check_predicted_size(acquisition, path, read_mask(path)) if path.exists() else None


def check_predicted_size(acquisition: Acquisition, path: Path, mask: np.ndarray) -> np.ndarray:
    if mask.shape != acquisition.shape:
        raise acquisition.row.error(
            f"{path} is {mask.shape[1]}×{mask.shape[0]} px, but the {acquisition.first} image is "
            f"{acquisition.shape[1]}×{acquisition.shape[0]}. Use predictions that were made from this manifest."
        )
    return mask
