"""Running a network at any size, in the fastest safe precision: whole, in tiles, mirrored or patch by patch."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch.nn import functional as F

from monai_retina.cones.samples import patch_views
from monai_retina.errors import SettingError
from monai_retina.precision import fast_dtype


class FastInferer(Inferer):
    """Runs the network once.

    Args:
        precision: With "auto", it uses bfloat16 where the processor gains from that.
        size_multiple: The input is padded to a multiple of this, as U-Nets need. Ours, which state a `stride`, do not.
    """

    def __init__(self, precision: str = "auto", size_multiple: int = 32) -> None:
        if precision not in ("auto", "float32"):
            raise SettingError(f"precision is '{precision}'. Use 'auto' or 'float32'.")
        self.precision = precision
        self.size_multiple = size_multiple

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        dtype = fast_dtype(inputs.device) if self.precision == "auto" else torch.float32
        height, width = inputs.shape[2:]
        if not hasattr(network, "stride"):
            inputs = F.pad(inputs, (0, self._shortfall(width), 0, self._shortfall(height)), mode="replicate")
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            return network(inputs.to(dtype), *args, **kwargs)[:, :, :height, :width].float()

    def _shortfall(self, length: int) -> int:
        """Instance normalisation needs two pixels at the coarsest level."""
        return max(-length % self.size_multiple, 2 * self.size_multiple - length)


class TiledInferer(FastInferer):
    """Runs large images in overlapping tiles and keeps the middle of each, so there are no seams to blend.

    The network's `stride` and `reach` set where tiles start and how far they overlap. A network that states
    neither gets 32 and 128 pixels.
    """

    def __init__(self, tile_px: int = 1024, **options: Any) -> None:
        super().__init__(**options)
        self.tile_px = tile_px

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        if max(inputs.shape[2:]) <= self.tile_px:
            return super().__call__(inputs, network, *args, **kwargs)
        stride, reach = getattr(network, "stride", 32), getattr(network, "reach", 128)
        output = inputs.new_empty(0)
        for (top, bottom), (left, right) in product(*(self._spans(length, stride) for length in inputs.shape[2:])):
            y, x = max(top - reach, 0), max(left - reach, 0)
            tile = super().__call__(inputs[:, :, y : bottom + reach, x : right + reach], network, *args, **kwargs)
            if top == left == 0:
                output = tile.new_empty((*tile.shape[:2], *inputs.shape[2:]))
            output[:, :, top:bottom, left:right] = tile[:, :, top - y : bottom - y, left - x : right - x]
        return output

    def _spans(self, length: int, stride: int) -> list[tuple[int, int]]:
        count = -(-length // self.tile_px)
        return list(pairwise([*range(0, length, stride * -(-length // (count * stride))), length]))


class MirrorInferer(FastInferer):
    """Averages the logits of an image and of its mirror image, so a left eye and a right eye are judged alike."""

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        plain, mirrored = super().__call__(torch.cat([inputs, inputs.flip(-1)]), network, *args, **kwargs).chunk(2)
        return (plain + mirrored.flip(-1)) / 2


class PixelPatchInferer(FastInferer):
    """Builds the map of Cunefare et al., as logits, by classifying the patch around every pixel."""

    def __init__(self, batch_size: int = 32, **options: Any) -> None:
        super().__init__(**options)
        self.batch_size = batch_size

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        patches, (height, width) = patch_views(inputs[0].cpu().numpy()), inputs.shape[2:]
        logits = inputs.new_empty(height * width)
        for start in range(0, len(logits), self.batch_size):
            batch = patches[np.divmod(np.arange(start, min(start + self.batch_size, len(logits))), width)]
            result = super().__call__(torch.from_numpy(batch).to(inputs.device), network)
            logits[start : start + len(batch)] = result.flatten()
        return logits.view(1, 1, height, width)
