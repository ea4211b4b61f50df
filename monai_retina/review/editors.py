"""The two jobs on the screen: a label as napari layers, and those layers as a label again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Points

from monai_retina.cones.coverage import inside
from monai_retina.evaluation.task import Prediction, by_class, class_names
from monai_retina.files.classes import CLASS_COLOURS
from monai_retina.reports.canvas import CYAN, GREEN, RED
from monai_retina.review.growing import grow_region, smoothed
from monai_retina.review.layers import Layers
from monai_retina.review.pages import Answer, Page

WHITE, MAGENTA = (255, 255, 255), (255, 0, 255)
_TOLERANCE_PER_PX = 0.001
_UNDO_STEPS = 50


class Editor(ABC):
    """Shows pages, and calls `changed` after each edit.

    Attributes:
        class_number: The class that new marks get, from 1.
    """

    def __init__(self, layers: Layers, changed: Callable[[], None]) -> None:
        self.layers, self.viewer, self.changed = layers, layers.viewer, changed
        self.class_number = 1
        self.images: list[Image] = []

    def show(self, page: Page, previous: np.ndarray | None) -> None:
        self.page, layers = page, self.layers
        layers.begin()
        self.images = [layers.image(modality, image) for modality, image in page.images.items()]
        if not any(image.visible for image in self.images):
            self.images[-1].visible = True
        if page.probability is not None:
            layers.image("probability", page.probability, colormap="bop purple", blending="additive", opacity=0.25)
        if not page.region.all():
            layers.outline("analysed region", page.region, WHITE)
        if previous is not None:
            layers.outline("previous visit", previous, CYAN)
        self._show_label(page)
        places = np.array([page.saved.fovea] if page.saved.fovea else []).reshape(-1, 2)
        self.fovea = layers.points("fovea", places, GREEN, symbol="cross", size=40, canvas_size_limits=(14, 20))
        self.fovea.events.data.connect(self._on_fovea)
        layers.end()
        self.take_up()
        self.viewer.reset_view()

    def answer(self) -> Answer:
        fovea = None
        if len(self.fovea.data):
            y, x = map(float, self.fovea.data[-1])
            fovea = (x, y) if (x, y) == self.page.saved.fovea else (round(x, 2), round(y, 2))
        return Answer(self._label(), fovea)

    def switch_image(self) -> None:
        """Show the next modality down, or from the lowest the top one again."""
        top = max((index for index, image in enumerate(self.images) if image.visible), default=0)
        for index, image in enumerate(self.images):
            image.visible = index == (top - 1) % len(self.images)

    def place_fovea(self) -> None:
        self._activate(self.fovea, "add")

    def _on_fovea(self, event: Any) -> None:
        if event.action == "added" and self.fovea.mode == "add" and self.viewer.layers.selection.active is self.fovea:
            self.fovea.mode = "pan_zoom"
            self.fovea.selected_data = set()
            x, y = self.fovea.data[-1, ::-1]
            # A cone image often lies beside the fovea, but a fundus image must hold it.
            is_placed = self.page.row.modality(self.page.acquisition.first).adaptive or self._is_on_image(y, x)
            self.fovea.data = self.fovea.data[-1:] if is_placed else self.fovea.data[:-1]
            self.take_up()
        self.changed()

    def _is_on_image(self, y: float, x: float) -> bool:
        height, width = self.page.region.shape
        return -0.5 < y < height - 0.5 and -0.5 < x < width - 0.5

    def _activate(self, layer: Layer, mode: str | None = None) -> None:
        if layer not in self.viewer.layers:  # The grader has deleted it.
            self.viewer.add_layer(layer)
        if not layer.visible:  # Setting it needlessly would put the layer's tool down.
            layer.visible = True
        self.viewer.layers.selection.active = layer
        if mode:
            layer.mode = mode

    def _on_edit(self, event: Any = None) -> None:
        self.changed()

    @abstractmethod
    def take_up(self) -> None:
        """Turn the tools to the label of `class_number`."""

    @abstractmethod
    def second_tool(self) -> None:
        """Take up the tool that is this job's own."""

    @abstractmethod
    def _show_label(self, page: Page) -> None: ...

    @abstractmethod
    def _label(self) -> Prediction: ...


