"""Run benchmarks and print their tables: python -m benchmarks DATA [--write] [NAME ...]."""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.pages import fill
from benchmarks.processes import Workspace

# Each is a function from the data folder and a workspace to the manual's tables, by name.
BENCHMARKS = {
    "kernels": "side_by_side",
    "regions": "side_by_side",
    "script": "side_by_side",
    "network": "network",
    "keywords": "keywords",
    "keywords_speed": "keywords",
    "acting": "acting",
    "inspection": "inspection",
    "inspection_speed": "inspection",
    "presets": "studies",
    "pipeline": "studies",
    "scale": "scale",
    "interfaces": "interfaces",
    "axes": "arrangement",
    "search": "arrangement",
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="holds caltech101, caltech5 and oxford_affine")
parser.add_argument("names", nargs="*", help=f"some of: {', '.join(BENCHMARKS)}")
parser.add_argument("--write", action="store_true", help="put the tables into docs/")
options = parser.parse_intermixed_args()
if not (options.data / "caltech101").is_dir():
    parser.error("set PICTOLEX_DATA to a folder with caltech101, caltech5 and oxford_affine")
for name in options.names or BENCHMARKS:
    benchmark = getattr(import_module(f"benchmarks.{BENCHMARKS[name]}"), name)
    with tempfile.TemporaryDirectory() as folder:
        for title, table in benchmark(options.data.resolve(), Workspace(Path(folder))):
            print(f"\n{title}\n\n{table}", flush=True)
            if options.write:
                fill(title, table)
