"""DINOv2 (Oquab et al. 2023) as an ONNX graph, built from its weights without PyTorch.

The graph takes `image`, (height, width, 3) uint8 RGB whose sides are multiples of the patch size.
For chosen blocks N, counted from 1, it gives that block's tokens after the final layer norm:
`patches_N`, (1, rows, columns, channels), and `class_N`, (1, channels). Registers are left out.

With `int8`, the blocks' weights are rounded here, and their inputs as each image runs, so nothing
is calibrated on images. The fused operators are ONNX Runtime's own.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, fields
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from safetensors import SafetensorError
from safetensors.numpy import load_file

from pictolex.core.errors import InputError
from pictolex.features.networks.runtime import DEVIATION, MEAN

f32 = np.float32
_FUSED = "com.microsoft"
# AVX2 adds two uint8 x int8 products in an int16, which larger weights would overflow.
_LARGEST_WEIGHT = 63
# SmoothQuant's alpha: how much of the inputs' unevenness is moved into the weights.
_MIGRATION = 0.75


@dataclass(frozen=True)
class Config:
    """What the graph needs from `config.json`, under the same names."""

    model_type: str
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    patch_size: int
    layer_norm_eps: float = 1e-6
    hidden_act: str = "gelu"
    use_swiglu_ffn: bool = False

    @classmethod
    def read(cls, folder: Path) -> "Config":
        """Raises InputError unless the folder describes a DINOv2 that can be built."""
        path = folder / "config.json"
        try:
            given = json.loads(path.read_bytes())
            kind = given["model_type"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise _unusable(path, f"it is not a model's configuration ({error})") from error
        if kind not in ("dinov2", "dinov2_with_registers"):
            raise _unusable(path, f"its model_type is {kind!r}")
        try:
            config = cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given})
        except TypeError as error:
            raise _unusable(path, f"it is incomplete ({error})") from error
        if config.hidden_act != "gelu" and not config.use_swiglu_ffn:
            raise _unusable(path, f"its hidden_act is {config.hidden_act!r}, not 'gelu'")
        return config

    @property
    def has_registers(self) -> bool:
        """Whether register tokens stand between the class token and the patches."""
        return self.model_type == "dinov2_with_registers"


def build_graph(
    folder: Path, blocks: Collection[int], embedded: Collection[int] = (), *, int8: bool = True
) -> bytes:
    """The ONNX file, weights included, for a folder with `config.json` and `model.safetensors`.

    It gives the patches of `blocks`, and the class tokens of those and of `embedded`.
    """
    config, path = Config.read(folder), folder / "model.safetensors"
    if not blocks or min(blocks) < 1 or max(blocks) > config.num_hidden_layers:
        raise InputError(
            f"This network has blocks 1 to {config.num_hidden_layers}, but {sorted(blocks)} were "
            "asked for. Choose at least one in that range."
        )
    try:
        stored = load_file(path)
    except (OSError, SafetensorError, TypeError) as error:
        raise _unusable(path, f"it cannot be read as float32 or float16 ({error})") from error
    # A checkpoint with a classifier on top has this prefix.
    weights = {
        name.removeprefix(f"{config.model_type}."): array.astype(f32, copy=False)
        for name, array in stored.items()
    }
    try:
        return _Dinov2(config, weights, int8).build(blocks, {*blocks, *embedded})
    except KeyError as error:
        raise _unusable(path, f"it has no weights named {error}") from error


def _unusable(path: Path, reason: str) -> InputError:
    return InputError(
        f"Cannot use {path}: {reason}. Give a DINOv2 model's config.json and model.safetensors, "
        "or export the network to an .onnx file."
    )


class _Graph:
    """An ONNX graph under construction. Values are known by their names."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: list[ValueInfoProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and name its result. Inputs that are not names become constants."""
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, self._names(inputs), [name], **attributes))
        return name

    def split(self, value: str, parts: int) -> list[str]:
        """Equal parts of the last axis."""
        names = [f"Split_{len(self.nodes)}_{part}" for part in range(parts)]
        self.nodes.append(helper.make_node("Split", [value], names, axis=-1, num_outputs=parts))
        return names

    def shape(self, *sides: str | int) -> str:
        """A shape from fixed sides and computed ones."""
        return self.op("Concat", *(s if isinstance(s, str) else [s] for s in sides), axis=0)

    def output(self, name: str, value: str, shape: list[int | str]) -> None:
        """Make a value one of the graph's results."""
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def serialise(self, source: ValueInfoProto) -> bytes:
        """The bytes of the ONNX file, whose one input is `source`."""
        size = sum(constant.ByteSize() for constant in self.constants)
        if size > 2e9:
            raise InputError(
                f"This network needs {size / 1e9:.1f} GB, and an ONNX file holds 2 GB. "
                "Use int8, earlier blocks or a smaller model."
            )
        graph = helper.make_graph(self.nodes, "dinov2", [source], self.outputs, self.constants)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString()

    def _names(self, inputs: tuple[Any, ...]) -> list[str]:
        return [value if isinstance(value, str) else self._constant(value) for value in inputs]

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


