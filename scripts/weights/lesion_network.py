"""Make all the weights of bundles/lesion_network.

    python scripts/weights/lesion_network.py DATA WORK

DATA holds ir_pairs/ and ir_healthy/, and WORK is a scratch folder of 2 GB. The models learn from simulated eyes, from
real IR images marked for training, and from simulated lesions painted on those. The small network starts from its
first weights, which are read from this repository's history, where their own recipe stands beside them. The heads
start afresh. A part that WORK already holds is not made again.
"""

import argparse
import io
import re
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from lesion_corpus import MODALITIES, Encoded, corpus, spotted_examples
from lesion_examples import REAL
from lesion_training import fit_appearance, train_atrophy_head, train_landmark_head, train_small

from monai_retina.files.images import image_hash, read_image
from monai_retina.files.output import write_json
from monai_retina.networks.atrophy import AtrophyNet

REPOSITORY = Path(__file__).parents[2]
MODELS = REPOSITORY / "bundles" / "lesion_network" / "models"
FIRST_WEIGHTS = "00023fb:bundles/lesion_network/models/model.pt"
WIDENING_STEPS, SPOT_STEPS, HEAD_STEPS, LANDMARK_STEPS = 5000, 2200, 1500, 1200
LOGIT_SHIFT = -0.5
"""Added to both models' logits. Without it, outlines in the real AF development series are a tenth too large."""


def make_heads(network: AtrophyNet, examples: Sequence[Encoded]) -> None:
    for modality, heads in network.heads.branches.items():
        own = [each for each in examples if each.modality == modality]
        for seed, head in enumerate(heads):
            train_atrophy_head(head, own, steps=HEAD_STEPS, seed=seed)


def make_small(network: AtrophyNet, examples: Sequence[Encoded], data: Path) -> None:
    network.small.load_state_dict(first_weights())
    train_small(network.small, [[each.example for each in examples]], steps=WIDENING_STEPS, rate=0.003)
    restore_spots(network, examples, data)


def restore_spots(network: AtrophyNet, examples: Sequence[Encoded], data: Path) -> None:
    """The wider looks cost the faintest spots. So go halfway back to the first weights, and give spots half a batch."""
    first, widened = first_weights(), network.small.state_dict()
    network.small.load_state_dict({key: (value + first[key]) / 2 for key, value in widened.items()})
    groups = [[each.example for each in examples], spotted_examples(data)]
    train_small(network.small, groups, steps=SPOT_STEPS, rate=0.0015)


def first_weights() -> dict[str, torch.Tensor]:
    stored = subprocess.run(["git", "show", FIRST_WEIGHTS], cwd=REPOSITORY, check=True, stdout=subprocess.PIPE).stdout
    return torch.load(io.BytesIO(stored), weights_only=True)


def make_fundus(network: AtrophyNet, examples: Sequence[Encoded]) -> None:
    encoded = [each for each in examples if each.modality]
    for seed, head in enumerate(network.fundus.landmarks):
        train_landmark_head(head, encoded, steps=LANDMARK_STEPS, seed=seed)
    fit_appearance(network.fundus.appearance, encoded)
    network.fundus.learned.fill_(1)


def trained_part(name: str, make: Callable[[AtrophyNet], None], work: Path) -> dict[str, torch.Tensor]:
    path = work / f"{name}.pt"
    if not path.exists():
        torch.manual_seed(0)
        network = AtrophyNet(MODALITIES)
        make(network)
        torch.save(network.get_submodule(name).state_dict(prefix=f"{name}."), path)
    return torch.load(path, weights_only=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    examples = corpus(arguments.data, arguments.work)
    weights = {}
    for name, make in (
        ("heads", make_heads),
        ("small", partial(make_small, data=arguments.data)),
        ("fundus", make_fundus),
    ):
        weights |= trained_part(name, partial(make, examples=examples), arguments.work)
    for key in weights:
        if re.fullmatch(r"small\.head\.bias|heads\..*\.out\.bias", key):
            weights[key] += LOGIT_SHIFT
    torch.save({key: value.half().contiguous() for key, value in weights.items()}, MODELS / "model.pt")
    write_json(MODELS / "seen_images.json", sorted(image_hash(read_image(arguments.data / real.name)) for real in REAL))


if __name__ == "__main__":
    main()
