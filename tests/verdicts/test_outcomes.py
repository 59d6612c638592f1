"""Which cases are compared with which, and what blocks."""

from itertools import cycle

import pytest

from tests.fakes.provider import http_error
from tests.verdicts.shop import PATH, case, change_prompt, scripted, suite

OK, POLITE = {"contains": "ok"}, {"contains": "please"}


@pytest.fixture
def failing(repo, provider):
    """On base, `a` passes and `b` fails."""
    provider.answer = scripted({"b": "no"}, {"b": "no"})
    repo.write(PATH, suite(case("a"), case("b")))
    repo.commit()
    return repo


@pytest.mark.parametrize("side", ["base", "head"])
@pytest.mark.parametrize("stage", [True, False])
def test_moving_a_suite_that_already_fails_is_a_pass(failing, side, stage):
    (failing.root / PATH).unlink()
    failing.write("evals/store.promptci.yaml", suite(case("a"), case("b"), side=side))
    if stage:
        failing.git("add", "--all")

    result = failing.compare()

    assert (result.code, result.record["removed_suites"]) == (0, [])
    assert result.changes["b"] == {"base": "unchanged", "head": "still_failing"}[side]


def test_renaming_and_reordering_tests_is_a_pass(failing):
    failing.write(PATH, suite(case("b") | {"name": "second"}, case("a") | {"name": "first"}, side="head"))

    result = failing.compare()

    assert (result.code, result.changes) == (0, {"second": "still_failing", "first": "still_passing"})


def test_splitting_a_suite_costs_nothing(failing, provider):
    failing.write(PATH, suite(case("a")))
    failing.write("other.promptci.yaml", suite(case("b")))

    assert (failing.compare().changes, provider.calls) == ({"a": "unchanged", "b": "unchanged"}, [])


def test_unnamed_tests_pair_by_content_not_position(repo, provider):
    provider.answer = scripted({"b": "no"}, {"b": "no"})
    a, b, c = ({"vars": {"topic": topic}, "assert": [OK]} for topic in "abc")
    repo.write(PATH, suite(a, b))
    repo.commit()
    repo.write(PATH, suite(c, b, a, side="head"))

    result = repo.compare()

    assert (result.code, list(result.changes.values())) == (0, ["added", "still_failing", "still_passing"])


def test_a_case_that_already_fails_cannot_hide_a_second_check(repo, provider):
    provider.answer = scripted({"a": "please"}, {"a": "no"})
    change_prompt(repo, case("a", OK, POLITE))

    result = repo.compare()

    assert (result.code, result.changes) == (1, {"a": "regressed"})
    assert [evidence["check"] for evidence in result.cases["a"]["evidence"]] == ["contains: please"]


def test_a_known_failure_cannot_hide_a_second_check_until_its_reason_changes(repo, provider):
    provider.answer = scripted({"a": "please"}, {"a": "no"})
    change_prompt(repo, case("a", OK, POLITE, known_failure="never says ok"))
    assert repo.compare().record["verdict"] == "fail"

    repo.edit(PATH, "never says ok", "neither ok nor polite")

    result = repo.compare()
    assert (result.code, result.cases["a"]["newly_known"]) == (0, True)


def test_a_known_failure_accepts_a_regression_and_is_still_reported(repo, provider):
    provider.answer = scripted(head={"a": "no"})
    change_prompt(repo, case("a"))
    repo.write(PATH, suite(case("a", known_failure="the policy changed"), side="head"))

    compared, ran = repo.compare(), repo.run()

    assert (compared.code, compared.changes, compared.cases["a"]["newly_known"]) == (0, {"a": "regressed"}, True)
    assert (ran.code, ran.statuses) == (0, {"a": "failed"})


def test_a_known_failure_that_passed_on_base_does_not_block(repo, provider):
    provider.answer = scripted(head={"a": "no"})
    change_prompt(repo, case("a", known_failure="fails now and then"))

    assert repo.compare().code == 0


@pytest.mark.parametrize(("answer", "code"), [("ok", 0), (["no", "ok"], 0), ("no", 1)])
def test_an_added_case_blocks_only_if_it_fails_confirmed(failing, provider, answer, code):
    provider.answer = scripted({"c": answer})
    failing.write(PATH, suite(case("a"), case("b"), case("c")))

    result = failing.compare()

    assert (result.code, result.changes) == (code, {"a": "unchanged", "b": "unchanged", "c": "added"})
    assert {call.prompt for call in provider.calls} == {"c"}


def test_a_removed_case_is_named_and_is_no_fix(failing, provider):
    failing.write(PATH, suite(case("a")))

    result = failing.compare()

    assert (result.code, result.changes, provider.calls) == (0, {"a": "unchanged", "b": "removed"}, [])


def test_deleting_the_last_suite_is_allowed_and_named(failing):
    (failing.root / PATH).unlink()

    result = failing.compare()

    assert (result.code, result.record["removed_suites"]) == (0, [PATH])


