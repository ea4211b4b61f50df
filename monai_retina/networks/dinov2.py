"""DINOv2-small (Oquab et al. 2023), frozen, from the `model.safetensors` of facebook/dinov2-small."""

from collections.abc import Mapping, Sequence

import torch
from monai.networks.blocks import MLPBlock
from torch import nn
from torch.nn import functional as F

PATCH_PX = 14
WIDTH = 384
DEPTH = 12
HEADS = 6
TRAINED_PATCHES = 37
NORM_EPS = 1e-6


class _Block(nn.Module):
    """A pre-norm transformer block. MONAI's own needs einops, which this package does not depend on."""

    def __init__(self) -> None:
        super().__init__()
        self.split = (3, HEADS, -1)
        self.norm1 = nn.LayerNorm(WIDTH, eps=NORM_EPS)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.norm2 = nn.LayerNorm(WIDTH, eps=NORM_EPS)
        self.mlp = MLPBlock(WIDTH, 4 * WIDTH)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        query, key, value = self.qkv(self.norm1(tokens)).unflatten(2, self.split).permute(2, 0, 3, 1, 4).unbind(0)
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.projection(attended)
        return tokens + self.mlp(self.norm2(tokens))


class DinoV2(nn.Module):
    """From RGB images (B, 3, H, W) to the patch tokens of some layers, (B, 384 × layers, H / 14, W / 14).

    The images are standardised, and their sides are multiples of 14. Each layer's tokens are normalised to zero mean
    and unit variance.

    Args:
        stored: The tensors of `model.safetensors`.
        layers: The blocks whose output is wanted, counted from 1. Later blocks are not loaded.
    """

    def __init__(self, stored: Mapping[str, torch.Tensor], layers: Sequence[int] = (9, 12)) -> None:
        super().__init__()
        if not layers or not all(1 <= layer <= DEPTH for layer in layers):
            raise ValueError(f"layers is {list(layers)}. Give one or more numbers from 1 to {DEPTH}.")
        self.layers = sorted(set(layers))
        with torch.device("meta"):
            self.patches = nn.Conv2d(3, WIDTH, PATCH_PX, PATCH_PX)
            self.class_token = nn.Parameter(torch.empty(1, 1, WIDTH))
            self.positions = nn.Parameter(torch.empty(1, WIDTH, TRAINED_PATCHES, TRAINED_PATCHES))
            self.blocks = nn.ModuleList(_Block() for _ in range(self.layers[-1]))
        self.load_state_dict(_converted(stored, len(self.blocks)), assign=True)
        self.requires_grad_(False).eval()

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        patches = self.patches(image)
        rows, columns = patches.shape[2:]
        patches = patches + F.interpolate(self.positions, (rows, columns), mode="bicubic")
        tokens = torch.cat([self.class_token.expand(len(image), -1, -1), patches.flatten(2).mT], dim=1)
        wanted = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)
            if index + 1 in self.layers:
                wanted.append(F.layer_norm(tokens[:, 1:], tokens.shape[2:]))
        return torch.cat(wanted, dim=2).mT.unflatten(2, (rows, columns))


def _converted(stored: Mapping[str, torch.Tensor], depth: int) -> dict[str, torch.Tensor]:
    """The hub's weights under our names, with each layer scale folded into the projection before it."""
    positions = stored["embeddings.position_embeddings"]
    weights = {
        "patches.weight": stored["embeddings.patch_embeddings.projection.weight"],
        "patches.bias": stored["embeddings.patch_embeddings.projection.bias"],
        "class_token": stored["embeddings.cls_token"] + positions[:, :1],
        "positions": positions[:, 1:].mT.unflatten(2, (TRAINED_PATCHES, TRAINED_PATCHES)),
    }
    for index in range(depth):
        ours, theirs = f"blocks.{index}", f"encoder.layer.{index}"
        for kind, shape in (("weight", (-1, 1)), ("bias", (-1,))):
            scale1, scale2 = (stored[f"{theirs}.layer_scale{number}.lambda1"].view(shape) for number in (1, 2))
            attention = [stored[f"{theirs}.attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
            weights |= {
                f"{ours}.norm1.{kind}": stored[f"{theirs}.norm1.{kind}"],
                f"{ours}.qkv.{kind}": torch.cat(attention),
                f"{ours}.projection.{kind}": stored[f"{theirs}.attention.output.dense.{kind}"] * scale1,
                f"{ours}.norm2.{kind}": stored[f"{theirs}.norm2.{kind}"],
                f"{ours}.mlp.linear1.{kind}": stored[f"{theirs}.mlp.fc1.{kind}"],
                f"{ours}.mlp.linear2.{kind}": stored[f"{theirs}.mlp.fc2.{kind}"] * scale2,
            }
    return weights
