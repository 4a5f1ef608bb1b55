"""`clean`: the cache's size by stage, less what the given studies no longer need."""

import argparse
import shutil
from collections import Counter
from pathlib import Path

from tabulate import tabulate

from pictolex.core.errors import InputError
from pictolex.core.files import PARTIAL, read_json
from pictolex.data.walk import RESULTS_MARKER
from pictolex.workflow import lock, results
from pictolex.workflow.inventory import NAMED_SETS, take_inventory
from pictolex.workflow.jobs import Jobs
from pictolex.workflow.plan import Plan, add_dataset, add_libraries
from pictolex.workflow.steps.audit import TABLE as SUSPECTS
from pictolex.workflow.study import Study, parse_study
from pictolex.workflow.study_file import given_study
from pictolex.workflow.targets import publication

_KEYED = "[0-9a-f]" * 20


def main(options: argparse.Namespace) -> None:
    """Without a study, only show the sizes."""
    files = [*options.studies, *options.config]
    studies = [parse_study(given_study([file], {"out": options.out})) for file in files]
    folders = {Path(s.out).expanduser().resolve() for s in studies}
    for out in sorted(folders) or [Path(options.out or "results")]:
        if not (out / RESULTS_MARKER).exists():
            raise InputError(f"{out} is not a results folder. Name one with --out.")
        own = [study for study in studies if Path(study.out).expanduser().resolve() == out]
        _clean(out, own, frees=bool(own) and not options.dry_run)


def _clean(out: Path, studies: list[Study], frees: bool) -> None:
    if frees:
        lock.claim(out)
    needed = {key for study in studies for key in _needed(study, out)}
    sizes, unneeded = Counter[str](), Counter[str]()
    cache = out / "cache"
    ours = (
        f"*/{_KEYED}*",
        f"logs/**/{_KEYED}.log",
        "specs/*.json",
        "specs/*.sqlite",
        f"*/.*{PARTIAL}",
        f".*{PARTIAL}",
    )
    for path in {path for pattern in ours for path in cache.glob(pattern)}:
        stage = (
            path.parent.name if path.suffix in (".parquet", ".html", "") else "logs and leftovers"
        )
        size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
        sizes[stage] += size
        if studies and path.stem not in needed:
            unneeded[stage] += size
            if frees:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    if frees:
        results.remove_links(out, [link for link in results.our_links(out) if not link.exists()])
    rows = [(stage, size, unneeded[stage]) for stage, size in sizes.most_common()]
    rows.append(("total", sizes.total(), unneeded.total()))
    table = [(stage, size / 1e6, spare / 1e6)[: 3 if studies else 2] for stage, size, spare in rows]
    print(
        cache,
        tabulate(table, ["stage", "MB", "freed" if frees else "not needed"], floatfmt=",.1f"),
        sep="\n",
    )
    if not studies:
        print("To free space, name the studies to keep: pictolex clean study.yaml ...")


def _needed(study: Study, out: Path) -> set[str]:
    """The keys of a study's results and models, with and without conda."""
    listed = add_libraries(Jobs(out)).path
    keys = {listed.stem}
    for jobs in [Jobs(out), Jobs(out, read_json(listed))] if listed.exists() else [Jobs(out)]:
        source = Path(study.images).expanduser()
        if study.images in NAMED_SETS:
            keys.add((source := add_dataset(jobs, study.images).path).name)
            if not source.is_dir():
                continue
        plan = Plan(study, take_inventory(study, source, out, remember=False), jobs)
        rules = ["publish", "publish_models", *["publish_audit"] * (out / SUSPECTS).exists()]
        rules += ["publish_labels"] * bool(study.predict)
        ends = [jobs.add("published", publication(plan, rule)) for rule in rules]
        ends += filter(None, [plan.used])
        keys |= {jobs[output].key for output in jobs.with_ancestors(ends)}
        keys.add(Path(plan.inventory.listing.name).stem)
    return keys
