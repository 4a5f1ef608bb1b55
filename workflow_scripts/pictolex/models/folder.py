"""A model on disk: its tables as Parquet files, and a manifest that names them by their hashes.

Format 1 recorded no hashes. Its tables are checked by what each says of its own origin.
"""

import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pictolex import __version__, parquet
from pictolex.core.errors import DamagedFile, InputError, MixedModel
from pictolex.core.files import PARTIAL, read_json, write_json
from pictolex.core.records import Table
from pictolex.core.settings import validated
from pictolex.core.task import Task
from pictolex.data.hashes import hash_file
from pictolex.models.method import Method
from pictolex.tasks.choice import task_from

FORMAT_VERSION = 2
MANIFEST = "model.json"


class ModelFolder:
    """A folder that `pictolex train` wrote."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        self.path = path.parent if path.name == MANIFEST else path
        manifest = self._manifest()
        try:
            self._hashes = dict(manifest["sha256"]) if manifest["format_version"] > 1 else None
            self.classes = [str(name) for name in manifest["classes"]]
            self.method = validated(Method, manifest["settings"])
            self.task = task_from(manifest.get("task", {}))
        except (KeyError, TypeError):
            raise DamagedFile(self.path / MANIFEST) from None

    def tables(self) -> dict[str, Table]:
        """All that prediction needs."""
        tables = {name: self.read(name) for name in self.method.model_tables()}
        self.check_origins(tables)
        return tables

    def has(self, name: str) -> bool:
        """Whether a table that a model can do without was made, and has not been deleted."""
        return name in (self._hashes or {}) and (self.path / f"{name}.parquet").is_file()

    def read(self, name: str) -> Table:
        """One table, if it is the one that the manifest names."""
        file = self.path / f"{name}.parquet"
        if not file.is_file():
            raise InputError(f"The model lacks {file}. Copy its whole folder, or train it again.")
        table = parquet.read_table(file)
        if self._hashes is not None and self._hashes.get(name) != hash_file(file):
            raise MixedModel(f"{file} is not the table that {MANIFEST} names")
        return table

    def check_origins(self, tables: Mapping[str, Table]) -> None:
        """In format 1, refuse tables that have other settings, or different inputs in common."""
        if self._hashes is not None:
            return
        owners, inputs = self.method.model_tables(), defaultdict(set)
        for name, table in tables.items():
            origin, (rule, _, branch) = table.notes.get("origin") or {}, name.partition("-")
            settings = owners[name].stage.model_dump(mode="json") if name in owners else {}
            if origin.get("rule") != rule or not origin["settings"].items() <= settings.items():
                raise MixedModel(f"{self.path / name}.parquet was fitted with other settings")
            for path in map(Path, origin["inputs"]):
                if (kind := path.parent.name) in ("split", "sample"):
                    inputs[kind, branch if kind == "sample" else ""].add(path)
        if any(len(paths) > 1 for paths in inputs.values()):
            raise MixedModel(f"The tables in {self.path} come from different runs of `train`")

    def _manifest(self) -> dict[str, Any]:
        folder = self.path
        if not (folder / MANIFEST).is_file():
            near = [
                *sorted(folder.glob(f"*/{MANIFEST}")),
                *sorted(folder.glob(f"models/*/{MANIFEST}")),
            ]
            remedy = f"Did you mean {near[0].parent}?" if near else "`pictolex train` makes one."
            raise InputError(f"{folder} is not a model: it has no {MANIFEST}. {remedy}")
        try:
            manifest = read_json(folder / MANIFEST)
            version = manifest["format_version"]
        except (ValueError, KeyError, TypeError):
            raise DamagedFile(folder / MANIFEST) from None
        if version not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{folder} has model format version {version}, and this pictolex reads up to "
                f"version {FORMAT_VERSION}. Upgrade pictolex, or train the model again."
            )
        return manifest


def save_model(
    folder: Path,
    tables: Mapping[str, Path],
    task: Task,
    classes: Sequence[str],
    settings: Mapping[str, Any],
) -> None:
    """Copy some tables into a folder, in place of any earlier model's."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(PARTIAL, ".", folder) as scratch:
        copies = {n: shutil.copyfile(p, Path(scratch, f"{n}.parquet")) for n, p in tables.items()}
        for name, copy in copies.items():
            if parquet.is_damaged(copy):
                raise DamagedFile(tables[name])
        manifest = {
            "format_version": FORMAT_VERSION,
            "pictolex_version": __version__,
            "task": task.model_dump(mode="json"),
            "classes": classes,
            "settings": settings,
            "sha256": {name: hash_file(copy) for name, copy in copies.items()},
        }
        # Without its manifest a folder is no model, so half of a new one is never loaded.
        (folder / MANIFEST).unlink(missing_ok=True)
        for old in filter(_is_model_table, folder.glob("*.parquet")):
            old.unlink()
        for copy in copies.values():
            copy.rename(folder / copy.name)
    write_json(folder / MANIFEST, manifest, indent=2)


def _is_model_table(file: Path) -> bool:
    """Whether a file is one of our tables under its own name, and so not the user's."""
    try:
        return parquet.read_notes(file)["origin"]["rule"] == file.stem.partition("-")[0]
    except (DamagedFile, OSError, KeyError, TypeError):
        return False
