"""The steps that planning waits for."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pictolex import snakefile
from pictolex.core.files import PARTIAL, write_json
from pictolex.core.provenance import LIBRARIES, library_version
from pictolex.workflow.jobs import Step

if TYPE_CHECKING:
    from pictolex.workflow.context import Context


def conda_environment() -> Path:
    """The file that says what jobs compute with under `--sdm conda`."""
    return Path(snakefile()).parent / "envs/pictolex.yaml"


@dataclass(frozen=True)
class ListLibraries(Step):
    """The version of each library where the job runs, which under conda is not the planner's."""

    suffix = ".json"

    def run(self, context: "Context") -> None:
        write_json(context.output, {name: library_version(name) for name in LIBRARIES})


@dataclass(frozen=True)
class MakeDataset(Step):
    """Draw the demo or fetch Caltech-101. The folder appears whole or not at all."""

    name: str
    suffix = ""

    def run(self, context: "Context") -> None:
        context.output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(PARTIAL, ".", context.output.parent) as scratch:
            folder = Path(scratch, "images")
            if self.name == "demo":
                from pictolex.data.demo import draw_demo

                draw_demo(folder)
            elif self.name == "demo-keywords":
                from pictolex.data.demo_keywords import draw_keyword_demo

                draw_keyword_demo(folder)
            elif self.name == "demo-faults":
                from pictolex.data.demo_faults import draw_fault_demo

                draw_fault_demo(folder)
            else:
                from pictolex.data.download import fetch_caltech101

                fetch_caltech101(folder)
            context.check_code()
            shutil.rmtree(context.output, ignore_errors=True)
            folder.rename(context.output)
