"""The package's shape, and what importing it does."""

import re

from pictolex.core.provenance import PACKAGE
from tests.support import HOME, call

LAYERS = [
    *("cli", "workflow", "report", "models", "tasks", "classifiers", "encoding", "filters"),
    *("vocabulary", "features", "data", "parquet", "compute", "core"),
]


def test_no_import_runs_back_up():
    loose = {file.stem for file in PACKAGE.glob("*.py")}
    assert loose == {"__init__", "__main__", "parquet"}
    checked = 0
    for file in PACKAGE.rglob("[!_]*.py"):
        own = LAYERS.index(file.relative_to(PACKAGE).with_suffix("").parts[0])
        for layer in re.findall(
            r"(?m)^ *(?:from|import) pictolex(?:\.| import )(\w+)", file.read_text()
        ):
            if layer not in ("__version__", "snakefile"):
                assert LAYERS.index(layer) >= own, f"{file} imports {layer}"
                checked += 1
    assert checked > 100


def test_the_manual_lists_the_layers_in_order():
    listed = re.findall(r"(?m)^\| `(\w+)(?:/|\.py)` ", (HOME / "docs/architecture.md").read_text())
    assert listed == LAYERS


def test_planning_imports_nothing_heavy(tmp_path):
    code = "import sys, pictolex.workflow.plan; print(*sys.modules)"
    heavy = {"pandas", "PIL", "numba", "pyarrow", "cv2", "scipy", "sklearn", "onnxruntime"}
    assert not heavy & set(call("python", "-c", code, cwd=tmp_path).split())


def test_using_pictolex_changes_no_other_librarys_settings(tmp_path):
    code = """
import os, warnings
import cv2, numba, numpy as np, scipy.linalg, sklearn.base, threadpoolctl, yaml
from PIL import Image, ImageFile

def settings():
    threads = sorted(own["num_threads"] for own in threadpoolctl.threadpool_info())
    return [
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, cv2.getNumThreads(), np.geterr(),
        numba.config.CACHE_DIR, dict(os.environ), yaml.safe_load("[1, no]"), threads,
    ]

before = settings()
import pictolex
from pictolex.workflow import study_file
images = list(np.random.default_rng(0).integers(256, size=(4, 64, 64), dtype=np.uint8))
pictolex.ImageClassifier("bow", vocabulary={"size": 4}).fit(images, [0, 0, 1, 1]).predict(images)
assert settings() == before, (settings(), before)
print("unchanged")
"""
    assert "unchanged" in call("python", "-c", code, cwd=tmp_path)
