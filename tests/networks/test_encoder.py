import hashlib
import socket

import huggingface_hub
import pytest
import torch

from monai_retina import encoder_file as source
from monai_retina.encoder_file import EncoderUnavailableError, encoder_file
from monai_retina.networks import encoder as encoder_module
from monai_retina.networks.encoder import Encoder, load_encoder


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it connected"))
    return tmp_path


class Patches(torch.nn.AvgPool2d):
    """Stands in for the transformer: each token is its patch's mean."""

    def __init__(self):
        super().__init__(14)
        self.shapes = []

    def forward(self, pixels):
        self.shapes.append(tuple(pixels.shape))
        return super().forward(pixels)


def test_tokens_are_those_of_the_transformers_library(encoder):
    pixels = torch.linspace(-1, 1, 3 * 28 * 42).view(1, 3, 28, 42).mul(50).sin()
    token = encoder.tokeniser.model(pixels)[0, :, 1, 1]
    assert token[:3].tolist() == pytest.approx([-0.4302, -1.3061, 0.8938], abs=2e-3)
    assert token[384:387].tolist() == pytest.approx([0.0459, 0.0044, 1.9467], abs=2e-3)


def test_it_is_loaded_once_and_found_again_without_a_connection(encoder, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it connected"))
    assert load_encoder() is encoder
    assert encoder_file(encoder_file().parent).name == "model.safetensors"


def test_a_folder_without_the_file_or_with_another_is_refused(tmp_path):
    with pytest.raises(EncoderUnavailableError, match=r"holds no model\.safetensors"):
        encoder_file(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"other")
    with pytest.raises(EncoderUnavailableError, match="SHA-256 differs"):
        encoder_file(tmp_path)


def test_offline_it_gives_the_remedy(empty_cache, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(EncoderUnavailableError, match=r"HF_HUB_OFFLINE is set.*monai-retina download"):
        encoder_file()


def test_a_fetch_is_announced_pinned_and_without_telemetry(empty_cache, monkeypatch, caplog):
    def download(repository, name, revision, token):
        assert (revision, token, huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY) == (source.REVISION, False, True)
        (empty_cache / name).write_bytes(b"weights")
        return str(empty_cache / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(source, "SHA256", hashlib.sha256(b"weights").hexdigest())
    assert encoder_file().read_bytes() == b"weights"
    assert "Fetching the pretrained encoder" in caplog.text


def test_a_failed_fetch_gives_the_remedy(empty_cache, monkeypatch):
    def download(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(EncoderUnavailableError, match=r"could not be fetched.*encoder=FOLDER"):
        encoder_file()


def test_a_wide_image_is_encoded_in_parts_that_line_up():
    model, image = Patches(), torch.zeros(1, 1, 20, 16 * 60)
    image[..., 16 * 40 : 16 * 41] = 1
    tokens = Encoder(model)(image)
    assert model.shapes == [(1, 3, 28, 14 * 30)] * 2
    assert tokens[0, 0].argmax(1).tolist() == [40, 40]


def test_only_the_most_recent_images_are_remembered(monkeypatch):
    monkeypatch.setattr(encoder_module, "MEMORY_BYTES", 2 * 6)
    model = Patches()
    encoder = Encoder(model)
    encoder.remembered(torch.tensor([0.1, 0.2, 0.1, 0.3, 0.1, 0.2]).view(-1, 1, 1, 1).expand(-1, 1, 16, 16))
    assert len(model.shapes) == 4
