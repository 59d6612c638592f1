"""The native action's steps, as a runner would run them, in a job that has packages of its own."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest
import yaml

from tests.repo import PROJECT
from tests.verdicts.shop import PATH, case, suite
from tools.native_action import native_action

ACTION, NATIVE = (yaml.safe_load((PROJECT / path).read_text()) for path in ("action.yml", "native/action.yml"))
STEPS = {step.get("id"): step for step in NATIVE["runs"]["steps"]}
THEIR_CODE = """
    import importlib.util, pydantic

    def answer(vars):
        return f"ok from {pydantic.VERSION}"

    def is_theirs(answer, vars):
        return answer == "ok from the team" and pydantic.VERSION == "the team" and not importlib.util.find_spec("click")
"""


def run_step(name, job, project=PROJECT, **variables):
    given = {key.removeprefix("INPUT_").lower(): text for key, text in job.environ.items() if key.startswith("INPUT_")}
    environ = {key: text for key, text in (os.environ | job.environ).items() if not key.startswith("INPUT_")}
    environ |= {"GITHUB_ACTION_PATH": str(project / "native"), "RUNNER_TEMP": str(job.folder), **variables}
    if name == "promptci":
        environ["PROMPTCI_INPUTS"] = json.dumps(given)
    command = ["bash", "-e", "-c", STEPS[name]["run"]]
    done = subprocess.run(command, cwd=job.workspace, env=environ, capture_output=True, text=True)
    return job.result(done.returncode, done.stdout + done.stderr)


def locate(job, project=PROJECT):
    assert run_step("packages", job, project).code == 0
    return dict(line.split("=", 1) for line in (job.folder / "output").read_text().splitlines())


@pytest.fixture
def their_python(tmp_path, monkeypatch):
    """First on the PATH, with no pip, and with a pydantic that promptci could not run on."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "pydantic.py").write_text("VERSION = 'the team'")
    monkeypatch.setenv("PATH", f"{tmp_path}/venv/bin:{os.environ['PATH']}")


@pytest.fixture
def packages(tmp_path):
    """What `install` would leave, from this environment."""
    (folder := tmp_path / "packages").mkdir()
    for entry in (PROJECT / "promptci", *os.scandir(sysconfig.get_path("purelib"))):
        (folder / entry.name).symlink_to(entry)
    return str(folder)


@pytest.fixture
def application(repo):
    repo.write("app.py", THEIR_CODE)
    repo.write(
        PATH, {"function": "app.py:answer", "unmetered": True, "tests": [case("a", {"python": "app.py:is_theirs"})]}
    )
    repo.commit()


def test_the_native_action_is_current_and_has_the_same_inputs_and_outputs():
    assert (PROJECT / "native/action.yml").read_text() == native_action(), "run `make docs`"
    assert NATIVE["inputs"] == ACTION["inputs"]
    assert NATIVE["outputs"] == {
        name: output | {"value": f"${{{{ steps.promptci.outputs.{name} }}}}"}
        for name, output in ACTION["outputs"].items()
    }


def test_the_teams_code_has_the_jobs_packages_and_promptci_its_own(application, their_python, packages, runner):
    step = run_step("promptci", runner.job(runner.event("workflow_dispatch")), PROMPTCI_PACKAGES=packages)

    assert (step.code, step.outputs["passed"]) == (0, "1"), step.log


def test_the_token_reaches_no_program(repo, their_python, packages, runner):
    repo.write("app.py", "import os\ndef answer(vars): return str('PROMPTCI_INPUTS' in os.environ)")
    repo.write(PATH, {"function": "app.py:answer", "unmetered": True, "tests": [case("a", {"equals": "False"})]})
    repo.commit()

    step = run_step("promptci", runner.job(runner.event("workflow_dispatch")), PROMPTCI_PACKAGES=packages)

    assert (step.code, step.outputs["passed"]) == (0, "1"), step.log


def test_a_misspelt_input_is_refused(application, their_python, packages, runner):
    job = runner.job(runner.event("workflow_dispatch"), {"budget-token": "5"})

    step = run_step("promptci", job, PROMPTCI_PACKAGES=packages)

    assert (step.code, "there is no input `budget-token`" in step.log) == (2, True)


def test_the_caches_key_changes_with_the_lock_and_the_code_alone(application, their_python, runner, tmp_path):
    job, project = runner.job(runner.event("push")), tmp_path / "action"
    for name in ("native", "locks"):
        shutil.copytree(PROJECT / name, project / name)
    keys = []
    for path in ("promptci/a.py", "promptci/__pycache__/a.pyc", "README.md", "promptci/data/b.json", "locks/image.txt"):
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text("changed")
        keys.append(locate(job, project)["key"])

    assert [keys.index(key) for key in keys] == [0, 0, 0, 3, 4]


@pytest.mark.install
def test_it_installs_once_for_a_job_and_apart_from_the_jobs_packages(application, their_python, repo, runner, provider):
    repo.write("model.promptci.yaml", suite(case("b"), model="claude-haiku-5-5"))
    repo.commit()
    provider.answer = lambda call: "ok"
    job = runner.job(runner.event("workflow_dispatch"))
    before = locate(job)

    installed = run_step("install", job, PROMPTCI_PACKAGES=before["folder"])

    assert (installed.code, before["present"], locate(job)["present"]) == (0, "false", "true"), installed.log
    step = run_step("promptci", job, PROMPTCI_PACKAGES=before["folder"])
    assert (step.code, step.outputs["passed"]) == (0, "2"), step.log
