"""Threads. Work is cut into fixed pieces and combined in order, so no result depends on them."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# A worker thread sees the default of 1, so it never starts threads of its own.
_threads = ContextVar("threads", default=1)


def available_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def current_threads() -> int:
    """How many threads `in_parallel` may use here."""
    return _threads.get()


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Let `in_parallel` use `count` threads, or all cores.

    BLAS gets one thread, since its rounding varies with their number.
    """
    token = _threads.set(count or available_cores())
    try:
        with threadpool_limits(1):
            yield
    finally:
        _threads.reset(token)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. Only a few items are in flight at once, so a long stream needs little memory."""
    threads = _threads.get()
    if threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def map_in_batches(
    function: Callable[[Item], Result], items: Iterable[Item], size: int
) -> Iterator[Result]:
    """As `in_parallel`, for items so quick that handing each to a thread would cost as much."""
    done = in_parallel(lambda batch: list(map(function, batch)), batches(items, size))
    return chain.from_iterable(done)


def read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    """The items. With several threads, each is fetched while the one before it is in use."""
    stream = iter(items)
    if _threads.get() == 1:
        yield from stream
        return
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(stream, 1))
        while fetched := coming.result():
            coming = pool.submit(list, islice(stream, 1))
            yield fetched.pop()


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, and a shorter one at the end."""
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch


def spans(length: int, size: int) -> list[slice]:
    """Slices that cover `range(length)` in pieces of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
