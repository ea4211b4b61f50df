"""How each part of `AtrophyNet` learns from the corpus. Every training is seeded, and ends on its last step."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from lesion_corpus import Encoded
from lesion_examples import IGNORE, Example, random_crop
from monai.losses import DiceFocalLoss
from sklearn.linear_model import LogisticRegression
from torch import nn
from tqdm import trange

from monai_retina.lesions.augment import random_lighting
from monai_retina.lesions.doubt import KNOWN_MODALITIES
from monai_retina.lesions.features import WELL_LIT
from monai_retina.networks.encoder import TOKEN_PX
from monai_retina.networks.fundus_heads import (
    CELL_PX,
    COMPONENTS,
    AppearanceHead,
    cell_log_probabilities,
    token_statistics,
)
from monai_retina.optimizers import ConvMuon, WarmDecay

CROP_TOKENS = 14
LANDMARK_SIGMA_PX = 6.0


def loss(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """The bundle's loss, over the pixels whose truth is known."""
    known = truth != IGNORE
    both = DiceFocalLoss(sigmoid=True, batch=True, gamma=0, lambda_dice=0.5, smooth_nr=1, smooth_dr=1)
    return both(logits[known][None, None], truth[known][None, None])


def train_small(network: nn.Module, groups: Sequence[Sequence[Example]], *, steps: int, rate: float) -> None:
    """Each group of examples has an equal part of a batch and a loss of its own, so large lesions cannot drown spots.

    Crops show AF alone, IR alone or both. A real image is drawn three times as often as another example.
    """
    rng = np.random.RandomState(0)
    pools = [[*group, *(each for each in group if each.source == "real" for _ in range(2))] for group in groups]

    def crop(pool: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
        example = pool[rng.randint(len(pool))]
        image, truth = example.image.astype(np.float32), example.truth.astype(np.float32)
        if example.source != "real":
            image *= np.float32([[0, 1], [1, 0], [1, 1]])[rng.choice(3, p=[0.52, 0.28, 0.2]), :, None, None]
        image, truth = random_crop(image, truth, rng, zoom=1.4, degrees=20)
        planes = [random_lighting(each, rng) if each.any() and rng.rand() < 0.6 else each for each in image[:, None]]
        return np.concatenate(planes), truth

    def batch_loss() -> torch.Tensor:
        crops = [crop(pool) for pool in pools for _ in range(6 // len(pools))]
        image, truth = (torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True))
        return torch.stack(list(map(loss, network(image).chunk(len(pools)), truth.chunk(len(pools))))).mean()

    _descend(network, batch_loss, steps=steps, rate=rate, decay=0.02)


def train_atrophy_head(head: nn.Module, encoded: Sequence[Encoded], *, steps: int, seed: int) -> None:
    """The image's contrast and level change while its tokens do not, so the head learns to trust the tokens."""
    rng = np.random.default_rng(seed)

    def crop() -> tuple[torch.Tensor, ...]:
        each = encoded[rng.integers(len(encoded))]
        top, left = (rng.integers(side - CROP_TOKENS + 1) for side in each.tokens.shape[1:])
        rows, columns = (slice(TOKEN_PX * start, TOKEN_PX * (start + CROP_TOKENS)) for start in (top, left))
        image = torch.from_numpy(each.plane[None, rows, columns]).float()
        image = (image - WELL_LIT) * np.exp(rng.triangular(-0.6, 0, 0.4)) + WELL_LIT + rng.normal(0, 0.25)
        truth = torch.from_numpy(each.example.truth[:, rows, columns]).float()
        return each.tokens[:, top : top + CROP_TOKENS, left : left + CROP_TOKENS].float(), image, truth

    def batch_loss() -> torch.Tensor:
        tokens, image, truth = map(torch.stack, zip(*(crop() for _ in range(8)), strict=True))
        return loss(head(tokens, image), truth)

    _descend(head, batch_loss, steps=steps, rate=0.004, decay=0.1)


def train_landmark_head(head: nn.Module, encoded: Sequence[Encoded], *, steps: int, seed: int) -> None:
    """Crops of the tokens, of any size, move the landmarks about the frame and out of it."""
    rng = np.random.default_rng(seed)

    def batch_loss() -> torch.Tensor:
        size = rng.choice([14, 16, 18, 20, 24], 2) if rng.random() < 0.6 else np.array([24, 24])
        large_enough = [each for each in encoded if (each.tokens.shape[1:] >= size).all()]
        tokens, targets = [], []
        for index in rng.integers(len(large_enough), size=8):
            each = large_enough[index]
            top, left = rng.integers(each.tokens.shape[1:] - size + 1)
            tokens.append(each.tokens[:, top : top + size[0], left : left + size[1]].float())
            points = each.example.landmarks - TOKEN_PX * np.array([left, top])
            targets.append(torch.stack([_landmark_target(point, TOKEN_PX * size) for point in points]))
        return -(torch.stack(targets) * cell_log_probabilities(head(torch.stack(tokens)))).sum(2).mean()

    _descend(head.requires_grad_(True), batch_loss, steps=steps, rate=0.003, decay=0.1)


def fit_appearance(head: AppearanceHead, encoded: Sequence[Encoded]) -> None:
    """Principal components and a logistic regression, on the tokens' mean and deviation."""
    statistics = torch.cat([token_statistics(each.tokens[None].float()) for each in encoded])
    head.mean, head.spread = statistics.mean(0), statistics.std(0) + 0.02
    standard = (statistics - head.mean) / head.spread
    head.components = torch.linalg.svd(standard, full_matrices=False).Vh[:COMPONENTS].clone()
    head.furthest = head.distance(standard).max()
    model = LogisticRegression(C=0.02, max_iter=500)
    model.fit(standard.numpy(), [KNOWN_MODALITIES.index(each.modality) for each in encoded])
    weight, bias = (torch.tensor(np.concatenate([0 * second, second])) for second in (model.coef_, model.intercept_))
    head.modality.load_state_dict({"weight": weight, "bias": bias})


def _landmark_target(point: np.ndarray, shape: np.ndarray) -> torch.Tensor:
    """A Gaussian over the cells. The part of it that falls outside the crop goes to "out of view"."""
    shares = []
    for centre, side in zip(point[::-1], shape, strict=True):
        edges = torch.arange(0, side + 1, CELL_PX) - 0.5
        shares.append(torch.special.ndtr((edges - centre) / LANDMARK_SIGMA_PX).diff())
    cells = torch.outer(*shares).flatten()
    return torch.cat([cells, (1 - cells.sum(0, keepdim=True)).clamp(min=0)])


def _descend(
    network: nn.Module, batch_loss: Callable[[], torch.Tensor], *, steps: int, rate: float, decay: float
) -> None:
    network.to(memory_format=torch.channels_last).train()
    optimizer = ConvMuon(network.parameters(), lr=rate, weight_decay=decay)
    schedule = WarmDecay(optimizer, 1, steps)
    for _ in trange(steps, desc=type(network).__name__, disable=None):
        optimizer.zero_grad()
        batch_loss().backward()
        optimizer.step()
        schedule.step()
    network.eval()
