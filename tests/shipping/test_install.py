"""What ships, installed outside the checkout."""

import subprocess
import sys
import venv

import pytest

from tests.repo import PROJECT

pytestmark = pytest.mark.install


def wheel(folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=PROJECT, check=True)
    return str(next(folder.glob("*.whl")))


def git_url(folder):
    return f"git+{PROJECT.resolve().as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_runs_the_demo_and_init(repo, tmp_path, source):
    venv.create(tmp_path / "venv")
    python, promptci = tmp_path / "venv/bin/python", tmp_path / "venv/bin/promptci"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", source(tmp_path)]
    subprocess.run(install, check=True)

    def run(*arguments):
        return subprocess.run([promptci, *arguments], cwd=repo.root, capture_output=True, text=True)

    assert "1 case regressed, 1 fixed" in run("demo", "--html", "demo.html").stdout
    assert "refund_window" in repo.read("demo.html")
    assert [run(command).returncode for command in ("init", "check")] == [0, 0]
    assert "pip install '.[serve]'" in run("serve").stderr
