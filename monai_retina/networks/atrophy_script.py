"""`AtrophyNet`'s answer in the subset of Python that TorchScript takes, with the encoder inside it."""

import torch
from torch import nn

from monai_retina.networks.atrophy_heads import AtrophyHeads, combine
from monai_retina.networks.encoder import Tokeniser
from monai_retina.networks.fusion import NOTHING, LateFusionNet


class ScriptedAtrophyNet(nn.Module):
    """Gives the combined logits, and none of the doubts or landmarks."""

    def __init__(self, small: LateFusionNet, heads: AtrophyHeads, tokeniser: Tokeniser) -> None:
        super().__init__()
        self.small = small
        self.heads = heads.branches
        self.tokeniser = tokeniser
        self.nothing = NOTHING

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        small = (self.small(image) + self.small(image.flip(-1)).flip(-1)) / 2
        total, count = torch.zeros_like(small), torch.zeros_like(small)
        images = image.split(self.small.channels, dim=1)
        for index, heads in enumerate(self.heads.values()):
            own = images[index]
            present = own.flatten(1).any(1).view(-1, 1, 1, 1)
            if present.any():
                total += present * heads(self.tokeniser(own), own)
                count += present
        return combine(small, torch.where(count > 0, total / count.clamp(min=1), self.nothing))
