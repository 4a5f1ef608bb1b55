import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real images."""
    folder = os.environ.get("PICTOLEX_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PICTOLEX_DATA names no folder of real images")
    return Path(folder).resolve()
