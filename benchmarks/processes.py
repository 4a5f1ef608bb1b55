"""Timing whole commands, with the memory of all their processes."""

import contextlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil
import yaml

from pictolex import snakefile

# NumPy is quickest when OpenBLAS knows the processor, and faiss's older copy when it is told one.
NATIVE = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
BLAS_SETTINGS = [NATIVE]
if platform.machine() == "x86_64":
    BLAS_SETTINGS.append(NATIVE | {"OPENBLAS_CORETYPE": "Haswell", "OPENBLAS_L2_SIZE": "512"})
# Holds Numba, NumPy, BLAS, OpenCV and faiss to what a processor without AVX-512 or VNNI has.
AVX2 = NATIVE | {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENBLAS_L2_SIZE": "512",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "OPENCV_IPP": "avx2",
    "FAISS_OPT_LEVEL": "avx2",
    "FAISS_SIMD_LEVEL": "AVX2",
}


class Cost(NamedTuple):
    """Wall time, and the peak resident memory of the largest process and of all together."""

    seconds: float
    largest_gb: float
    total_gb: float
    printed: str


def measure(*command: object, cwd: Path | None = None, env: dict[str, str] = NATIVE) -> Cost:
    """Run a program of this environment to its end."""
    words = [str(Path(sys.executable).with_name(str(command[0]))), *map(str, command[1:])]
    largest, total, ended = 0, 0, threading.Event()

    def watch() -> None:
        nonlocal largest, total
        while not ended.wait(0.25):
            sizes = [0]
            with contextlib.suppress(psutil.Error):
                family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
                for member in family:
                    with contextlib.suppress(psutil.Error):  # A job may just have ended.
                        sizes.append(member.memory_info().rss)
            largest, total = max(largest, *sizes), max(total, sum(sizes))

    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=cwd, env=env, stdout=output, stderr=subprocess.STDOUT)
        threading.Thread(target=watch).start()
        code = process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        output.seek(0)
        printed = output.read()
    if code:
        raise RuntimeError(f"{' '.join(words)} failed:\n{printed}")
    return Cost(seconds, largest / 1e9, total / 1e9, printed)


class Workspace:
    """A folder in which studies run on two cores."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.out = folder, folder / "results"

    def run(
        self,
        study: dict[str, Any],
        how: str = "run",
        *more: str,
        fresh: bool = True,
        cores: int = 2,
        env: dict[str, str] = NATIVE,
    ) -> Cost:
        """`how` is `run`, `train` or `snakemake`. With `fresh`, the cache starts empty."""
        if fresh:
            shutil.rmtree(self.out, ignore_errors=True)
        (self.folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        command = ("snakemake", "--snakefile", snakefile(), "--configfile")
        command = command if how == "snakemake" else ("pictolex", how, "--config")
        return measure(*command, "study.yaml", "--cores", cores, *more, cwd=self.folder, env=env)

    def accuracy(self, *by: str) -> dict[Any, str]:
        """Mean per-class accuracy in percent, for each method or for each value of some columns."""
        scores = pd.read_parquet(self.out / "scores.parquet")
        groups = scores.groupby(list(by) or "method", sort=False).mean_class_accuracy
        return {key: with_spread(own) for key, own in groups}

    def disk_gb(self) -> float:
        """The size of the results folder."""
        return sum(file.lstat().st_size for file in self.out.rglob("*")) / 1e9

    def seconds_by_rule(self) -> dict[str, float]:
        """The time spent in each rule's jobs."""
        from pictolex.parquet import read_notes

        rules = {
            folder.name: list(folder.glob("*.parquet")) for folder in self.out.glob("cache/*/")
        }
        return {
            rule: sum(read_notes(f)["seconds"] for f in files)
            for rule, files in rules.items()
            if files
        }


def with_spread(shares: pd.Series) -> str:
    """Shares as a percentage, with their standard deviation if there are several."""
    spread = f" ± {100 * shares.std():.1f}" if len(shares) > 1 else ""
    return f"{100 * shares.mean():.1f}{spread}"
