"""What a user would write without this toolkit."""

import time
from collections.abc import Sequence

import numpy as np
import torch
from monai.data import CacheDataset, DataLoader
from monai.inferers import sliding_window_inference
from monai.networks.nets import UNet
from monai.transforms import Compose, RandFlipd, RandSpatialCropd, SpatialPadd
from skimage.exposure import equalize_adapthist
from skimage.feature import peak_local_max
from sklearn.ensemble import RandomForestClassifier

from monai_retina.cones.peaks import heat_map
from monai_retina.lesions.features import PAPER_WINDOWS_PX


class StockMonai:
    """MONAI's UNet in float32, regressing a Gaussian heat map, with sliding windows and scikit-image's peaks."""

    def __init__(self) -> None:
        torch.manual_seed(0)
        self.network = UNet(2, 1, 1, channels=(16, 32, 64, 128, 256), strides=(2, 2, 2, 2), num_res_units=2).eval()

    def train(self, images: Sequence[np.ndarray], marks: Sequence[np.ndarray], seconds: float) -> None:
        heats = [heat_map(own, np.full(len(own), 2.0), image.shape) for image, own in zip(images, marks, strict=True)]
        data = [{"image": _standard(image), "heat": heat[None]} for image, heat in zip(images, heats, strict=True)]
        keys = ["image", "heat"]
        crops = Compose([SpatialPadd(keys, 96), RandSpatialCropd(keys, 96), RandFlipd(keys, 0.5, spatial_axis=0)])
        loader = DataLoader(CacheDataset(data, crops, progress=False), batch_size=16, shuffle=True)
        optimizer = torch.optim.Adam(self.network.train().parameters(), 1e-3)
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            for batch in loader:
                optimizer.zero_grad()
                torch.nn.functional.mse_loss(self.network(batch["image"]), batch["heat"]).backward()
                optimizer.step()
        self.network.eval()

    def detect(self, image: np.ndarray, threshold: float = 0.3) -> np.ndarray:
        with torch.inference_mode():
            heat = sliding_window_inference(torch.from_numpy(_standard(image))[None], (256, 256), 4, self.network, 0.25)
        return peak_local_max(heat[0, 0].numpy(), min_distance=2, threshold_abs=threshold)[:, ::-1].astype(float)


def _standard(image: np.ndarray) -> np.ndarray:
    return ((image - image.mean()) / image.std()).astype(np.float32)[None]


class PlainForest:
    """The forest of Ometto et al. (2020) on aligned 768² pairs, with scikit-image's equalisation."""

    def __init__(self) -> None:
        self.field = np.hypot(*(np.indices((768, 768)) - 383.5)) <= 288
        self.forest = RandomForestClassifier(25, random_state=0, n_jobs=torch.get_num_threads())

    def _features(self, pair: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([equalize_adapthist(image, size)[self.field] for image in pair for size in PAPER_WINDOWS_PX], 1)

    def train(self, pairs: Sequence[Sequence[np.ndarray]], masks: Sequence[np.ndarray]) -> None:
        rng = np.random.default_rng(0)
        features = np.concatenate([self._features(pair) for pair in pairs])
        classes = np.concatenate([mask[self.field] for mask in masks])
        chosen = np.concatenate([rng.choice(np.flatnonzero(classes == c), classes.sum() // 10, False) for c in (0, 1)])
        self.forest.fit(features[chosen], classes[chosen])

    def segment(self, pair: Sequence[np.ndarray]) -> np.ndarray:
        mask = np.zeros(self.field.shape, bool)
        mask[self.field] = self.forest.predict(self._features(pair))
        return mask
