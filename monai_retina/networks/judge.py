"""A small network that says where an AOSLO image could show cones, and what kind of image it is."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from monai_retina.cones.judgement import CELL_PX, KINDS, Verdict, cell_means

_PIXELS_AT_ONCE = 2**22


class MosaicJudge(nn.Module):
    """From one normalised image (B, 1, H, W) to logits for each cell of `CELL_PX`: gradable, then each of `KINDS`.

    It sees the image and not the detections, so few cones are no reason to call retina ungradable. Cone marks say
    nothing about what it judges, so its weights are frozen: every training passes them on as they are.
    """

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.stem = nn.Conv2d(1, 32, 8, 4, 2)
        self.halve = nn.Conv2d(32, width, 3, 2, 1)
        self.near = nn.Conv2d(width, width, 3, padding=1)
        self.far = nn.ModuleList(nn.Conv2d(width, width, 3, padding=step, dilation=step) for step in (1, 2))
        self.surround = nn.Conv2d(width, width, 1)
        self.merge = nn.Conv2d(width, width, 1)
        self.head = nn.Conv2d(width, 1 + len(KINDS), 1)
        self.learned = nn.Parameter(torch.zeros(()))
        """1 once it has been trained. A judge that has not gives no judgement."""
        self.stride = 2 * CELL_PX
        self.reach = 10 * self.stride
        self.requires_grad_(False)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        height, width = image.shape[2], image.shape[3]
        image = F.pad(image, (0, -width % self.stride, 0, -height % self.stride))
        near = self.halve(self.stem(image).relu_()).relu_()
        near = self.near(near).add_(near).relu_()
        far = F.avg_pool2d(near, 2)
        for conv in self.far:
            far = conv(far).add_(far).relu_()
        far = far + self.surround(F.avg_pool2d(far, 7, 1, 3, count_include_pad=False))
        logits = self.head(self.merge(near + F.interpolate(far, scale_factor=2.0, mode="bilinear")).relu_())
        return logits[:, :, : -(-2 * height // self.stride), : -(-2 * width // self.stride)].float()

    @torch.jit.unused
    def verdict(self, image: np.ndarray) -> Verdict:
        """Judge a normalised float32 image (H, W). A montage goes in bands, which give the whole image's result."""
        rows, bands = self.stride * max(_PIXELS_AT_ONCE // (self.stride * image.shape[1]), 32), []
        with torch.inference_mode():
            for top in range(0, len(image), rows):
                start = max(top - self.reach, 0)
                band = torch.from_numpy(image[start : top + rows + self.reach]).to(self.learned.device)
                bands.append(self(band[None, None])[0, :, (top - start) // CELL_PX :][:, : rows // CELL_PX])
            logits = torch.cat(bands, dim=1).cpu()
            gradable = logits[0].sigmoid().numpy() * bool(image.any())  # A flat image is all 0, and shows nothing.
            return Verdict(gradable, logits[1:].softmax(dim=0).numpy(), cell_means(image))
