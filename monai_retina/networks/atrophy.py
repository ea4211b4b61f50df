"""Two models of atrophy in one network: a small U-Net, and heads on a frozen pretrained encoder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import nn

from monai_retina.encoder_file import FILE_NAME, SHA256, URL, EncoderUnavailableError
from monai_retina.errors import SettingError
from monai_retina.lesions.doubt import KNOWN_MODALITIES
from monai_retina.networks.atrophy_heads import AtrophyHeads, combine
from monai_retina.networks.atrophy_script import ScriptedAtrophyNet
from monai_retina.networks.encoder import Encoder, load_encoder
from monai_retina.networks.fundus_heads import FundusHeads, landmark_maps
from monai_retina.networks.fusion import NOTHING, LateFusionNet

ENCODER_FOLDER = "encoder"
"""Where the model zoo puts the encoder: in this folder beside the weights."""
_ALONE = "so no second model checks this draft: run `monai-retina download`"


@dataclass(frozen=True)
class AtrophyOutput:
    """All that `AtrophyNet` makes of a batch.

    Attributes:
        logits: The combined answer, (B, out_channels, H, W).
        small: The small network's own logits.
        heads: The heads' own logits, or None without the encoder.
        landmarks: (B, 2, H, W), the probability that each pixel is the fovea, and the disc's centre. What a map lacks
            of a sum of 1 is the probability that the landmark is out of view. None unless there is IR or AF, the
            encoder, and the shipped weights for them.
        appearances: For `ir` and `af`, the probability (B, 3) that the image in that column looks like each of
            `monai_retina.lesions.doubt.APPEARANCES`; NaN where a sample lacks it. Empty when `landmarks` is None.
    """

    logits: torch.Tensor
    small: torch.Tensor
    heads: torch.Tensor | None = None
    landmarks: torch.Tensor | None = None
    appearances: dict[str, torch.Tensor] = field(default_factory=dict)


class AtrophyNet(nn.Module):
    """From stacked modalities (B, C, H, W) on the working grid to logits (B, out_channels, H, W).

    The small network draws spots and borders well. The heads are coarser, but carry over better to appearances that
    training lacked. A modality whose channels are all zero is missing. The encoder is loaded at its first use, and is
    in neither `parameters()` nor `state_dict()`. Where it cannot be had, the small network works alone.

    In training mode each sample is answered by **one** model alone. Any loss therefore trains each on its own errors,
    neither learns to lean on the other, and their disagreement keeps its meaning.

    Args:
        modalities: Names, in the order of the input's channels.
        out_channels: One logit a class.
        channels: Channel counts of the modalities that have more than one.
        encoder: A folder holding the pretrained encoder, in place of the hub.
        widths: The small network's feature counts.
    """

    stride = 1
    """It takes any size."""
    recurring_share = 0.3
    """Of the training samples, those that should be fixed views for the heads."""
    passed_on = "fundus."
    """The weights that masks cannot teach, and that even a training from scratch takes from its bundle."""
    large_files = (
        {"path": f"models/{ENCODER_FOLDER}/{FILE_NAME}", "url": URL, "hash_val": SHA256, "hash_type": "sha256"},
    )
    """What an export lists for the model zoo to fetch."""

    def __init__(
        self,
        modalities: Sequence[str],
        out_channels: int = 1,
        channels: Mapping[str, int] | None = None,
        encoder: str | Path | None = None,
        widths: Sequence[int] = (16, 32, 32, 48, 48),
    ) -> None:
        super().__init__()
        self.channels = {name: (channels or {}).get(name, 1) for name in modalities}
        self.out_channels = out_channels
        self.encoder_folder = encoder
        self.small = LateFusionNet(modalities, widths, channels, out_channels=out_channels)
        self.branch_names = dict(zip(modalities, self.small.branches, strict=True))
        self.heads = AtrophyHeads(list(self.small.branches), out_channels)
        self.fundus = FundusHeads()

    def forward(self, image: torch.Tensor, recurring: torch.Tensor | None = None) -> torch.Tensor:
        """The combined logits, or in training mode those of one model a sample.

        Args:
            recurring: For training, which samples (B,) are views that will come again, as `RandRecurringd` marks
                them. They go to the heads, and are encoded only once a process. Without it a random quarter goes to
                the heads, and is encoded each time.
        """
        if not self.training:
            return self.analyse(image).logits
        image = image.as_subclass(torch.Tensor)
        encoder = self._encoder()
        self.heads.stale.fill_(encoder is None)
        if encoder is None:
            return self.small(image)
        chosen = (torch.rand(len(image)) < 0.25 if recurring is None else recurring.bool()).flatten().to(image.device)
        logits = image.new_empty((len(image), self.out_channels, *image.shape[2:]), dtype=torch.float32)
        if not chosen.all():
            logits[~chosen] = self.small(image[~chosen])
        if chosen.any():
            encode = encoder if recurring is None else encoder.remembered
            logits[chosen] = self._heads_logits(image[chosen], list(self._encoded(image[chosen], encode)))
        return logits

    def analyse(self, image: torch.Tensor) -> AtrophyOutput:
        """Everything, in evaluation mode, for one pass of the encoder over each modality."""
        image = image.as_subclass(torch.Tensor)
        plain, mirrored = self.small(torch.cat([image, image.flip(-1)])).chunk(2)
        small = (plain + mirrored.flip(-1)) / 2
        encoder = None if self.heads.stale else self._encoder()
        if encoder is None:
            return AtrophyOutput(small, small)
        encoded = list(self._encoded(image, encoder))
        heads = self._heads_logits(image, encoded)
        known = [each for each in encoded if each.modality in KNOWN_MODALITIES]
        if not known or not self.fundus.learned:
            return AtrophyOutput(combine(small, heads), small, heads)
        votes = [self.fundus.landmark_logits(each.tokens) for each in known]
        landmarks = landmark_maps(_mean_over_modalities(votes, known, len(image)))
        appearances = {
            each.modality: _mean_over_modalities([self.fundus.appearance(each.tokens)], [each], len(image), torch.nan)
            for each in known
        }
        height, width = image.shape[2:]
        return AtrophyOutput(combine(small, heads), small, heads, landmarks[:, :, :height, :width], appearances)

    def doubts(self) -> list[str]:
        """Why no answer of this network can be trusted, if the small one must answer alone."""
        if self.heads.stale:
            return [f"the bundle was trained without the pretrained encoder, {_ALONE}, and train again"]
        if self._encoder() is None and self.encoder_folder:
            return [f"the pretrained encoder is missing from its folder, {_ALONE}, and empty the setting `encoder`"]
        if self._encoder() is None:
            return [f"the pretrained encoder is missing, {_ALONE}"]
        return []

    def look_beside(self, weights: Path) -> None:
        """Use an encoder that lies beside the bundle's weights, unless another was named."""
        if not self.encoder_folder and (weights.parent / ENCODER_FOLDER).is_dir():
            self.encoder_folder = weights.parent / ENCODER_FOLDER

    def __prepare_scriptable__(self) -> nn.Module:
        """What `torch.jit.script` compiles in its place."""
        if self.heads.stale:
            raise SettingError("This bundle was trained without the pretrained encoder. Train it again with that.")
        return ScriptedAtrophyNet(self.small, self.heads, load_encoder(self.encoder_folder).tokeniser).eval()

    def fusion_weights(self) -> dict[str, torch.Tensor]:
        """Each modality's part of the layer that joins them in the small network."""
        return self.small.fusion_weights()

    def _encoder(self) -> Encoder | None:
        try:
            return load_encoder(self.encoder_folder)
        except EncoderUnavailableError:
            return None

    def _encoded(self, image: torch.Tensor, encode: Callable[[torch.Tensor], torch.Tensor]) -> Iterator["_Encoded"]:
        for name, own in zip(self.channels, image.split(list(self.channels.values()), dim=1), strict=True):
            samples = own.flatten(1).any(1).nonzero().flatten()
            if len(samples) > 0:
                yield _Encoded(name, samples, own[samples], encode(own[samples]))

    def _heads_logits(self, image: torch.Tensor, encoded: Sequence["_Encoded"]) -> torch.Tensor:
        if not encoded:
            return self.small(image)  # which has the answer for an image without any modality
        logits = [self.heads(self.branch_names[each.modality], each.tokens, each.image) for each in encoded]
        return _mean_over_modalities(logits, encoded, len(image))


@dataclass(frozen=True)
class _Encoded:
    """One modality of those `samples` of a batch that have it."""

    modality: str
    samples: torch.Tensor
    image: torch.Tensor
    tokens: torch.Tensor


def _mean_over_modalities(
    values: Sequence[torch.Tensor], encoded: Sequence[_Encoded], batch: int, absent: float = NOTHING
) -> torch.Tensor:
    samples = torch.cat([each.samples for each in encoded])
    total = values[0].new_zeros((batch, *values[0].shape[1:])).index_add(0, samples, torch.cat(list(values)))
    counts = samples.bincount(minlength=batch).view(-1, *[1] * (total.ndim - 1))
    return torch.where(counts > 0, total / counts.clamp(min=1), absent)
