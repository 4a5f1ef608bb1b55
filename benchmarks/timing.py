"""Timing of rivals side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Comparison:
    """Seconds that pictolex and each peer took for the same work."""

    work: str
    seconds: dict[str, float]
    remark: str = ""


def race(work: str, rivals: dict[str, Callable[[], object]], rounds: int = 3) -> Comparison:
    """Each rival's best time on one thread. They take turns, so that noise hits all alike."""
    best = dict.fromkeys(rivals, float("inf"))
    with threadpool_limits(1):
        for _ in range(rounds):
            for name, run in rivals.items():
                start = time.perf_counter()
                run()
                best[name] = min(best[name], time.perf_counter() - start)
    return Comparison(work, best)
