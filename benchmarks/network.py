"""The presets over a pretrained network, beside that network's usual use."""

from pathlib import Path

from benchmarks.pages import DOCS, markdown
from benchmarks.processes import Workspace, measure
from benchmarks.side_by_side import Tables

SETS = ("caltech101", "plankton", "solar")


def network(data: Path, workspace: Workspace) -> Tables:
    """Whole processes on fixed splits, from an empty cache but with the weights at hand."""
    rows = {name: [f"`{name}`"] for name in ("hybrid", "deep", "embedding")}
    script = ["the script"]
    for table in (data / "splits" / f"{name}.csv" for name in SETS):
        theirs = measure("python", "-m", "benchmarks.network_script", table, cwd=DOCS.parent)
        script += [f"{100 * float(theirs.printed.split()[-1]):.1f}", f"{theirs.seconds:.0f}"]
        study = {"images": str(table), "split": {"repeats": 1}}
        for name, row in rows.items():
            # `embedding` reads the tokens that `deep` has stored, and would cost much the same.
            ours = workspace.run(study | {"methods": [name]}, fresh=name != "embedding")
            ratio = theirs.seconds / ours.seconds
            cost = f"{ours.seconds:.0f} (**{ratio:.1f}**), {ours.total_gb:.1f} GB"
            row += [workspace.accuracy()[name], cost * (name != "embedding")]
            print(table.stem, name, *row[-2:], script[-2:], flush=True)
    header = ["", *(title for name in SETS for title in (f"{name}, %", "seconds (ratio)"))]
    yield "network", markdown(header, [*rows.values(), script])
