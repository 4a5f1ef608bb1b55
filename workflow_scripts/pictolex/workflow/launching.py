"""What the command line tells the Snakefile besides the study."""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

LAUNCH = "launched_as"
"""The key that holds it, beside a study's own."""


class Launch(NamedTuple):
    """How a run was started."""

    folder: str = "."
    """The user's working folder. Snakemake's is the results folder."""
    command: str = "pictolex train"
    """What trains on the same study."""
    method: str | None = None
    """The one method that is to be trained."""

    @classmethod
    def of(cls, config: Any, images: Any, out: Any, method: str | None = None) -> "Launch":
        """From the options that the user gave, of which any may be None."""
        options = {"--config": config, "--out": out}
        words = [str(word) for pair in options.items() if pair[1] for word in pair]
        command = shlex.join(["pictolex", "train", *([str(images)] if images else []), *words])
        return cls(str(Path.cwd()), command, method)
