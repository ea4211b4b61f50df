"""Losses over targets in which a negative value marks a pixel to ignore."""

import torch
from torch import nn
from torch.nn import functional as F


class MaskedLoss(nn.Module):
    """Binary cross-entropy on logits, plus `dice_weight` times the soft Dice loss of the whole batch."""

    def __init__(self, dice_weight: float = 0.0) -> None:
        super().__init__()
        self.dice_weight = dice_weight

    def forward(self, logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        counted = (target >= 0).float()
        target = target * counted
        loss = F.binary_cross_entropy_with_logits(logits, target, counted, reduction="sum") / (counted.sum() + 1)
        if self.dice_weight:
            predicted = logits.sigmoid() * counted
            dice = (2 * (predicted * target).sum() + 1) / (predicted.sum() + target.sum() + 1)
            loss = loss + self.dice_weight * (1 - dice)
        return loss
