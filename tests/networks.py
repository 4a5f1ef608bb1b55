"""Tiny networks with random weights, so that most tests need no download."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

CHANNELS, DEPTH = 32, 4


def make_dinov2(folder, seed=0):
    """A DINOv2 of four narrow blocks, laid out as on the hub."""
    rng, size = np.random.default_rng(seed), CHANNELS
    shapes = {"embeddings.patch_embeddings.projection": (size, 3, 14, 14), "layernorm": (size,)}
    weights = {
        "embeddings.cls_token": rng.normal(0, 1, (1, 1, size)),
        "embeddings.mask_token": np.zeros((1, size)),
        "embeddings.position_embeddings": rng.normal(0, 0.05, (1, 17, size)),
    }
    for layer in (f"encoder.layer.{n}" for n in range(DEPTH)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            shapes[f"{layer}.attention.{part}"] = size, size
        shapes |= {f"{layer}.norm1": (size,), f"{layer}.norm2": (size,)}
        shapes |= {f"{layer}.mlp.fc1": (4 * size, size), f"{layer}.mlp.fc2": (size, 4 * size)}
        weights |= {f"{layer}.layer_scale{n}.lambda1": np.full(size, 0.3) for n in (1, 2)}
    for name, shape in shapes.items():
        drawn = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{name}.weight"] = 1 + drawn / 10 if len(shape) == 1 else drawn
        weights[f"{name}.bias"] = rng.normal(0, 0.02, shape[0])
    folder.mkdir(parents=True, exist_ok=True)
    save_file(
        {name: np.float32(own) for name, own in weights.items()}, folder / "model.safetensors"
    )
    sizes = {"hidden_size": size, "num_hidden_layers": DEPTH, "num_attention_heads": 2}
    config = {"model_type": "dinov2", "patch_size": 14, "image_size": 56} | sizes
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def make_onnx(file, output="channels first", size="height"):
    """One layer of 8 x 8 edge detectors. Returns their (16, 3, 8, 8) weights."""
    y, x = np.mgrid[:8, :8] - 3.5
    angles = np.arange(16)[:, None, None] * np.pi / 8
    weights = np.float32(np.repeat((x * np.cos(angles) + y * np.sin(angles))[:, None] / 99, 3, 1))
    constants = {"weights": weights, "flat": np.array([1, 16, -1])}
    nodes = [
        helper.make_node("Conv", ["image", "weights"], ["edges"], strides=[8, 8]),
        helper.make_node("Relu", ["edges"], ["channels first"]),
        helper.make_node("Transpose", ["channels first"], ["channels last"], perm=[0, 2, 3, 1]),
        helper.make_node("Reshape", ["channels first", "flat"], ["rows"]),
        helper.make_node("Transpose", ["rows"], ["tokens"], perm=[0, 2, 1]),
        helper.make_node("GlobalAveragePool", ["channels first"], ["pooled"]),
    ]
    graph = helper.make_graph(
        nodes,
        "edges",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, size, size])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    file.write_bytes(model.SerializeToString())
    return weights
