"""Fetching Caltech-101."""

import os
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

import platformdirs
import pooch

from pictolex.core.errors import InputError

URL = "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip"
SHA256 = "331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91"
_INNER = "101_ObjectCategories"


def fetch_caltech101(folder: Path) -> None:
    """Download the archive once for each user, check it, and unpack its class folders."""
    url = os.environ.get("PICTOLEX_CALTECH101_URL", URL)
    digest = os.environ.get("PICTOLEX_CALTECH101_SHA256", SHA256)
    downloads = os.environ.get("PICTOLEX_DOWNLOADS") or platformdirs.user_cache_path("pictolex")
    try:
        archive = pooch.retrieve(url, f"sha256:{digest}", "caltech-101.zip", downloads)
    except (OSError, ValueError) as error:
        cause = "the file's checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise InputError(
            f"Could not download Caltech-101 from {url} ({cause}). To use a local copy, unpack "
            f"{_INNER}.tar.gz and set `images` to the folder {_INNER}."
        ) from None
    with zipfile.ZipFile(archive) as outer:
        name = next(name for name in outer.namelist() if Path(name).name == f"{_INNER}.tar.gz")
        with tarfile.open(fileobj=outer.open(name), mode="r|gz") as inner:
            for member in inner:
                top, *names = PurePosixPath(member.name).parts
                # Python before 3.11.4 has no filter for `extract`, so copy plain files by hand.
                if top == _INNER and member.isfile() and ".." not in names:
                    (file := folder.joinpath(*names)).parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(inner.extractfile(member).read())  # type: ignore[union-attr]
