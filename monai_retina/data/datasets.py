"""Datasets for which MONAI has none of its own."""

from collections.abc import Callable, Sequence, Sized
from functools import cached_property
from typing import Any

import numpy as np
from monai.data import CacheDataset, Dataset
from torch.utils.data import Dataset as TorchDataset
from torch.utils.data import RandomSampler

from monai_retina.cones.samples import patch_centres, patch_views
from monai_retina.data.case import Data, case_of
from monai_retina.errors import InputError, explain, is_row_fault


class RowDataset(Dataset):
    """A `Dataset` in which an item with a bad file comes back with its `error`, so that the others go on."""

    def _transform(self, index: int) -> Data:
        try:
            return super()._transform(index)
        except Exception as error:
            if not is_row_fault(error):
                raise
            return {**self.data[index], "error": explain(error)}


class VoronoiPatchDataset(TorchDataset):
    """The samples of Cunefare et al. (2017): a patch on each mark, labelled 1, and one on each Voronoi edge.

    Args:
        data: Labelled items.
        transform: Loads an item as `LoadMosaicd` does.
        seed: Seeds the places on the edges.
    """

    def __init__(self, data: Sequence[Data], transform: Callable, seed: int = 0, **caching: Any) -> None:
        self.data = data
        self.images = CacheDataset(data, transform, progress=False, copy_cache=False, **caching)
        self.seed = seed

    @cached_property
    def _samples(self) -> np.ndarray:
        """Rows of image, x, y and class."""
        rng, samples = np.random.RandomState(self.seed), [np.empty((0, 4), int)]
        for index in range(len(self.images)):
            data = self.images[index]
            case = case_of(data)
            centres = patch_centres(case.grid.from_file(case.label.value[:, :2]), np.asarray(data["mask"][0]), rng)
            samples.append(np.insert(centres, 0, index, axis=1))
        if self.data and len(np.unique(np.concatenate(samples)[:, 3])) < 2:
            raise InputError("The labels hold too few cones to cut patches from. Give images with five marks or more.")
        return np.concatenate(samples)

    @cached_property
    def _views(self) -> list[np.ndarray]:
        return [patch_views(np.asarray(self.images[index]["image"])) for index in range(len(self.images))]

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Data:
        image, x, y, is_cone = self._samples[index]
        return {"image": self._views[image][y, x].copy(), "label": np.full((1, 1, 1), is_cone, np.float32)}


def capped_sampler(dataset: Sized, batch_size: int, steps: int | None) -> RandomSampler:
    """An epoch of whole batches in which no sample comes twice, cut short after `steps` of them."""
    whole = max(len(dataset) // batch_size, 1)
    return RandomSampler(dataset, num_samples=min(whole, steps or whole) * batch_size)
