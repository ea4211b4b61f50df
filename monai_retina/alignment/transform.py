"""An alignment once it is found: what it does to images and masks, and how it is written down."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from monai_retina.alignment.blocks import Fit
from monai_retina.alignment.geometry import resample, resample_mask, rotation_of, scale_of, shrink, transform_points
from monai_retina.alignment.landmarks import Spline


@dataclass(frozen=True)
class Alignment:
    """Brings a moving image onto a fixed one.

    Attributes:
        matrix: 3×3, taking moving (x, y, 1) to fixed. Under a local warp it is the nearest affine map.
        shape: The fixed image's height and width.
        method: `gradients`, `intensity`, `landmarks`, or `identity` for images that were in register already.
        fit: How well the images bear the map out.
        spline: The local warp through landmarks, which then takes the matrix's place.
    """

    matrix: np.ndarray
    shape: tuple[int, int]
    method: str = "identity"
    fit: Fit | None = None
    spline: Spline | None = None

    @property
    def scale(self) -> float:
        """The width of a moving pixel, in fixed pixels."""
        return scale_of(self.matrix)

    @property
    def rotation_degrees(self) -> float:
        return rotation_of(self.matrix)

    def warp(self, moving: np.ndarray) -> np.ndarray:
        """Return a moving image or boolean mask on the fixed grid, with 0 or False where it does not reach."""
        if self.method == "identity" and moving.shape[:2] == self.shape:
            return moving
        if moving.dtype == bool:
            return self._warp_mask(moving)
        if self.spline is None:
            warped = resample(moving, self.matrix, self.shape)
        else:
            small, to_small = shrink(moving, self.scale)
            sources = transform_points(to_small, self.spline.sources(self.shape)).astype(np.float32)
            warped = cv2.remap(small, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        warped[~self._warp_mask(np.ones(moving.shape[:2], bool))] = 0
        return warped

    def _warp_mask(self, mask: np.ndarray) -> np.ndarray:
        if self.spline is None:
            return resample_mask(mask, self.matrix, self.shape)
        sources = self.spline.sources(self.shape)
        return cv2.remap(mask.view(np.uint8), sources[..., 0], sources[..., 1], cv2.INTER_NEAREST).view(bool)

    def to_json(self) -> dict[str, Any]:
        """The content of `transform.json`."""
        content: dict[str, Any] = {
            "matrix": self.matrix.tolist(),
            "method": self.method,
            "scale": self.scale,
            "rotation_degrees": self.rotation_degrees,
            "quality": None,
            "local_warp": None,
        }
        if self.fit:
            content["quality"] = {
                "blocks": self.fit.blocks,
                "agreeing_blocks": self.fit.agreeing,
                "agreeing_share": self.fit.share,
                "spread": self.fit.spread,
                "residual_px": None if np.isnan(self.fit.residual_px) else self.fit.residual_px,
            }
        if self.spline:
            points = {"fixed": self.spline.fixed.tolist(), "moving": self.spline.moving.tolist()}
            content["local_warp"] = {"kind": "thin_plate_spline", **points}
        return content
