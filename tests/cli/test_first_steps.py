"""`demo`, `init` and `ask`."""

from pathlib import Path

import pytest
import yaml

from tests.fakes.provider import Reply, http_error
from tests.repo import PROJECT

SUITE, PROMPT, WORKFLOW = "evals/support.promptci.yaml", "evals/support.txt", ".github/workflows/promptci.yml"


@pytest.fixture
def started(repo, provider):
    provider.answer = lambda call: call.texts[0]
    assert repo.promptci("init").code == 0
    return repo


def test_the_demo_finds_its_regression_with_no_key(repo):
    result = repo.promptci("demo")

    assert result.code == 0
    assert "1 case regressed, 1 fixed" in result.stdout
    assert "**Caused by 1 of 2 edits** · `support.txt:2`" in result.stdout
    assert "recorded from a real model, SmolLM2" in result.stdout
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_from_an_empty_repo_to_a_regression(started):
    assert started.run("--require-pinned").statuses == {"refund_window": "passed", "shipping_cost": "passed"}
    started.commit()
    started.edit(PROMPT, "30 days", "a while")

    assert started.compare().changes == {"refund_window": "regressed", "shipping_cost": "still_passing"}


def test_init_writes_the_example_workflow(started):
    assert started.read(WORKFLOW) == Path(PROJECT, "examples/workflows/pull-request.yml").read_text()


def test_the_workflow_leaves_the_budget_to_promptci_yaml(started):
    (job,) = yaml.safe_load(started.read(WORKFLOW))["jobs"].values()

    assert not [name for step in job["steps"] for name in step.get("with", {}) if name.startswith("budget")]


def test_init_overwrites_nothing(started):
    for path in (SUITE, WORKFLOW):
        started.write(path, "mine")

    result = started.promptci("init", "--model", "gpt-6-luna")

    assert (started.read(SUITE), started.read(WORKFLOW), result.stdout.count("kept")) == ("mine", "mine", 3)
    assert "Nothing was changed" in result.stdout
    assert "OPENAI_API_KEY" not in result.stdout


def test_init_speaks_of_ollama_only_for_ollama(repo):
    repo.write("promptci.yaml", {"providers": {"bedrock": {"region": "eu-west-1"}}})

    result = repo.promptci("init", "--model", "bedrock/anthropic.claude-haiku-5-5")

    assert (result.code, "OLLAMA" in result.stdout, "reach bedrock" in result.stdout) == (0, False, True)


def test_init_fits_the_key_and_pins_the_model(repo):
    result = repo.promptci("init", "--model", "gpt-5.4", "--action", "team/promptci@v1.0.0")

    assert 'model: "gpt-5.4-2026-03-05"' in repo.read(SUITE)
    assert "secrets.OPENAI_API_KEY" in repo.read(WORKFLOW)
    assert "uses: team/promptci@v1.0.0" in repo.read(WORKFLOW)
    assert "export OPENAI_API_KEY" in result.stdout


@pytest.mark.parametrize("flags", [["--model", "nobody"], ["--action", "x\nrun: y"]])
def test_init_with_a_bad_flag_writes_nothing(repo, flags):
    assert (repo.promptci("init", *flags).code, repo.git("status", "--porcelain")) == (2, "")


def test_ask_sends_a_named_test_and_prints_its_cost(started, provider):
    result = started.promptci("ask", "shipping_cost")

    assert (result.code, [call.prompt for call in provider.calls]) == (0, ["How much is shipping?"])
    assert result.stdout.strip() == started.read(PROMPT).strip()
    assert f"{provider.billed_tokens} tokens ($0.0" in result.stderr
    assert "from the cache" in started.promptci("ask", "shipping_cost").stderr


@pytest.mark.parametrize("arguments", [["Say {{ this }}"], ["-"]])
def test_ask_sends_a_literal_prompt_as_typed_to_the_repos_model(started, provider, arguments):
    result = started.promptci("ask", *arguments, input="Say {{ this }}")

    assert (result.stdout, provider.calls[0].model) == ("Say {{ this }}\n", "claude-haiku-5-5")


def test_ask_prints_an_answer_as_inert_text(repo, provider):
    provider.answer = lambda call: Reply("\x1b[2J\n::error::x", tool_calls=[("look_up", {"id": 1})])

    result = repo.promptci("ask", "hi", "--model", "ollama/small")

    assert "\x1b" not in result.stdout
    assert "\n::error" not in result.stdout
    assert "look_up(" in result.stdout


def test_ask_does_not_pay_for_a_mistyped_name(started, provider):
    result = started.promptci("ask", "refund_windw")

    assert (result.code, "did you mean `refund_window`" in result.stderr, provider.calls) == (2, True, [])


def test_ask_with_no_answer_is_never_a_success(started, provider):
    provider.answer = lambda call: http_error(400, "bad request")

    assert started.promptci("ask", "hello there").code == 3
    assert started.promptci("ask", "hello there", "--budget-tokens", 5).code == 3
    assert started.promptci("ask", "hello there", env={"ANTHROPIC_API_KEY": None}).code == 2
