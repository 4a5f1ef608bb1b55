"""Nothing wrong enters a cache, and nothing right is lost from one."""

import errno
import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from pictolex import parquet
from pictolex.core.errors import DamagedFile
from pictolex.workflow.results import is_whole
from pictolex.workflow.worker import explain_failure
from tests.support import cached, call, copy_checkout, run, table, write_study
from tests.test_crashes import start, wait_for


def test_an_edit_during_a_run_is_not_cached(project):
    run(project, out="clean")
    package = copy_checkout(project / "checkout") / "workflow_scripts"
    there = {"PYTHONPATH": str(package)}
    lazy = (
        package / "pictolex/encoding/algorithms/pyramid.py"
    )  # No job imports this before `encoding` runs.
    source = lazy.read_text()
    write_study(project)
    process = start(project, env=os.environ | there)
    wait_for(lambda: cached(project))
    os.killpg(process.pid, signal.SIGSTOP)
    lazy.write_text(source.replace("return pooled.reshape", "return 0 * pooled.reshape"))
    os.killpg(process.pid, signal.SIGCONT)
    assert process.wait()
    lazy.write_text(source)
    call("pictolex", "run", "--config", "study.yaml", cwd=project, env=there)
    pd.testing.assert_frame_equal(
        table(project, "predictions"), table(project, "predictions", "clean")
    )


def test_an_edit_is_noticed_after_it_is_undone(tmp_path):
    there = {"PYTHONPATH": str(copy_checkout(tmp_path) / "workflow_scripts")}
    code = """
import os
from pictolex.core.provenance import PACKAGE, edited_files
file = PACKAGE / "compute/simd.py"
before, times = edited_files(["pictolex.compute.products"]), file.stat()
file.write_text(file.read_text())
os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
after = edited_files(["pictolex.compute.products"])
print(before, after == [file], edited_files(["pictolex.core.files"]))
"""
    assert call("python", "-c", code, cwd=tmp_path, env=there).strip() == "[] True []"


def test_a_job_with_another_version_of_a_library_keeps_nothing(project):
    run(project)
    (output,) = project.glob("results/cache/words/*.parquet")
    output.unlink()
    (project / "other/numpy-1.0.dist-info").mkdir(parents=True)
    (project / "other/numpy-1.0.dist-info/METADATA").write_text("Name: numpy\nVersion: 1.0\n")
    job = (
        "python",
        "-P",
        Path(parquet.__file__).with_name("workflow") / "launch.py",
        output,
        "log",
        1,
    )
    shown = call(*job, cwd=project, env={"PYTHONPATH": "other"}, fails=True)
    assert "not those that the run began with" in shown and not output.exists()
    call(*job, cwd=project)
    assert output.exists()


def test_a_passing_error_deletes_no_good_file(tmp_path, monkeypatch):
    parquet.write_parts(file := tmp_path / "a.parquet", [{"a": np.arange(3)}], dict)
    assert "is kept" in explain_failure(DamagedFile(file))

    def failing(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(pq, "ParquetFile", failing)
    monkeypatch.setattr(Path, "open", failing)
    for read in parquet.read_table, is_whole:
        with pytest.raises(OSError, match="Input/output"):
            read(file)
    assert "is kept" in explain_failure(DamagedFile(file))
    assert file.exists()


def test_each_processor_and_signature_has_its_own_compiled_file(tmp_path):
    code = """
import json, numpy as np
from pictolex.vocabulary.algorithms.kmeans import sum_by_label
for kind in np.uint8, np.float32:
    assert sum_by_label(np.ones((2, 1), kind), np.zeros(2, int), np.zeros((1, 1))) == 2
print(json.dumps(sum(sum_by_label.stats.cache_hits.values())))
"""
    home = {"XDG_CACHE_HOME": str(tmp_path)}
    plain = home | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    hits = [call("python", "-c", code, cwd=tmp_path, env=env) for env in (home, plain, home)]
    assert list(map(json.loads, hits)) == [0, 0, 2]
    assert [len(list(own.iterdir())) for own in tmp_path.glob("pictolex/*")] == [2, 2]
