"""The training of the judge, on sharp and spoiled images whose gradable pixels are known."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from cone_spoiling import flawed, softened, spoiled
from cone_views import View, lesion_views, limiting_views, sharp_views
from torch.nn import functional as F
from tqdm import trange

from monai_retina.cones.contrast import normalise_contrast
from monai_retina.cones.judgement import CELL_PX, KINDS
from monai_retina.networks.judge import MosaicJudge
from monai_retina.optimizers import ConvMuon, WarmDecay

BATCH, SIDE_PX = 24, 128
SEED = 2


def train_judge(data: Path) -> MosaicJudge:
    """A long stage on every sort of image, and a short one that dwells on patches of lost cones."""
    torch.manual_seed(SEED)
    views = [*sharp_views(data, np.random.default_rng(SEED)), *limiting_views(data, np.random.default_rng(SEED + 1))]
    judge = teach(MosaicJudge(), views, steps=4000, rate=0.006)
    return teach(judge, views + 2 * list(lesion_views(np.random.default_rng(SEED + 2))), steps=1000, rate=0.002)


def teach(judge: MosaicJudge, views: Sequence[View], *, steps: int, rate: float) -> MosaicJudge:
    rng = np.random.default_rng(SEED)
    judge.requires_grad_(True).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = ConvMuon(judge.parameters(), lr=rate, weight_decay=0.03)
    schedule = WarmDecay(optimizer, 1, steps)
    speckles = [view.image for view in views if view.kind == "confocal" and not view.gradable]
    for _ in trange(steps, desc="Training the judge", disable=None):
        samples = [
            _sample(views[index], speckles[index % len(speckles)], rng) for index in rng.integers(0, len(views), BATCH)
        ]
        image, gradable, shown, kind = (torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))
        logits = judge(image[:, None])
        # An image's kind shows only where its cells do.
        telling = shown * torch.where(kind[:, None, None] == KINDS.index("fundus"), 1, gradable.clamp(min=0.1))
        kinds = F.cross_entropy(logits[:, 1:], kind[:, None, None].expand_as(shown), reduction="none")
        loss = F.binary_cross_entropy_with_logits(logits[:, 0], gradable, shown) + 0.4 * (kinds * telling).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    judge.requires_grad_(False).learned.fill_(1)
    return judge


def _sample(
    view: View, speckle: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """A normalised crop; for each cell, how gradable it is and how much of it is imaged; and the kind."""
    size = np.minimum(view.image.shape, SIDE_PX if rng.random() < 0.8 else rng.integers(48, SIDE_PX, 2))
    y, x = rng.integers(view.image.shape - size + 1)
    view = replace(view, image=np.ascontiguousarray(view.image[y : y + size[0], x : x + size[1]]))
    image, gradable = spoiled(replace(view, image=softened(view, rng)), speckle, rng)
    valid = np.ones(image.shape, bool)
    if rng.random() < 0.15:
        y, x = rng.integers(size)
        valid[y : y + rng.integers(1, 40), x : x + rng.integers(20, 128)] = False
    planes = np.zeros((3, SIDE_PX, SIDE_PX), np.float32)
    planes[:, : size[0], : size[1]] = normalise_contrast(flawed(view, image, rng), valid), gradable, valid
    planes = np.rot90(planes, 2 * rng.integers(2) + (rng.random() < 0.25), (1, 2))[:, :: rng.choice([-1, 1])]
    cells = (SIDE_PX // CELL_PX,) * 2
    gradable, shown = (
        cv2.resize(plane, cells, interpolation=cv2.INTER_AREA) for plane in (planes[1] * planes[2], planes[2])
    )
    return planes[0], np.minimum(gradable / np.maximum(shown, 1e-3), 1), shown, KINDS.index(view.kind)
