from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parents[1]


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run tests that need a server, a browser or a wheel")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "full" in item.keywords and not config.getoption("--all"):
            item.add_marker(pytest.mark.skip(reason="runs under scripts/test --all"))


@pytest.fixture(scope="session")
def real_data():
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real images are not at {folder}")
    return folder
