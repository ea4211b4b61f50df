"""A row's images in memory, checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from monai_retina.errors import InputError
from monai_retina.files.additions import REGION_ENDING, take_in_additions
from monai_retina.files.decoded import Frame, check_size
from monai_retina.files.drawings import require_areas
from monai_retina.files.formats import decode
from monai_retina.files.fundus import blank_information_bar, information_bar_top, remove_offset
from monai_retina.files.images import as_mask, from_stored, is_negative, read_mask
from monai_retina.files.placement import has_plain_axes, read_drawn, require_view
from monai_retina.files.points import is_points_name, read_marks
from monai_retina.files.row import STORED, UPRIGHT, Row
from monai_retina.files.scale import check_field, check_scale

# Marks that come without an image are laid on a blank one of this modality.
_BLANK = "confocal"


@dataclass
class Acquisition:
    """One row's images.

    Attributes:
        images: float32 in 0..1 by modality, (H, W) or for `color` (H, W, 3). Black is exactly 0, and so is
            a HEYEX information bar.
        um_per_px: The scale of the first modality, if known.
        roi: bool, the size of the first modality.
        frames: How each image lies in its file.
        remarks: What in the files needs a look.
    """

    row: Row
    images: dict[str, np.ndarray]
    um_per_px: float | None = None
    roi: np.ndarray | None = None
    frames: dict[str, Frame] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def flags(self) -> list[str]:
        """Why the row needs a look, whatever is found in it."""
        return [*self.row.flags, *self.remarks]

    @property
    def exif_view(self) -> str:
        """Which way the images that EXIF turns are in memory. Empty if there is none."""
        is_turned = any(frame.turn != 1 for frame in self.frames.values())
        return self.row.exif_view or UPRIGHT if is_turned else ""

    @property
    def is_upright(self) -> bool:
        """Whether the top of the first image is known to be the top of the picture."""
        turn, to_world = self.frames.get(self.first, Frame())
        return (turn == 1 or self.row.exif_view != STORED) and (to_world is None or has_plain_axes(to_world))

    @property
    def first(self) -> str:
        """The modality in whose pixels results are given."""
        return next(iter(self.images))

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.images[self.first].shape[:2]
        return height, width

    def add_image(self, modality: str, image: np.ndarray) -> None:
        """Take in an image, without any information bar. Adaptive-optics images must be of one size."""
        if self.row.modality(modality).field_mm:  # A fundus camera's, whose black is known to be black.
            image = remove_offset(image)
        self.images[modality] = blank_information_bar(image) if self.row.modality(modality).information_bar else image
        pair = {name: one for name, one in self.images.items() if self.row.modality(name).adaptive}
        if modality in pair and len({one.shape for one in pair.values()}) > 1:
            sizes = ", but ".join(f"{self.row.images.get(name, name)} is {_size(one)}" for name, one in pair.items())
            raise InputError(
                f"The {' and '.join(pair)} images differ in size: {sizes}. Use a simultaneous pair, cropped alike."
            )


def load_acquisition(row: Row, *, marks_suffice: bool = False) -> Acquisition:
    """Read a row's images and region, or raise one error that lists all that is wrong with them.

    Args:
        marks_suffice: Whether a row may have a coordinate file and no image. Its region is then its roi, or else
            the marks' bounding box.
    """
    if not row.images and not row.problems and not marks_suffice:
        raise row.error("The row names no image, and only `measure` can do without one. Fill in its image.")
    acquisition, problems = inspect_acquisition(row)
    if problems:
        raise row.error(" ".join(problems))
    return acquisition


def inspect_acquisition(row: Row) -> tuple[Acquisition, list[str]]:
    """Load as much of a row as will load, and list its problems."""
    acquisition = Acquisition(row, {}, row.um_per_px)
    problems = list(row.problems)
    steps: list[Callable[[Acquisition], None]] = [partial(_load_image, modality=name) for name in row.images]
    for step in (*steps, _load_roi, _take_in_additions, _lay_blank, _check_scale, _check_fovea, _check_landmarks):
        try:
            step(acquisition)
        except InputError as error:
            problems.append(str(error))
        except MemoryError:
            problems.append("There is not enough memory for the row's images. Free some, or cut them into parts.")
    return acquisition, problems


def _load_image(acquisition: Acquisition, modality: str) -> None:
    row, path = acquisition.row, acquisition.row.images[modality]
    pixels, facts = decode(path, upright=row.exif_view != STORED), row.modality(modality)
    image = from_stored(pixels.values, color=facts.color)
    if pixels.inverted and facts.bright_spots and image.ndim == 2 and is_negative(image):
        raise InputError(
            f"{path} has an inverting lookup table, through which it shows as a negative, with dark cones. "
            "Save it without that: in ImageJ, choose Image > Lookup Tables > Invert LUT."
        )
    if pixels.inverted and not facts.adaptive:
        acquisition.remarks.append(f"the {modality} file shows 0 as white: check that its picture is no negative")
    acquisition.frames[modality] = pixels.frame
    acquisition.add_image(modality, image)


def _lay_blank(acquisition: Acquisition) -> None:
    """Give a row that has marks but no image a blank one, and a region on it."""
    row = acquisition.row
    if row.images or row.problems or row.label is None or not is_points_name(row.label.name):
        return
    if row.roi is not None:
        acquisition.roi = read_mask(row.roi)
    else:
        points = read_marks(row.label, origin=row.origin, classes=row.classes).points
        if len(points) < 3:
            raise InputError(f"{row.label} has too few marks to show their region. Give the row its image, or a roi.")
        left, top = (max(round(value), 0) for value in points.min(axis=0))
        width, height = (max(int(value + 1.5), 1) for value in points.max(axis=0))
        check_size(f"The area that {row.label} covers", height, width, frames=1)
        acquisition.roi = np.zeros((height, width), bool)
        acquisition.roi[top:, left:] = True
        acquisition.remarks.append("no image: the region is the marks' bounding box, which overstates unbound density")
    acquisition.images[_BLANK] = np.broadcast_to(np.float32(0.2), acquisition.roi.shape)


def _has_first(acquisition: Acquisition) -> bool:
    return next(iter(acquisition.row.images), None) in acquisition.images


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]} × {image.shape[0]}"


def _load_roi(acquisition: Acquisition) -> None:
    row, path = acquisition.row, acquisition.row.roi
    if path is None or not row.images:
        return
    roi = read_drawn(path, row, acquisition.frames, next(iter(row.images)), partial(as_mask, path))
    if not path.name.endswith(REGION_ENDING):  # A region that we wrote may have any shape.
        require_areas(path, roi, None)
    if not _has_first(acquisition):
        return
    image, (height, width) = acquisition.images[acquisition.first], acquisition.shape
    if roi.shape != (height, width) and roi.shape != (information_bar_top(image), width):
        raise InputError(
            f"The roi {path} is {_size(roi)} pixels, but the {acquisition.first} image is {_size(image)}. "
            "Save the mask at that image's size."
        )
    acquisition.roi = np.pad(roi, ((0, height - len(roi)), (0, 0)))


def _take_in_additions(acquisition: Acquisition) -> None:
    acquisition.roi, remarks = take_in_additions(acquisition.row, acquisition.roi)
    acquisition.remarks += remarks


def _check_scale(acquisition: Acquisition) -> None:
    if acquisition.um_per_px is None:
        return
    first = next(iter(acquisition.row.images), _BLANK)
    check_scale(acquisition.um_per_px, first, acquisition.row.modality(first))
    if _has_first(acquisition):
        check_field(acquisition.um_per_px, acquisition.images[first], first, acquisition.row.modality(first))


def _check_landmarks(acquisition: Acquisition) -> None:
    row = acquisition.row
    if row.landmarks:
        require_view(row, acquisition.frames, row.landmarks.name, list(row.images)[:2])


def _check_fovea(acquisition: Acquisition) -> None:
    """An adaptive-optics crop often lies beside the fovea, but a fundus image that is given one should hold it."""
    row = acquisition.row
    if row.fovea is None or not _has_first(acquisition):
        return
    require_view(row, acquisition.frames, "the fovea", [acquisition.first])
    if row.modality(acquisition.first).adaptive:
        return
    if not acquisition.is_upright:
        acquisition.remarks.append("the image is turned or mirrored, so its ETDRS sectors are withheld")
    (x, y), (height, width) = row.fovea, acquisition.shape
    if not (-0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5):
        raise InputError(
            f"The fovea at x={x:g}, y={y:g} lies outside the {acquisition.first} image, which is {width} × {height}. "
            "Give it in that image's pixels."
        )
