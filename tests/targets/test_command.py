import itertools
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.fakes.github import TOKEN
from tests.fakes.provider import Reply
from tests.repo import PROJECT
from tests.targets.apps import assert_regressed, program, sample, write_app, write_suite


def test_the_example_catches_an_edit_to_its_helper_and_the_comment_shows_the_request(repo, provider, tmp_path):
    shutil.copytree(PROJECT / "examples/helpdesk", repo.root, dirs_exist_ok=True)
    assert not any("promptci" in path.read_text() for path in repo.root.glob("*.py"))
    repo.commit()
    repo.edit("policies.py", "within 45 days", "within a while")
    provider.answer = lambda call: "returns" if "one word" in call.text else call.texts[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    result = repo.compare("-k", "return_window", "--markdown", tmp_path / "comment.md", env={"PATH": path})

    assert_regressed(result, "45 days")
    assert [change["role"] for change in result.record["prompt_changes"]] == ["request 2"]
    diff = (tmp_path / "comment.md").read_text().partition("request 2")[2]
    assert re.search(r"\[system\].*\n-[^\n]*45 days[^\n]*\n\+[^\n]*a while", diff, re.DOTALL)
    assert result.record["spend"]["tokens"] == provider.billed_tokens
    assert repo.git("status", "--porcelain", "--ignored").split() == ["M", "policies.py", "!!", ".promptci/"]


def test_all_of_a_programs_calls_are_counted_and_priced(chain, provider):
    result = chain.run()

    answer = sample(result)
    assert (result.code, answer["text"]) == (0, "Within 30 days: refund")
    assert sum(answer["usage"].values()) == result.record["spend"]["tokens"] == provider.billed_tokens
    assert answer["usd"] == pytest.approx(result.record["spend"]["usd"])
    assert [call["request"].splitlines()[-1] for call in answer["exchanges"]] == ["refund", "Within 30 days: refund"]


def test_with_a_warm_cache_a_refactor_costs_nothing(chain, provider):
    chain.run()
    chain.write("policy.py", "DAYS = 30\nTEXT = f'Within {DAYS} days: '")

    result = chain.compare()

    assert (result.code, result.changes, result.record["spend"]["tokens"]) == (0, {"refund": "still_passing"}, 0)
    assert (len(provider.calls), result.record["prompt_changes"]) == (2, [])


def test_a_recording_replays_with_no_key(chain, provider, tmp_path):
    chain.run("--record", tmp_path / "answers.jsonl")

    result = chain.run("--replay", tmp_path / "answers.jsonl", env={"ANTHROPIC_API_KEY": None})

    assert (result.code, len(provider.calls)) == (0, 2)


def test_drift_asks_afresh_and_catches_a_model_that_moved(chain, provider):
    assert chain.promptci("drift", "--update-baseline").code == 0
    chain.commit()
    provider.answer = lambda call: "a while"

    result = chain.promptci("drift", "--json")

    assert (result.code, result.changes) == (1, {"refund": "regressed"})


def test_as_a_plain_step_in_a_shallow_clone_the_comment_shows_the_changed_request(chain, runner, github):
    chain.git("switch", "--quiet", "--create", "change")
    chain.write("policy.py", "TEXT = 'Within a while: '")
    chain.commit()
    job = runner.job(runner.pull_request(), env={"GITHUB_TOKEN": TOKEN})
    job.environ = {name: value for name, value in job.environ.items() if not name.startswith("INPUT_")}

    step = job.run()

    [comment] = github.comments(1)
    assert (step.code, step.changes) == (1, {"refund": "regressed"})
    assert "- Within 30 days: refund\n+ Within a while: refund" in comment["body"].partition("request 2")[2]


def test_a_short_budget_finishes_some_cases_and_leaves_the_rest_undecided(repo, provider):
    tests = [{"vars": {"ticket": f"ticket {number}"}, "assert": [{"contains": "ticket"}]} for number in range(12)]
    write_app(repo, "print(ask(ask(VARS['ticket']) + '!'))", tests=tests)

    result = repo.run("--budget-tokens", 480, "--concurrency", 2)

    assert (result.code, set(result.statuses.values())) == (3, {"passed", "skipped"})
    assert result.record["spend"]["tokens"] == provider.billed_tokens <= 480


def test_a_missing_key_is_named(chain):
    result = chain.run(env={"ANTHROPIC_API_KEY": None})

    assert (result.code, "ANTHROPIC_API_KEY" in result.stderr) == (2, True)


@pytest.mark.parametrize("threads", [1, 8])
def test_an_endless_loop_that_hides_its_errors_stops_within_the_budget(repo, provider, threads, monkeypatch):
    monkeypatch.setattr("promptci.targets.command.GRACE_SECONDS", 0.2)
    source = f"""
        import threading, time
        def loop():
            while True:
                try: ask("again")
                except Exception: time.sleep(0.01)
        for _ in range({threads}): threading.Thread(target=loop).start()
    """
    write_app(repo, source)

    result = repo.run("--budget-tokens", 1500)

    assert (result.code, result.cases["refund"]["cause"]) == (3, "budget")
    assert 1000 < result.record["spend"]["tokens"] == provider.billed_tokens <= 1500


def test_a_dollar_budget_refuses_a_model_with_no_price(repo, provider):
    write_app(repo, "print(ask('30 days', model='unlisted'))")

    result = repo.run("--budget-usd", 1)

    assert (result.code, provider.calls) == (3, [])
    assert re.search("unlisted.*no known price", result.cases["refund"]["reason"])


def test_every_repeat_of_a_request_is_a_new_sample_and_is_cached(repo, provider):
    count = itertools.count()
    provider.answer = lambda call: str(next(count))
    write_app(repo, "print(*(ask('vote') for _ in range(3)))", {"min_length": 1}, samples=2)

    first, second = ([a["sample"]["text"] for a in repo.run().cases["refund"]["head"]["answers"]] for _ in range(2))

    assert sorted(" ".join(first).split()) == list("012345")
    assert (second, len(provider.calls)) == (first, 6)


def test_a_call_that_the_program_does_not_wait_for_still_counts(repo, provider, tmp_path):
    def answer(call):
        (tmp_path / "asked").touch()
        return Reply("late", delay=0.2)

    provider.answer = answer
    source = f"""
        import threading, time
        threading.Thread(target=ask, args=["log this"], daemon=True).start()
        while not os.path.exists({str(tmp_path / "asked")!r}): time.sleep(0.01)
        print("30 days")
    """
    write_app(repo, source)

    result = repo.run()

    assert sum(sample(result)["usage"].values()) == result.record["spend"]["tokens"] == provider.billed_tokens


def test_the_program_gets_its_own_secrets_but_not_ours(repo, provider, tmp_path):
    write_app(
        repo,
        f"json.dump(dict(os.environ), open({str(tmp_path / 'seen')!r}, 'w')); print(os.environ['DB_KEY'])",
        unmetered=True,
    )
    token, own = "a-github-token-0123456789", "a-database-key-0123456789"
    environ = {"GITHUB_TOKEN": token, "INPUT_GITHUB-TOKEN": token, "DB_KEY": own}

    result = repo.run(env=environ | {"LLM": provider.environ["OPENAI_API_KEY"]})

    seen = (tmp_path / "seen").read_text()
    assert [value for value in (token, "dummy-", own) if value in seen] == [own]
    assert own not in result.output


def test_vars_reach_the_program_as_typed_and_it_runs_in_the_suites_folder(repo):
    repo.write(
        "evals/app.promptci.yaml",
        """
        command: [sh, -c, 'cat here.txt -; printf "%s\\n" "$0"', "$HOME *"]
        unmetered: true
        tests:
          - {name: refund, vars: {a: 007, b: no, c: 3, d: [é]}, assert: [{min_length: 1}]}
        """,
    )
    repo.write("evals/here.txt", "here\n")

    here, given, argument = sample(repo.run())["text"].split("\n")

    assert (here, json.loads(given), argument) == ("here", {"a": "007", "b": "no", "c": 3, "d": ["é"]}, "$HOME *")


def test_a_program_that_makes_no_call_is_unmetered_and_not_free(repo, tmp_path):
    write_app(repo, "print('30 days')", unmetered=True)

    result = repo.run("--markdown", tmp_path / "comment.md")
    write_suite(repo, {"max_cost": 1}, unmetered=True)

    assert (result.code, sample(result).get("usd"), sample(result)["exchanges"]) == (0, None, [])
    assert "unmetered" in (tmp_path / "comment.md").read_text().lower()
    assert repo.run().statuses == {"refund": "error"}


def test_checks_cover_all_of_a_cases_calls(repo, provider):
    provider.answer = lambda call: Reply("ok", tool_calls=[("look_up", {})] if call.prompt == "first" else [])
    write_app(repo, "ask('first'); print(ask('second'))", {"tool_called": "look_up"}, {"max_calls": 1})

    checks = repo.run().cases["refund"]["head"]["answers"][0]["checks"]

    assert [check["status"] for check in checks[-2:]] == ["passed", "failed"]


def test_an_answer_that_was_cut_off_fails(repo, provider):
    write_app(repo, "print(ask('30 days ' * 99))")

    assert repo.run().statuses == {"refund": "failed"}


def test_an_alias_is_refused_only_when_pinning_is_required(repo, provider):
    write_app(repo, "print(ask('30 days', model='claude-haiku-4-5'))")

    refused = repo.run("--require-pinned")

    assert (refused.code, provider.calls) == (3, [])
    assert "claude-haiku-4-5-20251001" in refused.cases["refund"]["reason"]
    assert repo.run().code == 0


@pytest.mark.parametrize(
    ("watch", "edited", "runs"),
    [
        (None, "README.md", True),
        (None, "new.txt", True),
        (None, "promptci-baseline.json", False),
        (None, "evals/snapshots/app/refund.txt", False),
        (None, "evals/app.ratings.jsonl", False),
        (["../src"], "README.md", False),
        (["../src"], "src/deep/a.txt", True),
        (["../src"], "src/new.txt", True),
        (["../src"], "evals/app.sh", True),
        (["../src"], "linked.txt", True),
        (["../src/**/*.txt", "!../src/deep"], "src/deep/a.txt", False),
    ],
)
def test_watch_says_which_changes_run_the_program(repo, watch, edited, runs):
    write_suite(repo, command=["sh", "app.sh"], path="evals/app.promptci.yaml", watch=watch, unmetered=True)
    for path in ("README.md", "src/deep/a.txt", "src/b.txt", "evals/app.sh", "linked.txt"):
        repo.write(path, "echo 30 days")
    (repo.root / "src/link").symlink_to("../linked.txt")
    repo.commit()
    for touched in ("src/b.txt", "src/link"):
        os.utime(repo.root / touched, (0, 0), follow_symlinks=False)
    repo.write(edited, "echo 30 days, edited")

    assert repo.compare().changes == {"refund": "still_passing" if runs else "unchanged"}


def test_a_change_to_the_readme_alone_names_the_watch_that_then_makes_it_free(repo, provider):
    repo.write("evals/app.py", program("print(ask('30 days'))"))
    write_suite(repo, path="evals/app.promptci.yaml")
    repo.write("README.md", "old")
    repo.commit()
    repo.write("README.md", "new")

    repo.compare("--markdown", ".promptci/comment.md")
    [watch] = re.findall(r"add `(watch: .*?)`", repo.read(".promptci/comment.md"))
    repo.write("evals/app.promptci.yaml", f"{watch}\n{repo.read('evals/app.promptci.yaml')}")
    repo.commit()
    repo.write("README.md", "newer")

    assert watch == 'watch: ["..", "!../README.md"]'
    assert (repo.compare("--no-cache").changes, len(provider.calls)) == ({"refund": "unchanged"}, 1)