class MaskEditor(Editor):
    """Lesions, in one layer that holds the numbers of their classes.

    Attributes:
        tolerance: By how much of the range from black to white a grown region may differ from its seed.
    """

    tolerance = 0.08
    is_growing = False

    def take_up(self) -> None:
        self._activate(self.mask)
        if self.is_growing:
            self._start_growing()
        self.mask.selected_label = self.class_number

    def second_tool(self) -> None:
        """Grow regions from clicks, until this or another of the layer's tools is chosen."""
        if self.is_growing:
            self._stop_growing()
        else:
            self._start_growing()

    def _start_growing(self) -> None:
        self._activate(self.mask, "pan_zoom")
        self.mask.mouse_pan, self.mask.cursor, self.is_growing = False, "cross", True

    def _show_label(self, page: Page) -> None:
        if page.draft is not None:
            self.layers.outline("model's draft", page.draft.value, MAGENTA)
        label, colours = page.saved.label, CLASS_COLOURS[: len(class_names(page.row))]
        self.mask = self.layers.mask(
            "lesions", label.value if label.classes is None else label.classes, colours, opacity=0.3
        )
        if self._grow not in self.mask.mouse_drag_callbacks:
            self.mask.mouse_drag_callbacks.append(self._grow)
            self.mask.events.mode.connect(self._stop_growing)
            self.mask.events.selected_label.connect(self._keep_to_classes)
            _on_paint(self.mask, self._on_edit)

    def _label(self) -> Prediction:
        numbers = np.array(self.mask.data)
        return replace(self.page.saved.label, value=numbers > 0, classes=numbers if self.page.row.classes else None)

    def _stop_growing(self, event: Any = None) -> None:
        self.is_growing = False
        if self.mask.mode == "pan_zoom":
            self.mask.mouse_pan, self.mask.cursor = True, "standard"

    def _keep_to_classes(self, event: Any) -> None:
        if self.mask.selected_label > (most := len(class_names(self.page.row))):
            self.mask.selected_label = most

    def _grow(self, layer: Labels, event: Any) -> Iterator[None]:
        """A click grows a region on the image in view. Dragging right or left then widens or narrows it."""
        y, x = layer.world_to_data(event.position)
        if not self.is_growing or event.button != 1 or not self._is_on_image(y, x):
            return
        image = next((image for image in reversed(self.images) if image.visible), self.images[0]).data
        grey, field = (
            smoothed(image),
            self.page.task.region(replace(self.page.acquisition, roi=None), Prediction(image)),
        )
        start_x, start_tolerance, is_painted = event.pos[0], self.tolerance, False
        while event.type != "mouse_release":
            self.tolerance = float(np.clip(start_tolerance + _TOLERANCE_PER_PX * (event.pos[0] - start_x), 0.001, 1))
            if is_painted:
                layer.undo()
            grown = grow_region(grey, (round(y), round(x)), tolerance=self.tolerance, field=field)
            grown &= (
                layer.data == 0
                if layer.preserve_labels and layer.selected_label
                else layer.data != layer.selected_label
            )
            layer.data_setitem(np.nonzero(grown), layer.selected_label)
            is_painted = bool(grown.any())
            self.changed()
            yield


class PointEditor(Editor):
    """Cones, in a layer for each class, and a layer of what is not gradable."""

    def __init__(self, layers: Layers, changed: Callable[[], None]) -> None:
        super().__init__(layers, changed)
        self._histories: dict[Points, _History] = {}

    def take_up(self) -> None:
        self._activate(self.marks[self.class_number - 1])

    def second_tool(self) -> None:
        """Paint what is not gradable, or go back to the cones."""
        if self.viewer.layers.selection.active is self.not_gradable:
            self.take_up()
        else:
            self._activate(self.not_gradable, "paint")

    def _show_label(self, page: Page) -> None:
        label = page.saved.label
        hidden = np.zeros_like(page.region) if label.gradable is None else ~label.gradable
        self.not_gradable = self.layers.mask("not gradable", hidden, [RED], opacity=0.25)
        _on_paint(self.not_gradable, self._on_edit)
        if page.draft is not None:
            self.layers.points("model's draft", page.draft.value, MAGENTA, symbol="ring", size=4).editable = False
        self.marks = []
        for colour, (name, part) in zip(CLASS_COLOURS, by_class(page.task, page.row, label).items(), strict=False):
            layer = self.layers.points(f"class {name}" if name else "cones", part.value, colour, size=2.5)
            if layer not in self._histories:
                self._histories[layer] = _History(layer)
                layer.events.data.connect(self._on_edit)
            self._histories[layer].forget()
            self.marks.append(layer)

    def _label(self) -> Prediction:
        saved = self.page.saved.label
        points = np.concatenate([layer.data[:, ::-1] for layer in self.marks])
        classes = np.repeat(np.arange(1, len(self.marks) + 1, dtype=np.uint8), [len(each.data) for each in self.marks])
        # A click beside the image marks no cone. A label's own marks may lie a pixel beyond its edge.
        height, width = self.page.region.shape
        kept = inside(points + 1, np.broadcast_to(True, (height + 2, width + 2)))
        gradable = self.not_gradable.data == 0
        return replace(
            saved,
            value=points[kept],
            classes=classes[kept] if self.page.row.classes else None,
            gradable=None if saved.gradable is None and gradable.all() else gradable,
        )


class _History:
    """Undo and redo for a layer of points, for which napari has none, on the keys that it uses for a mask."""

    def __init__(self, layer: Points) -> None:
        self.layer = layer
        self.forget()
        layer.events.data.connect(self._note)
        layer.bind_key("Control-Z", lambda _: self._step(self.past, self.future))
        layer.bind_key("Control-Shift-Z", lambda _: self._step(self.future, self.past))

    def forget(self) -> None:
        self.past: list[np.ndarray] = []
        self.future: list[np.ndarray] = []
        self.now = self.layer.data.copy()

    def _note(self, event: Any) -> None:
        if event.action in ("added", "removed", "changed") and not np.array_equal(self.layer.data, self.now):
            self.past, self.future = [*self.past[-_UNDO_STEPS:], self.now], []
            self.now = self.layer.data.copy()

    def _step(self, source: list[np.ndarray], target: list[np.ndarray]) -> None:
        if source:
            target.append(self.now)
            self.now = source.pop()
            self.layer.selected_data = set()
            self.layer.data = self.now.copy()


def _on_paint(layer: Labels, callback: Callable[[Any], None]) -> None:
    """A stroke ends in `paint`, and an undo in `set_data`."""
    for emitter in (layer.events.paint, layer.events.set_data):
        emitter.connect(callback)


EDITORS: dict[str, type[Editor]] = {"cones": PointEditor, "lesions": MaskEditor}
