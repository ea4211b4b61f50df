"""The lesion models' examples with their encoder's tokens, made once and kept in a scratch folder."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from lesion_examples import KINDS, Example, real_example, simulated_examples

from monai_retina.networks.encoder import load_encoder

MODALITIES = ("ir", "af")
PARTS = 10
EYES_A_PART = 100
REAL_VIEWS_A_PART = 10
SPOTTED_EYES = 200


@dataclass(frozen=True)
class Encoded:
    """An example, and the tokens (768, h, w) of at most one of its modalities: encoding is the dearest step."""

    example: Example
    modality: str | None = None
    tokens: torch.Tensor | None = None

    @property
    def plane(self) -> np.ndarray:
        return self.example.image[MODALITIES.index(self.modality)]


def corpus(data: Path, work: Path) -> list[Encoded]:
    return [encoded for number in range(PARTS) for encoded in part(data, work, number)]


def part(data: Path, work: Path, number: int) -> list[Encoded]:
    """Each eye's first view is encoded in AF. Its second is encoded in IR, for three eyes in four."""
    path = work / f"examples{number}.pickle"
    if path.exists():
        return pickle.loads(path.read_bytes())
    made = []
    for eye in range(number * EYES_A_PART, (number + 1) * EYES_A_PART):
        first, second = simulated_examples(data, eye)
        made += [_encoded(first, "af"), _encoded(second, "ir") if eye % 4 else Encoded(second)]
    for view in range(number * REAL_VIEWS_A_PART, (number + 1) * REAL_VIEWS_A_PART):
        made.append(_encoded(real_example(data, view), "ir"))
    path.write_bytes(pickle.dumps(made))
    return made


def spotted_examples(data: Path) -> list[Example]:
    """Further eyes with nothing but spots, for the small network alone."""
    first = PARTS * EYES_A_PART
    numbers = [n for n in range(first, first + SPOTTED_EYES * len(KINDS)) if KINDS[n % len(KINDS)] == "spots"]
    return [example for number in numbers for example in simulated_examples(data, number)]


def _encoded(example: Example, modality: str) -> Encoded:
    plane = torch.from_numpy(example.image[MODALITIES.index(modality)])
    return Encoded(example, modality, load_encoder()(plane[None, None])[0].half())
