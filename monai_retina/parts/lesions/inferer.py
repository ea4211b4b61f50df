"""Steadier masks from two views of an image."""

from collections.abc import Callable
from typing import Any

import torch

from monai_retina.parts.inferers import FastInferer


class MirrorInferer(FastInferer):
    """Averages the logits of an image and of its mirror image, so a left eye and a right eye are judged alike."""

    def __call__(self, inputs: torch.Tensor, network: Callable, *args: Any, **kwargs: Any) -> torch.Tensor:
        plain, mirrored = super().__call__(torch.cat([inputs, inputs.flip(-1)]), network, *args, **kwargs).chunk(2)
        return (plain + mirrored.flip(-1)) / 2
