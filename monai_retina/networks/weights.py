"""Loading weights strictly, starting a fine-tuning from them, and reading what they say of fusion."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import nn

from monai_retina.errors import InputError
from monai_retina.networks.fusion import branch_name

WEIGHTS_FILE = Path("models") / "model.pt"
_BRANCH = "branches."


def place(network: nn.Module, device: torch.device) -> nn.Module:
    """Put a network on a device, with its kernels in the order that convolutions are fastest in."""
    return network.to(device).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def read_weights(path: str | Path) -> dict[str, torch.Tensor]:
    if not Path(path).is_file():
        raise InputError(
            f"This bundle is untrained: there is no {path}. Train it first with "
            "`monai-retina train BUNDLE MANIFEST --out DIR`, and then use DIR as the bundle."
        )
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged, or is not a file of weights. Copy the bundle again.") from error


def load_weights(network: nn.Module, path: str | Path, device: torch.device) -> nn.Module:
    """Load every weight of the network, or refuse. The file may also hold the branches of modalities not in use."""
    weights = read_weights(path)
    used, stored = _branches(network.state_dict()), _branches(weights)
    if stored and used - stored:
        raise InputError(
            f"{path} has no weights for {', '.join(sorted(used - stored))}: it learned from "
            f"{', '.join(sorted(stored))}. Set `modalities` to those, or fine-tune the bundle on the new modality."
        )
    try:
        network.load_state_dict({key: value for key, value in weights.items() if _branch(key) not in stored - used})
    except RuntimeError as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(
            f"The weights in {path} do not fit the network. Use the settings that they were trained with, "
            f"or train anew. ({detail})"
        ) from error
    return place(_beside(network, path), device).eval()


def starting_network(
    network: nn.Module,
    device: torch.device,
    path: str | Path | None = None,
    fine_tune: bool = False,
    branch_sources: Mapping[str, str] | None = None,
) -> nn.Module:
    """The network to be trained: as it is or, to `fine_tune` it, with all that fits from a file of weights.

    Weights whose names start with the network's `passed_on` are never trained, so they come from the file either way.
    """
    if fine_tune and path:
        network.load_state_dict(_inherited(network, path, branch_sources or {}), strict=False)
    elif path and Path(path).is_file() and (prefix := getattr(network, "passed_on", None)):
        kept = {key: value for key, value in read_weights(path).items() if key.startswith(prefix)}
        network.load_state_dict(kept, strict=False)
    return place(_beside(network, path), device)


def _beside(network: nn.Module, path: str | Path | None) -> nn.Module:
    """Let a network find the files that it needs beside its weights."""
    if path and hasattr(network, "look_beside"):
        network.look_beside(Path(path))  # type: ignore[operator]
    return network


def fresh_layers(network: nn.Module, path: str | Path, branch_sources: Mapping[str, str]) -> list[str]:
    """The layers that a fine-tuning from this file starts afresh."""
    inherited = _inherited(network, path, branch_sources)
    return list(dict.fromkeys(key.rpartition(".")[0] for key in network.state_dict() if key not in inherited))


def _inherited(network: nn.Module, path: str | Path, branch_sources: Mapping[str, str]) -> dict[str, torch.Tensor]:
    """The stored weights that fit, under the network's names.

    Branches are matched by modality, or for a modality that the file lacks, by `branch_sources`. Each of several
    classes starts from the stored head of one.
    """
    if not list(network.parameters()):
        raise InputError("This bundle's model is fitted in one step and cannot be fine-tuned. Train it anew.")
    weights, inherited = read_weights(path), {}
    stored = _branches(weights)
    sources = {branch_name(new.lower()): branch_name(old.lower()) for new, old in branch_sources.items()}
    classes = getattr(network, "out_channels", 1)
    for key, value in network.state_dict().items():
        name = _branch(key)
        source = name if name in stored else sources.get(name, name)
        if source != name and source not in stored:
            raise InputError(f"branch_sources starts {name} from {source}, but {path} has only {sorted(stored)}.")
        old = weights.get(key.replace(f"{_BRANCH}{name}.", f"{_BRANCH}{source}.", 1))
        if old is not None and old.ndim and len(old) * classes == len(value):
            old = torch.cat([old] * classes)
        if old is not None and old.shape == value.shape:
            inherited[key] = old
    if not inherited:
        raise InputError(f"No weight in {path} fits this network, so there is nothing to fine-tune. Train it anew.")
    return inherited


def fusion_shares(network: nn.Module) -> dict[str, float]:
    """Each modality's share of the summed magnitude of the fusion layer's weights; empty where nothing is fused."""
    weights: dict[str, torch.Tensor] = getattr(network, "fusion_weights", dict)()
    totals = {name: weight.abs().sum().item() for name, weight in weights.items()}
    return {name: total / sum(totals.values()) for name, total in totals.items()} if len(totals) > 1 else {}


def _branch(key: str) -> str:
    found = re.search(rf"(?:^|\.){_BRANCH}([^.]+)\.", key)
    return found[1] if found else ""


def _branches(weights: Mapping[str, torch.Tensor]) -> set[str]:
    return {_branch(key) for key in weights} - {""}
