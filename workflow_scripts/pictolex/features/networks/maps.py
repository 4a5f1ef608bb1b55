"""From a network's outputs to grids of tokens, and their compact form."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pictolex.core.errors import InputError

_MOST_LEADING_TOKENS = 8


class Tokens(NamedTuple):
    """What one pass gives."""

    grid: np.ndarray
    """(rows, columns, blocks, channels)."""
    embedding: np.ndarray
    """One vector for the whole image."""


def exported_tokens(outputs: Mapping[str, np.ndarray], aspect: float, name: str) -> Tokens:
    """The last feature map among a network's outputs. `aspect` is the input's height / width.

    A map is (1, channels, rows, columns), (1, rows, columns, channels) or (1, tokens, channels).
    The embedding is the class token if there is one, and otherwise the map's mean.
    """
    for output in reversed(list(outputs.values())):
        values = np.asarray(output[0], np.float32) if np.ndim(output) > 2 else np.empty(0)
        if values.ndim == 3:
            errors = [
                abs(math.log(a / b / aspect)) for a, b in (values.shape[1:], values.shape[:2])
            ]
            grid = values.transpose(1, 2, 0) if errors[0] <= errors[1] else values
            if grid.shape[0] * grid.shape[1] > 1:
                return Tokens(grid[:, :, None], grid.mean((0, 1)))
        elif values.ndim == 2:
            rows = max(1, math.isqrt(int(len(values) * aspect)))
            leading = len(values) - rows * round(rows / aspect)
            if 0 <= leading <= _MOST_LEADING_TOKENS and rows > 1:
                patches = values[leading:].reshape(rows, -1, 1, values.shape[1])
                return Tokens(patches, values[0] if leading else values.mean(0))
    found = ", ".join(f"{own}: {np.shape(output)}" for own, output in outputs.items())
    raise InputError(
        f"{name} gives no feature map, only {found}. Export it without its pooling and its "
        "classifier, so that it gives an output such as (1, channels, rows, columns)."
    )


def to_int8(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, blocks, channels) tokens as int8, and the (n, blocks) scales that turn them back."""
    scales = np.maximum(np.abs(tokens).max(2), np.float32(1e-20)) / np.float32(127)
    return np.rint(tokens / scales[..., None]).astype(np.int8), scales
