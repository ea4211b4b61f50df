"""The default network: a small U-Net for each modality, joined late."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional as F

NOTHING = -20.0
"""The logit of a pixel that no modality shows."""


def branch_name(modality: str) -> str:
    """Torch allows no full stop in a layer's name."""
    return modality.replace(".", "_")


def _conv(channels_in: int, channels_out: int, *, size: int = 3, stride: int = 1, gain: float = 1.0) -> nn.Conv2d:
    conv = nn.Conv2d(channels_in, channels_out, size, stride, size // 2)
    nn.init.normal_(conv.weight, std=gain * (2 / (channels_in * size * size)) ** 0.5)
    assert conv.bias is not None
    nn.init.zeros_(conv.bias)
    return conv


class _Down(nn.Module):
    def __init__(self, fine: int, coarse: int) -> None:
        super().__init__()
        self.halve = _conv(fine, coarse, stride=2)
        self.refine = _conv(coarse, coarse, gain=0.5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.halve(x).relu_()
        return self.refine(x).add_(x).relu_()


class _Up(nn.Module):
    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = _conv(coarse, fine, size=1, gain=0.5)
        self.merge = _conv(fine, fine)

    def forward(self, x: torch.Tensor, skip: torch.Tensor) -> torch.Tensor:
        return self.merge(F.interpolate(self.narrow(x), scale_factor=2.0).add_(skip)).relu_()


class _Branch(nn.Module):
    """One modality's features at half resolution, and a coarse map of how far to trust them."""

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = _conv(4 * channels, widths[0])
        self.downs = nn.ModuleList(_Down(fine, coarse) for fine, coarse in pairwise(widths))
        self.context = nn.ModuleList(_conv(widths[-1], widths[-1], gain=0.5) for _ in range(2))
        self.ups = nn.ModuleList(_Up(coarse, fine) for coarse, fine in pairwise(reversed(widths)))
        self.trust = _conv(widths[-1], 1, size=1, gain=0.1)
        self.fusion = _conv(widths[0], widths[0], size=1)

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x = self.stem(F.pixel_unshuffle(image, 2).contiguous(memory_format=torch.channels_last)).relu_()
        skips = []
        for down in self.downs:
            skips.append(x)
            x = down(x)
        for conv in self.context:
            x = conv(x).add_(x).relu_()
        trust = self.trust(x)
        for up in self.ups:
            x = up(x, skips.pop())
        return self.fusion(x), trust


class LateFusionNet(nn.Module):
    """Fully convolutional late fusion, from stacked modalities (B, C, H, W) to logits (B, `out_channels`, H, W).

    Each branch says, place by place, how far it trusts its own image, and the branches' features are averaged with
    those weights, so a blank or faint modality leaves the decision to the other. A modality whose channels are all
    zero is missing, and its branch is not computed. No layer takes statistics over the image, so tiles that start
    on a multiple of `stride` and overlap by `reach` give the whole image's result.

    Args:
        modalities: Branch names, in the order of the input's channels.
        widths: Feature counts at 1/2, 1/4, 1/8... of the input's resolution.
        channels: Channel counts of the modalities that have more than one.
        out_channels: The number of classes.
        prior: The share of positive pixels that an untrained network predicts.
    """

    def __init__(
        self,
        modalities: Sequence[str],
        widths: Sequence[int] = (32, 48, 64),
        channels: Mapping[str, int] | None = None,
        prior: float = 0.1,
        out_channels: int = 1,
    ) -> None:
        super().__init__()
        self.channels = [(channels or {}).get(name, 1) for name in modalities]
        self.branches = nn.ModuleDict(
            {branch_name(name): _Branch(n, widths) for name, n in zip(modalities, self.channels, strict=True)}
        )
        self.head = _conv(widths[0], 4 * out_channels, gain=0.1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias, torch.tensor(prior).logit().item())
        self.stride = 2 ** len(widths)
        self.reach = 7 * self.stride
        self.out_channels = out_channels
        self.nothing = NOTHING

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        batch, _, height, width = image.shape
        image = F.pad(image, (0, -width % self.stride, 0, -height % self.stride))
        members, features, trusts = [], [], []
        images = image.split(self.channels, dim=1)
        for index, branch in enumerate(self.branches.values()):
            own = images[index]
            present = (own.flatten(1).abs().amax(1) > 0).nonzero().flatten()
            if len(present) > 0:
                feature, trust = branch(own if len(present) == batch else own[present])
                members.append(present)
                features.append(feature)
                trusts.append(trust)
        if len(members) == 0:
            nothing = torch.full((batch, self.out_channels, height, width), self.nothing, device=image.device)
            return nothing + 0 * self.head.weight.sum()  # It has a gradient, as a training step needs.
        if len(members) == 1 and len(members[0]) == batch:
            logits = self.head(features[0].relu_())
        else:
            blank = torch.ones(batch, dtype=torch.bool, device=image.device).index_fill(0, torch.cat(members), False)
            logits = self.head(_fuse(features, trusts, members, batch).relu_())
            logits = logits.masked_fill(blank.view(-1, 1, 1, 1), self.nothing)
        return F.pixel_shuffle(logits, 2)[:, :, :height, :width].float()

    @torch.jit.unused
    def fusion_weights(self) -> dict[str, torch.Tensor]:
        """Each modality's part of the layer that joins them."""
        return {name: branch.get_parameter("fusion.weight") for name, branch in self.branches.items()}


def _fuse(
    features: list[torch.Tensor], trusts: list[torch.Tensor], members: list[torch.Tensor], batch: int
) -> torch.Tensor:
    """The trust-weighted mean of branch features, where branch `i` saw only the samples `members[i]`."""
    _, depth, height, width = features[0].shape
    logits = torch.full((batch, len(trusts), trusts[0].shape[2], trusts[0].shape[3]), -1e4, device=trusts[0].device)
    for index, trust in enumerate(trusts):
        logits[members[index], index] = trust[:, 0].float()
    shares = F.interpolate(logits.softmax(1), size=(height, width), mode="bilinear").to(features[0].dtype)
    # Samples are added with their channels last in memory, as the convolutions on either side want them.
    fused = features[0].new_zeros((batch, height, width, depth))
    for index, feature in enumerate(features):
        weighted = feature.permute(0, 2, 3, 1) * shares[members[index], index].unsqueeze(3)
        fused.index_add_(0, members[index], weighted)
    return fused.permute(0, 3, 1, 2)
