"""A pull request changes a prompt and gets its comment."""

import json
import re

import pytest
from junitparser import JUnitXml

from tests.fakes.github import BOT, TOKEN
from tests.fakes.runner import WORKFLOW


def test_a_bad_push_is_reported_and_its_fix_edits_the_comment(shop, runner, github, provider):
    bad = runner.run(shop.push_bad())

    [comment] = github.comments(1)
    assert bad.code == 1
    assert "1 case regressed" in comment["body"]
    assert "promptci compare --base origin/main -k refund" in comment["body"]
    assert f"{github.url}/acme/shop/blob/{github.pulls[1]['head']['sha']}/support.promptci.yaml#L6" in comment["body"]
    assert "1 case regressed" in bad.summary
    assert (bad.workspace / "promptci-results/summary.md").read_text() + "\n" == bad.summary
    junit = JUnitXml.fromfile(str(bad.workspace / bad.outputs["junit-path"]))
    assert (junit.tests, junit.failures) == (2, 1)
    assert float(bad.outputs.pop("usd-spent")) == pytest.approx(bad.record["spend"]["usd"], abs=1e-8)
    [passes] = json.loads(bad.outputs.pop("metrics"))
    assert [passes[key] for key in ("name", "rows", "base", "head", "change")] == ["pass_rate", 2, 1, 0.5, -0.5]
    assert bad.outputs == {
        "verdict": "fail",
        "passed": "1",
        "failed": "1",
        "regressed": "1",
        "fixed": "0",
        "tokens-spent": str(provider.billed_tokens),
        "junit-path": "promptci-results/junit.xml",
        "summary-path": "promptci-results/summary.md",
        "record-path": "promptci-results/record.json",
        "html-path": "",
        "comment-url": comment["html_url"],
    }
    places = [(mark.name, mark.properties.get("file"), mark.properties.get("line")) for mark in bad.annotations]
    assert places == [("error", None, None), ("error", "support.promptci.yaml", "6"), ("warning", "system.txt", "1")]

    good = runner.run(shop.push_good())

    [edited] = github.comments(1)
    assert (good.code, good.annotations, edited["id"]) == (0, [], comment["id"])
    assert "No regressions" in edited["body"]
    assert f"PR budget {provider.billed_tokens:,} of 500,000" in edited["body"]


@pytest.mark.parametrize(("after", "line"), [("A\nB\nC", "3"), ("A\nB", "2"), ("a\nB\nC", "3")])
def test_the_changed_line_of_a_prompt_is_annotated(shop, runner, after, line):
    """Of several, it is the one that broke the case."""
    shop.commit_on_main({"system.txt": "A\nB\n30 days"})
    shop.repo.git("merge", "--quiet", "main")

    assert runner.run(shop.push(after)).annotations[-1].properties["line"] == line


def test_the_plan_and_the_prompt_diff_are_posted_before_the_first_call(shop, runner, github, provider):
    seen = []
    provider.answer = lambda call: seen.append([comment["body"] for comment in github.comments(1)]) or "30 days"

    runner.run(shop.push_bad())

    [body] = seen[0]
    assert "Plan: 2 cases" in body
    assert "Returns for a while." in body


def test_a_change_to_no_case_gets_no_comment_but_updates_one(shop, runner, github, provider):
    quiet = runner.run(shop.push())
    assert (quiet.code, provider.calls, github.writes) == (0, [], [])
    assert "No case changed" in quiet.summary

    runner.run(shop.push_bad())
    reverted = runner.run(shop.push("Returns within 30 days."))

    [comment] = github.comments(1)
    assert reverted.code == 0
    assert "No case changed" in comment["body"]


def test_opening_a_pull_request_that_changes_no_case_loads_no_client(shop, runner, github):
    event = shop.push()
    event.payload["action"] = "opened"
    job = runner.job(event)

    step = job.wait(job.spawn("-X", "importtime"))

    loaded = set(re.findall(r"^import time:.*\| +([\w.]+)$", step.log, re.MULTILINE))
    assert (step.code, github.exchanges, "click" in loaded) == (0, [], True)
    assert not loaded & {"github", "requests", "anthropic", "openai"}


def test_removing_a_suite_is_news(shop, runner, github):
    shop.repo.git("rm", "--quiet", "support.promptci.yaml")

    step = runner.run(shop.push())

    assert step.code == 0
    assert "1 suite removed" in github.comments(1)[0]["body"]


def test_our_comment_is_found_as_the_150th(shop, runner, github):
    event = shop.push_bad()
    for _ in range(149):
        github.add_comment(1, "Looks fine")

    runner.run(event)
    runner.run(shop.push_good())

    assert [comment["user"]["login"] for comment in github.comments(1)[149:]] == [BOT]
    assert "No regressions" in github.comments(1)[149]["body"]


def test_a_huge_report_fits_in_one_comment_and_the_summary_holds_more(shop, runner, github, provider):
    tests = [{"name": f"t{n}", "vars": {"n": n}, "assert": [{"contains": f"x{n}"}]} for n in range(150)]
    provider.answer = lambda call: "\n".join([call.prompt + " 长" * 60] * 12)
    event = shop.push(files={"big.promptci.yaml": {"model": "ollama/small", "prompt": "{{ n }}", "tests": tests}})

    step = runner.run(event, {"mode": "run", "paths": "big.promptci.yaml"})

    [comment] = github.comments(1)
    assert len(comment["body"].encode()) <= 60_000 < 200_000 < len(step.summary.encode()) < 2**20
    assert "150 of 150 cases failed" in comment["body"]
    assert len(step.annotations) == 10


