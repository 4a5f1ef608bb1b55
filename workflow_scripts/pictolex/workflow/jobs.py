"""A step: one job's work, named by a hash of all that its result depends on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from pictolex import snakefile
from pictolex.core.provenance import code_digest, digest

_ENDINGS = {"report": ".html", "dataset": "", "libraries": ".json"}


def output_of(rule: str, key: str) -> str:
    """Where a step's result lies in the results folder."""
    return f"cache/{rule}/{key}{_ENDINGS.get(rule, '.parquet')}"


def spec_of(key: str) -> str:
    """Where the job finds what to do."""
    return f"cache/specs/{key}.json"


@dataclass(frozen=True, eq=False)
class Step:
    """`task` is the job's function, as `module:name` under `pictolex.tasks`."""

    rule: str
    key: str
    task: str
    inputs: tuple["Step", ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    """Stored with the result."""
    details: dict[str, Any] = field(default_factory=dict)
    """What else the job needs. Paths are relative to the results folder."""
    images: int = 0
    decodes: bool = False
    """Whether the job works from pixels, which is slow and spreads well over threads."""
    modules: tuple[str, ...] = ()
    """The code that the job and those before it run."""
    code: str = ""
    """The digest of that code when the key was made."""

    @property
    def output(self) -> str:
        """The result's path in the results folder."""
        return output_of(self.rule, self.key)

    def spec(self) -> dict[str, Any]:
        """The step as its job and its rule read it."""
        return vars(self) | {"inputs": [step.output for step in self.inputs]}


class Steps:
    """Makes steps, and hands out the same one for the same work.

    `versions` are those of the jobs' libraries, if jobs run in an environment of their own.
    """

    def __init__(self, versions: Mapping[str, str] | None = None) -> None:
        self._code_digest = cache(partial(code_digest, versions=versions))
        self._made: dict[str, Step] = {}

    def add(
        self,
        rule: str,
        task: str,
        settings: dict[str, Any],
        inputs: Iterable[Step] = (),
        identity: Any = None,
        modules: Iterable[str] = (),
        **rest: Any,
    ) -> Step:
        """`identity` is whatever decides the result besides the code, settings and inputs.

        `modules` are those of the stages that the job runs.
        """
        inputs = tuple(dict.fromkeys(inputs))
        used = {f"pictolex.tasks.{task.partition(':')[0]}", *modules}
        modules = tuple(sorted(used.union(*(step.modules for step in inputs))))
        code = self._code_digest(modules)
        key = digest([rule, task, code, settings, identity, [step.key for step in inputs]])
        step = Step(rule, key, task, inputs, settings, modules=modules, code=code, **rest)
        return self._made.setdefault(key, step)


def libraries_step() -> Step:
    """The step that lists the versions in the conda environment, for the other steps' keys."""
    return Step("libraries", digest(conda_environment().read_text()), "libraries:libraries")


def dataset_step(steps: Steps, name: str) -> Step:
    """The step that makes a named set of images."""
    return steps.add("dataset", "dataset:dataset", {"name": name})


def conda_environment() -> Path:
    """The file that says what jobs compute with under `--sdm conda`."""
    return Path(snakefile()).parent / "envs/pictolex.yaml"


def with_ancestors(steps: Iterable[Step]) -> list[Step]:
    """The steps and all that they depend on, each once, with inputs first."""
    found: dict[Step, None] = {}

    def visit(step: Step) -> None:
        if step not in found:
            for earlier in step.inputs:
                visit(earlier)
            found[step] = None

    for step in steps:
        visit(step)
    return list(found)


def steps_ahead(ordered: list[Step]) -> dict[Step, int]:
    """For each of some steps, listed inputs first, the longest chain of those that wait for it."""
    ahead = dict.fromkeys(ordered, 0)
    for step in reversed(ordered):
        for earlier in step.inputs:
            ahead[earlier] = max(ahead[earlier], ahead[step] + 1)
    return ahead
