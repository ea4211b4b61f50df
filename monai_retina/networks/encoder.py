"""The frozen encoder as the lesion heads use it: on the working grid, loaded once, with a memory of recent images."""

import hashlib
import logging
import math
from collections import OrderedDict
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

from monai_retina.encoder_file import EncoderUnavailableError, encoder_file
from monai_retina.lesions.features import CONTRAST, WELL_LIT
from monai_retina.networks.dinov2 import PATCH_PX, WIDTH, DinoV2

LAYERS = (9, 12)
TOKEN_WIDTH = WIDTH * len(LAYERS)
TOKEN_PX = 16
"""The pixels of the working grid that a token spans: 0.37 mm."""
WINDOW_TOKENS = 48
"""Attention costs the square of the area, so an image wider than this (60°) is encoded in parts."""
MEMORY_BYTES = 2**29

logger = logging.getLogger(__name__)


class Tokeniser(nn.Module):
    """From one modality (B, C, H, W), as `relative_brightness` leaves it, to tokens (B, 768, ⌈H / 16⌉, ⌈W / 16⌉).

    Three channels are RGB, and any other number is averaged to grey.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        # TorchScript reads no constant of a module.
        self.well_lit, self.contrast = WELL_LIT, CONTRAST
        self.token_px, self.patch_px, self.window_tokens = TOKEN_PX, PATCH_PX, WINDOW_TOKENS

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        image = pad_to_tokens(image.float())
        if image.shape[1] != 3:
            image = image.mean(1, keepdim=True)
        brightness = (0.65 * (1 + (image - self.well_lit) / self.contrast)).clamp(0, 1.2)
        rows, columns = image.shape[2] // self.token_px, image.shape[3] // self.token_px
        size = (rows * self.patch_px, columns * self.patch_px)
        pixels = F.interpolate((brightness - 0.45) / 0.225, size, mode="bilinear").expand(-1, 3, -1, -1)
        strips = [
            torch.cat([self.model(window) for window in strip.split(self._window_px(columns), dim=3)], dim=3)
            for strip in pixels.split(self._window_px(rows), dim=2)
        ]
        return torch.cat(strips, dim=2).float()

    def _window_px(self, tokens: int) -> int:
        return self.patch_px * math.ceil(tokens / math.ceil(tokens / self.window_tokens))


class Encoder:
    """A frozen `Tokeniser`. This is no `nn.Module`, so a network that uses it neither trains nor saves its weights."""

    def __init__(self, model: nn.Module) -> None:
        self.tokeniser = Tokeniser(model)
        self._memory: OrderedDict[bytes, torch.Tensor] = OrderedDict()
        self._memory_bytes = 0

    @torch.no_grad()
    def __call__(self, image: torch.Tensor) -> torch.Tensor:
        return self.tokeniser.to(image.device)(image)

    def remembered(self, image: torch.Tensor) -> torch.Tensor:
        """The same tokens at half precision, computed only for images that are not among the most recent."""
        return torch.cat([self._recall(sample) for sample in image.split(1)]).to(image.device, torch.float32)

    def _recall(self, sample: torch.Tensor) -> torch.Tensor:
        pixels = sample.detach().float().cpu().numpy()
        key = hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).digest()
        if key not in self._memory:
            self._memory[key] = self(sample).half().cpu()
            self._memory_bytes += self._memory[key].nbytes
        self._memory.move_to_end(key)
        tokens = self._memory[key]
        while self._memory_bytes > MEMORY_BYTES:
            self._memory_bytes -= self._memory.popitem(last=False)[1].nbytes
        return tokens


def pad_to_tokens(image: torch.Tensor, token_px: int = TOKEN_PX) -> torch.Tensor:
    """Continue an image (B, C, H, W) to the right and below, until it is whole tokens wide and high."""
    height, width = image.shape[2:]
    return F.pad(image, (0, -width % token_px, 0, -height % token_px), mode="replicate")


def load_encoder(folder: str | Path | None = None) -> Encoder:
    """The process's one encoder from this folder, or from the hub.

    Raises:
        EncoderUnavailableError: If it cannot be had. That too is found out, and logged, only once.
    """
    outcome = _load(str(folder) if folder else None)
    if isinstance(outcome, str):
        raise EncoderUnavailableError(outcome)
    return outcome


@cache
def _load(folder: str | None) -> Encoder | str:
    try:
        path = encoder_file(folder)
    except EncoderUnavailableError as error:
        logger.warning("%s", error)
        return str(error)
    # Weights made in inference mode could not serve a later training in the same process.
    with torch.inference_mode(False):
        return Encoder(DinoV2(load_file(path), LAYERS))
