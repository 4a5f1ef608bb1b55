"""Jobs: steps with a rule, named by a hash of all that their result depends on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pictolex.core.provenance import code_digest, digest
from pictolex.models.stored import Output
from pictolex.workflow.specs import Encoder

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


class Step:
    """What a job does. Each kind is a frozen dataclass, whose fields are the job's whole input.

    Every `Output` in the fields is an input of the job. The fields and the code of their types make
    its key, except for fields with `compare=False`, which only say where things lie.
    """

    suffix = ".parquet"

    @property
    def is_part(self) -> bool:
        """Whether it does just one span of a split, beside jobs for the other spans."""
        return False

    @property
    def settings(self) -> dict[str, Any]:
        """What the result's file records of the step."""
        return {}

    @property
    def decodes(self) -> bool:
        """Whether it works from pixels, which is slow and spreads well over threads."""
        return False

    @property
    def blocks(self) -> int:
        """How many blocks of each image it passes over, which sets its time."""
        return 1

    @property
    def modules(self) -> tuple[str, ...]:
        """Any code that it imports by a computed name, which its key would otherwise miss."""
        return ()

    def run(self, context: "Context") -> None:
        """Write the result."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Job:
    """A planned step."""

    step: Step
    output: Output
    inputs: tuple["Job", ...]
    images: int
    """How many images it works on, which sets its memory and time."""
    is_shard: bool
    """Whether it is one of several that share a step's images out."""
    parts: int
    """The most jobs that are parts, on any way to this one and counting it."""
    modules: tuple[str, ...]
    """The code that it and the jobs before it run."""
    code: str
    """The digest of that code when the key was made."""

    @property
    def key(self) -> str:
        """The name of its result."""
        return Path(self.output.name).stem


def output_name(rule: str, key: str, suffix: str) -> str:
    """Where a job's result lies in the results folder."""
    return f"cache/{rule}/{key}{suffix}"


def spec_name(key: str) -> str:
    """Where a job finds what to do."""
    return f"cache/specs/{key}.json"


class Jobs:
    """Makes jobs of steps. Equal steps get the same job.

    `versions` are those of the jobs' libraries, if jobs run in an environment of their own.
    """

    def __init__(self, root: Path, versions: Mapping[str, str] | None = None) -> None:
        self.root, self._encoder = root, Encoder(with_locations=False)
        self._code_digest = cache(partial(code_digest, versions=versions))
        self._made: dict[Output, Job] = {}

    def __getitem__(self, output: Output) -> Job:
        return self._made[output]

    def add(
        self, rule: str, step: Step, images: int = 0, is_shard: bool = False, key: str = ""
    ) -> Output:
        """Where the step's result will lie. A `key` replaces the one that the step would get."""
        encoded, outputs, used = self._encoder(step)
        inputs = tuple(self._made[output] for output in outputs)
        modules = tuple(sorted(used.union(step.modules, *(job.modules for job in inputs))))
        code = self._code_digest(modules)
        output = Output(output_name(rule, key or digest([encoded, code]), step.suffix), self.root)
        parts = max((job.parts for job in inputs), default=0) + step.is_part
        job = Job(step, output, inputs, images, is_shard or step.is_part, parts, modules, code)
        self._made.setdefault(output, job)
        return output

    def with_ancestors(self, outputs: Iterable[Output]) -> tuple[Output, ...]:
        """The outputs and all that they depend on, each once, with inputs first."""
        found: dict[Output, None] = {}

        def visit(job: Job) -> None:
            if job.output not in found:
                for earlier in job.inputs:
                    visit(earlier)
                found[job.output] = None

        for output in outputs:
            visit(self._made[output])
        return tuple(found)


def jobs_ahead(ordered: list[Job]) -> dict[Job, int]:
    """For jobs that are listed inputs first, the longest line of jobs that wait for each."""
    ahead = dict.fromkeys(ordered, 0)
    for job in reversed(ordered):
        for earlier in job.inputs:
            ahead[earlier] = max(ahead[earlier], ahead[job] + 1)
    return ahead
