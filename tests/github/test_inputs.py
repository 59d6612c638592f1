"""Inputs as people type them, and action.yml, the code and the docs agreeing on them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from promptci.action.inputs import INPUT_NAMES, Inputs, read_inputs
from promptci.support.problems import UsageError
from tests.repo import PROJECT, Repo

ACTION = yaml.load((PROJECT / "action.yml").read_text(), yaml.CBaseLoader)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


def read(given):
    return read_inputs({f"INPUT_{name.upper()}": text for name, text in given.items()})


def test_action_yml_declares_the_codes_inputs_and_defaults():
    defaults = {name: settings.get("default", "") for name, settings in ACTION["inputs"].items()}

    assert list(defaults) == INPUT_NAMES
    assert read(defaults | {"github-token": ""}) == Inputs()


def test_the_docs_list_every_input_and_output_as_action_yml_does():
    rows = re.findall(r"^\| `.*", (PROJECT / "docs/action.md").read_text(), re.MULTILINE)
    shown = {name: f"`{it['default']}` " if "default" in it else "" for name, it in ACTION["inputs"].items()}
    inputs = [f"| `{name}` | {shown[name]}| {it['description']} |" for name, it in ACTION["inputs"].items()]
    outputs = [f"| `{name}` | {it['description']} |" for name, it in ACTION["outputs"].items()]

    assert [row for row in inputs + outputs if row not in rows] == []


@pytest.mark.parametrize("path", sorted((PROJECT / "examples/workflows").glob("*.yml")), ids=lambda path: path.name)
def test_example_workflows_limit_the_token_and_overlap_and_save_the_cache_on_failure(path):
    workflow = yaml.load(path.read_text(), yaml.CBaseLoader)
    for job in workflow.get("jobs", {}).values():
        assert {"permissions", "concurrency"} <= {*workflow, *job}
        uses = {step.get("uses", "").partition("@")[0]: step for step in job["steps"]}
        if "secrets." in str(job):
            assert "actions/cache/restore" in uses
            assert "always()" in uses["actions/cache/save"]["if"]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("budget-tokens", "500,000", 500_000),
        ("budget-tokens", " 1_000_000\n", 1_000_000),
        ("budget-tokens", "0", 0),
        ("budget-tokens", "", None),
        ("budget-usd", "$2.50", 2.5),
        ("budget-usd", "1E-05", 0.00001),
        ("max-cost-increase", "10 %", 10),
        ("comment", "False", False),
        ("accept-drift", "TRUE", True),
        ("mode", "Compare", "compare"),
    ],
)
def test_values_as_typed(name, text, value):
    assert getattr(read({name: text}), name.replace("-", "_")) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("budget-tokens", text) for text in ("-1", "1.5", "500k", "1,5", "9" * 5000)),
        *(("budget-usd", text) for text in ("nan", "inf", "-1", "1,5", "1e999")),
        *(("shard", text) for text in ("plan", "plan/0", "5/4", "all")),
        *((name, "1") for name in ("budget-token", "path", "failon")),
        ("comment", "yes"),
        ("mode", "comapre"),
        ("concurrency", "0"),
        ("comment-key", "a\nb"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_or_misspelt_input_is_refused_with_a_hint(name, text):
    with pytest.raises(UsageError) as caught:
        read({name: text, "file": "a variable of the workflow's own"})

    [problem] = caught.value.problems
    assert (f"`{name}`" in problem.message, bool(problem.hint)) == (True, True)


def test_a_run_step_sets_inputs_with_underscores_and_its_own_token():
    inputs = read_inputs({"INPUT_FAIL_ON": "never", "INPUT_FAIL-ON": "regression", "GITHUB_TOKEN": "token"})

    assert inputs == Inputs(fail_on="never", github_token="token")


@pytest.mark.parametrize("paths", ["a\nb\n", "a b", "a, b", "  a\r\n\r\n  b", "[ab]"])
def test_paths_in_any_usual_form(tmp_path, paths):
    for name in "ab":
        (tmp_path / name).mkdir()

    assert read({"paths": paths}).options(tmp_path).paths == (Path("a"), Path("b"))


@pytest.mark.parametrize(
    "inputs",
    [
        {"paths": "evals/*.yaml"},
        {"working-directory": "absent"},
        {"scope": "some"},
        {"mode": "run", "candidate": "gpt-6-luna"},
        {"mode": "comment"},
        {"mode": "check", "shard": "plan/2"},
        {"shard": "1/2", "lease": "x"},
    ],
    ids=str,
)
def test_bad_input_fails_the_step_even_under_fail_on_never(shop, runner, provider, inputs):
    step = runner.run(shop.push_bad(), inputs | {"fail-on": "never"})

    assert (step.code, step.outputs, len(step.annotations), provider.calls) == (2, {"verdict": "error"}, 1, [])


def test_outside_a_workflow_the_action_points_to_the_commands(repo):
    result = repo.promptci("github")

    assert (result.code, "--help" in result.stderr) == (2, True)


@as_root
def test_the_action_reads_another_users_checkout_and_mirror_and_leaves_them_its_files(shop, runner, github):
    job = runner.job(shop.push())
    Repo(job.workspace).git("remote", "add", "origin", shop.repo.root)
    subprocess.run(["chown", "-R", "1234:1234", job.workspace, shop.repo.root], check=True)

    step = job.wait(job.spawn())

    assert (step.code, step.record["mode"], github.fetches) == (0, "compare", [])
    assert {(path.stat().st_uid, path.stat().st_gid) for path in job.workspace.rglob("*")} == {(1234, 1234)}


@as_root
def test_with_arguments_it_is_the_command_line_and_its_files_are_the_workspace_owners(shop):
    root = shop.repo.root
    subprocess.run(["chown", "-R", "1234:1234", root], check=True)

    command = [sys.executable, "-I", PROJECT / "entrypoint.py", "check", "--junit", "out/deep/junit.xml"]
    subprocess.run(command, cwd=root, check=True)

    assert (root / "out/deep/junit.xml").exists()
    assert {(path.stat().st_uid, path.stat().st_gid) for path in root.rglob("*")} == {(1234, 1234)}
