"""An optimiser and a schedule that train the small networks in few steps."""

from collections.abc import Callable, Iterable
from typing import Any

import torch

from monai_retina.precision import fast_dtype


class ConvMuon(torch.optim.AdamW):
    """Muon (Jordan et al. 2024) for the inner convolutions, and AdamW for biases and thin layers.

    `torch.optim.Muon` takes matrices only, so this flattens each kernel. Its steps are scaled to AdamW's size, so
    that one rate serves both.
    """

    def __init__(
        self, params: Iterable[torch.Tensor], lr: float = 0.01, weight_decay: float = 0.02, momentum: float = 0.9
    ) -> None:
        kernels: list[torch.Tensor] = []
        others: list[torch.Tensor] = []
        for parameter in params:
            (kernels if parameter.ndim == 4 and min(parameter.shape[:2]) >= 8 else others).append(parameter)
        groups: list[dict[str, Any]] = [{"params": kernels}, {"params": others, "weight_decay": 0.0}]
        super().__init__(groups, lr=lr, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
        self.momentum = momentum

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        group = self.param_groups[0]
        alike: dict[torch.Size, list[tuple[torch.Tensor, torch.Tensor]]] = {}
        for kernel in group["params"]:
            if kernel.grad is not None:
                if not self.state[kernel]:  # AdamW cannot load a state without a step.
                    self.state[kernel] = {"velocity": torch.zeros_like(kernel), "step": torch.zeros(())}
                velocity = self.state[kernel]["velocity"]
                velocity.lerp_(kernel.grad, 1 - self.momentum)
                alike.setdefault(kernel.shape, []).append((kernel, kernel.grad.lerp_(velocity, self.momentum)))
                kernel.grad = None  # AdamW passes over parameters without a gradient.
        for shape, pairs in alike.items():
            steps = _orthogonalise(torch.stack([direction.flatten(1) for _, direction in pairs]))
            rate = 0.2 * max(steps.shape[1:]) ** 0.5 * group["lr"]
            for (kernel, _), step in zip(pairs, steps, strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(step.view(shape), alpha=rate)
        return super().step(closure)


def _orthogonalise(matrices: torch.Tensor) -> torch.Tensor:
    """Push the singular values of each matrix in a batch towards 1, by Newton-Schulz iteration."""
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(fast_dtype(matrices.device))
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.float()


class WarmDecay(torch.optim.lr_scheduler.LambdaLR):
    """A short linear warm-up, then a linear fall to zero. Fine-tuning peaks at `fine_tune_factor` of the rate."""

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        epochs: int,
        steps_per_epoch: int,
        fine_tune: bool = False,
        fine_tune_factor: float = 0.25,
    ) -> None:
        steps = max(epochs * steps_per_epoch, 1)
        warm = min(steps / 10, 100)
        peak = fine_tune_factor if fine_tune else 1.0
        super().__init__(optimizer, lambda step: peak * min((step + 1) / (warm + 1), 1) * max(1 - step / steps, 0))