class _Dinov2(_Graph):
    """The network's layers. Tokens are (1, tokens, channels), and matrices (outputs, inputs)."""

    def __init__(self, config: Config, weights: dict[str, np.ndarray], int8: bool) -> None:
        super().__init__()
        self.config, self.weights, self.int8 = config, weights, int8

    def build(self, blocks: Collection[int], embedded: Collection[int]) -> bytes:
        """The whole graph, which stops after the last of `embedded`."""
        op, channels = self.op, self.config.hidden_size
        rows, columns = self.split(op("Div", op("Shape", "image", end=2), [self.patch]), 2)
        leading = self.leading_tokens()
        tokens = op("Concat", leading, self.embed_patches(rows, columns), axis=1)
        for block in range(1, max(embedded) + 1):
            layer = f"encoder.layer.{block - 1}"
            # If only its class token is wanted, the last block need not update the patches.
            count = 1 if block == max(embedded) > max(blocks) else None
            tokens = op("Add", self.first(tokens, count), self.attention(tokens, layer, count))
            tokens = op("Add", tokens, self.feed_forward(tokens, layer))
            if block in embedded:
                normed = self.layer_norm(tokens, *self.parameters("layernorm"))
                self.output(f"class_{block}", op("Gather", normed, 0, axis=1), [1, channels])
            if block in blocks:
                patches = op("Slice", normed, [leading.shape[1]], [2**62], [1])
                grid = op("Reshape", patches, self.shape(1, rows, columns, channels))
                self.output(f"patches_{block}", grid, [1, "rows", "columns", channels])
        image = helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])
        return self.serialise(image)

    @property
    def patch(self) -> int:
        """A patch's side, in pixels."""
        return self.config.patch_size

    def parameters(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A layer's weight and bias."""
        weight = self.weights[f"{name}.weight"]
        return weight, self.weights.get(f"{name}.bias", np.zeros(len(weight), f32))

    def leading_tokens(self) -> np.ndarray:
        """The class token and any registers."""
        position = self.weights["embeddings.position_embeddings"][:, :1]
        first = self.weights["embeddings.cls_token"] + position
        if not self.config.has_registers:
            return first
        return np.concatenate([first, self.weights["embeddings.register_tokens"]], axis=1)

    def embed_patches(self, rows: str, columns: str) -> str:
        """The patches' tokens. The pixels' standardisation is folded into the projection."""
        op, patch, channels = self.op, self.patch, self.config.hidden_size
        kernel, bias = self.parameters("embeddings.patch_embeddings.projection")
        kernel = kernel.transpose(2, 3, 1, 0) / DEVIATION[:, None]
        bias = bias - (kernel * MEAN[:, None]).sum((0, 1, 2))
        pixels = op("Cast", "image", to=TensorProto.FLOAT)
        pixels = op("Reshape", pixels, self.shape(rows, patch, columns, 3 * patch))
        pixels = op("Reshape", op("Transpose", pixels, perm=[0, 2, 1, 3]), [1, -1, 3 * patch**2])
        tokens = op("Add", op("MatMul", pixels, kernel.reshape(-1, channels) / 255), bias)
        return op("Add", tokens, self.positions(rows, columns))

    def positions(self, rows: str, columns: str) -> str:
        """The position embeddings, resized to the grid as `transformers` does with PyTorch."""
        op, channels = self.op, self.config.hidden_size
        table = self.weights["embeddings.position_embeddings"][0, 1:]
        side = isqrt(len(table))
        antialiased = {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1}
        options = antialiased if self.config.has_registers else {}

        # Resizing an identity matrix gives the resizing's weights. Applying those along each axis
        # is much quicker than resizing every channel.
        def resizer(length: str) -> str:
            identity, size = np.eye(side, dtype=f32), self.shape(length, side)
            return op("Resize", identity, "", "", size, mode="cubic", **options)

        by_row = op("MatMul", resizer(rows), table.reshape(side, -1))
        grid = op("MatMul", resizer(columns), op("Reshape", by_row, [-1, side, channels]))
        return op("Reshape", grid, [1, -1, channels])

    def first(self, tokens: str, count: int | None) -> str:
        """The first `count` tokens, or all."""
        return self.op("Slice", tokens, [0], [count], [1]) if count else tokens

    def attention(self, tokens: str, layer: str, count: int | None) -> str:
        """What a block's self-attention adds to the first `count` tokens, or to all."""
        names = (f"{layer}.attention.attention.{part}" for part in ("query", "key", "value"))
        matrix, bias = map(np.concatenate, zip(*map(self.parameters, names), strict=True))
        parts = self.split(self.normed_linear(tokens, f"{layer}.norm1", matrix, bias), 3)
        parts[0] = self.first(parts[0], count)
        heads = self.config.num_attention_heads
        mixed = self.op("MultiHeadAttention", *parts, num_heads=heads, domain=_FUSED)
        matrix, bias = self.parameters(f"{layer}.attention.output.dense")
        scale = self.weights[f"{layer}.layer_scale1.lambda1"]
        return self.linear(mixed, matrix * scale[:, None], bias * scale)

    def feed_forward(self, tokens: str, layer: str) -> str:
        """What a block's perceptron adds to the tokens."""
        op, gated = self.op, self.config.use_swiglu_ffn
        first, second = ("weights_in", "weights_out") if gated else ("fc1", "fc2")
        matrix, bias = self.parameters(f"{layer}.mlp.{first}")
        hidden = self.normed_linear(tokens, f"{layer}.norm2", matrix, bias)
        if gated:
            gate, value = self.split(hidden, 2)
            hidden = op("Mul", op("Mul", gate, op("Sigmoid", gate)), value)
        else:
            hidden = op("Gelu", hidden)
        matrix, bias = self.parameters(f"{layer}.mlp.{second}")
        scale = self.weights[f"{layer}.layer_scale2.lambda1"]
        matrix, bias = matrix * scale[:, None], bias * scale
        if not self.int8:
            return self.linear(hidden, matrix, bias)
        # A few tokens are so large here that one scale for the image would round the rest away.
        # So each token is divided by its own peak. GELU never falls below -0.17.
        peaks = op("ReduceMax", op("Abs", hidden) if gated else hidden, [-1])
        peaks = op("Max", peaks, f32(0.17))
        product = self.linear(op("Div", hidden, peaks), matrix, np.zeros_like(bias))
        return op("Add", op("Mul", product, peaks), bias)

    def normed_linear(self, tokens: str, norm: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        """A layer norm and then a linear layer.

        For int8, channels with a wide range are shrunk and their weights grown to match
        (SmoothQuant, Xiao et al. 2023). The range is taken to be three standard deviations.
        """
        gain, shift = self.parameters(norm)
        if self.int8:
            ranges = 3 * np.abs(gain) + np.abs(shift) + 1e-6
            sizes = np.sqrt(np.square(matrix / _row_peaks(matrix)[:, None]).mean(0)) + 1e-6
            factors = ranges**_MIGRATION / sizes ** (1 - _MIGRATION)
            gain, shift, matrix = gain / factors, shift / factors, matrix * factors
        return self.linear(self.layer_norm(tokens, gain, shift), matrix, bias)

    def layer_norm(self, tokens: str, gain: np.ndarray, shift: np.ndarray) -> str:
        """Each token standardised, times `gain`, plus `shift`."""
        epsilon = self.config.layer_norm_eps
        return self.op("LayerNormalization", tokens, gain, shift, epsilon=epsilon)

    def linear(self, tokens: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        """Each token times `matrix`, plus `bias`."""
        if not self.int8:
            return self.op("Add", self.op("MatMul", tokens, matrix.T), bias)
        scales = _row_peaks(matrix) / _LARGEST_WEIGHT
        rounded = np.rint(matrix / scales[:, None]).astype(np.int8).T
        return self.op("DynamicQuantizeMatMul", tokens, rounded, scales, "", bias, domain=_FUSED)


def _row_peaks(matrix: np.ndarray) -> np.ndarray:
    """Each row's largest magnitude, kept above zero so that it can divide."""
    return np.maximum(np.abs(matrix).max(1), f32(1e-20))
