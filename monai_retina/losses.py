"""What lets any loss learn from a partly labelled image: it takes logits and a label, and never sees the mask."""

import torch
from monai.losses import SSIMLoss
from torch import nn

from monai_retina.errors import SettingError

BACKGROUND_LOGIT = -20.0
PROBABILITY_LOSSES = (nn.BCELoss, nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.HuberLoss, SSIMLoss)
"""Those that compare their input with the label as it is, and so are given probabilities."""


def mask_logits(logits: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Outside the mask, answer "nothing" with certainty. Against a label of 0 that costs nothing, and has no gradient.

    MONAI's `MaskedLoss` multiplies by the mask instead, which makes those logits a probability of one half.
    """
    return torch.where(mask.bool(), logits, BACKGROUND_LOGIT)


def expect_logits(loss: nn.Module, channels: int) -> None:
    """Make MONAI's overlap losses apply the sigmoid that prediction does. On raw logits they would ruin the weights."""
    if isinstance(loss, nn.CrossEntropyLoss | nn.NLLLoss):
        raise SettingError("That loss needs an output for the background, and there is none. Use BCEWithLogitsLoss.")
    for part in loss.modules():
        options = {name: getattr(part, name, False) for name in ("softmax", "use_softmax", "to_onehot_y")}
        if channels > 1 and (any(options.values()) or not getattr(part, "include_background", True)):
            raise SettingError(
                "Each class has an output of its own, and the background has none. Give the loss `sigmoid`, and "
                "leave `softmax`, `to_onehot_y` and `include_background` at their defaults."
            )
        if getattr(part, "sigmoid", None) is False and getattr(part, "other_act", None) is None:
            part.sigmoid = True  # type: ignore[assignment]
