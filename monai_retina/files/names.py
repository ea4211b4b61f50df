"""What a file's name, and the names of its folders, say about it."""

import datetime
import json
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from monai_retina.files.formats import VOL_SUFFIX, image_stem
from monai_retina.files.points import POINT_SUFFIXES

_MODALITY_WORDS = {
    "confocal": "confocal conf",
    "split": "split splitdet splitdetector splitdetection",
    "ir": "ir nir infrared",
    "af": "af faf baf autofluorescence",
    "color": "color colour cfp",
    "dark-field": "avg darkfield",
}
_ROLE_WORDS = {
    "label": "label labels mask masks seg segs segmentation segmentations gt groundtruth annotation annotations "
    "coord coords coordinates manualcoord cones points imagej napari",
    "roi": "roi rois region",
    "landmarks": "landmarks",
}
_MODALITY_OF = {word: name for name, words in _MODALITY_WORDS.items() for word in words.split()}
_ROLE_OF = {word: name for name, words in _ROLE_WORDS.items() for word in words.split()}
_KIND_WORDS = {*_MODALITY_OF, *_ROLE_OF, "det", "detector", "detection", "image", "images", "img", "manual"}

_GRADING_WORDS = {"grader", "reader", "rater", "truth", "manual", "pred", "prediction", "predicted", "outline"}

_NNUNET_FOLDER = re.compile(r"(images|labels)(tr|ts|val)")
_NNUNET_CHANNEL = re.compile(r"_(000\d)$")
_INITIALS_AND_NUMBER = re.compile(r"[A-Z]{2}_\d{4,}(?![^\W_])")
_NUMBERED_SUBJECT = re.compile(r"(?<![^\W_])(subject|subj|sub|patient|pat|pt|sim)[-_ ]?\d+(?![^\W_])", re.IGNORECASE)
# Within a name, as in `-P0-`, a P is as often a position as a patient. It counts at the start, or after a modality.
_P_AND_NUMBER = re.compile(rf"(?:^|/)(?:(?:{'|'.join(_MODALITY_OF)})[_ ])?(p[-_ ]?\d+)(?![^\W_])", re.IGNORECASE)
_BEFORE_EYE = re.compile(r"([^\W_]*\d)[-_ /]O[DS](?![^\W_])")
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")


@dataclass(frozen=True)
class NamedFile:
    """A file, as its name describes it.

    Attributes:
        role: "image", "label", "roi" or "landmarks".
        modality: Empty where the names give none, or more than one.
        key: The other words of its path, which the files of one acquisition share.
    """

    path: Path
    role: str
    modality: str
    key: tuple[str, ...]
    subject: str
    eye: str
    date: datetime.date | None


def words_of(name: str) -> list[str]:
    """A name's words in lower case. A word for a kind of file is parted from its number, as in `mask07`."""
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).casefold()):
        letters = word.rstrip("0123456789")
        if folder := _NNUNET_FOLDER.fullmatch(word):
            words += folder.groups()
        else:
            words += [letters, word[len(letters) :]] if letters != word and letters in _KIND_WORDS else [word]
    return words


def is_mask_name(name: str) -> bool:
    """Mosaics are often called `cones`, so that word alone does not make a picture a mask."""
    return any(_ROLE_OF.get(word) == "label" and word != "cones" for word in words_of(name))


def names_annotation(column: str) -> bool:
    """Whether a column's name, such as `label_2` or `Grader B`, says that its files were drawn."""
    words = {word.rstrip("0123456789") for word in words_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column))}
    return is_mask_name(" ".join(words)) or bool(words & {"roi", "rois", *_GRADING_WORDS})


def describe(path: Path, root: Path) -> NamedFile:
    """Describe a file under `root`. Its own name counts first, then its folders from the inside out."""
    is_table = path.suffix.lower() in POINT_SUFFIXES
    stem = path.stem if is_table else image_stem(path)
    folders = path.relative_to(root).parts[:-1]
    channel = _NNUNET_CHANNEL.search(stem) if re.fullmatch("images(tr|ts|val)", path.parent.name.lower()) else None
    if channel:
        stem = stem[: channel.start()]
    place = "/".join([*folders, stem])
    words = words_of(place)
    eyes = {word.upper() for word in words if word in ("od", "os")}
    modality = _modality(stem, [*reversed(folders), root.name])
    if channel:
        modality = _nnunet_modality(path.parent.parent, int(channel[1])) or modality
    elif path.suffix.lower() == VOL_SUFFIX:  # Its picture is the infrared one unless its own name says otherwise.
        modality = _modality(stem, []) or "ir"
    return NamedFile(
        path=path,
        role=_role(stem, folders, is_table=is_table),
        modality=modality,
        key=tuple(word for word in words if word not in _KIND_WORDS),
        subject=_subject(stem, place, modality),
        eye=eyes.pop() if len(eyes) == 1 else "",
        date=_date(place),
    )


def _nnunet_modality(dataset: Path, channel: int) -> str:
    try:
        return _modality(json.loads((dataset / "dataset.json").read_bytes())["channel_names"][str(channel)], [])
    except (OSError, ValueError, KeyError, TypeError):
        return ""


def _modality(stem: str, folders: list[str]) -> str:
    # The subject AF_1234 is no autofluorescence image, unless nothing else names a modality.
    for name in (stem[2:] if _INITIALS_AND_NUMBER.match(stem) else stem, *folders, stem):
        if found := {_MODALITY_OF[word] for word in words_of(name) if word in _MODALITY_OF}:
            if len(found) == 1:
                return found.pop()
            if name not in folders:
                break
    return ""


def _role(stem: str, folders: tuple[str, ...], *, is_table: bool) -> str:
    words = words_of(stem)
    if is_table:
        return "landmarks" if "landmarks" in words_of(" ".join([*folders, stem])) else "label"
    # Crops are often called `roi3`, so that word makes a picture a region only at the end of its name.
    last = [word for word in words if word not in ("mask", "masks")][-1:]
    folder = words_of(folders[-1]) if folders else []
    if any(_ROLE_OF.get(word) == "roi" for word in last + folder[-1:]):
        return "roi"
    return "label" if is_mask_name(" ".join([*folders, stem])) else "image"


def _subject(stem: str, place: str, modality: str) -> str:
    if (match := _INITIALS_AND_NUMBER.match(stem)) and _MODALITY_OF.get(stem[:2].lower()) != modality:
        return match[0]
    if match := _NUMBERED_SUBJECT.search(place):
        return match[0]
    if match := _P_AND_NUMBER.search(place):
        return match[1]
    match = _BEFORE_EYE.match(place)
    return match[1] if match and not _DATE.fullmatch(match[1]) else ""


def _date(place: str) -> datetime.date | None:
    dates = set()
    for year, _, month, day in _DATE.findall(place):
        with suppress(ValueError):
            dates.add(datetime.date(int(year), int(month), int(day)))
    return dates.pop() if len(dates) == 1 else None
