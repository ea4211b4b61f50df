"""The viewer's layers. They are reused from row to row, which is quick and keeps the grader's settings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer, Points
from napari.utils import DirectLabelColormap

from monai_retina.reports.canvas import Colour


class Layers:
    """Each method shows data in the layer of that name, on top of those that were shown since `begin`."""

    def __init__(self, viewer: Viewer) -> None:
        self.viewer = viewer
        self._made: dict[str, Layer] = {}
        self._shown: list[Layer] = []

    def begin(self) -> None:
        self._shown = []

    def end(self) -> None:
        """Take away the layers that this row has no data for."""
        for layer in self._made.values():
            if layer in self.viewer.layers and layer not in self._shown:
                self.viewer.layers.remove(layer)
        for place, layer in enumerate(self._shown):
            if (at := self.viewer.layers.index(layer)) != place:
                self.viewer.layers.move(at, place)

    def image(self, name: str, data: np.ndarray, **style: Any) -> Image:
        return self._show(name, data, lambda: Image(data, name=name, contrast_limits=(0, 1), **style))

    def mask(self, name: str, numbers: np.ndarray, colours: Sequence[Colour], *, opacity: float) -> Labels:
        """A mask to paint, in which each class has its number."""
        data = numbers.astype(np.uint8)
        palette = {number: _rgba(colour) for number, colour in enumerate(colours, 1)}
        colormap = DirectLabelColormap(color_dict={None: "transparent", 0: "transparent"} | palette)
        layer = self._show(name, data, lambda: Labels(data, name=name, colormap=colormap, opacity=opacity))
        # napari keeps the undo history when the data change, but clears it for a layer that cannot be edited.
        mode, layer.editable = layer.mode, False
        layer.editable, layer.mode = True, mode
        return layer

    def outline(self, name: str, mask: np.ndarray, colour: Colour) -> None:
        layer = self.mask(name, mask, [colour], opacity=1)
        if layer.contour != (width := max(max(mask.shape) // 600, 1)):
            layer.contour = width
        layer.editable = False

    def points(self, name: str, places: np.ndarray, colour: Colour, **style: Any) -> Points:
        """`places` are x and y."""
        data = np.array(places[:, 1::-1], float)
        style = {
            "face_color": [_rgba(colour)],
            "border_color": [_rgba(colour)],
            "border_width": 0,
            "canvas_size_limits": (2, 14),
        } | style
        layer = self._show(name, data, lambda: Points(data, name=name, ndim=2, **style))
        layer.selected_data = set()
        return layer

    def _show(self, name: str, data: np.ndarray, make: Callable[[], Layer]) -> Any:
        if name in self._made:
            layer = self._made[name]
            layer.data = data
        else:
            layer = self._made[name] = make()
            layer.events.mode.connect(_refuse_transform)
        if layer not in self.viewer.layers:
            self.viewer.add_layer(layer)
        self._shown.append(layer)
        return layer


def _refuse_transform(event: Any) -> None:
    """That tool moves a layer on the screen alone, so what is saved would not be what was seen."""
    if event.source.mode == "transform":
        event.source.mode = "pan_zoom"


def _rgba(colour: Colour) -> np.ndarray:
    return np.array([*colour, 255]) / 255
