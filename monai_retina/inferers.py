"""Running a network at any size, in the fastest safe precision: whole, in tiles, mirrored or patch by patch."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from monai.networks import eval_mode
from torch import nn
from torch.nn import functional as F

from monai_retina.cones.samples import patch_views
from monai_retina.errors import SettingError
from monai_retina.networks.atrophy import AtrophyNet
from monai_retina.precision import fast_dtype


class FastInferer(Inferer):
    """Runs the network once. With `precision` "auto", it uses bfloat16 where the processor gains from that.

    The input is padded to a size that the network takes. Ours, which state a `stride`, take any.
    """

    def __init__(self, precision: str = "auto") -> None:
        if precision not in ("auto", "float32"):
            raise SettingError(f"precision is '{precision}'. Use 'auto' or 'float32'.")
        self.precision = precision

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        dtype = self._dtype(inputs)
        height, width = inputs.shape[2:]
        if isinstance(network, nn.Module) and not hasattr(network, "stride"):
            step = _size_step(network, inputs.shape[1], inputs.device)
            # Instance normalisation needs two pixels at the coarsest level.
            right, bottom = (max(-length % step, 2 * step - length) for length in (width, height))
            inputs = F.pad(inputs, (0, right, 0, bottom), mode="replicate")
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            return network(inputs.to(dtype), *args, **kwargs)[:, :, :height, :width].float()

    def _dtype(self, inputs: torch.Tensor) -> torch.dtype:
        return fast_dtype(inputs.device) if self.precision == "auto" else torch.float32


@lru_cache(maxsize=4)
def _size_step(network: nn.Module, channels: int, device: torch.device) -> int:
    """The power of two whose multiples a network takes. None of MONAI's states it, so small images are tried."""
    with eval_mode(network):
        for step in (2**power for power in range(8)):
            with suppress(RuntimeError, ValueError):
                if network(torch.zeros(1, channels, 3 * step, 3 * step, device=device)).shape[2:] == (3 * step,) * 2:
                    return step
    return 1  # The real image will show what is wrong.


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
    """Averages the logits of an image and of its mirror image, so a left eye and a right eye are judged alike.

    `AtrophyNet` does that itself, for the part of it that gains.
    """

    def analyse(self, inputs: torch.Tensor, network: Callable) -> dict[str, Any]:
        """`pred`; `logits`, a copy that post-processing leaves alone; and all else that `AtrophyNet` makes."""
        if not isinstance(network, AtrophyNet):
            logits = self(inputs, network)
            return {"pred": logits.clone(), "logits": logits}
        with torch.autocast("cpu", enabled=self._dtype(inputs) == torch.bfloat16):
            found = network.analyse(inputs)
        outputs: dict[str, Any] = {"pred": found.logits.clone(), "logits": found.logits}
        if found.heads is not None:
            outputs |= {"first_logits": found.small, "second_logits": found.heads}
        if found.landmarks is not None:
            outputs |= {"landmarks": found.landmarks, "appearances": found.appearances}
        return outputs

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        if isinstance(network, AtrophyNet):
            return super().__call__(inputs, network, *args, **kwargs)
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
