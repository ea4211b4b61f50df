"""The step that finds the gradable retina, and the reasons to doubt a result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from torch import nn

from monai_retina.cones.contrast import normalise_contrast
from monai_retina.cones.coverage import inside
from monai_retina.cones.judgement import (
    CANDIDATE_SCORE,
    CELL_PX,
    MODALITIES,
    SURE_SCORE,
    Verdict,
    cell_means,
    coverage_doubt,
    gradable_cells,
    kind_doubt,
    marginal_doubt,
)
from monai_retina.cones.pairs import cones_disagree, textures_agree
from monai_retina.cones.peaks import find_peaks, merge_twins
from monai_retina.cones.task import Cones
from monai_retina.data.case import Data, case_of
from monai_retina.errors import SettingError
from monai_retina.evaluation.task import Prediction
from monai_retina.ratios import ratio
from monai_retina.transforms.base import ArrayTransformd
from monai_retina.transforms.cone_postprocessing import any_class
from monai_retina.transforms.register import as_array

_EDGE_PX = 5  # A cone that the edge cuts is marginal in any image.
_RIM_PX = 3
_PAIR_WINDOW_PX = 320
_FEWEST_SHARED_CELLS = 64


class JudgeMosaicd(ArrayTransformd):
    """Add `gradable`, a mask (1, H, W) in the file's pixels, and `doubts`, a list of reasons.

    It adds neither where the network has no trained `judge`, or has read a modality other than confocal and split.

    Args:
        keys: The heat map, from 0 to 1.
        network: The network that made it from `image`.
        min_gradable_percent: Less of the imaged retina in the roi is doubtful.
        max_marginal_percent: More of the possible cones on gradable retina is doubtful.
    """

    def __init__(
        self,
        keys: KeysCollection = "pred",
        *,
        network: nn.Module,
        min_gradable_percent: float = 50.0,
        max_marginal_percent: float = 25.0,
    ) -> None:
        super().__init__(keys)
        limits = {"min_gradable_percent": min_gradable_percent, "max_marginal_percent": max_marginal_percent}
        for name, percent in limits.items():
            if not 0 <= percent <= 100:
                raise SettingError(f"{name} is {percent}. Give a number from 0 to 100.")
        self.network: Any = network
        self.min_gradable_percent = min_gradable_percent
        self.max_marginal_percent = max_marginal_percent

    def apply(self, data: Data) -> None:
        judge = getattr(self.network, "judge", None)
        if judge is None or not judge.learned:
            return
        case, image, valid = case_of(data), as_array(data["image"]), data["valid"]
        channels = {name: at for at, name in enumerate(self.network.branches) if valid[at].any()}
        if not channels.keys() <= set(MODALITIES):
            return
        region = Cones().region(case.acquisition, Prediction(np.empty((0, 2)), case.seen(data)))
        if not channels or not region.any():
            return
        heat = any_class(data[self.keys[0]])
        candidates = merge_twins(find_peaks(heat, threshold=CANDIDATE_SCORE), heat, reach_px=10, dip=0.15)
        verdicts = {name: judge.verdict(_normalised(image[at], valid[at])) for name, at in channels.items()}
        imaged = {name: cell_means(valid[at] * np.uint8(255)) / np.float32(255) for name, at in channels.items()}
        seen = {name: replace(own, gradable=own.gradable * (imaged[name] > 0)) for name, own in verdicts.items()}
        shown = valid[next(iter(channels.values()))] if len(channels) == 1 else valid.any(axis=0)
        gradable = _pixels(gradable_cells(seen, candidates, np.maximum.reduce([*imaged.values()])), heat.shape) & shown
        in_file = case.mask_to_file(gradable) & region

        counted = inside(case.points_to_file(candidates[:, :2]), in_file)
        counted &= ((candidates[:, :2] >= _EDGE_PX) & (candidates[:, :2] < np.flip(heat.shape) - _EDGE_PX)).all(axis=1)
        percent = 100 * ratio(int(np.count_nonzero(in_file)), int(np.count_nonzero(region)))
        doubts = [kind_doubt(name, verdicts[name], imaged[name]) for name in channels]
        if len(channels) > 1 and not any(doubts) and self._two_places(image, channels, seen):
            doubts.append("the confocal and split images do not show the same cones: check that they are one pair")
        doubts += [f"the {name} image looks like a single noisy frame: average several" for name in case.raw_frames]
        doubts.append(coverage_doubt(percent, self.min_gradable_percent))
        doubts.append(marginal_doubt(candidates[counted, 2], self.max_marginal_percent))
        data["gradable"], data["doubts"] = in_file[None], [doubt for doubt in doubts if doubt]

    def _two_places(self, image: np.ndarray, channels: Mapping[str, int], verdicts: Mapping[str, Verdict]) -> bool:
        """Where both images are clearest, neither their textures nor the cones of each alone agree."""
        shared = np.minimum.reduce([verdict.gradable for verdict in verdicts.values()]) > 0.5
        if np.count_nonzero(shared) < _FEWEST_SHARED_CELLS:
            return False
        window = np.ascontiguousarray(image[:, *_fullest_window(shared)], np.float32)
        if textures_agree(window[channels["confocal"]], window[channels["split"]]):
            return False
        alone = np.stack([window * (np.arange(len(window)) == at)[:, None, None] for at in channels.values()])
        with torch.inference_mode():
            heats = as_array(self.network(torch.from_numpy(alone).to(self.network.judge.learned.device)).sigmoid())
        return cones_disagree(*(find_peaks(any_class(heat), threshold=SURE_SCORE)[:, :2] for heat in heats))


def _normalised(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The image as the judge learned it, also where a bundle normalises in another way."""
    image = np.ascontiguousarray(image, np.float32)
    sample = image[::5, ::5][valid[::5, ::5]]
    if len(sample) == 0 or (abs(sample.mean()) < 0.1 and 0.7 < sample.std() < 1.2):
        return image
    return normalise_contrast(image, np.ascontiguousarray(valid))


def _pixels(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The pixels at which the cells' probability is over one half, less a rim in which cones are half hidden."""
    if cells.min() > 0.5:
        return np.ones(shape, bool)
    levels = cv2.resize(cv2.convertScaleAbs(cells, alpha=255), None, fx=CELL_PX, fy=CELL_PX)
    return cv2.erode(levels, np.ones((2 * _RIM_PX + 1,) * 2, np.uint8))[: shape[0], : shape[1]] > 127


def _fullest_window(cells: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of pixels of the window that holds most of these cells."""
    height, width = np.minimum(cells.shape, _PAIR_WINDOW_PX // CELL_PX)
    sums = cv2.integral(cells.view(np.uint8))
    held = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    top, left = np.unravel_index(held.argmax(), held.shape)
    return slice(top * CELL_PX, (top + height) * CELL_PX), slice(left * CELL_PX, (left + width) * CELL_PX)
