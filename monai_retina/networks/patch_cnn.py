"""The patch classifiers of Cunefare et al.: the single-mode CNN (2017) and, with two branches, the LF-DM-CNN (2018)."""

from collections.abc import Sequence

import torch
from torch import nn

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
        self.stride = 1  # An inferer must not pad a patch.

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        features = []
        for channel, column in enumerate(self.columns.values()):
            features.append(column(patches[:, channel : channel + 1].contiguous(memory_format=torch.channels_last)))
        scores = self.fusion(torch.cat(features, 1).flatten(1)).float()
        return (scores[:, 1] - scores[:, 0]).view(-1, 1, 1, 1)

    @torch.jit.unused
    def fusion_weights(self) -> dict[str, torch.Tensor]:
        return dict(zip(self.columns, self.fusion.weight.split(_FEATURES, dim=1), strict=True))
