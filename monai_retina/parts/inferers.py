"""Running a network in the device's fastest safe precision, whole or in tiles."""

from collections.abc import Callable
from itertools import pairwise, product
from typing import Any

import torch
from monai.inferers import Inferer

from monai_retina.errors import InputError
from monai_retina.parts.device import fast_dtype


class FastInferer(Inferer):
    """Runs the network once. With `precision` "auto", it uses bfloat16 where the processor gains from that."""

    def __init__(self, precision: str = "auto") -> None:
        if precision not in ("auto", "float32"):
            raise InputError(f"precision is '{precision}'. Use 'auto' or 'float32'.")
        self.precision = precision

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        dtype = fast_dtype(inputs.device) if self.precision == "auto" else torch.float32
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            return network(inputs.to(dtype), *args, **kwargs).float()


class TiledInferer(FastInferer):
    """Runs large images in overlapping tiles and keeps the middle of each, so there are no seams to blend.

    The network's `stride` and `reach` set where tiles start and how far they overlap. A network that states
    neither gets 32 and 128 pixels.
    """

    def __init__(self, tile_px: int = 1024, precision: str = "auto") -> None:
        super().__init__(precision)
        self.tile_px = tile_px

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        if max(inputs.shape[2:]) <= self.tile_px:
            return super().__call__(inputs, network, *args, **kwargs)
        stride, reach = getattr(network, "stride", 32), getattr(network, "reach", 128)
        output = inputs.new_empty((len(inputs), 1, *inputs.shape[2:]))
        for (top, bottom), (left, right) in product(*(self._spans(length, stride) for length in inputs.shape[2:])):
            y, x = max(top - reach, 0), max(left - reach, 0)
            tile = super().__call__(inputs[:, :, y : bottom + reach, x : right + reach], network, *args, **kwargs)
            output[:, :, top:bottom, left:right] = tile[:, :, top - y : bottom - y, left - x : right - x]
        return output

    def _spans(self, length: int, stride: int) -> list[tuple[int, int]]:
        count = -(-length // self.tile_px)
        return list(pairwise([*range(0, length, stride * -(-length // (count * stride))), length]))
