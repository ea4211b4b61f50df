"""The shipped weights of `AtrophyNet`, kept as one small file a part: `model.pt`, and `model.<part>.pt` beside it."""

from collections.abc import Mapping
from pathlib import Path

import torch

MAIN_PART = "small"


def write_parts(weights: Mapping[str, torch.Tensor], path: Path) -> None:
    """Write a state dict at half precision. Each file keeps the whole network's keys, so their union is the state."""
    parts: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in weights.items():
        parts.setdefault(key.partition(".")[0], {})[key] = value.half().contiguous()
    for name, part in parts.items():
        torch.save(part, path if name == MAIN_PART else path.with_suffix(f".{name}.pt"))


def read_parts(path: Path) -> dict[str, torch.Tensor]:
    """The state dict in `path`, completed by any parts beside it. A file that holds the whole state overrules them."""
    weights: dict[str, torch.Tensor] = {}
    for file in [*sorted(path.parent.glob(f"{path.stem}.*.pt")), path]:
        weights |= torch.load(file, map_location="cpu", weights_only=True)
    return weights
