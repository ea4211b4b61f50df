"""Engines for which MONAI's own do not serve: rows that fail by themselves, and a forest that is fitted in one step."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import decollate_batch
from monai.engines import IterationEvents, SupervisedEvaluator, default_prepare_batch
from monai.networks import eval_mode
from torch import nn

from monai_retina.data.case import Data, case_of
from monai_retina.data.datalist import NO_DATA
from monai_retina.errors import InputError, SettingError, explain, is_row_fault
from monai_retina.inferers import MirrorInferer
from monai_retina.networks import AtrophyNet, Forest
from monai_retina.transforms.register import as_array, in_register
from monai_retina.transforms.samples import network_input


def infer(data: Data, network: nn.Module, inferer: Callable, device: torch.device | str) -> Data:
    """Add `pred`, the network's output for a preprocessed `image`, as a tensor on the processor.

    An inferer that has `analyse` gives further outputs by key.
    """
    data = in_register(data)
    inputs = torch.from_numpy(network_input(data))[None].to(device)
    with torch.inference_mode():
        outputs = (
            inferer.analyse(inputs, network) if hasattr(inferer, "analyse") else {"pred": inferer(inputs, network)}
        )
    data |= {key: _only_sample(value) for key, value in outputs.items()}
    return with_judgements(data, network, device)


def with_judgements(data: Data, network: nn.Module, device: torch.device | str) -> Data:
    """Add all that a network says of its own answer, where MONAI's inferer or evaluator has taken only `pred`."""
    if not isinstance(network, AtrophyNet) or "doubts" in data or "error" in data:
        return data
    if "logits" not in data:
        with eval_mode(network):
            outputs = MirrorInferer().analyse(torch.from_numpy(network_input(data))[None].to(device), network)
        data = {key: _only_sample(value) for key, value in outputs.items()} | data
    return data | {"doubts": network.doubts()}


def _only_sample(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _only_sample(value) for key, value in batch.items()}
    # Through NumPy it becomes an ordinary tensor, which transforms may change in place.
    return torch.from_numpy(as_array(batch)[0])


def prepare_batch(batch: Data, device: Any = None, non_blocking: bool = False, **options: Any) -> tuple:
    """MONAI's own, which also tells the network which samples are `recurring` if the batch says so."""
    image, label = default_prepare_batch(batch, device, non_blocking, **options)
    return image, label, (), {"recurring": batch["recurring"]} if "recurring" in batch else {}


class RowEvaluator(SupervisedEvaluator):
    """A `SupervisedEvaluator` in which a bad row does not stop the others, and images may differ in size.

    Its output is a list with each row's dictionary, as MONAI's handlers expect. A bad row's holds its `error`.
    For their metrics, a scored row's `pred` and `label` are tensors that are 0 outside its `mask`.
    """

    def __init__(self, device: Any, val_data_loader: Iterable, network: nn.Module, **options: Any) -> None:
        self.postprocessing = options.pop("postprocessing", None) or dict
        options["decollate"] = False  # `_iteration` does that, before it post-processes each row.
        super().__init__(device, val_data_loader, network, **options)

    def run(self, global_epoch: int | None = None) -> None:  # type: ignore[override]
        """A trainer gives its epoch. It may have no row to validate on, whereas a prediction must have one."""
        if self.state.epoch_length == 0 and global_epoch is None:
            raise InputError(NO_DATA)
        if self.state.epoch_length != 0:
            with self.mode(self.network):
                super().run(global_epoch or 1)

    def _iteration(self, engine: Any, batchdata: Any) -> Any:
        engine.state.batch = batchdata if isinstance(batchdata, list) else decollate_batch(batchdata)
        engine.state.output = [self._answer(data) for data in engine.state.batch]
        engine.fire_event(IterationEvents.FORWARD_COMPLETED)
        engine.fire_event(IterationEvents.MODEL_COMPLETED)
        return engine.state.output

    def _answer(self, data: Data) -> Data:
        if "error" in data:
            return _failed(data, data["error"])
        try:
            return _within_mask(self.postprocessing(infer(data, self.network, self.inferer, self.state.device)))
        except Exception as error:
            if not is_row_fault(error):
                raise
            return _failed(data, explain(error))


def _within_mask(data: Data) -> Data:
    if "mask" not in data or "label" not in data:
        return data
    mask = as_array(data["mask"])
    fitting = [key for key in ("pred", "label") if data[key].shape[1:] == mask.shape[1:]]
    return data | {key: torch.from_numpy(as_array(data[key]) * mask) for key in fitting}


def _failed(data: Data, message: str) -> Data:
    """Its `pred` and `label` are empty, so that MONAI's metrics pass over it."""
    row = case_of(data).acquisition.row if "case" in data else getattr(data.get("row"), "content", None)
    empty = torch.zeros(max(len(row.classes), 1) if row else 1, 1, 1)
    return data | {"error": message, "pred": empty, "label": empty}


class ForestTrainer:
    """Fits a forest once, on a balanced sample of pixels, as Ometto et al. (2020) did.

    Args:
        network: The forest.
        dataset: Gives features in `image`, with `label` and `mask`.
        trees: The number of trees.
        sample_share: The share of each image's lesion pixels to take. As many others are taken, from all images alike.
        max_tree_samples: The most pixels in one tree's bootstrap sample, which bounds time and size. None is no limit.
        seed: Seeds the sampling and the trees.
    """

    def __init__(
        self,
        network: Forest,
        dataset: Sequence[Data],
        trees: int = 25,
        sample_share: float = 0.1,
        max_tree_samples: int | None = None,
        seed: int = 0,
    ) -> None:
        if trees < 1 or not 0 < sample_share <= 1:
            raise SettingError(f"trees ({trees}) must be at least 1, and sample_share ({sample_share}) from 0 to 1.")
        self.network = network
        self.dataset = dataset
        self.trees = trees
        self.sample_share = sample_share
        self.max_tree_samples = max_tree_samples
        self.seed = seed

    def run(self) -> None:
        from sklearn.ensemble import RandomForestClassifier

        samples, classes = self.sample()
        limit = min(len(samples), self.max_tree_samples or len(samples))
        classifier = RandomForestClassifier(
            self.trees, max_samples=limit, random_state=self.seed, n_jobs=torch.get_num_threads()
        )
        self.network.adopt(classifier.fit(samples, classes))

    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The features (N, C) and the boolean classes (N,) of the pixels to learn from."""
        rng = np.random.default_rng(self.seed)
        cases = [in_register(self.dataset[index]) for index in range(len(self.dataset))]
        counts = np.array([[np.count_nonzero(_members(case, kind)) for case in cases] for kind in (False, True)])
        if not counts.any(axis=1).all():
            raise InputError(
                "The forest needs both lesion and healthy pixels within the analysed central field, but the training "
                "masks lack one kind. Add labelled images, or raise field_share."
            )
        lesion = np.ceil(self.sample_share * counts[1]).astype(int)
        healthy = rng.multivariate_hypergeometric(counts[0], min(lesion.sum(), counts[0].sum()))
        samples = [
            as_array(case["image"]).reshape(len(case["image"]), -1)[
                :, rng.choice(np.flatnonzero(_members(case, kind)), n, False)
            ]
            for kind, wanted in ((False, healthy), (True, lesion))
            for case, n in zip(cases, wanted, strict=True)
        ]
        return np.concatenate(samples, axis=1).T, np.repeat([False, True], [healthy.sum(), lesion.sum()])


def _members(data: Data, positive: bool) -> np.ndarray:
    return as_array(data["mask"][0]) & ((as_array(data["label"][0]) >= 0.5) == positive)
