"""A random forest over pixels, fitted by scikit-learn and stored as plain tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from monai_retina.errors import InputError, SettingError

LEAF = -1
NODE_TYPES = {
    "left": torch.int32,
    "right": torch.int32,
    "feature": torch.int16,
    "threshold": torch.float64,
    "positive": torch.float32,
}
"""What is stored of each node. Children count from their tree's root, and `positive` is a leaf's vote, from 0 to 1."""


class Forest(nn.Module):
    """Classifies each pixel of features (B, C, H, W), and gives (B, 1, H, W), above 0 where most votes are positive.

    Pixels whose first feature is negative are skipped, and count as negative. A pixel goes to no further trees once
    they could not change the majority, so the output's sign is exact, and its size is the lead when counting stopped.

    Args:
        modalities: Where the features come from. A forest fitted to other modalities does not load.
    """

    def __init__(self, modalities: Sequence[str]) -> None:
        super().__init__()
        self.modalities = " + ".join(modalities)
        self.register_buffer("source", torch.tensor(list(self.modalities.encode()), dtype=torch.uint8))
        self.register_buffer("features", torch.tensor(0))
        self.register_buffer("sizes", torch.zeros(0, dtype=torch.int64))
        for name, dtype in NODE_TYPES.items():
            self.register_buffer(name, torch.zeros(0, dtype=dtype))
        self._trees: list[tuple[Any, np.ndarray]] = []

    def adopt(self, classifier: Any) -> None:
        """Take the trees of a scikit-learn forest that was fitted to two classes."""
        trees = [estimator.tree_ for estimator in classifier.estimators_]
        fields = [(t.children_left, t.children_right, t.feature, t.threshold, t.value[:, 0, 1]) for t in trees]
        state = dict(zip(NODE_TYPES, map(np.concatenate, zip(*fields, strict=True)), strict=True))
        state |= {"sizes": np.array([tree.node_count for tree in trees]), "features": classifier.n_features_in_}
        self.load_state_dict(self.state_dict() | {name: torch.as_tensor(value) for name, value in state.items()})

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        if not self._trees:
            raise SettingError("This forest is untrained. Fit it with `monai-retina train lesion_forest MANIFEST`.")
        if image.shape[1] != self._trees[0][0].n_features:
            raise SettingError(
                f"The forest learned from {self._trees[0][0].n_features} features a pixel, but gets {image.shape[1]}. "
                "Use the settings that it was trained with."
            )
        pixels = image.movedim(1, -1).cpu().numpy()
        wanted = pixels[..., 0] >= 0
        lead = np.full(wanted.shape, -1, np.float32)
        lead[wanted] = self._lead(pixels[wanted].astype(np.float32))
        return torch.from_numpy(lead)[:, None].to(image.device)

    def _lead(self, samples: np.ndarray) -> np.ndarray:
        """Positive less negative votes, as a share of the trees."""
        result = np.zeros(len(samples), np.float32)
        undecided, lead = np.arange(len(samples)), np.zeros(len(samples), np.float32)
        for asked, (tree, votes) in enumerate(self._trees, start=1):
            lead += votes[tree.apply(samples)]
            if 2 * asked > len(self._trees):
                result[undecided] = lead
                close = np.abs(lead) <= len(self._trees) - asked
                undecided, lead, samples = undecided[close], lead[close], samples[close]
        return result / len(self._trees)

    def _load_from_state_dict(self, state_dict: Mapping[str, torch.Tensor], prefix: str, *args: Any) -> None:
        """Make room for trees of any size, and check them before scikit-learn, which checks nothing, walks them."""
        for name, buffer in list(self.named_buffers()):
            if prefix + name in state_dict:
                self.register_buffer(name, buffer.new_empty(state_dict[prefix + name].shape))
        super()._load_from_state_dict(state_dict, prefix, *args)
        self._trees = []
        arrays = {name: buffer.cpu().numpy() for name, buffer in self.named_buffers()}
        if (source := arrays["source"].tobytes().decode(errors="replace")) != self.modalities:
            raise InputError(f"This forest learned from {source}, so it cannot read {self.modalities}. Train another.")
        if not _is_sound(arrays):
            raise InputError("The forest's file is damaged: its nodes do not form trees. Copy the bundle again.")
        ends = arrays["sizes"].cumsum()
        for start, end in zip(ends - arrays["sizes"], ends, strict=True):
            nodes = {name: arrays[name][start:end] for name in NODE_TYPES}
            self._trees.append((_rebuild(nodes, int(arrays["features"])), 2 * nodes["positive"] - 1))


def _is_sound(arrays: Mapping[str, np.ndarray]) -> bool:
    """Whether every walk stays within its tree and the features, and ends: each child comes after its parent."""
    sizes, total = arrays["sizes"], arrays["left"].size
    if sizes.ndim != 1 or arrays["features"].ndim or any(arrays[name].shape != (total,) for name in NODE_TYPES):
        return False
    if ((sizes < 1) | (sizes > total)).any() or sizes.sum() != total:
        return False
    inner = arrays["left"] != LEAF
    own = (np.arange(total) - np.repeat(sizes.cumsum() - sizes, sizes))[inner]
    children, feature = np.stack([arrays["left"], arrays["right"]])[:, inner], arrays["feature"][inner]
    return bool(
        ((own < children) & (children < np.repeat(sizes, sizes)[inner])).all()
        and ((feature >= 0) & (feature < arrays["features"])).all()
        and ((arrays["positive"] >= 0) & (arrays["positive"] <= 1)).all()
    )


def _rebuild(nodes: Mapping[str, np.ndarray], features: int) -> Any:
    """A scikit-learn tree that can find each sample's leaf. The class is private, but much faster than NumPy."""
    from sklearn.tree._tree import NODE_DTYPE, Tree

    count = len(nodes["left"])
    table = np.zeros(count, NODE_DTYPE)
    table["left_child"], table["right_child"] = nodes["left"], nodes["right"]
    table["feature"], table["threshold"] = nodes["feature"], nodes["threshold"]
    tree = Tree(features, np.ones(1, np.intp), 1)
    tree.__setstate__({"max_depth": count, "node_count": count, "nodes": table, "values": np.zeros((count, 1, 1))})
    return tree
