import os
from pathlib import Path

import pytest

from benchmarks import vlfeat
from tests.support import make_images


@pytest.fixture(scope="session")
def data():
    """The folder of real images."""
    folder = os.environ.get("PICTOLEX_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("PICTOLEX_DATA names no folder of real images")
    return Path(folder).resolve()


@pytest.fixture
def project(tmp_path):
    """A working folder with three classes in `photos`."""
    make_images(tmp_path / "photos")
    return tmp_path


@pytest.fixture(scope="session")
def vl():
    """VLFeat, as a peer."""
    try:
        vlfeat.library()
    except OSError:
        pytest.skip("VLFeat is not installed")
    return vlfeat
