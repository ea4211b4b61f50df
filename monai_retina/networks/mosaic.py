"""The late-fusion network with a wide view, for mosaics."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional as F

from monai_retina.networks.fusion import LateFusionNet
from monai_retina.networks.judge import MosaicJudge


class _Surround(nn.Module):
    """How much to add to or take from each feature, judged from the features' mean over a wide window."""

    def __init__(self, depth: int, radius: int) -> None:
        super().__init__()
        self.radius = radius
        self.summary = nn.Conv2d(depth, 16, 1)
        self.judgement = nn.Sequential(nn.Conv2d(16, 32, 1), nn.ReLU(), nn.Conv2d(32, depth, 1), nn.Tanh())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        side = 2 * self.radius + 1
        mean = F.avg_pool2d(self.summary(x), (side, 1), 1, (self.radius, 0), count_include_pad=False)
        mean = F.avg_pool2d(mean, (1, side), 1, (0, self.radius), count_include_pad=False)
        return x * self.judgement(mean)


class MosaicNet(LateFusionNet):
    """`LateFusionNet`, with one coarse convolution of each branch traded for an average over `surround_px`.

    Which side of a cone is bright, how large cones are, and whether a texture is only noise are all hard to tell
    from a few cones and plain from a hundred. The window is finite, so tiles still give the whole image's result.

    With `judged`, it carries a `MosaicJudge` for `JudgeMosaicd`. That takes no part in the network's own output.
    """

    def __init__(
        self,
        modalities: Sequence[str],
        widths: Sequence[int] = (32, 48, 64),
        surround_px: int = 64,
        out_channels: int = 1,
        judged: bool = False,
    ) -> None:
        super().__init__(modalities, widths, out_channels=out_channels)
        radius = surround_px // self.stride
        for branch in self.branches.values():
            assert isinstance(branch.context, nn.ModuleList)
            branch.context[0] = _Surround(widths[-1], radius)
        self.reach += (radius - 1) * self.stride
        self.judge = MosaicJudge() if judged else None
        self.passed_on = "judge."
