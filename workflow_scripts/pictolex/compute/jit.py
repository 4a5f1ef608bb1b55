"""Numba compilation with a cache that cannot go stale."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import platformdirs

from pictolex.provenance import code_digest

# Sums may be reordered and fused so that they vectorise. Infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    # Numba's own cache misses edits to callees in other files, and fails in a read-only install.
    folder = platformdirs.user_cache_path("pictolex") / code_digest(function.__module__)
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = usual


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small function into the kernels that call it. Python cannot call it."""
    # Without reference counts (_nrt) it cannot allocate, and passing it an array costs nothing.
    options = dict[str, Any](_OPTIONS, forceinline=True, no_cpython_wrapper=True, _nrt=False)
    return numba.njit(**options)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous view. Numba compiles anew for each layout, and for writable arrays."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
