"""What is sampled again, and what the samples decide."""

from collections import Counter

import pytest

from tests.fakes.provider import Reply, http_error
from tests.targets.apps import write_app
from tests.verdicts.shop import PATH, case, change_prompt, scripted, suite

TWELVE = "abcdefghijkl"


def test_a_case_that_does_not_flip_is_sampled_once_a_side(repo, provider):
    provider.answer = scripted()
    change_prompt(repo, case("a"), case("b"))

    result = repo.compare()

    assert (result.code, set(result.changes.values()), len(provider.calls)) == (0, {"still_passing"}, 4)


def test_one_case_that_breaks_is_proven(repo, provider):
    provider.answer = scripted(head={"a": "no"})
    change_prompt(repo, case("a"))

    result = repo.compare()

    broken = result.cases["a"]
    assert (result.code, broken["change"], broken["status"], broken["confirmed"]) == (1, "regressed", "failed", True)
    assert broken["evidence"] == [
        {"check": "contains: ok", "base_passed": 6, "base_total": 6, "head_passed": 0, "head_total": 6}
    ]


def test_running_again_gives_the_same_verdict_for_free(repo, provider):
    provider.answer = scripted(head={"a": "no", "b": ["no", "ok"]})
    change_prompt(repo, case("a"), case("b"))
    first, calls = repo.compare(), len(provider.calls)

    second = repo.compare()

    assert (second.code, second.changes, len(provider.calls)) == (first.code, first.changes, calls)


@pytest.mark.parametrize(
    ("base", "head", "change", "code"),
    [
        ("ok", ["no", "ok"], "flaky", 0),
        (["no", "ok"], "ok", "flaky", 0),
        (["ok", "no"] * 10, ["no", "ok"] * 10, "flaky", 0),
        ("no", "ok", "fixed", 0),
        ("no", "no", "still_failing", 0),
        pytest.param(["no", "ok"], "no", "regressed", 1, id="an unlucky base sample excuses nothing"),
        pytest.param("ok", ["no", "ok", "no"], "regressed", 1, id="nor does a lucky head sample"),
    ],
)
def test_what_a_sequence_of_samples_means(repo, provider, base, head, change, code):
    provider.answer = scripted({"a": base}, {"a": head})
    change_prompt(repo, case("a"))

    result = repo.compare()

    assert (result.changes, result.code) == ({"a": change}, code)


def test_five_broken_and_five_fixed_is_a_fail(repo, provider):
    provider.answer = scripted(dict.fromkeys("abcde", "no"), dict.fromkeys("fghij", "no"))
    change_prompt(repo, *map(case, "abcdefghij"))

    result = repo.compare()

    assert (result.code, result.record["verdict"]) == (1, "fail")
    assert result.changes == dict.fromkeys("abcde", "fixed") | dict.fromkeys("fghij", "regressed")


def test_of_300_broken_cases_ten_are_proven_and_nothing_more_is_spent_on_the_rest(repo, provider):
    names = [f"t{number}" for number in range(300)]
    provider.answer = scripted(head=dict.fromkeys(names, "no"))
    change_prompt(repo, *map(case, names))

    result = repo.compare()

    assert (result.code, Counter(result.changes.values())) == (1, {"regressed": 10, "unconfirmed": 290})
    assert "10 cases regressed, 290 more failed but not retested" in result.stderr
    assert len(provider.calls) <= 600 + 10 * 2 * 11


def test_a_broad_mild_drop_blocks_though_no_case_is_proven(repo, provider):
    names = [f"t{number}" for number in range(30)]
    provider.answer = scripted(head={name: ["no", "ok"] for name in names[:12]})
    change_prompt(repo, *map(case, names))

    result = repo.compare()

    assert (result.code, set(result.changes.values())) == (1, {"unconfirmed", "still_passing"})
    drop = result.record["broad_drop"]
    assert (drop["worse"], drop["better"], 2**-12 < drop["chance"] < 0.005) == (12, 0, True)