def test_deleting_a_contract_goes_in_the_headline(repo, provider):
    repo.write("prompt.txt", "TONE: one of: calm | loud")
    repo.write("tone.json", '{"enum": ["calm"]}')
    contract = {"prompt_file": "prompt.txt", "label": "TONE", "type": "tone.json"}
    repo.write(PATH, suite(case("a"), contracts=[contract]))
    repo.commit()
    repo.write(PATH, suite(case("a")))

    result = repo.compare()

    assert (result.code, len(result.record["removed_contracts"])) == (0, 1)
    assert "1 contract removed" in result.stderr.splitlines()[-1]


def test_a_file_that_stops_being_a_suite_is_an_error(repo, provider):
    repo.write("shop.yaml", suite(case("a")))
    repo.write("other.promptci.yaml", suite(case("a")))
    repo.commit()
    repo.edit("shop.yaml", "tests:", "cases:")

    result = repo.compare()

    assert (result.code, "shop.yaml" in result.stderr) == (2, True)


def test_an_invalid_base_does_not_hold_up_its_repair(repo, provider):
    provider.answer = scripted()
    repo.write(PATH, "tests: [")
    repo.commit()
    repo.write(PATH, suite(case("a")))

    result = repo.compare()

    assert (result.code, result.changes) == (0, {"a": "added"})
    assert "invalid on base" in result.record["notices"][0]


def test_a_new_check_that_fails_blocks_and_both_sides_share_the_answers(failing, provider):
    failing.write(PATH, suite(case("a", OK, POLITE), case("b")))

    result = failing.compare()

    assert (result.code, result.changes["a"]) == (1, "regressed")
    assert len(provider.calls) == result.cases["a"]["head"]["total"]


def test_a_case_that_passes_only_because_a_check_was_dropped_is_named(repo, provider):
    provider.answer = scripted({"a": "ok please"}, {"a": "ok"})
    repo.write(PATH, suite(case("a", OK, POLITE)))
    repo.commit()
    repo.write(PATH, suite(case("a", OK), side="head"))

    found = repo.compare().cases["a"]

    assert (found["change"], found["loosened"]) == ("loosened", ["contains: please"])


def test_easing_a_failing_check_is_no_fix(failing):
    failing.write(PATH, suite(case("a"), case("b", {"contains": "o"})))

    assert failing.compare().changes == {"a": "unchanged", "b": "loosened"}


def test_a_changed_model_is_compared_with_the_old_one(repo, provider):
    provider.answer = lambda call: "no" if call.model == "new" else "ok"
    repo.write(PATH, suite(case("a"), model=None, models=["ollama/kept", "ollama/old"]))
    repo.commit()
    repo.edit(PATH, "ollama/old", "ollama/new")

    cases = repo.compare().record["cases"]

    assert [(found["model"], found["change"]) for found in cases] == [
        ("ollama/kept", "unchanged"),
        ("ollama/new", "regressed"),
    ]
    assert cases[1]["base"]["model"] == "ollama/old"


def test_when_the_model_changes_the_new_one_judges_both_sides(repo, provider):
    provider.answer = lambda call: "YES" if "polite" in call.text else f"ok from {call.model}"
    repo.write(PATH, suite(case("a", {"llm_judge": "Is it polite?"})))
    repo.commit()
    repo.edit(PATH, "ollama/small", "ollama/new")

    assert repo.compare().changes == {"a": "still_passing"}
    assert [call.model for call in provider.calls if "polite" in call.text] == ["new", "new"]


def test_leaving_a_retired_model_counts_as_added(failing, provider):
    gone = {"message": "model 'small' not found", "type": "not_found_error"}
    provider.answer = lambda call: http_error(404, **gone) if call.model == "small" else "ok"
    failing.edit(PATH, "ollama/small", "ollama/new")

    result = failing.compare()

    assert (result.code, set(result.changes.values())) == (0, {"added"})


def test_scope_all_runs_unchanged_cases_once_and_they_never_block(failing, provider):
    result = failing.compare("--scope", "all")

    assert (result.code, result.changes, len(provider.calls)) == (0, {"a": "still_passing", "b": "still_failing"}, 2)


def test_an_unchanged_case_shows_its_cached_result(failing, provider):
    failing.run()

    result = failing.compare()

    assert (result.code, result.statuses, len(provider.calls)) == (0, {"a": "passed", "b": "failed"}, 2)
    assert set(result.changes.values()) == {"unchanged"}


def test_the_base_is_the_merge_base_not_the_tip(failing, provider):
    failing.git("switch", "--quiet", "--create", "topic")
    failing.git("switch", "--quiet", "main")
    failing.write(PATH, suite(case("a"), side="head"))
    failing.commit()
    failing.git("switch", "--quiet", "topic")

    assert (failing.compare().changes, provider.calls) == ({"a": "unchanged", "b": "unchanged"}, [])


def test_a_change_cannot_raise_its_own_budget(failing, provider):
    failing.write("promptci.yaml", {"budget": {"tokens": 10}})
    failing.commit()
    failing.write("promptci.yaml", {"budget": {"tokens": 100_000}})
    failing.edit(PATH, "base", "head")

    assert (failing.compare().code, provider.calls) == (3, [])


JUDGED = {"llm_judge": "Is it polite?"}


