"""What real suites have: edited checks, rows that already fail, errors now and then, and old cached answers."""

import random
import signal
from collections import Counter
from itertools import count

import pytest

from tests.fakes.provider import Reply, http_error
from tests.verdicts.shop import PATH, case, change_prompt, scripted, suite
from tests.waiting import wait_until

LONG = "word " * 20


def cases(number, *checks, prefix="t"):
    return [case(f"{prefix}{each}", *checks) for each in range(number)]


def slipping(share, bad="no", seed=1):
    """The head gives a bad answer that often."""
    rng = random.Random(seed)
    return lambda call: bad if call.texts[0] == "head" and rng.random() < share else "ok"


def test_a_broad_fall_is_red_though_the_same_change_edits_the_check(repo, provider):
    provider.answer = slipping(0.3, LONG)
    change_prompt(repo, *cases(100, {"max_words": 10}))
    repo.edit(PATH, "max_words: 10", "max_words: 11")

    assert repo.compare().code == 1


def test_an_easier_check_cannot_hide_harm_to_answers_that_the_old_one_failed(repo, provider):
    provider.answer = scripted({"a": "one two three"}, {"a": LONG})
    change_prompt(repo, case("a", {"max_words": 2}))
    repo.edit(PATH, "max_words: 2", "max_words: 5")

    assert repo.compare().changes == {"a": "regressed"}


@pytest.mark.parametrize("side", ["base", "head"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"max_words": 2}, {"max_words": 3}),
        ({"llm_judge": "Is it polte?"}, {"llm_judge": "Is it polite?"}),
        ({"contains": "ok"}, {"contains_any": ["ok", "fine"]}),
    ],
)
def test_editing_a_check_that_cases_already_fail_is_not_red(repo, provider, old, new, side):
    provider.answer = lambda call: "NO" if call.model == "judge" else LONG
    repo.write(PATH, suite(*cases(20, old), judge="ollama/judge"))
    repo.commit()
    repo.write(PATH, suite(*cases(20, new), judge="ollama/judge", side=side))

    result = repo.compare()

    assert (result.code, set(result.changes.values())) == (0, {"still_failing"})


def test_a_stricter_check_that_the_same_answers_now_fail_is_red(repo, provider):
    provider.answer = lambda call: "one two three"
    repo.write(PATH, suite(case("a", {"max_words": 5})))
    repo.commit()
    repo.edit(PATH, "max_words: 5", "max_words: 2")

    assert repo.compare().changes == {"a": "regressed"}


@pytest.mark.parametrize("other", ["suite", "model"])
def test_fixes_elsewhere_do_not_hide_a_fall(repo, provider, other):
    falls = slipping(0.3)
    provider.answer = lambda call: ("no" if call.texts[0] == "base" else "ok") if call.model == "b" else falls(call)
    for side in ("base", "head"):
        if other == "suite":
            repo.write(PATH, suite(*cases(100), side=side))
            repo.write("other.promptci.yaml", suite(*cases(30, prefix="u"), side=side, model="ollama/b"))
        else:
            repo.write(PATH, suite(*cases(60), side=side, model=None, models=["ollama/small", "ollama/b"]))
        if side == "base":
            repo.commit()

    result = repo.compare()

    assert (result.code, result.record["broad_drop"]["suite"]) == (1, PATH)
    assert result.record["broad_drop"]["model"] == "ollama/small"


def test_a_suite_that_is_nearly_all_cut_off_on_both_sides_is_incomplete(repo, provider):
    provider.answer = lambda call: "ok" if call.prompt == "t0" else Reply("ok", finish="length")
    change_prompt(repo, *cases(100))

    result = repo.compare()

    assert (result.code, "99 of 100 cases" in result.stderr, "`max_tokens`" in result.stderr) == (3, True, True)


def test_a_suite_whose_requests_are_rejected_on_both_sides_is_incomplete(repo, provider):
    provider.answer = lambda call: http_error(400, "unknown field `verbosty`")
    change_prompt(repo, *cases(3))

    result = repo.compare()

    assert (result.code, "verbosty" in result.record["objections"][0]["message"]) == (3, True)


@pytest.mark.parametrize("command", ["compare", "run"])
def test_a_rejection_that_a_retry_would_not_get_is_green(repo, provider, command):
    calls = count(1)
    provider.answer = lambda call: (
        http_error(400) if next(calls) % 37 == 0 else "YES" if call.model == "judge" else "ok"
    )
    change_prompt(repo, *cases(50, {"contains": "ok"}, {"llm_judge": "Is it so?"}), judge="ollama/judge")

    assert getattr(repo, command)().code == 0


