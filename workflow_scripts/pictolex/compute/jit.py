"""Numba compilation, with a cache that is safe to share between processes and machines."""

import contextlib
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

from pictolex.core.files import replacing
from pictolex.core.provenance import code_digest, digest, edited_files
from pictolex.core.user_cache import is_writable, private_temporary_folder

PROCESSOR: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
"""What Numba compiles for: the platform, the processor's name and its features."""
# Sums may be reordered and fused so that they vectorise. Infinities keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


@cache
def _cache_folder() -> Path:
    usual = platformdirs.user_cache_path("pictolex")
    return usual if is_writable(usual) else private_temporary_folder()


class _Cache(NullCache):
    """One file for each processor, version of the source, function and signature.

    Numba's own cache misses edits to callees in other files. It also numbers its files through a
    shared index, so two processes that compile at once can end up loading each other's code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._modules, self._name = [function.__module__], function.__qualname__

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        try:
            stored = self._file(sig).read_bytes()
        except OSError:
            return None
        target_context.refresh()
        return CompileResult._rebuild(target_context, *pickle.loads(stored))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals or edited_files(self._modules):
            return
        # Without a writable cache folder, kernels are compiled again in each process.
        with contextlib.suppress(OSError), replacing(self._file(sig)) as temporary:
            temporary.write_bytes(dumps(cres._reduce()))

    def _file(self, signature: Any) -> Path:
        processor = digest([PROCESSOR, sys.implementation.cache_tag])
        key = digest([self._modules, code_digest(self._modules), str(signature)])
        return _cache_folder() / processor / f"{self._name}-{key}"


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, so threads run it in parallel."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small function into the kernels that call it. Python cannot call it."""
    # Without reference counts (_nrt) it cannot allocate, and passing it an array costs nothing.
    options = dict[str, Any](_OPTIONS, forceinline=True, no_cpython_wrapper=True, _nrt=False)
    return numba.njit(**options)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous, read-only view, so that Numba compiles for one type of array only."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def check_array(array: np.ndarray, shape: tuple[int | None, ...], dtype: Any = None) -> None:
    """Kernels do not check their bounds, so their callers must. None stands for any length."""
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or (dtype and array.dtype != dtype):
        wanted = np.dtype(dtype or array.dtype)
        raise ValueError(f"{array.dtype} {array.shape} where {wanted} {shape} is needed")


def check_indices(indices: np.ndarray, length: int) -> None:
    """As `check_array`, for numbers that a kernel looks up among `length` rows."""
    if indices.dtype.kind != "i" or indices.min(initial=0) < 0 or indices.max(initial=-1) >= length:
        raise ValueError(f"indices that are not all among {length} rows")
