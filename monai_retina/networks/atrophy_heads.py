"""Small heads that outline atrophy from the frozen encoder's tokens."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional as F

from monai_retina.networks.encoder import TOKEN_WIDTH, pad_to_tokens

MEMBERS = 3
PRIOR_LOGIT = -2.0
SMALL_SHARE = 0.6
SMALL_VETO = 3.0
"""The logit beyond which the small network's "no" hardly counts any more."""


class AtrophyHead(nn.Module):
    """From one modality's tokens and its image (B, C, H, W) to logits (B, out_channels, H, W).

    The tokens decide what is lesion. The image is seen only a few pixels at a time, which is enough to place a
    border and too little to learn the simulator's textures from.
    """

    def __init__(self, out_channels: int = 1) -> None:
        super().__init__()
        self.read = nn.Sequential(
            nn.Dropout2d(0.3),
            nn.Conv2d(TOKEN_WIDTH, 48, 1),
            nn.GELU(),
            nn.Conv2d(48, 48, 3, padding=1, padding_mode="replicate"),
            nn.PixelShuffle(2),
        )
        self.guide = nn.Conv2d(4, 12, 3, padding=1, padding_mode="replicate")
        self.refine = nn.Sequential(nn.ReLU(), nn.Conv2d(12, 16, 3, padding=1), nn.ReLU())
        self.out = nn.Conv2d(16, 4 * out_channels, 1)
        assert self.out.bias is not None
        nn.init.constant_(self.out.bias, PRIOR_LOGIT)

    def forward(self, tokens: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
        height, width = image.shape[2:]
        grey = F.pixel_unshuffle(F.avg_pool2d(pad_to_tokens(image).mean(1, keepdim=True), 2), 2)
        meaning = F.interpolate(_channels_last(self.read(tokens)), scale_factor=2.0, mode="bilinear")
        logits = F.pixel_shuffle(self.out(self.refine(meaning + self.guide(_channels_last(grey)))), 2)
        return F.interpolate(logits, scale_factor=2.0, mode="bilinear")[:, :, :height, :width]


class _Committee(nn.ModuleList):
    def forward(self, tokens: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
        return torch.stack([head(tokens, image) for head in self]).mean(0).float()


class AtrophyHeads(nn.Module):
    """A few heads for each modality. They differ only in their seed, and one alone varies much on real images.

    `stale` is set when the rest of the network has been trained without them, for want of the encoder.
    """

    stale: torch.Tensor

    def __init__(self, modalities: Sequence[str], out_channels: int = 1) -> None:
        super().__init__()
        self.branches = nn.ModuleDict(
            {name: _Committee(AtrophyHead(out_channels) for _ in range(MEMBERS)) for name in modalities}
        )
        self.register_buffer("stale", torch.zeros(()))

    def forward(self, modality: str, tokens: torch.Tensor, image: torch.Tensor) -> torch.Tensor:
        """The mean logits of one modality's heads."""
        return self.branches[modality](tokens, image)


def combine(
    small: torch.Tensor, heads: torch.Tensor, share: float = SMALL_SHARE, veto: float = SMALL_VETO
) -> torch.Tensor:
    """A weighted mean of the two models' logits, in which the small network cannot overrule what the heads are sure of.

    It denies atrophy of a texture that it has never met, and does so with confidence. The heads' "no" has no such
    limit, since it is what removes the reflections and shadows that the small network marks.
    """
    limited = F.leaky_relu(small + veto, 0.1) - veto
    return share * limited + (1 - share) * heads


def _channels_last(features: torch.Tensor) -> torch.Tensor:
    return features.contiguous(memory_format=torch.channels_last)
