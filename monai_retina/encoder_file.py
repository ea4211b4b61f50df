"""Where the pretrained encoder's weights come from: the Hugging Face hub at a pinned revision, or a folder."""

import hashlib
import logging
from pathlib import Path

from monai_retina.errors import InputError

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
URL = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME}"
REMEDY = f"Run `monai-retina download` with a connection, or save {URL} in a folder and give `--set encoder=FOLDER`."

logger = logging.getLogger(__name__)


class EncoderUnavailableError(InputError):
    """The pretrained encoder cannot be had. The message gives the cause and the remedy."""


def encoder_file(folder: str | Path | None = None) -> Path:
    """The encoder's weights, checked by hash: from `folder`, or else from the hub's cache, fetched if need be.

    Raises:
        EncoderUnavailableError: If the file is missing, cannot be fetched or is not the pinned one.
    """
    path = Path(folder).expanduser() / FILE_NAME if folder else _from_hub()
    if not path.is_file():
        raise EncoderUnavailableError(f"The encoder's folder {folder} holds no {FILE_NAME}. Save {URL} there.")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != SHA256:
        raise EncoderUnavailableError(
            f"{path.resolve()} is damaged, or is not the pretrained encoder: its SHA-256 differs. Delete it. {REMEDY}"
        )
    return path


def _from_hub() -> Path:
    try:
        import huggingface_hub
    except ImportError as error:
        raise EncoderUnavailableError(
            f"Fetching the pretrained encoder needs huggingface_hub. Run `pip install huggingface_hub`. {REMEDY}"
        ) from error
    cached = huggingface_hub.try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    settings = huggingface_hub.constants
    if settings.HF_HUB_OFFLINE:
        raise EncoderUnavailableError(f"The pretrained encoder is not cached, and HF_HUB_OFFLINE is set. {REMEDY}")
    logger.warning("Fetching the pretrained encoder %s (88 MB) into %s, once.", REPOSITORY, settings.HF_HUB_CACHE)
    telemetry_was_disabled, settings.HF_HUB_DISABLE_TELEMETRY = settings.HF_HUB_DISABLE_TELEMETRY, True
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION, token=False))
    except Exception as error:  # The hub's errors, its HTTP client's and the disk's share no narrower class.
        raise EncoderUnavailableError(
            f"The pretrained encoder could not be fetched ({type(error).__name__}). {REMEDY}"
        ) from error
    finally:
        settings.HF_HUB_DISABLE_TELEMETRY = telemetry_was_disabled