def judges(**replies):
    """Each judge always gives its reply, and the model under test says "ok"."""
    return lambda call: reply() if callable(reply := replies.get(call.model, "ok")) else reply


def test_a_new_judge_is_a_change_even_if_another_check_used_it_already(repo, provider):
    provider.answer = lambda call: "NO" if call.model == "big" and "Is it polite?" in call.text else "YES"
    test = case("a", JUDGED, {"llm_judge": "Is it true?", "model": "ollama/big"})
    repo.write(PATH, suite(test))
    repo.commit()
    repo.write(PATH, suite(test, judge="ollama/big"))

    assert repo.compare().changes == {"a": "regressed"}


def test_what_the_server_never_sees_is_no_change(repo, provider):
    repo.write(PATH, suite(case("a", JUDGED), model="claude-haiku-5-5"))
    repo.commit()
    repo.edit(PATH, "claude-", "anthropic/claude-")
    repo.write("promptci.yaml", {"providers": {"anthropic": {"token_margin": 900}}})

    assert (repo.compare().changes, provider.calls) == ({"a": "unchanged"}, [])


@pytest.mark.parametrize("mended", [suite(case("a", JUDGED), judge="ollama/big"), suite(case("a"))])
def test_a_judge_that_gives_no_verdict_on_base_does_not_hold_up_its_replacement(repo, provider, mended):
    provider.answer = judges(weak="Hmm.", big="YES")
    repo.write(PATH, suite(case("a", JUDGED), judge="ollama/weak"))
    repo.commit()
    repo.write(PATH, mended)

    result = repo.compare()

    assert (result.code, result.changes) == (0, {"a": "still_passing"})


@pytest.mark.parametrize(("verdict", "code", "change"), [("YES", 0, "still_failing"), ("NO", 1, "regressed")])
def test_replacing_a_retired_judge_leaves_the_other_checks_their_base(repo, provider, verdict, code, change):
    provider.answer = judges(weak=lambda: http_error(404, "model 'weak' not found"), big=verdict)
    repo.write(PATH, suite(case("a", JUDGED, POLITE), judge="ollama/weak"))
    repo.commit()
    repo.edit(PATH, "weak", "big")

    result = repo.compare()

    assert (result.code, result.changes) == (code, {"a": change})


def test_an_outage_of_an_unchanged_judge_on_base_leaves_the_case_undecided(repo, provider):
    down = http_error(500, headers={"x-should-retry": "false"})
    provider.answer = lambda call: "ok" if call.model == "small" else down if "\nbase\n" in call.text else "YES"
    change_prompt(repo, case("a", JUDGED), judge="ollama/big")

    result = repo.compare()

    assert (result.code, result.changes) == (3, {"a": "undecided"})


@pytest.mark.parametrize(
    ("check", "edit", "named"),
    [
        ({"python": "score.py:good"}, ("score.py", "False", "True"), "python: score.py:good"),
        (JUDGED, (PATH, "harsh", "kind"), "llm_judge: Is it polite?"),
        (POLITE, (PATH, "min_pass: 3", "min_pass: 1"), "min_pass: 3"),
    ],
)
def test_easing_what_is_behind_a_check_is_no_fix(repo, provider, check, edit, named):
    answers = cycle(["please", "no", "no"])
    provider.answer = judges(harsh="NO", kind="YES", small=lambda: next(answers))
    repo.write("score.py", "def good(answer): return False")
    repo.write(PATH, suite(case("a", check), judge="ollama/harsh", samples=3, min_pass=3))
    repo.commit()
    repo.edit(*edit)

    found = repo.compare().cases["a"]

    assert (found["change"], found["loosened"]) == ("loosened", [named])


def test_a_dry_run_succeeds_but_is_no_pass_while_there_are_cases_to_run(failing):
    assert failing.compare("--dry-run").record["verdict"] == "pass"
    failing.edit(PATH, "base", "head")

    result = failing.compare("--dry-run")

    assert (result.code, result.record["verdict"], "Plan: 2 cases" in result.stderr) == (0, "incomplete", True)


def test_a_known_failure_column_that_says_no_excuses_nothing(repo, provider):
    provider.answer = lambda call: "wrong"
    repo.write("rows.csv", "name,topic,known_failure\na,a,FALSE\nb,b,no\nc,c,0\nd,d,\ne,e,yes\n")
    repo.write(PATH, suite(case("f", known_failure=False), tests_file="rows.csv", **{"assert": [OK]}))

    assert [name for name, found in repo.run().cases.items() if not found.get("blocks")] == ["e"]


def test_a_path_whose_suite_moved_away_is_refused_and_one_whose_suite_was_deleted_is_not(failing):
    (failing.root / PATH).unlink()
    assert failing.compare(PATH).record["removed_suites"] == [PATH]
    failing.write("evals/store.promptci.yaml", suite(case("a"), case("b"), side="head"))

    result = failing.compare(PATH)

    assert (result.code, "is `evals/store.promptci.yaml`" in result.stderr) == (2, True)
    assert failing.compare(PATH, "evals").changes == {"a": "still_passing", "b": "still_failing"}
