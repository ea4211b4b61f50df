"""What each modality is. A bundle's `modality_facts` setting says the same of a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from monai_retina.errors import InputError

OPTICS = ("adaptive", "fundus")


@dataclass(frozen=True)
class Modality:
    """The facts that reading an image needs. The defaults are those of a modality that nobody has described.

    Attributes:
        optics: "adaptive" images of one row are simultaneous and of one size, are labelled by points, and need not
            hold the fovea. "fundus" images are aligned to each other, and are labelled by masks.
        um_per_px: The least and the greatest scale that is plausible.
        information_bar: Whether an export may carry a bar of text under the picture.
        color: Whether it is read as red, green and blue, rather than as grey.
        field_mm: The narrowest and the widest field that is plausible, if there are such limits.
        bright_spots: Whether it shows bright spots on a dark ground, by which a negative can be told.
    """

    optics: str = "fundus"
    um_per_px: tuple[float, float] = (0.05, 250.0)
    information_bar: bool = True
    color: bool = False
    field_mm: tuple[float, float] | None = None
    bright_spots: bool = False

    @property
    def adaptive(self) -> bool:
        return self.optics == "adaptive"


_ADAPTIVE = Modality("adaptive", (0.05, 5.0), information_bar=False)
_FUNDUS = Modality("fundus", (1.0, 250.0), field_mm=(2.0, 60.0))

MODALITIES = {
    "confocal": replace(_ADAPTIVE, bright_spots=True),
    "split": _ADAPTIVE,
    "ir": _FUNDUS,
    "af": _FUNDUS,
    "color": replace(_FUNDUS, color=True),
}
"""In the order that decides a row's first modality."""


def look_up_modality(name: str, stated: Mapping[str, Modality]) -> Modality:
    return stated.get(name) or MODALITIES.get(name) or Modality()


def parse_modality_facts(setting: Any) -> dict[str, Modality]:
    """Check a `modality_facts` setting: by modality, any of `Modality`'s fields, and `like`, a known one to copy."""
    if not isinstance(setting, Mapping) or not all(isinstance(facts, Mapping) for facts in setting.values()):
        raise InputError('`modality_facts` must hold an object for each modality: {"darkfield": {"like": "confocal"}}.')
    return {name.lower(): _parse(name.lower(), dict(facts)) for name, facts in setting.items()}


def _parse(name: str, facts: dict[str, Any]) -> Modality:
    def refuse(cause: str) -> InputError:
        return InputError(f"In `modality_facts` for {name}, {cause}")

    like = facts.pop("like", None)
    if like is not None and like not in list(MODALITIES):
        raise refuse(f"`like` is {like!r}. Name one of {', '.join(MODALITIES)}.")
    known = [field.name for field in fields(Modality)]
    if unknown := facts.keys() - set(known):
        raise refuse(f"there is no fact `{min(unknown)}`. State like, {', '.join(known)}.")
    if facts.get("optics", "fundus") not in OPTICS:
        raise refuse(f"`optics` must be {' or '.join(OPTICS)}.")
    if not all(isinstance(facts.get(flag, False), bool) for flag in ("information_bar", "color", "bright_spots")):
        raise refuse("`information_bar`, `color` and `bright_spots` must be true or false.")
    for fact, example in (("um_per_px", "scale, as in [0.05, 5]"), ("field_mm", "width, as in [2, 60]")):
        match facts.get(fact):
            case None:
                facts.pop(fact, None)
            case [int() | float() as low, int() | float() as high] if 0 < low < high:
                facts[fact] = (low, high)
            case _:
                raise refuse(f"`{fact}` must be the least and the greatest {example}.")
    if facts.get("optics") == "adaptive":
        facts.setdefault("information_bar", False)
        facts.setdefault("field_mm", None)
    return replace(look_up_modality(like or name, {}), **facts)
