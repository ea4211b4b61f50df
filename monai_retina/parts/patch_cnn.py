"""The patch classifiers of Cunefare et al.: the single-mode CNN (2017) and, with two branches, the LF-DM-CNN (2018)."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

from monai_retina.cones.samples import patch_centres
from monai_retina.errors import InputError
from monai_retina.parts.cases import Case, Cases
from monai_retina.parts.inferers import FastInferer

PATCH_PX = 33
_FEATURES = 64


def _branch() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5, padding=2), nn.BatchNorm2d(32), nn.MaxPool2d(3, 2), nn.ReLU()),
        *(nn.Conv2d(32, 32, 5, padding=2), nn.BatchNorm2d(32), nn.ReLU(), nn.AvgPool2d(3, 2, ceil_mode=True)),
        *(nn.Conv2d(32, 64, 5, padding=2), nn.BatchNorm2d(64), nn.ReLU(), nn.AvgPool2d(3, 2, ceil_mode=True)),
        *(nn.Conv2d(64, _FEATURES, 4), nn.BatchNorm2d(_FEATURES), nn.ReLU()),
    )


class PatchNet(nn.Module):
    """From patches (B, C, 33, 33) to the log-odds (B, 1, 1, 1) of the two-way softmax that each is centred on a cone.

    There is a branch for each modality, and they join in the last fully connected layer.
    """

    def __init__(self, modalities: Sequence[str]) -> None:
        super().__init__()
        self.columns = nn.ModuleDict({name: _branch() for name in modalities})
        self.fusion = nn.Linear(_FEATURES * len(modalities), 2)

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        features = []
        for channel, column in enumerate(self.columns.values()):
            features.append(column(patches[:, channel : channel + 1].contiguous(memory_format=torch.channels_last)))
        scores = self.fusion(torch.cat(features, 1).flatten(1)).float()
        return (scores[:, 1] - scores[:, 0]).view(-1, 1, 1, 1)

    @torch.jit.unused
    def fusion_weights(self) -> dict[str, torch.Tensor]:
        return dict(zip(self.columns, self.fusion.weight.split(_FEATURES, dim=1), strict=True))


class ScaleRanged(Transform):
    """Stretch each channel of `image` to ±1. The patch networks cannot do without any of their modalities."""

    def __init__(self, modalities: Sequence[str]) -> None:
        self.modalities = modalities

    def __call__(self, data: Case) -> Case:
        missing = [name for name in self.modalities if name not in data["acquisition"].images]
        if missing:
            raise InputError(f"The {missing[0]} image is missing, and this patch network needs it in every row.")
        image = data["image"] - data["image"].min(axis=(1, 2), keepdims=True)
        return {**data, "image": 2 * image / np.maximum(image.max(axis=(1, 2), keepdims=True), 1e-12) - 1}


def _patches(image: np.ndarray) -> np.ndarray:
    """A view (H, W, C, 33, 33) of the patch around each pixel of an image (C, H, W), mirrored at its edges."""
    half = PATCH_PX // 2
    padded = np.pad(image, ((0, 0), (half, half), (half, half)), mode="symmetric")
    return np.moveaxis(sliding_window_view(padded, (PATCH_PX, PATCH_PX), axis=(1, 2)), 0, 2)


class PatchBatches(Randomizable):
    """An epoch of shuffled patches, one on each mark and one on each Voronoi edge, cut short after `steps` batches."""

    def __init__(self, cases: Cases, steps: int | None, batch_size: int, seed: int = 0) -> None:
        self.set_random_state(seed)
        self.cases = [cases[index] for index in range(len(cases))]
        self.steps = steps
        self.batch_size = batch_size

    @cached_property
    def samples(self) -> np.ndarray:
        """Rows of case, x, y and class."""
        centres = [patch_centres(case["truth"], case["labelled"], self.R) for case in self.cases]
        samples = np.concatenate([np.insert(own, 0, index, axis=1) for index, own in enumerate(centres)])
        if len(np.unique(samples[:, 3])) < 2:
            raise InputError("The labels hold too few cones to cut patches from. Give images with five marks or more.")
        return samples

    def __len__(self) -> int:
        whole = max(len(self.samples) // self.batch_size, 1)
        return min(whole, self.steps or whole)

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        views = [_patches(case["image"]) for case in self.cases]
        for batch in np.array_split(self.R.permutation(self.samples)[: len(self) * self.batch_size], len(self)):
            image = np.stack([views[index][y, x] for index, x, y, _ in batch])
            yield {"image": torch.from_numpy(image), "label": torch.from_numpy(batch[:, 3]).float().view(-1, 1, 1, 1)}


class PatchInferer(FastInferer):
    """Builds the paper's probability map, as logits, by classifying the patch around every pixel."""

    def __init__(self, batch_size: int = 32, precision: str = "auto") -> None:
        super().__init__(precision)
        self.batch_size = batch_size

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        patches, (height, width) = _patches(inputs[0].cpu().numpy()), inputs.shape[2:]
        logits = inputs.new_empty(height * width)
        for start in range(0, len(logits), self.batch_size):
            batch = patches[np.divmod(np.arange(start, min(start + self.batch_size, len(logits))), width)]
            result = super().__call__(torch.from_numpy(batch).to(inputs.device), network)
            logits[start : start + len(batch)] = result.flatten()
        return logits.view(1, 1, height, width)
