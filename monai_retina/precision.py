"""The precision in which networks run."""

import torch


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on a processor with instructions for it, else float32: emulated bfloat16 is several times slower."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()
    return torch.bfloat16 if native else torch.float32
