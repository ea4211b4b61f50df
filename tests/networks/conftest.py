import pytest

from monai_retina.networks.encoder import load_encoder
from monai_retina.networks.encoder_file import EncoderUnavailableError


@pytest.fixture(scope="session")
def encoder():
    try:
        return load_encoder()
    except EncoderUnavailableError as error:
        pytest.skip(str(error))
