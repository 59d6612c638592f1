"""The built image, run as GitHub runs it. `make test-container` builds it and sets CONTAINER_RUN and IMAGE."""

import os
import shlex
import subprocess
import textwrap

import pytest
from junitparser import JUnitXml

from tests.verdicts.shop import PATH, case, scripted, suite

pytestmark = pytest.mark.container

RUNNER_USER = 1001


def in_container(folder, workdir, environ, *arguments, flags=()):
    variables = [f"--env={name}={value}" for name, value in environ.items()]
    command = [*shlex.split(os.environ["CONTAINER_RUN"]), f"--volume={folder}:{folder}", f"--workdir={workdir}"]
    command += [*variables, *flags, os.environ["IMAGE"], *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)


def give_away(folder):
    """A workspace belongs to the runner's user, never to root."""
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", f"{RUNNER_USER}:{RUNNER_USER}", folder], check=True)


def owners(folder):
    return {path.lstat().st_uid for path in (folder, *folder.rglob("*"))}


@pytest.fixture
def action(runner, provider):
    def run(event):
        job = runner.job(event)
        give_away(job.folder)
        done = in_container(job.folder, job.workspace, job.environ | provider.environ)
        assert len(owners(job.workspace)) == 1
        return job.result(done.returncode, done.stdout)

    return run


@pytest.fixture
def shop(repo, provider):
    provider.answer = scripted(head={"a": "no"})
    repo.write(PATH, suite(case("a"), case("b"), model="claude-haiku-5-5"))
    repo.commit()
    return repo


def test_a_bad_push_gets_one_comment_and_its_fix_edits_it(shop, runner, github, action):
    shop.git("switch", "--quiet", "--create", "topic")
    shop.edit(PATH, "system: base", "system: head")
    shop.commit()

    bad = action(runner.pull_request())

    [comment] = github.comments(1)
    assert (bad.code, "1 case regressed" in comment["body"]) == (1, True)
    junit = JUnitXml.fromfile(bad.workspace / bad.outputs["junit-path"])
    assert (junit.tests, junit.failures) == (2, 1)

    shop.edit(PATH, "system: head", "system: mended")
    shop.commit()

    good = action(runner.pull_request())

    [edited] = github.comments(1)
    assert (good.code, edited["id"], "No regressions" in edited["body"]) == (0, comment["id"], True)


def test_a_readme_change_makes_no_call_and_no_comment(shop, runner, github, provider, action):
    shop.git("switch", "--quiet", "--create", "topic")
    shop.write("README.md", "Hello")
    shop.commit()

    assert (action(runner.pull_request()).code, provider.calls, github.writes) == (0, [], [])


def test_a_schedule_records_a_baseline_and_then_reports_drift(shop, runner, github, provider, action):
    github.writable = {"contents", "issues"}
    first = action(runner.event("schedule"))
    provider.answer = scripted({"a": "no"})

    second = action(runner.event("schedule"))

    assert (first.code, "Recorded a baseline" in first.summary) == (0, True)
    assert (second.code, [issue["state"] for issue in github.issues.values()]) == (1, ["open"])


@pytest.mark.parametrize("as_root", [True, False])
def test_with_arguments_it_is_the_command_line(shop, provider, as_root):
    give_away(shop.root)
    flags = [] if as_root else [f"--user={shop.root.stat().st_uid}"]

    done = in_container(shop.root, shop.root, provider.environ, "run", PATH, "--junit=out/junit.xml", flags=flags)

    assert (done.returncode, JUnitXml.fromfile(shop.root / "out/junit.xml").tests) == (0, 2), done.stdout
    assert len(owners(shop.root)) == 1


def test_the_sandbox_and_scorers_work_in_the_image(repo, provider):
    provider.answer = lambda call: "def add(a, b):\n    return a + b"
    repo.write("score.py", "def is_short(answer, vars):\n    return len(answer) < 80\n")
    checks = [{"python_exec": "assert add(1, 2) == 3"}, {"python": "score.py:is_short"}]
    repo.write(PATH, suite(case("a", *checks)))

    done = in_container(repo.root, repo.root, provider.environ, "run")

    assert done.returncode == 0, done.stdout


def test_the_image_has_bytecode_and_no_compiler(tmp_path):
    script = "! command -v cc && ! command -v gcc && find /opt/promptci -name 'options.*.pyc' | grep promptci/app"

    assert in_container(tmp_path, tmp_path, {}, "-c", script, flags=["--entrypoint=sh"]).returncode == 0


def python_in(folder, script, environ=None):
    done = in_container(folder, folder, environ or {}, "-c", textwrap.dedent(script), flags=["--entrypoint=python"])
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_what_the_image_adds_stays_small(tmp_path):
    """The rest, which is git and the standard library's bytecode, takes under 35 of the 280 MB."""
    script = """
        from pathlib import Path
        assert not list(Path("/var/cache/apt").rglob("*.bin"))
        assert not Path("/usr/share/perl5/Error.pm").exists()
        print(sum(path.lstat().st_size for path in Path("/opt/promptci").rglob("*")))
    """

    assert int(python_in(tmp_path, script)) < 245e6


def test_every_stripped_library_loads(tmp_path):
    script = """
        import ctypes, os, pathlib
        print(len([ctypes.CDLL(path, os.RTLD_LAZY) for path in pathlib.Path("/opt/promptci/lib").rglob("*.so")]))
    """

    assert int(python_in(tmp_path, script)) > 10


def test_bedrock_signs_its_calls_and_every_way_to_sign_in_is_there(repo, provider):
    provider.answer = scripted()
    repo.write("promptci.yaml", {"providers": {"bedrock": {"base_url": provider.url, "region": "eu-west-1"}}})
    repo.write(PATH, suite(case("a"), model="bedrock/anthropic.claude-haiku-5-5"))
    environ = provider.environ | dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy-0123456789")
    environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": provider.url}
    script = """
        import boto3, google.auth.transport.requests
        for service in ("sts", "sso", "sso-oidc", "signin"):
            boto3.client(service, region_name="eu-west-1")
    """

    done = in_container(repo.root, repo.root, environ, "run")

    assert done.returncode == 0, done.stdout
    assert provider.calls[0].headers["Authorization"].startswith("AWS4-HMAC-SHA256")
    python_in(repo.root, script, environ)
