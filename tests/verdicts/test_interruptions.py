"""What can happen partway through a run: the budget ends, a model goes or starts to reject, or the job is cancelled."""

import signal
from collections import Counter

import pytest

from tests.fakes.provider import Reply, http_error
from tests.verdicts.shop import PATH, case, change_prompt, scripted, suite
from tests.waiting import wait_until


def cases(number, **more):
    return [case(f"t{each}", **more) for each in range(number)]


def cache_the_base(repo, provider, *tests, **more):
    provider.answer = scripted()
    repo.write(PATH, suite(*tests, **more))
    repo.commit()
    assert repo.run().code == 0
    repo.write(PATH, suite(*tests, side="head", **more))
    provider.calls.clear()


def rejected():
    return http_error(400, "blocked by our policy")


@pytest.mark.parametrize(
    ("base", "head"),
    [(["ok"], ["no"]), (["ok"], ["no", "ok"] * 499)],
    ids=["both sides", "the base"],
)
def test_a_side_that_answers_once_and_is_then_always_rejected_is_not_asked_for_ever(repo, provider, base, head):
    answers = {"base": iter(base), "head": iter(head)}
    provider.answer = lambda call: (
        http_error(401) if len(provider.calls) > 600 else next(answers[call.texts[0]], None) or rejected()
    )
    change_prompt(repo, case("a"))

    result = repo.compare()

    assert len(provider.calls) < 300
    assert (result.code, "blocked by our policy" in result.stderr) == (3, True)


def test_a_filter_that_got_stricter_since_the_base_was_cached_is_not_the_changes_doing(repo, provider):
    cache_the_base(repo, provider, *cases(40))
    provider.answer = lambda call: rejected() if int(call.prompt[1:]) < 15 else "ok"

    assert repo.compare().code == 0


@pytest.mark.parametrize("gate", ["cases", "metrics"])
def test_a_run_that_is_cancelled_while_it_renews_an_old_base_is_not_red(repo, provider, gate):
    provider.answer = scripted(head={f"t{number}": "no" for number in range(30)})
    change_prompt(repo, *cases(30 if gate == "metrics" else 1), gate=gate)
    assert repo.compare().code == 1
    repo.edit(PATH, "system: head", "system: later")
    provider.calls.clear()
    provider.answer = lambda call: "no" if call.texts[0] == "later" else Reply("no", delay=30)

    cancelled = repo.spawn("compare")
    wait_until(lambda: any(call.texts[0] == "base" for call in provider.calls))
    cancelled.send_signal(signal.SIGTERM)
    cancelled.communicate()

    assert cancelled.returncode == 3


@pytest.mark.parametrize("ending", ["budget", "outage"])
def test_a_proven_broad_drop_stays_red_when_its_cases_cannot_be_followed_up(repo, provider, ending):
    def answer(call):
        if ending == "outage" and len(provider.calls) > 28:
            return http_error(401)
        return Reply("no" if call.texts[0] == "head" else "ok", output_tokens=990)

    provider.answer = answer
    change_prompt(repo, *cases(14), max_tokens=1000)

    result = repo.compare("--budget-tokens", 45_000 if ending == "budget" else 500_000)

    assert (result.code, result.record["broad_drop"]["worse"]) == (1, 14)


def test_a_broad_drop_whose_base_is_then_retired_is_not_green(repo, provider):
    asked = Counter()

    def answer(call):
        asked[call.model, call.prompt] += 1
        if call.model == "old":
            return "ok" if asked["old", call.prompt] == 1 else http_error(404, "model 'old' not found")
        return "no" if asked["new", call.prompt] == 1 or int(call.prompt[1:]) >= 10 else "ok"

    provider.answer = answer
    repo.write(PATH, suite(*cases(14), model="ollama/old"))
    repo.commit()
    repo.edit(PATH, "ollama/old", "ollama/new")

    result = repo.compare()

    assert (result.code, result.cases["t13"]["blocks"]) == (1, True)


def test_a_critical_row_that_is_reopened_by_renewing_its_base_is_followed_up(repo, provider):
    cache_the_base(repo, provider, *cases(30), case("vital", critical=True), gate="metrics")
    provider.answer = lambda call: "ok" if call.texts == ["head", "vital"] else "no"

    result = repo.compare()

    assert (result.code, result.changes["vital"]) == (0, "fixed")


LARGE = case("large") | {"vars": {"topic": "word " * 80_000}}
"""100,000 tokens, with a bound of four times that."""


def large_calls(provider):
    return sorted(call.texts[0] for call in provider.calls if len(call.prompt) > 99)


@pytest.mark.parametrize("gate", ["cases", "metrics"])
def test_both_sides_of_a_very_large_prompt_are_run_or_neither(repo, provider, gate):
    provider.answer = lambda call: "ok"
    change_prompt(repo, case("small"), LARGE, gate=gate)

    short = repo.compare()
    assert (short.code, large_calls(provider)) == (3, [])

    advised = short.record["budget"]["used"]["tokens"] + short.record["budget"]["needed"]["tokens"]
    assert (repo.compare("--budget-tokens", advised).code, large_calls(provider)) == (0, ["base", "head"])


def test_a_very_large_prompt_whose_base_is_cached_needs_room_only_for_its_head(repo, provider):
    cache_the_base(repo, provider, case("small"), LARGE, gate="metrics")

    assert (repo.compare().code, large_calls(provider)) == (0, ["head"])


def test_a_prompt_that_does_not_fit_hides_no_broad_drop_in_the_cases_after_it(repo, provider):
    provider.answer = lambda call: "no" if call.texts[0] == "head" else "ok"
    change_prompt(repo, LARGE, *cases(15), gate="metrics")

    assert repo.compare().code == 1


def test_a_cost_limit_is_not_passed_when_the_budget_paid_for_no_base(repo, provider):
    provider.answer = lambda call: Reply("ok", output_tokens=990)
    change_prompt(repo, *(case(name, vars={"topic": name * 4000}) for name in "abc"))
    repo.edit(PATH, "{{ topic }}", "{{ topic[0] }}")

    result = repo.compare("--max-cost-increase", 20, "--budget-tokens", 3900)

    assert (result.code, "The cost limit cannot be checked" in result.stderr) == (3, True)


def test_accept_marks_every_regression_and_not_just_those_that_a_report_shows(repo, provider):
    provider.answer = lambda call: "no" if call.texts[0] == "head" else "ok"
    change_prompt(repo, *cases(25))

    assert "Marked 25 tests" in repo.promptci("accept", "--base", "HEAD").output
    assert repo.compare().code == 0
