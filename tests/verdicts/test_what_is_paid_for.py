"""Tokens follow the diff: ten equal suites of twenty cases, on a noisy model, through the action."""

import random
from collections import Counter

import pytest

from tests.verdicts.shop import case, suite

RATES = [0.99] * 16 + [0.55, 0.7, 0.9, 0.02]
"""The reference mix of docs/verdicts.md."""


def write(repo, number, system="Be brief."):
    tests = (case(f"{number}-{index:02}") for index in range(len(RATES)))
    repo.write(f"{number}.promptci.yaml", suite(*tests, side=system, model="claude-haiku-5-5", max_tokens=20))


@pytest.fixture
def suites(repo, provider):
    asked = Counter()

    def answer(call):
        asked[call.text] += 1
        return (
            "ok" if random.Random(f"{call.text} {asked[call.text]}").random() < RATES[int(call.prompt[-2:])] else "no"
        )

    provider.answer = answer
    for number in range(10):
        write(repo, number)
    repo.commit()
    repo.git("switch", "--quiet", "--create", "change")
    return repo


def test_a_harmless_edit_to_one_suite_in_ten_costs_at_most_19_percent_of_running_everything(suites, provider, runner):
    suites.run("--no-cache")
    one_side = provider.billed_tokens
    write(suites, 3, "Be short.")
    suites.commit()

    result = runner.run(runner.pull_request())

    share = (provider.billed_tokens - one_side) / (2 * one_side)
    print(f"{share:.1%} of running everything on both sides")
    assert (result.code, 0.1 <= share <= 0.19) == (0, True)


def test_a_change_to_the_readme_costs_nothing_with_a_cold_cache(suites, provider, runner):
    suites.write("README.md", "Hello")
    suites.commit()

    assert (runner.run(runner.pull_request()).code, provider.calls) == (0, [])


def test_no_answer_is_paid_for_twice_across_the_default_branch_and_pushes(suites, provider):
    def push(system):
        """How often each system prompt was sent."""
        before = len(provider.calls)
        write(suites, 3, system)
        suites.commit()
        result = suites.compare()
        assert result.code == 0
        depths.append({name: found["base"]["total"] for name, found in result.cases.items() if "base" in found})
        return Counter(call.texts[0] for call in provider.calls[before:])

    depths = []
    suites.run()

    first, repeated, second = push("Be short."), push("Be short."), push("Be terse.")

    assert first["Be brief."] == sum(depth - 1 for depth in depths[0].values())
    assert not repeated
    assert second["Be brief."] == sum(max(depth - depths[0][name], 0) for name, depth in depths[2].items())
