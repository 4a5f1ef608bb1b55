"""Running an ONNX network on one image at a time, with ONNX Runtime.

Each call computes on its caller's thread alone, and several threads may call at once. Images are
never batched, because int8 networks take their scales from the whole input. So a result depends
on neither the number of threads nor the other images.
"""

import os

import numpy as np

from pictolex.core.errors import InputError

# ONNX Runtime uploads usage events unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
"""ImageNet's pixel statistics, by which most networks expect their input to be standardised."""
_TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(float16)": np.float16}
_FATAL_ONLY = 4
_SIDE_FILES_FOLDER = "session.model_external_initializers_file_folder_path"


class Session:
    """The bytes of an ONNX file whose one input is an RGB image, and a name for messages.

    The input may have its channels first or last, with or without a batch axis. It gets the pixels
    as they are if it is uint8, and standardised by `MEAN` and `DEVIATION` if it is float.
    """

    def __init__(self, graph: bytes, name: str) -> None:
        self._name, self._session = name, _open_session(graph, name)
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type in _TYPES else []
        if len(shape) not in (3, 4) or 3 not in (shape[-3], shape[-1]):
            found = ", ".join(f"{own.name}: {own.type} {own.shape}" for own in inputs)
            raise InputError(
                f"{name} takes {found or 'nothing'}. Export it with one uint8 or float input: "
                "an RGB image, such as (1, 3, height, width)."
            )
        self._input, self._type = inputs[0].name, _TYPES[inputs[0].type]
        self._batched, self._channels_first = len(shape) == 4, shape[-3] == 3
        sides = shape[-2:] if self._channels_first else shape[-3:-1]
        self.size = tuple(side if isinstance(side, int) else None for side in sides)
        """The height and width that the network insists on. None where it takes any."""
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]

    def __call__(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """The network's outputs by name, for a (height, width, 3) uint8 image."""
        pixels = image if self._type is np.uint8 else (image / np.float32(255) - MEAN) / DEVIATION
        pixels = pixels.transpose(2, 0, 1) if self._channels_first else pixels
        pixels = np.ascontiguousarray(pixels[None] if self._batched else pixels, self._type)
        try:
            results = self._session.run(self.outputs, {self._input: pixels})
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise InputError(
                f"{self._name} failed on an image {image.shape[1]} pixels wide and "
                f"{image.shape[0]} high. Choose a size that it takes, and export it for "
                f"batches of one image. ONNX Runtime said: {error}"
            ) from error
        return dict(zip(self.outputs, results, strict=True))


def _open_session(graph: bytes, name: str) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # In case the user's program loaded the library first.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY  # Errors are raised, so logging would repeat them.
    # Weights in side files would be found in the working folder, yet be missing from a saved model.
    options.add_session_config_entry(_SIDE_FILES_FOLDER, os.devnull)
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(
            f"Cannot load {name}. Export it as a single ONNX file with its weights inside. "
            f"ONNX Runtime said: {error}"
        ) from error
