"""A pretrained network's patch tokens as descriptors.

This is three stages. `Graph` builds the network once. `Network` passes each image through it, and
stores the tokens of several blocks as int8. `Patches` turns one branch's blocks back into floats.
So branches and methods that read different blocks share one pass.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from pictolex.core.errors import InputError, require
from pictolex.core.provenance import digest
from pictolex.core.records import PLACES, Fitted, Record, Table, Transform
from pictolex.core.settings import Listed
from pictolex.core.stage import Asset, Stage, Upstream, Whereabouts, Wiring
from pictolex.data.hashes import hash_file
from pictolex.features.extractor import Extract, Extractor, Picture, grid_shape
from pictolex.features.networks.maps import Tokens, exported_tokens, to_int8
from pictolex.features.networks.weights import network_files

if TYPE_CHECKING:
    from pictolex.features.networks.runtime import Session

Blocks = Annotated[tuple[Annotated[int, Field(ge=-64, le=64)], ...], Listed]
_ALWAYS_STORED = (-4, -2)  # What the presets read, so that they all share one pass.
_EMBEDDED = (-4, -2, -1)
_sessions: "WeakKeyDictionary[Table, Session]" = WeakKeyDictionary()


class Network(Extractor):
    """The patch tokens of a pretrained network on a grid, and its class token."""

    extra_columns: ClassVar = ("descriptor_scales", "grids", "embedding")

    kind: Literal["network"] = "network"
    min_side: int = Field(default=0, ge=0, le=8192)
    model: str = "facebook/dinov2-small"
    """A DINOv2 model's hub name or folder, or an `.onnx` file that gives a feature map."""
    revision: str | None = None
    """The hub's commit. The default is a fixed one for the small and base models."""
    side: int = Field(default=196, ge=28, le=2044)
    """The image is resized to a square of this many pixels, rounded down to whole patches."""
    keep_shape: bool = False
    """Resize it to its own shape instead, with the area of that square."""
    blocks: Blocks = Field(default=(-2,), min_length=1)
    """The DINOv2 blocks whose tokens are joined into a descriptor. 1 is the first, -1 the last."""
    depth: int | None = Field(default=None, ge=1, le=64)
    """Stop a DINOv2 after this many blocks, which is quicker. -1 in `blocks` is then this one."""
    precision: Literal["int8", "float"] = "int8"
    """The arithmetic inside a DINOv2. `int8` is twice as quick."""
    stored_blocks: Blocks = ()
    """Filled in by a run: the blocks that any of its methods reads."""
    sha256: str | None = None
    """Filled in by a run: the digest of the weights. If you set it, other weights are refused."""

    def completed(self, others: Sequence[Extractor], base: Path) -> Self:
        networks = (own for own in others if isinstance(own, Network))
        alike = (own for own in networks if (own.model, own.depth) == (self.model, self.depth))
        always = () if self.depth else _ALWAYS_STORED
        stored = {*always, *self.stored_blocks, *(b for own in alike for b in own.blocks)}
        found = _digest_of(self.model, self.revision, base)
        require(
            self.sha256 in (None, found),
            f"The weights of {self.model} are not those of features.sha256. Remove it, or restore "
            "them.",
        )
        return self.model_copy(update={"stored_blocks": tuple(sorted(stored)), "sha256": found})

    def stages(self) -> tuple[Stage, ...]:
        require(0 not in self.blocks, "features.blocks counts from 1, or back from -1. Replace 0.")
        stored = tuple(sorted({*self.stored_blocks, *self.blocks}))
        graph = Graph(blocks=stored, **self.model_dump(include={*Graph.model_fields} - {"blocks"}))
        shared = self.model_copy(update={"blocks": stored})
        return graph, shared, Patches(places=tuple(map(stored.index, self.blocks)))

    def wiring(self, upstream: Upstream) -> Wiring:
        return replace(super().wiring(upstream), tables=("network",))

    def extractor(self, fitted: Fitted) -> Extract:
        from PIL import Image

        table = fitted["network"]
        session, patch = _session(table, self.model), table.notes["patch"]

        def tokens(image: Image.Image) -> Tokens:
            sides = zip(
                session.size, self._grid(image.size, max(self.side // patch, 1)), strict=True
            )
            height, width = (fixed or count * patch for fixed, count in sides)
            outputs = session(np.asarray(image.resize((width, height), Image.Resampling.BICUBIC)))
            if "blocks" not in table.notes:
                return exported_tokens(outputs, height / width, self.model)
            grid = np.stack([outputs[f"patches_{n}"][0] for n in table.notes["blocks"]], axis=2)
            return Tokens(
                grid, np.hstack([outputs[f"class_{n}"][0] for n in table.notes["embedded"]])
            )

        def extract(picture: Picture) -> Record:
            found = tokens(Image.fromarray(self.pixels(picture, colour=True)))
            if not all(np.isfinite(part).all() for part in found):
                raise InputError(
                    f"{self.model} gives NaN for {picture.name}. Export it in float32."
                )
            return _columns(found, self.side, self.keep_shape)

        return extract

    def _grid(self, size: tuple[int, int], side: int) -> tuple[int, int]:
        """The rows and columns of patches for an image of some width and height."""
        return grid_shape(size[1], size[0], side) if self.keep_shape else (side, side)

    def shapes(
        self, record: Record, regions: np.ndarray, window: float | None = None
    ) -> np.ndarray:
        return super().shapes(record, regions, window) if window else _patch_shapes(record)[regions]


class Graph(Asset):
    """The network as one ONNX file, which a saved model carries."""

    rule: ClassVar = "network"

    model: str
    revision: str | None = None
    sha256: str | None = None
    blocks: tuple[int, ...]
    depth: int | None = None
    precision: str

    def load(self, where: Whereabouts) -> Table:
        files = network_files(self.model, self.revision, Path(where.base))
        notes: dict[str, Any]
        if len(files) == 1:
            graph, notes = files[0].read_bytes(), {"patch": 1}
        else:
            from pictolex.features.networks.dinov2 import Config, build_graph

            config = Config.read(files[0].parent)
            depth = min(self.depth or config.num_hidden_layers, config.num_hidden_layers)
            blocks, embedded = (
                [n if n > 0 else max(depth + 1 + n, 1) for n in own]
                for own in (self.blocks, _EMBEDDED)
            )
            graph = build_graph(files[0].parent, blocks, embedded, int8=self.precision == "int8")
            notes = {"patch": config.patch_size, "blocks": blocks, "embedded": embedded}
        if digest(list(map(hash_file, files))) != self.sha256:
            raise InputError(f"{self.model} changed during the run. Run the same command again.")
        return Table({"onnx": np.frombuffer(graph, np.uint8)[None]}, notes)


class Patches(Stage):
    """Float descriptors from some of the stored blocks, which `places` counts from 0."""

    places: tuple[int, ...]

    def wiring(self, upstream: Upstream) -> Wiring:
        needs = ("descriptors", "descriptor_scales", "grids")
        return Wiring(needs=needs, gives=("descriptors", "shapes", "responses"))

    def prepare(self, fitted: Fitted) -> Transform:
        def transform(record: Record) -> Record:
            stored, scales = record["descriptors"], record["descriptor_scales"]
            places = list(self.places) if stored.shape[1] > 1 else [0]  # An .onnx file has one map.
            descriptors = (stored[:, places] * scales[:, places, None]).reshape(len(stored), -1)
            responses = scales[:, places[0]]
            return {
                "descriptors": descriptors,
                "shapes": _patch_shapes(record),
                "responses": responses,
            }

        return transform


def _session(table: Table, name: str) -> "Session":
    """Branches that share a graph share its session."""
    from pictolex.features.networks.runtime import Session

    if table not in _sessions:
        _sessions[table] = Session(table.columns["onnx"][0].tobytes(), name)
    return _sessions[table]


def _digest_of(model: str, revision: str | None, base: Path) -> str:
    files = network_files(model, revision, base)
    return _hashed(tuple((file, file.stat().st_ctime_ns) for file in files))


@cache
def _hashed(stamped_files: tuple[tuple[Path, int], ...]) -> str:
    return digest([hash_file(file) for file, _ in stamped_files])


def _columns(tokens: Tokens, side: int, keep_shape: bool) -> Record:
    """Places refer to a frame `side` pixels high: a square, or else the grid's shape."""
    rows, columns, *depth = tokens.grid.shape
    y, x = (np.indices((rows, columns)).reshape(2, -1) + 0.5) / [[rows], [columns]]
    descriptors, scales = to_int8(tokens.grid.reshape(-1, *depth))
    patch = max(1, side // rows)
    width = max(1, round(side * columns / rows)) if keep_shape else side
    places = np.float32(x * width - 0.5), np.float32(y * side - 0.5), width, side
    return dict(zip(PLACES, places, strict=True)) | {
        "descriptors": descriptors,
        "descriptor_scales": scales,
        "grids": np.array([(rows, columns, patch, patch)], np.int32),
        "embedding": tokens.embedding,
    }


def _patch_shapes(record: Record) -> np.ndarray:
    rows, columns, patch, _ = record["grids"].T
    return (
        np.eye(2, dtype=np.float32)
        * np.repeat(patch * rows[0] / rows / 2, rows * columns)[:, None, None]
    )