@pytest.mark.parametrize("side", ["base", "head"])
def test_an_outage_on_either_side_leaves_the_case_undecided(repo, provider, side):
    provider.answer = scripted(**{side: {"a": lambda: http_error(500, headers={"x-should-retry": "false"})}})
    change_prompt(repo, case("a"), case("b"))

    result = repo.compare()

    assert (result.code, result.changes) == (3, {"a": "undecided", "b": "still_passing"})


def test_a_proven_regression_outranks_an_error(repo, provider):
    provider.answer = scripted(head={"a": lambda: http_error(500, headers={"x-should-retry": "false"}), "b": "no"})
    change_prompt(repo, case("a"), case("b"))

    result = repo.compare()

    assert (result.code, result.changes) == (1, {"a": "undecided", "b": "regressed"})


def test_a_flip_that_the_budget_cannot_confirm_is_never_a_pass(repo, provider):
    provider.answer = scripted(head={"a": Reply("no", output_tokens=100)}, base={"a": Reply("ok", output_tokens=100)})
    change_prompt(repo, case("a"), max_tokens=100)

    result = repo.compare("--budget-tokens", 800)

    assert (result.code, result.changes) == (3, {"a": "undecided"})
    assert 0 < provider.billed_tokens <= 800
    assert result.record["budget"]["needed"]["tokens"] > 0


@pytest.mark.parametrize(("answers", "code"), [(["ok", "no", "ok"], 0), (["ok", "no", "no"], 1)])
def test_samples_and_min_pass_vote(repo, provider, answers, code):
    provider.answer = scripted({"a": answers})
    repo.write(PATH, suite(case("a"), samples=3, min_pass=2))

    assert (repo.run().code, len(provider.calls)) == (code, 3)


def test_votes_are_compared_like_single_samples(repo, provider):
    provider.answer = scripted({"a": ["ok", "no", "ok"] * 10}, {"a": ["no", "ok", "no"] * 10})
    change_prompt(repo, case("a"), samples=3, min_pass=2)

    assert repo.compare().changes == {"a": "regressed"}


def test_a_suite_whose_answers_are_all_cut_off_is_never_a_pass(repo, provider):
    provider.answer = lambda call: Reply("", finish="length")
    change_prompt(repo, case("a", {"not_contains": "sorry"}))

    result = repo.compare()

    assert (result.code, result.changes) == (3, {"a": "still_failing"})


def test_a_cached_answer_from_an_earlier_version_of_the_model_is_not_compared(repo, provider):
    repo.write(PATH, suite(case("a")))
    repo.commit()
    provider.answer = lambda call: Reply("ok", model="small-1")
    repo.run()
    repo.write(PATH, suite(case("a"), side="head"))
    provider.answer = lambda call: Reply("no", model="small-2")

    result = repo.compare()

    assert (result.code, result.changes) == (0, {"a": "still_failing"})


def test_sides_served_by_different_models_are_undecided(repo, provider):
    provider.answer = lambda call: Reply("ok", model=f"small-{call.texts[0]}")
    change_prompt(repo, case("a"))

    result = repo.compare()

    assert (result.code, "served by different models" in result.cases["a"]["reason"]) == (3, True)


@pytest.mark.parametrize(("padding", "code"), [(2000, 1), (4, 0)])
def test_a_much_longer_prompt_is_a_real_rise_even_with_one_case(repo, provider, padding, code):
    provider.answer = lambda call: Reply("ok", output_tokens=10 if call.texts[0] == "base" else 14)
    change_prompt(repo, case("a"), model="claude-haiku-5-5")
    repo.edit(PATH, "head", "x" * padding)

    assert repo.compare("--max-cost-increase", 20).code == code


