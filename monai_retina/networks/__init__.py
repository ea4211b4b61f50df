"""Networks from stacked modalities (B, C, H, W) to one map of logits for each class, and their weights."""

from monai_retina.networks.atrophy import AtrophyNet
from monai_retina.networks.forest import Forest
from monai_retina.networks.fusion import LateFusionNet
from monai_retina.networks.mosaic import MosaicNet
from monai_retina.networks.patch_cnn import PatchNet
from monai_retina.networks.weights import load_weights, starting_network

__all__ = ["AtrophyNet", "Forest", "LateFusionNet", "MosaicNet", "PatchNet", "load_weights", "starting_network"]
