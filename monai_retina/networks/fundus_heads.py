"""Small heads that read the rest of a fundus from the frozen encoder's tokens: its landmarks and its modality."""

import torch
from torch import nn
from torch.nn import functional as F

from monai_retina.lesions.doubt import KNOWN_MODALITIES
from monai_retina.networks.encoder import TOKEN_PX, TOKEN_WIDTH

CELL_PX = TOKEN_PX // 2
MEMBERS = 3
WIDTH = 48
COMPONENTS = 48


class LandmarkHead(nn.Module):
    """From tokens (B, 768, h, w) to logits (B, 2, 2h, 2w) for the cell that holds the fovea, and the disc's centre.

    The logits compete with each other and with a logit of 0 for "out of view"; see `cell_log_probabilities`.
    """

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(nn.Dropout2d(0.3), nn.Conv2d(TOKEN_WIDTH, WIDTH, 1), nn.GELU())
        self.context = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=step, dilation=step) for step in (1, 3, 6))
        self.out = nn.Sequential(nn.Conv2d(WIDTH, 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        features = self.read(tokens)
        for conv in self.context:
            features = features + F.gelu(conv(features))
        return self.out(features).float() - 6


def cell_log_probabilities(logits: torch.Tensor) -> torch.Tensor:
    """From `LandmarkHead`'s logits to (B, 2, cells + 1), where the last is "out of view"."""
    return F.pad(logits.flatten(2), (0, 1)).log_softmax(2)


class AppearanceHead(nn.Module):
    """From tokens to the probabilities (B, 3) that the image is IR, is AF, or is no fundus.

    A linear layer tells IR from AF. No set of examples covers all that is not a fundus, so an image counts as none
    when its `token_statistics` lie further from the principal components of fundus images than any of those did.
    """

    mean: torch.Tensor
    spread: torch.Tensor
    components: torch.Tensor
    furthest: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.modality = nn.Linear(2 * TOKEN_WIDTH, len(KNOWN_MODALITIES))
        self.register_buffer("mean", torch.zeros(2 * TOKEN_WIDTH))
        self.register_buffer("spread", torch.ones(2 * TOKEN_WIDTH))
        self.register_buffer("components", torch.zeros(COMPONENTS, 2 * TOKEN_WIDTH))
        self.register_buffer("furthest", torch.ones(()))

    @torch.autocast("cpu", enabled=False)  # The distance is a small difference of large numbers.
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        standard = (token_statistics(tokens) - self.mean) / self.spread
        other = torch.sigmoid(100 * (self.distance(standard) / self.furthest - 1))[:, None]
        return torch.cat([(1 - other) * self.modality(standard).float().softmax(1), other], dim=1)

    def distance(self, standard: torch.Tensor) -> torch.Tensor:
        """The root mean square of what the components leave unexplained."""
        return (standard - standard @ self.components.T @ self.components).square().mean(1).sqrt()


class FundusHeads(nn.Module):
    """The heads that IR and AF share. Masks cannot train them, so they are frozen, and say whether they were loaded."""

    learned: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.landmarks = nn.ModuleList(LandmarkHead() for _ in range(MEMBERS))
        self.appearance = AppearanceHead()
        self.register_buffer("learned", torch.zeros(()))
        self.requires_grad_(False)

    def landmark_logits(self, tokens: torch.Tensor) -> torch.Tensor:
        """Each member's logits, (B, members, 2, 2h, 2w)."""
        return torch.stack([head(tokens) for head in self.landmarks], dim=1)


def landmark_maps(logits: torch.Tensor) -> torch.Tensor:
    """From members' logits to the probability that each pixel of the working grid is the landmark, (B, 2, H, W)."""
    cells = cell_log_probabilities(logits.flatten(0, 1))[:, :, :-1].exp().reshape(logits.shape).mean(1)
    return F.interpolate(cells, scale_factor=float(CELL_PX), mode="bilinear") / CELL_PX**2


def token_statistics(tokens: torch.Tensor) -> torch.Tensor:
    """Each feature's mean and deviation over the image, (B, 1536)."""
    return torch.cat([tokens.mean((2, 3)), tokens.std((2, 3), correction=0)], dim=1)
