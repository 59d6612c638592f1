"""What promptci says of a budget beforehand comes true, and its advice about a short one works when it is followed."""

import random
import re
import sys

import pytest

from tests.calls.suites import write_suite
from tests.fakes.provider import Reply

APP = """
    import json, os, sys, urllib.request
    from pathlib import Path

    question = sys.stdin.read()
    for turn in range(2):
        text = f"{Path('system.txt').read_text()} {question} {turn}"
        body = {"model": "claude-sonnet-4-6", "max_tokens": 128000, "messages": [{"role": "user", "content": text}]}
        key = {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), key))
    print("fine")
"""
SEEDS = [0, 1, 2, 21, 43]


def advice_in(text):
    return dict(re.findall(r"(budget-(?:tokens|usd)):? ([\d.]+\d|\d)", text))


def flags(limits):
    return [part for name, value in limits.items() for part in (f"--{name}", value)]


def situation(seed, repo, provider):
    """A change to a seeded suite, on a model that may be wordy, noisy and dense. Returns a budget that is too small."""
    rng = random.Random(seed)
    cases, cap, density = rng.choice([2, 12, 50]), rng.choice([50, 1000, 8000]), rng.choice([1, 1.4, 2.5])
    wordy, noise = rng.choice([0.05, 0.5]), rng.choice([0, 0, 0.1])
    broken = rng.sample(range(cases), rng.choice([0, 2]))
    checks = [{"contains": "fine"}, *[{"llm_judge": "Is it polite?"}] * (rng.random() < 0.3)]
    tests = [{"name": f"c{n}", "vars": {"q": f"<{n}> " + "why " * rng.choice([1, 5 * n])}} for n in range(cases)]
    suite = {"max_tokens": cap, "system_file": "system.txt", "prompt": "{{ q }}", "assert": checks, "tests": tests}
    repo.write("s.promptci.yaml", {"model": rng.choice(["claude-sonnet-4-6", "gpt-6-luna"]), **suite})
    repo.write("system.txt", policy := "Be kind. " * rng.choice([5, 600]))
    repo.commit()
    repo.git("switch", "--quiet", "--create", "change")
    repo.write("system.txt", f"{policy}Changed.")
    repo.commit()

    def answer(call):
        used = provider.count(call)
        if "Is it polite?" in call.text:
            return Reply("YES", input_tokens=used)
        fails = rng.random() < noise or ("Changed" in call.text and any(f"<{n}>" in call.prompt for n in broken))
        written = 1 + int(min(cap, 2000) * wordy * rng.uniform(0.2, 1.9))
        return Reply("bad" if fails else "fine", input_tokens=used, output_tokens=written)

    provider.answer, provider.count = answer, lambda call: int(call.tokens * density)
    tokens = int(cases * (len(policy) // 4 + 20) * rng.uniform(0.01, 0.7)) + 1
    return rng.choice([{"budget-tokens": tokens}, {"budget-usd": f"{tokens / 1e7 + 1e-6:.6f}"}])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("first", [["--dry-run"], [], ["--no-cache"]])
def test_following_the_advice_on_the_command_line_finishes_the_run(repo, provider, seed, first):
    limits = situation(seed, repo, provider)

    advice = advice_in(repo.promptci("compare", *flags(limits), *first).stdout)
    result = repo.compare(*flags(limits | advice))

    assert advice
    assert (result.code in (0, 1), result.record["budget"].get("needed")) == (True, None)


@pytest.mark.parametrize("seed", SEEDS)
def test_following_the_advice_in_the_workflow_finishes_the_run_even_with_a_cold_cache(
    repo, provider, runner, github, seed
):
    limits = situation(100 + seed, repo, provider)

    assert runner.run(runner.pull_request(), limits).code == 3
    advice = advice_in(github.comments(1)[0]["body"])
    repo.commit("Raise the budget")
    step = runner.run(runner.pull_request(), limits | advice)

    assert (step.code in (0, 1), step.record["budget"].get("needed")) == (True, None)


def test_a_programs_large_cap_is_named_with_a_figure_that_works(repo, provider):
    repo.write("app.py", APP)
    repo.write("system.txt", "Be kind.")
    tests = [{"name": f"c{n}", "vars": {"n": n}, "assert": [{"contains": "fine"}]} for n in range(3)]
    repo.write("s.promptci.yaml", {"command": [sys.executable, "app.py"], "tests": tests})

    said = " ".join(repo.promptci("run", "--budget-usd", 0.5).stdout.split())

    assert "max_tokens" in said
    assert "is 128,000" in said
    assert repo.run(*flags(advice_in(said))).code == 0


def test_a_program_whose_model_has_no_price_is_not_told_to_raise_the_budget(repo, provider):
    repo.write("app.py", APP.replace("claude-sonnet-4-6", "claude-unheard-of"))
    repo.write("system.txt", "Be kind.")
    tests = [{"name": "c", "assert": [{"contains": "fine"}]}]
    repo.write("s.promptci.yaml", {"command": [sys.executable, "app.py"], "tests": tests})

    said = " ".join(repo.promptci("run", "--budget-usd", 5).stdout.split())

    assert (advice_in(said), "needs a price for every model" in said) == ({}, True)


def test_the_first_comment_says_how_far_the_budget_goes(repo, provider, runner, github):
    situation(1, repo, provider)
    answer, first = provider.answer, []

    def noting_the_comment(call):
        first.append(github.comments(1)[0]["body"])
        return answer(call)

    provider.answer = noting_the_comment
    runner.run(runner.pull_request(), {"budget-tokens": 5_000_000})

    assert re.search(r"5,000,000 tokens covers .* of this size. Five pushes need about [\d,]+ tokens", first[0])


def figures_in(text):
    found = re.search(
        r"about (\d+) push.*?Five pushes need about ([\d,]+) tokens \(\$([\d.]+)\)", " ".join(text.split())
    )
    return int(found[1]), int(found[2].replace(",", "")), float(found[3])


def test_the_figure_for_five_pushes_covers_five_on_a_slightly_noisy_model(repo, provider):
    rng = random.Random(0)
    provider.answer = lambda call: Reply(call.prompt if rng.random() < 0.98 else "no", output_tokens=20)
    write_suite(repo, 40, system="Be kind. " * 100)
    repo.commit()
    checked = figures_in(repo.promptci("check", env={"OPENAI_API_KEY": None}).stdout)
    repo.edit("s.promptci.yaml", "kind", "nice")

    pushes, tokens, usd = figures_in(repo.promptci("compare", "--dry-run").stdout)
    assert (checked, provider.calls) == ((pushes, tokens, usd), [])
    spends = []
    for push in range(5):
        write_suite(repo, 40, system=f"Be {push:04}. " * 100)
        spends.append(repo.compare().record["spend"])

    assert 0.5 * tokens < provider.billed_tokens <= tokens
    assert 0.5 * usd < sum(spend["usd"] for spend in spends) <= usd
    assert figures_in(repo.promptci("compare", "--dry-run", "--no-cache", "--budget-tokens", tokens).stdout)[0] == 5


def test_init_says_what_the_budget_covers(repo):
    assert "Five pushes need about" in repo.promptci("init").stdout
