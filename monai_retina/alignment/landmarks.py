"""A smooth local warp through landmarks placed by hand: a thin-plate spline."""

from dataclasses import dataclass

import cv2
import numpy as np

from monai_retina.alignment.geometry import fit_affine, scale_of, spread_of, stretch_of, transform_points

LEAST_LANDMARKS = 4
STIFFNESS = 1e-4
MESH_PX = 8


@dataclass(frozen=True)
class Spline:
    """Takes fixed points to moving ones, which is the direction that resampling needs. Both sets are (N, 2)."""

    fixed: np.ndarray
    moving: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        count = len(self.fixed)
        terms = self._terms(self.fixed)
        system = np.block([[terms], [terms[:, count:].T, np.zeros((3, 3))]])
        system[:count, :count] += STIFFNESS * np.eye(count)  # so that two close clicks cannot tear the image
        return self._terms(points) @ np.linalg.solve(system, np.vstack([self.moving, np.zeros((3, 2))]))

    def _terms(self, points: np.ndarray) -> np.ndarray:
        centre, size = self.fixed.mean(axis=0), spread_of(self.fixed)[0]
        points, knots = (points - centre) / size, (self.fixed - centre) / size
        squared = ((points[:, None] - knots) ** 2).sum(axis=2)
        return np.column_stack([squared * np.log(squared + 1e-30) / 2, np.ones(len(points)), points])

    def mesh(self, shape: tuple[int, int]) -> np.ndarray:
        """The moving x, y at the middle of each MESH_PX square of the fixed grid, and of a ring of squares around."""
        y, x = (np.arange(-1, side // MESH_PX + 2) * MESH_PX + (MESH_PX - 1) / 2 for side in shape)
        nodes = np.stack(np.meshgrid(x, y), axis=-1)
        return self(nodes.reshape(-1, 2)).reshape(nodes.shape)

    def sources(self, shape: tuple[int, int]) -> np.ndarray:
        """The moving x, y of every fixed pixel, as (H, W, 2)."""
        dense = cv2.resize(self.mesh(shape).astype(np.float32), None, fx=MESH_PX, fy=MESH_PX)
        return np.ascontiguousarray(dense[MESH_PX : MESH_PX + shape[0], MESH_PX : MESH_PX + shape[1]])


def landmark_fault(spline: Spline, fixed_shape: tuple[int, int], moving_shape: tuple[int, int]) -> str:
    """Why these landmarks give no trustworthy warp, with the remedy, or nothing where they do."""
    if len(spline.fixed) < LEAST_LANDMARKS:
        return f"there are {len(spline.fixed)} landmarks; place at least {LEAST_LANDMARKS}"
    return (
        _placement_fault(spline.fixed, fixed_shape, "fixed")
        or _placement_fault(spline.moving, moving_shape, "moving")
        or _contradiction(spline, fixed_shape)
    )


def _placement_fault(points: np.ndarray, shape: tuple[int, int], name: str) -> str:
    inside = ((points >= -0.5) & (points <= np.array(shape[::-1]) - 0.5)).all(axis=1)
    if not inside.all():
        return (
            f"landmark {inside.argmin() + 1} lies outside the {name} image ({shape[1]}×{shape[0]}); "
            "give x (column) and y (row) in that file's own pixels"
        )
    if len(np.unique(points.round(), axis=0)) < LEAST_LANDMARKS:
        return f"the landmarks repeat in the {name} image; place at least {LEAST_LANDMARKS} different ones"
    if spread_of(points)[1] < 0.03 * min(shape):
        return f"the landmarks lie on one line or close together in the {name} image; spread them over the field"
    return ""


def _contradiction(spline: Spline, shape: tuple[int, int]) -> str:
    remedy = "check that each row marks the same spot in both images"
    matrix = fit_affine(spline.moving, spline.fixed)
    if np.linalg.det(matrix) <= 0 or stretch_of(matrix) > 1.35:
        return f"the landmarks would mirror or squash the image; {remedy}"
    errors = np.linalg.norm(transform_points(matrix, spline.moving) - spline.fixed, axis=1)
    if errors.max() > 0.04 * np.sqrt(shape[0] * shape[1]):
        return f"landmark {errors.argmax() + 1} is {errors.max():.0f} px from where the others put it; {remedy}"
    down, across = np.gradient(spline.mesh(shape), MESH_PX, axis=(0, 1))
    area_change = (across[..., 0] * down[..., 1] - across[..., 1] * down[..., 0]) * scale_of(matrix) ** 2
    if area_change.min() < 0.25 or area_change.max() > 4:
        return f"the landmarks would fold or tear the image; {remedy}"
    return ""
