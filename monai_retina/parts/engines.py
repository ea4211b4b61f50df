"""The evaluator that takes one case at a time from images to a prediction."""

from collections.abc import Callable
from typing import Any

import torch
from monai.engines import Evaluator
from monai.inferers import Inferer
from torch import nn

from monai_retina.parts.cases import Case, Cases, failed_case


def infer(case: Case, network: nn.Module, inferer: Inferer, device: torch.device) -> Case:
    """Add `pred`, the network's output for `image`."""
    with torch.inference_mode():
        pred = inferer(torch.from_numpy(case["image"])[None].to(device), network)
    return {**case, "pred": pred[0].cpu().numpy()}


class CaseEvaluator(Evaluator):
    """A MONAI evaluator whose output at each iteration is a case: with `prediction`, or with `error` if it failed.

    Images differ in size and hold points rather than tensors, so cases are never collated into batches.
    """

    def __init__(
        self,
        device: torch.device,
        cases: Cases,
        network: nn.Module,
        inferer: Inferer,
        postprocessing: Callable,
        **kwargs: Any,
    ) -> None:
        super().__init__(device=device, val_data_loader=range(len(cases)), decollate=False, **kwargs)
        self.cases = cases
        self.network = network
        self.inferer = inferer
        self.postprocessing = postprocessing

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if len(self.cases):
            self.network.eval()
            super().run(global_epoch)

    def _iteration(self, engine: Any, batchdata: Any) -> Case:
        case = self.cases[batchdata]
        if "error" in case:
            return case
        try:
            return self.postprocessing(infer(case, self.network, self.inferer, self.state.device))
        except Exception as error:
            return failed_case(case["row"], error)
