"""Caltech-101, from a server on loopback."""

import functools
import hashlib
import http.server
import tarfile
import threading
import zipfile

import pytest

from tests.support import call, make_images, write_study


@pytest.fixture
def mirror(tmp_path):
    """The variables that name a loopback server, whose archive is laid out as Caltech's is."""
    served = tmp_path / "served"
    with tarfile.open(tmp_path / "inner.tar.gz", "w:gz") as inner:
        inner.add(make_images(tmp_path / "drawn"), "101_ObjectCategories")
    served.mkdir()
    with zipfile.ZipFile(served / "set.zip", "w") as outer:
        outer.writestr("__MACOSX/caltech-101/._101_ObjectCategories.tar.gz", "")
        outer.write(tmp_path / "inner.tar.gz", "caltech-101/101_ObjectCategories.tar.gz")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "PICTOLEX_CALTECH101_URL": f"http://127.0.0.1:{server.server_port}/set.zip",
            "PICTOLEX_CALTECH101_SHA256": hashlib.sha256(
                (served / "set.zip").read_bytes()
            ).hexdigest(),
            "PICTOLEX_DOWNLOADS": str(tmp_path / "downloads"),
            "NO_PROXY": "127.0.0.1",
        }
        server.shutdown()


def test_caltech101_is_downloaded_checked_and_unpacked(tmp_path, mirror):
    command = ("pictolex", "run", "--config", write_study(tmp_path, images="caltech101"))
    missing = mirror | {"PICTOLEX_CALTECH101_URL": mirror["PICTOLEX_CALTECH101_URL"] + "x"}
    assert "use a local copy" in call(*command, cwd=tmp_path, env=missing, fails=True)
    altered = mirror | {"PICTOLEX_CALTECH101_SHA256": "0" * 64}
    assert "checksum is wrong" in call(*command, cwd=tmp_path, env=altered, fails=True)
    assert "36 images in 3 classes" in call(*command, cwd=tmp_path, env=mirror)
