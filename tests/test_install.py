"""The package away from its checkout."""

import os
import re
import shutil
import subprocess
import tempfile
import tomllib

import pytest
import yaml

from pictolex.core.user_cache import private_temporary_folder
from tests.networks import make_dinov2
from tests.support import HOME, QUICK, SMALL, call, copy_checkout, table, write_study


def files_under(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if "__pycache__" not in path.parts
    }


def test_a_wheel_and_a_git_url_install_the_whole_pipeline(project):
    source = copy_checkout(project / "source")
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "All"]:
        subprocess.run([*git, *command], check=True)
    call("python", "-m", "build", "--wheel", "--no-isolation", cwd=source)
    for target, origin in (
        ("wheel", next(source.glob("dist/*.whl"))),
        ("git", f"git+{source.as_uri()}"),
    ):
        options = ("--no-deps", "--no-index", "--no-build-isolation", "--target", target)
        call("python", "-m", "pip", "install", *options, origin, cwd=project)
    shutil.rmtree(source)
    installed = files_under(project / "wheel/pictolex")
    assert installed == files_under(project / "git/pictolex")

    subprocess.run(["chmod", "-R", "a-w", project / "wheel"], check=True)
    there = {"PYTHONPATH": str(project / "wheel")}
    shown = call(
        "python", "-c", "import pictolex; print(pictolex.snakefile())", cwd=project, env=there
    )
    assert shown.startswith(str(project / "wheel"))
    network = {"features": {"model": str(make_dinov2(project / "tiny"))}}
    study = write_study(project, methods={"quick": QUICK, "deep": network, "hybrid": network})
    call("pictolex", "run", "--config", study, "--profile", "local", cwd=project, env=there)
    accuracy = table(project, "scores").set_index("method").mean_class_accuracy
    assert len(accuracy) == 3 and accuracy[["quick", "hybrid"]].min() > 0.8
    assert files_under(project / "wheel/pictolex") == installed
    assert not list(project.glob("wheel/**/*.nbi"))
    subprocess.run(["chmod", "-R", "u+w", project / "wheel"], check=True)


def test_a_home_that_cannot_be_written_stops_neither_a_run_nor_its_model(project):
    (project / "file").touch()  # Not even root can make a folder in a file.
    (project / "tmp").mkdir()
    there = {"HOME": f"{project}/file/home", "XDG_CACHE_HOME": "", "TMPDIR": f"{project}/tmp"}
    study = write_study(project, methods={"bow": SMALL["bow"]})
    call("pictolex", "train", "--config", study, cwd=project, env=there)
    kernels = project / "results/cache/user/pictolex"
    assert list(kernels.glob("*/*"))

    # Outside a run, kernels are kept among the temporary files. Some are there, to save time.
    private = shutil.copytree(kernels, project / f"tmp/pictolex-cache-{os.getuid()}")
    private.chmod(0o700)
    for kernel in private.glob("*/quantise-*"):
        kernel.unlink()
    before = files_under(private)
    command = "pictolex", "predict", "results/models/bow", "photos/discs/0.png"
    assert call(*command, cwd=project, env=there).count("discs") == 2
    assert files_under(private) > before


def test_kernels_are_never_read_from_a_folder_that_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = private_temporary_folder()
    folder.chmod(0o777)
    with pytest.raises(PermissionError):
        private_temporary_folder()
    folder.chmod(0o700)
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    with pytest.raises(PermissionError):
        private_temporary_folder()


def test_the_conda_environment_has_pyprojects_versions():
    project = tomllib.loads((HOME / "pyproject.toml").read_text())["project"]
    only_for_scheduling_and_users = re.compile(r"snakemake|pandas|tqdm")
    expected = {f"python{project['requires-python']}"} | {
        requirement.replace("opencv-contrib-python-headless", "py-opencv")
        .replace("4.13.0.90", "4.13")
        .replace("-hub", "_hub")
        .replace("matplotlib", "matplotlib-base")
        for requirement in project["dependencies"]
        if not only_for_scheduling_and_users.match(requirement)
    }
    *conda, pip, by_pip = yaml.safe_load((HOME / "envs/pictolex.yaml").read_text())["dependencies"]
    assert pip == "pip" and {*conda, *by_pip["pip"]} == expected
