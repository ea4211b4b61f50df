"""Where networks run, and in what precision."""

import torch


def choose_device() -> torch.device:
    """CUDA when present, else the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on a processor with instructions for it, else float32: emulated bfloat16 is several times slower."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    return torch.bfloat16 if native else torch.float32
