"""What makes a sharp image ungradable, and the milder flaws that do not."""

from collections.abc import Callable

import cv2
import numpy as np
from cone_views import View

from monai_retina.cones.simulator.frames import single_frame
from monai_retina.cones.simulator.textures import Shape, blur, log_uniform, patches, smooth_noise, unit


def spoiled(view: View, speckle: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The image with at most one fault, and how gradable each pixel is, 0 to 1. `speckle` is an unresolved mosaic."""
    image = view.image
    if not view.gradable or rng.random() < 0.45:
        return image, np.full(image.shape, float(view.gradable), np.float32)
    if rng.random() < 0.25:
        return _under_vessel(view, rng)
    if view.kind == "confocal" and rng.random() < 0.25:
        speckle = speckle[: image.shape[0], : image.shape[1]]
        fault = rng.uniform(0.75, 1.1) * image.mean() + rng.uniform(0.3, 0.9) * image.std() * unit(speckle)
    else:
        fault = FAULTS[rng.integers(len(FAULTS))](view, rng)
    where = _region(image.shape, rng)
    return image + where * (fault - image), 1 - where


def flawed(view: View, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gamma, shading, slight clipping and compression, and 8 bits: none of them changes what can be seen."""
    image = np.maximum(image, 0) ** np.float32(np.exp(rng.uniform(-0.4, 0.4)))
    if rng.random() < 0.3:
        image = image + rng.uniform(0, 1.2) * float(image.std()) * smooth_noise(image.shape, rng.uniform(12, 40), rng)
    if rng.random() < 0.15:
        image = np.minimum(image, np.quantile(image[::3, ::3], rng.uniform(0.93, 1)))
    if rng.random() < 0.3:
        return image.astype(np.float32)
    levels = np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)
    if view.gradable and rng.random() < 0.1:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 96))]
        levels = np.asarray(cv2.imdecode(cv2.imencode(".jpg", levels, quality)[1], cv2.IMREAD_GRAYSCALE))
    return levels.astype(np.float32) / 255


def softened(view: View, rng: np.random.Generator) -> np.ndarray:
    """The image, perhaps with blur or noise too slight to hide a cone."""
    image, draw = view.image, rng.random()
    if draw < 0.3:
        return blur(image, max(rng.uniform(0.03, 0.11) * view.spacing_px, 0.4))
    if draw < 0.5:
        return image + rng.uniform(0, 0.35) * _detail(image) * smooth_noise(image.shape, rng.uniform(0.3, 1), rng)
    return image


def _detail(image: np.ndarray) -> float:
    return float((image - cv2.blur(image, (21, 21))).std())


def _region(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    draw = rng.random()
    if draw < 0.35:
        return np.ones(shape, np.float32)
    if draw < 0.7:
        return blur(patches(shape, rng.uniform(0.2, 0.8), rng.uniform(25, 50), rng), rng.uniform(0.5, 5))
    region = np.zeros(shape, np.float32)
    (y, x), (height, width) = rng.integers(shape), rng.integers(20, 90, 2)
    region[max(y - height, 0) : y + height, max(x - width, 0) : x + width] = 1
    return region


def _blurred(view: View, rng: np.random.Generator) -> np.ndarray:
    image = blur(view.image, log_uniform(rng, 0.27 if view.kind == "confocal" else 0.21, 0.7) * view.spacing_px)
    noise = max(rng.uniform(-0.15, 0.12), 0) * _detail(view.image)
    return image + noise * smooth_noise(image.shape, rng.uniform(0.3, 0.6), rng)


def _saturated(view: View, rng: np.random.Generator) -> np.ndarray:
    level = float(np.quantile(view.image[::3, ::3], rng.uniform(0, 0.6)))
    if rng.random() < 0.4:
        return np.minimum(view.image, level)
    return np.minimum(view.image / max(level, 0.02), 1)


def _noise(view: View, rng: np.random.Generator) -> np.ndarray:
    noise = smooth_noise(view.image.shape, log_uniform(rng, 0.25, 8), rng)
    if rng.random() < 0.15:
        noise = unit(rng.random(view.image.shape, np.float32))
    kept = max(rng.uniform(-0.3, 0.25), 0)
    return view.image.mean() + view.image.std() * rng.uniform(0.7, 2) * (noise + kept * unit(view.image))


def _frame(view: View, rng: np.random.Generator) -> np.ndarray:
    least = 0.7 if view.kind == "confocal" else 1.2
    return 0.5 * (view.image.mean() + single_frame(view.image, log_uniform(rng, least, 3), rng))


FAULTS: list[Callable[[View, np.random.Generator], np.ndarray]] = [*[_blurred] * 3, _saturated, _noise, _noise, _frame]


def _under_vessel(view: View, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    image, band = view.image, np.zeros(view.image.shape, np.float32)
    headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.1, 40))
    path = np.cumsum(10 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
    path += rng.uniform((0, 0), image.shape[::-1]) - path[20]
    width = round(log_uniform(rng, 1.5, 5) * min(view.spacing_px, 12))
    cv2.polylines(band, [path.astype(np.int32)], False, (1,), width)
    band = blur(band, rng.uniform(0.1, 0.22) * width)
    ground = cv2.blur(blur(image, 4), (25, 25))
    hidden = ground + rng.uniform(0, 0.4) * (blur(image, rng.uniform(0.5, 2.5)) - ground)
    if view.kind == "confocal":
        hidden *= rng.uniform(0.25, 0.7)
    else:
        hidden += _detail(image) * (rng.uniform(-2, 2) * unit(np.gradient(band, axis=1)) - rng.uniform(0, 2.5))
    hidden += rng.uniform(0, 0.15) * _detail(image) * smooth_noise(image.shape, 0.6, rng)
    return image + band * (hidden - image), np.clip(2.5 * (0.8 - band), 0, 1)
