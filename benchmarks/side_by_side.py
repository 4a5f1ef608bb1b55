"""pictolex against its peers, each with the BLAS settings that suit it best."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

from benchmarks.derived import CALTECH10
from benchmarks.pages import DOCS, markdown
from benchmarks.processes import AVX2, BLAS_SETTINGS, NATIVE, Workspace, measure

Tables = Iterator[tuple[str, str]]


def kernels(data: Path, workspace: Workspace) -> Tables:
    """One thread each. BLAS reads its settings once, so each setting is a process of its own."""
    best: dict[str, dict[str, float]] = {}
    remarks = {}
    for module, settings in (
        ("kernels", BLAS_SETTINGS),
        ("detectors", BLAS_SETTINGS[:1]),
        ("language", BLAS_SETTINGS[:1]),
    ):
        for env in settings:
            printed = measure(
                "python", "-m", __name__, module, data, cwd=DOCS.parent, env=env
            ).printed
            for result in json.loads(printed.splitlines()[-1]):
                own, remarks[result["work"]] = best.setdefault(result["work"], {}), result["remark"]
                own |= {name: min(s, own.get(name, s)) for name, s in result["seconds"].items()}
    rows = []
    for work, seconds in best.items():
        ours = seconds.pop("pictolex")
        peers = ", ".join(f"{name} {1000 * own:,.0f}" for name, own in seconds.items())
        rows.append(
            [
                work,
                f"{1000 * ours:,.1f}",
                peers,
                f"**{min(seconds.values()) / ours:.1f}**",
                remarks[work],
            ]
        )
    yield (
        "kernels",
        markdown(["work", "pictolex, ms", "peers, ms", "ratio to the fastest", ""], rows),
    )


def regions(data: Path, workspace: Workspace) -> Tables:
    """Repeatability and correct matches on the Oxford sequences."""
    from benchmarks.detectors import pyhesaff_regions, sequence_quality
    from pictolex import hessian_affine

    rows = []
    for upright in True, False:
        for sequence in "graf", "boat":
            found = (
                sequence_quality(
                    partial(detect, upright=upright), data / "oxford_affine" / sequence
                )
                for detect in (hessian_affine, pyhesaff_regions)
            )
            for number, pair in enumerate(zip(*found, strict=True), start=2):
                cells = [
                    (f"{q.regions:,}", f"{100 * q.repeatability:.1f}", f"{q.correct_matches:,}")
                    for q in pair
                ]
                name = f"{sequence} 1 and {number}", "upright" if upright else "turned"
                rows.append([*name, *map(" / ".join, zip(*cells, strict=True))])
    yield (
        "regions",
        markdown(["images", "patches", "regions", "repeatability, %", "correct matches"], rows),
    )


def script(data: Path, workspace: Workspace) -> Tables:
    """Whole processes: `pouches` on Caltech10 from an empty cache, against one script."""
    images = data / "caltech101"

    def theirs(stack: str, repeats: int, env: dict[str, str]) -> tuple[float, float]:
        options = "--classes", *CALTECH10, "--stack", stack, "--repeats", repeats
        cost = measure(
            "python", "-m", "benchmarks.script", images, *options, cwd=DOCS.parent, env=env
        )
        return cost.seconds, json.loads(cost.printed.splitlines()[-1])["mean_class_accuracy"]

    def rows(
        processor: str, repeats: int, env: dict[str, str], scripts: dict[str, tuple[float, float]]
    ) -> Iterator[list[object]]:
        study = {
            "images": str(images),
            "classes": list(CALTECH10),
            "split": {"train": 30, "repeats": repeats},
            "methods": {"pouches": {"classifier": {"C": 1}}},  # As in the script.
        }
        workspace.run(study | {"split": {"train": 30, "test": 5}}, env=env)  # Compiles the kernels.
        ours = workspace.run(study, "snakemake", env=env)
        name, accuracy = f"`snakemake`, {ours.total_gb:.1f} GB in all", workspace.accuracy()
        yield [processor, repeats, name, f"{ours.seconds:.1f}", "", accuracy["pouches"]]
        for stack, (seconds, share) in scripts.items():
            figures = f"{seconds:.1f}", f"**{seconds / ours.seconds:.1f}**", f"{100 * share:.1f}"
            yield [processor, repeats, f"script, `{stack}`", *figures]

    trials = [(theirs("fastest", 1, env), env) for env in BLAS_SETTINGS]
    once, suits_faiss = min(trials, key=lambda trial: trial[0])
    table = [
        *rows("VNNI", 1, NATIVE, {"fastest": once, "usual": theirs("usual", 1, NATIVE)}),
        *rows("VNNI", 10, NATIVE, {"fastest": theirs("fastest", 10, suits_faiss)}),
        *rows("AVX2", 10, AVX2, {"fastest": theirs("fastest", 10, AVX2)}),
    ]
    yield "script", markdown(["code", "repeats", "", "seconds", "ratio", "accuracy, %"], table)


if __name__ == "__main__":
    comparisons = import_module(f"benchmarks.{sys.argv[1]}").compare(Path(sys.argv[2]))
    print(json.dumps([vars(comparison) for comparison in comparisons]))
