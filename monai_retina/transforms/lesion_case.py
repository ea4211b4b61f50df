"""From what the lesion network and its post-processing leave, to an answer with its doubts and its fovea."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from monai_retina.data.case import Case, Data
from monai_retina.errors import SettingError
from monai_retina.evaluation.task import Prediction
from monai_retina.lesions import doubt
from monai_retina.lesions.anatomy import find_landmarks, implied_eye
from monai_retina.lesions.grid import FundusGrid, nominal_um_per_px
from monai_retina.transforms.register import as_array, resample


@dataclass(frozen=True, kw_only=True)
class LesionCase(Case):
    """`doubts` are what loading found against the images."""

    region: np.ndarray
    grid: FundusGrid
    doubts: list[str] = field(default_factory=list)

    def to_file(self, planes: np.ndarray) -> np.ndarray:
        """Maps (C, h, w) that lie on `image`, in the file's pixels."""
        return np.stack([self.grid.to_file(plane) for plane in self._on_grid(planes)])

    def prediction(self, data: Data) -> Prediction:
        """It is judged here, and not by a step of the post-processing, so that no overlay loses the doubts."""
        if self.moved is None:
            return self._judged(data)
        seen = (
            self.to_file(as_array(data["valid"]).max(axis=0, keepdims=True))[0] > 0
        )  # A crop has not looked at the rest.
        return replace(self, region=self.region & seen)._judged(data)

    def _judged(self, data: Data) -> Prediction:
        answer = self._outline(data)
        reasons: list[str | None] = [*self.doubts, *data.get("doubts", [])]
        if "logits" in data:
            probability = self.to_file(expit(as_array(data["logits"])).sum(axis=0, keepdims=True))[0] * self.region
            answer.probability = np.rint(255 * probability.clip(0, 1)).astype(np.uint8)
        if "second_logits" in data:
            reasons += self._second_opinion(data, answer)
        unlike = [doubt.wrong_appearance(name, as_array(looks)) for name, looks in data.get("appearances", {}).items()]
        if "landmarks" in data and not any(unlike):
            answer = self._with_landmarks(answer, as_array(data["landmarks"]))
        if self.acquisition.row.roi is not None:
            unlike = [reason and f"{reason}, within its roi" for reason in unlike]
        return replace(answer, doubts=list(dict.fromkeys(filter(None, [*unlike, *reasons]))))

    @property
    def _um_per_px(self) -> float:
        """The file's scale or, to size what is judged, that of a 30° picture."""
        return self.acquisition.um_per_px or nominal_um_per_px(self.acquisition.images[self.acquisition.first])

    def _on_grid(self, planes: np.ndarray) -> np.ndarray:
        return planes if self.moved is None else resample(planes, np.linalg.inv(self.moved), self.grid.shape)

    def _outline(self, data: Data) -> Prediction:
        """`pred` may also have stayed on `image`, as MONAI's own post-processing leaves it."""
        masks = as_array(data["pred"])
        self.check_outputs(len(masks))
        if masks.dtype != np.uint8 and not np.isin(masks, (0, 1)).all():
            raise SettingError("The postprocessing leaves a `pred` that is no mask. Put ToFileMaskd in it.")
        if not data.get("pred_in_file"):
            masks = self.to_file(masks) > 0.5
        lesion = masks.any(axis=0) & self.region
        classes = ((masks.argmax(axis=0) + 1) * lesion).astype(np.uint8) if self.acquisition.row.classes else None
        return Prediction(lesion, self.region, classes)

    def _second_opinion(self, data: Data, answer: Prediction) -> list[str | None]:
        """The two models are compared class by class."""
        um_per_px, shown = self._um_per_px, self.grid.from_file(self.region) > 0
        first, second = ((self._on_grid(as_array(data[key])) > 0) & shown for key in ("first_logits", "second_logits"))
        disputes = (
            doubt.disagreement(*masks, um_per_px * self.grid.file_px_per_px)
            for masks in zip(first, second, strict=True)
        )
        assert answer.probability is not None
        bounds = doubt.area_bounds(answer.probability / np.float32(255), answer.value, self.region, um_per_px)
        return [next(filter(None, disputes), None), doubt.wide_bounds(bounds)]

    def _with_landmarks(self, answer: Prediction, maps: np.ndarray) -> Prediction:
        grid = self.grid
        shown = grid.from_file(self.region) > 0
        found = find_landmarks(self._on_grid(maps), shown, self._um_per_px * grid.file_px_per_px)
        fovea, disc = (None if point is None else grid.point_to_file(point) for point in (found.fovea, found.disc))
        return replace(answer, fovea=fovea, eye_by_disc=implied_eye(self.acquisition.row.fovea or fovea, disc) or "")
