"""Draw marks and outlines over an image, at a size that suits a screen whatever the image's own."""

from collections.abc import Sequence

import cv2
import numpy as np

from monai_retina.reports.pictures import shrink, to_rgb

Colour = tuple[int, int, int]

GREEN, CYAN, RED, YELLOW = (0, 230, 0), (0, 230, 255), (255, 40, 40), (255, 215, 0)
VIOLET, WHITE = (170, 130, 255), (255, 255, 255)
MIN_SIDE_PX, MAX_SIDE_PX = 400, 2048
REGION_LEGEND = {"edge of the analysed region": VIOLET}


class Canvas:
    """A picture of an image, in `rgb`. Its methods take points and masks in the image's own pixels."""

    def __init__(self, image: np.ndarray, *, least_zoom: int = 1) -> None:
        zoom = max(-(-MIN_SIDE_PX // max(image.shape[:2])), least_zoom)
        self.rgb = to_rgb(shrink(image, MAX_SIDE_PX))
        if zoom > 1:
            self.rgb = cv2.resize(self.rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)
        self.size = self.rgb.shape[1], self.rgb.shape[0]
        self.line_px = 1 + max(self.size) // 700
        self.zoom = np.divide(self.size, image.shape[1::-1])

    def place(self, points: np.ndarray) -> np.ndarray:
        """Return the picture's column and row under each x, y point."""
        return np.clip((points[:, :2] + 0.5) * self.zoom, 0, np.subtract(self.size, 1)).astype(np.int32)

    def fit(self, mask: np.ndarray) -> np.ndarray:
        """Return a boolean mask at the picture's size, as 0 and 255. Shrinking loses no spot, however small."""
        method = cv2.INTER_AREA if self.zoom.max() < 1 else cv2.INTER_NEAREST_EXACT
        return (cv2.resize(mask * np.uint8(255), self.size, interpolation=method) > 0) * np.uint8(255)

    def dots(self, points: np.ndarray, colour: Colour, *, radius: int) -> None:
        """Draw a disc on each point; `radius` is in the picture's pixels."""
        dy, dx = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        disc = dx**2 + dy**2 <= radius**2 + radius - 1 if radius else np.ones((1, 1), bool)
        columns, rows = self.place(points).T[:, :, None]
        self.rgb[(rows + dy[disc]).clip(0, self.size[1] - 1), (columns + dx[disc]).clip(0, self.size[0] - 1)] = colour

    def outline(self, mask: np.ndarray, colour: Colour) -> None:
        contours, _ = cv2.findContours(self.fit(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(self.rgb, contours, -1, colour, self.line_px)

    def tint(self, mask: np.ndarray, colour: Colour) -> None:
        """Colour a mask, leaving the image visible beneath."""
        tinted = cv2.transform(self.rgb, np.column_stack([0.65 * np.eye(3), 0.35 * np.array(colour)]))
        cv2.copyTo(tinted, self.fit(mask), self.rgb)


def side_by_side(pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Join RGB pictures of one height, with a white strip between."""
    strip = np.full((len(pictures[0]), 6, 3), 255, np.uint8)
    return np.hstack([part for picture in pictures for part in (strip, picture)][1:])