@pytest.mark.parametrize(("growth", "code"), [([100] * 6, 1), ([5] * 6, 0), ([400, -90, -90, 300, -80, 0], 0)])
def test_the_cost_limit_blocks_only_a_rise_beyond_it_and_beyond_noise(repo, provider, growth, code):
    topics = dict(zip("abcdef", growth, strict=True))
    provider.answer = scripted(
        {topic: Reply("ok", output_tokens=100) for topic in topics},
        {topic: Reply("ok", output_tokens=100 + more) for topic, more in topics.items()},
    )
    change_prompt(repo, *map(case, topics), model="claude-haiku-5-5")

    assert repo.compare("--max-cost-increase", 20).code == code


@pytest.fixture
def stored_base(repo, provider):
    """Twelve judged cases passed on the default branch, and now their prompt is edited."""
    provider.answer = lambda call: "YES"
    repo.write(
        PATH,
        suite(
            *(case(name, {"llm_judge": "Is it so?"}, {"contains": "YES"}) for name in TWELVE),
            judge="ollama/judge",
        ),
    )
    repo.commit()
    assert repo.run().code == 0
    repo.edit(PATH, "base", "head")
    return repo


@pytest.mark.parametrize(("worse", "flags"), [("small", ()), ("judge", ()), ("small", ("--shard", "1/1"))])
def test_a_model_that_got_worse_since_the_base_was_stored_is_no_broad_drop(stored_base, provider, worse, flags):
    provider.answer = lambda call: "NO" if call.model == worse else "YES"

    first, calls = stored_base.compare(*flags), len(provider.calls)

    assert (first.code, set(first.changes.values())) == (0, {"still_failing"})
    assert (stored_base.compare(*flags).changes, len(provider.calls)) == (first.changes, calls)


def test_a_broad_drop_stands_if_the_base_still_passes_today(stored_base, provider):
    answer = scripted(dict.fromkeys(TWELVE, "YES"), {name: ["NO", "YES"] for name in TWELVE})
    provider.answer = lambda call: "YES" if call.model == "judge" else answer(call)

    result = stored_base.compare()

    assert (result.code, result.record["broad_drop"]["worse"]) == (1, 12)


def test_a_broad_drop_against_a_base_that_cannot_be_asked_again_is_undecided(stored_base, provider):
    final = {"x-should-retry": "false"}
    provider.answer = lambda call: http_error(500, headers=final) if call.texts[0] == "base" else "NO"

    result = stored_base.compare()

    assert (result.code, set(result.changes.values())) == (3, {"undecided"})


def test_one_unlucky_answer_that_many_tests_share_is_no_broad_drop(repo, provider):
    provider.answer = scripted(head={"a": ["no", "ok"]})
    change_prompt(repo, *(case("a") | {"name": f"t{number}"} for number in range(9)))

    result = repo.compare()

    assert (result.code, set(result.changes.values())) == (0, {"flaky"})


def test_one_unlucky_answer_to_a_call_that_every_case_of_a_program_makes_is_no_broad_drop(repo, provider):
    tests = [case(f"t{number}") for number in range(8)]
    write_app(repo, "print(ask('old plan'), ask(VARS['topic']))", tests=tests)
    repo.commit()
    repo.edit("app.py", "old plan", "new plan")
    plans = iter(["no"])
    provider.answer = lambda call: (
        {"old plan": "ok"}.get(call.prompt) or (next(plans, "ok") if "plan" in call.prompt else "-")
    )

    result = repo.compare()

    assert (result.code, set(result.changes.values())) == (0, {"flaky"})


@pytest.mark.parametrize(
    ("head", "code", "change"), [("Sure: {}", 1, "regressed"), (["Sure: {}", "{}"], 3, "undecided")]
)
def test_a_scorer_that_crashes_on_a_broken_answer_neither_hides_the_break_nor_passes(
    repo, provider, head, code, change
):
    provider.answer = scripted({"a": "{}"}, {"a": head})
    repo.write("score.py", "import json\ndef empty(answer): return json.loads(answer) == {}")
    change_prompt(repo, case("a", "is_json", {"python": "score.py:empty"}))

    result = repo.compare()

    assert (result.code, result.changes) == (code, {"a": change})
