"""The package away from its checkout."""

import functools
import hashlib
import http.server
import re
import shutil
import subprocess
import tarfile
import threading
import tomllib
import zipfile

import pytest
import yaml

from tests.support import HOME, call, copy_checkout, make_images, table, write_study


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
    call(
        "pictolex",
        "run",
        "--config",
        write_study(project),
        "--profile",
        "local",
        cwd=project,
        env=there,
    )
    assert table(project, "scores").mean_class_accuracy[0] > 0.8
    assert files_under(project / "wheel/pictolex") == installed
    assert not list(project.glob("wheel/**/*.nbi"))
    subprocess.run(["chmod", "-R", "u+w", project / "wheel"], check=True)


@pytest.fixture
def mirror(tmp_path):
    """The variables that name a loopback server, whose archive is laid out as Caltech's is."""
    served = tmp_path / "served"
    with tarfile.open(tmp_path / "inner.tar.gz", "w:gz") as inner:
        inner.add(make_images(tmp_path / "drawn"), "101_ObjectCategories")
    served.mkdir()
    with zipfile.ZipFile(served / "set.zip", "w") as outer:
        outer.writestr("__MACOSX/caltech-101/._101_ObjectCategories.tar.gz", "")
        outer.write(tmp_path / "inner.tar.gz", "caltech-101/101_ObjectCategories.tar.gz")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "PICTOLEX_CALTECH101_URL": f"http://127.0.0.1:{server.server_port}/set.zip",
            "PICTOLEX_CALTECH101_SHA256": hashlib.sha256(
                (served / "set.zip").read_bytes()
            ).hexdigest(),
            "PICTOLEX_DOWNLOADS": str(tmp_path / "downloads"),
            "NO_PROXY": "127.0.0.1",
        }
        server.shutdown()


def test_caltech101_is_downloaded_checked_and_unpacked(tmp_path, mirror):
    command = ("pictolex", "run", "--config", write_study(tmp_path, images="caltech101"))
    missing = mirror | {"PICTOLEX_CALTECH101_URL": mirror["PICTOLEX_CALTECH101_URL"] + "x"}
    assert "use a local copy" in call(*command, cwd=tmp_path, env=missing, fails=True)
    altered = mirror | {"PICTOLEX_CALTECH101_SHA256": "0" * 64}
    assert "checksum is wrong" in call(*command, cwd=tmp_path, env=altered, fails=True)
    assert "36 images in 3 classes" in call(*command, cwd=tmp_path, env=mirror)


def test_the_conda_environment_has_pyprojects_versions():
    project = tomllib.loads((HOME / "pyproject.toml").read_text())["project"]
    only_for_scheduling_and_users = re.compile(r"snakemake|pandas|tqdm")
    expected = {f"python{project['requires-python']}"} | {
        requirement.replace("opencv-contrib-python-headless", "py-opencv")
        for requirement in project["dependencies"]
        if not only_for_scheduling_and_users.match(requirement)
    }
    *conda, pip, by_pip = yaml.safe_load((HOME / "envs/pictolex.yaml").read_text())["dependencies"]
    assert pip == "pip" and {*conda, *by_pip["pip"]} == expected