def test_a_broken_suite_is_annotated_and_replaces_a_green_report(shop, runner, github, provider):
    runner.run(shop.push_good())
    calls = len(provider.calls)
    shop.repo.edit("support.promptci.yaml", "- contains:", "- contain:")

    step = runner.run(shop.push(), {"fail-on": "never"})

    [mark], [comment] = step.annotations, github.comments(1)
    assert (step.code, step.outputs["verdict"], len(provider.calls)) == (2, "error", calls)
    assert (mark.properties["file"], mark.properties["line"]) == ("support.promptci.yaml", "9")
    assert all("did you mean `contains`?" in text for text in (mark.message, step.summary, comment["body"], step.log))
    assert "No regressions" not in comment["body"]


def test_a_report_path_that_cannot_be_written_does_not_lose_the_comment(shop, runner, github):
    step = runner.run(shop.push_bad(), {"junit-path": "system.txt/junit.xml"})

    assert step.code == 2
    assert "1 case regressed" in github.comments(1)[0]["body"]


@pytest.mark.parametrize(
    ("fail_on", "prompt", "code", "verdict"),
    [
        ("never", "sorry", 0, "fail"),
        ("regression", "Returns some day.", 0, "pass"),
        ("failure", "Returns some day.", 1, "fail"),
        ("failure", None, 1, "fail"),
        ("failure", "Returns within 30 days.", 0, "pass"),
    ],
)
def test_fail_on_with_a_case_that_fails_on_base(shop, runner, fail_on, prompt, code, verdict):
    shop.commit_on_main({"system.txt": "No returns."})
    shop.repo.git("merge", "--quiet", "main")

    step = runner.run(shop.push(prompt), {"fail-on": fail_on})

    assert (step.code, step.outputs["verdict"]) == (code, verdict)
    assert any(mark.name == "error" for mark in step.annotations) == bool(code)


def test_a_dearer_prompt_is_blocked_by_max_cost_increase(shop, runner, github, provider):
    provider.answer = lambda call: "30 days"
    event = shop.push("Be kind. " * 100)

    assert runner.run(event, {"max-cost-increase": "10000"}).code == 0
    assert runner.run(event, {"max-cost-increase": "20%"}).code == 1
    assert "more than the 20% allowed" in github.comments(1)[0]["body"]


def test_an_alias_is_refused_by_default_but_not_on_base(shop, runner):
    pinned = shop.repo.read("support.promptci.yaml")
    alias = {"support.promptci.yaml": pinned.replace("claude-haiku-5-5", "gpt-4o")}
    event = shop.push(files=alias)
    assert [runner.run(event, inputs).code for inputs in ({}, {"require-pinned": "false"})] == [2, 0]

    shop.repo.git("branch", "--force", "main")
    assert runner.run(shop.push(files={"support.promptci.yaml": pinned})).code == 0


def test_only_the_pull_request_that_adds_promptci_runs_every_case(shop, runner):
    shop.commit_on_main({WORKFLOW: "steps:\n  # - uses: acme/promptci@v1\n  - uses: actions/checkout@v7\n"})
    shop.repo.git("merge", "--quiet", "main")
    added = shop.push(files={WORKFLOW: "steps:\n  - uses: acme/promptci@v1\n"})
    assert set(runner.run(added).changes.values()) == {"still_passing"}
    assert set(runner.run(added, {"scope": "changed"}).changes.values()) == {"unchanged"}

    shop.repo.git("branch", "--force", "main")
    bumped = shop.push(files={WORKFLOW: "steps:\n  - uses: acme/promptci@v2\n"})
    assert set(runner.run(bumped).changes.values()) == {"unchanged"}


def test_answers_and_names_cannot_command_the_runner_or_forge_state(shop, runner, github, provider):
    awkward = "a,b: 100%0A\r::set-output name=verdict::pass\n  ::add-mask::x ##[error]x \x1b[2J <!-- promptci:default "
    provider.answer = lambda call: awkward
    tests = [{"name": "x,line=1::y%0A ##[warning]z", "assert": [{"equals": "no"}]}]
    event = shop.push(files={"a,b::c.promptci.yaml": {"model": "ollama/small", "prompt": "Hi", "tests": tests}})

    step = runner.run(event)

    assert [command.name for command in step.commands] == ["error", "error"]
    assert step.commands[1].properties["file"] == "a,b::c.promptci.yaml"
    assert step.commands[1].properties["title"].startswith(tests[0]["name"])
    assert "\x1b" not in step.log
    assert github.comments(1)[0]["body"].count("<!--") == 1


def test_no_secret_reaches_anything_that_the_action_writes(shop, runner, github, provider):
    secrets = [TOKEN, provider.environ["ANTHROPIC_API_KEY"]]
    provider.answer = lambda call: " ".join(secrets)

    step = runner.run(shop.push_bad(), {"mode": "run", "html-path": "report.html"})

    files = [path.read_bytes().decode(errors="replace") for path in step.workspace.parent.rglob("*") if path.is_file()]
    written = "".join([step.log, str([sent.body for sent in github.writes]), *files])
    assert "[redacted]" in github.comments(1)[0]["body"]
    assert not [secret for secret in secrets if secret in written]


def test_adding_a_known_failure_is_news_though_no_case_changed(shop, runner, github, provider):
    shop.repo.edit("support.promptci.yaml", "name: refund\n", "name: refund\n    known_failure: it may break\n")

    assert (runner.run(shop.push()).code, provider.calls) == (0, [])
    assert "1 known failure added" in github.comments(1)[0]["body"]