def test_one_rejection_on_base_does_not_turn_a_case_that_already_fails_into_a_new_one(repo, provider):
    provider.answer = scripted({"a": [http_error(400), "no"]}, {"a": "no"})
    change_prompt(repo, case("a"), case("b"))

    result = repo.compare()

    assert (result.code, result.changes["a"]) == (0, "still_failing")


@pytest.mark.parametrize("marked", [{}, {"known_failure": "the filter"}])
def test_a_case_that_a_filter_rejects_on_both_sides_is_already_failing(repo, provider, marked):
    provider.answer = lambda call: http_error(400, "blocked by our policy") if call.prompt == "a" else "ok"
    change_prompt(repo, case("a", **marked), case("b"))

    result = repo.compare()

    assert (result.code, result.changes["a"]) == (0, "still_failing")


def test_a_case_that_a_filter_rejects_on_head_alone_is_regressed(repo, provider):
    provider.answer = scripted(head={"a": lambda: http_error(400, "blocked by our policy")})
    change_prompt(repo, case("a"), case("b"))

    result = repo.compare()

    assert (result.code, result.changes["a"], "blocked by our policy" in result.stderr) == (1, "regressed", True)


def test_no_block_rests_on_base_samples_from_before_the_model_got_worse(repo, provider):
    provider.answer = scripted(head={"a": "no"})
    change_prompt(repo, case("a"))
    assert repo.compare().code == 1
    repo.write(PATH, suite(case("a"), side="mended"))
    provider.answer = lambda call: "no"

    result = repo.compare()

    assert (result.code, result.changes) == (0, {"a": "still_failing"})


def test_nor_does_a_broad_drop_when_the_run_that_first_met_it_was_cancelled(repo, provider):
    provider.answer = scripted()
    change_prompt(repo, *cases(30))
    repo.write(PATH, suite(*cases(30)))
    assert repo.run().code == 0
    repo.write(PATH, suite(*cases(30), side="head"))
    provider.answer = lambda call: "no" if call.texts[0] == "head" else Reply("no", delay=30)
    cancelled = repo.spawn("compare")
    wait_until(lambda: len(provider.calls) > 60)
    cancelled.send_signal(signal.SIGTERM)
    cancelled.communicate()
    provider.answer = lambda call: "no"

    assert (cancelled.returncode, repo.compare().code, repo.compare().code) == (3, 0, 0)


def test_a_lean_that_the_budget_cannot_settle_is_not_green(repo, provider):
    provider.answer = scripted(head={f"t{number}": ["no", "ok"] for number in range(4)})
    change_prompt(repo, *cases(20), max_tokens=5)
    assert repo.compare("--no-cache").code == 0
    enough = provider.billed_tokens
    provider.answer = scripted(head={f"t{number}": ["no", "ok"] for number in range(4)})

    result = repo.compare("--no-cache", "--budget-tokens", int(enough * 0.8))

    assert (result.code, "No regressions" in result.stderr, "budget" in result.stderr) == (3, False, True)


@pytest.mark.parametrize(
    ("number", "words"), [(1, "always failing."), (20, "falling by 16 points"), (200, "falling by 7 points")]
)
def test_a_green_report_says_what_it_could_have_seen(repo, provider, number, words):
    provider.answer = scripted()
    change_prompt(repo, *cases(number))

    [line] = [line for line in repo.compare().stderr.splitlines() if "would probably have caught" in line]

    assert words in line


@pytest.fixture
def dear(repo, provider):
    """300 cases of 1,000 tokens: the default budget covers one side and two thirds of the other."""

    def push(broken=()):
        provider.answer = lambda call: Reply(
            "no" if call.texts[0] == "head" and call.prompt in broken else "ok", output_tokens=990
        )
        change_prompt(repo, *cases(300))
        result = repo.compare()
        assert provider.billed_tokens <= 500_000
        return result

    return push


def test_a_budget_too_short_for_both_sides_proves_all_three_broken_cases(dear, provider):
    result = dear(broken={"t7", "t150", "t299"})

    assert (result.code, Counter(result.changes.values())) == (1, {"regressed": 3, "still_passing": 297})
    assert provider.billed_tokens < 400_000


def test_and_passes_a_harmless_change_saying_what_it_did_not_measure(dear):
    result = dear()

    assert (result.code, "were not measured" in result.stderr) == (0, True)
    assert 30 <= result.record["summary"]["total"]["base"]["cases"] < 300


def test_and_still_finds_a_broad_fall(repo, provider):
    falls = slipping(0.2)
    provider.answer = lambda call: Reply(falls(call), output_tokens=990)
    change_prompt(repo, *cases(300))

    assert repo.compare().code == 1
