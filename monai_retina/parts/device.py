"""Where networks run, and in what precision."""

import torch

from monai_retina.errors import InputError


def choose_device(name: str = "auto") -> torch.device:
    """The named device; `auto` is CUDA when present, else the processor."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if str(name).startswith("cuda") and not torch.cuda.is_available():
        raise InputError(f"device is '{name}', but PyTorch finds no CUDA device here. Use 'cpu' or 'auto'.")
    return torch.device(name)


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on a processor with instructions for it, else float32: emulated bfloat16 is several times slower."""
    native = device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
