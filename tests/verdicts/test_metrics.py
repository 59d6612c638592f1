"""Suites that are judged by their means, through the command line.

The dataset has 120 rows in 6 classes. A row's class is its number's remainder, and the model gets a set of rows wrong
for each wording of the prompt.
"""

import itertools
import json

import pytest
from junitparser import JUnitXml

from benchmarks.metrics import CHANGES, simulate
from tests.fakes.provider import http_error

SUITE, ROWS = "a.promptci.yaml", 120
WRONG = frozenset(range(0, ROWS, 7))
"""18 rows, so 85% are right."""
LABEL = 'assert:\n- label: "{{ label }}"\n'
CLASS_3 = frozenset(range(3, ROWS, 6))


def write(repo, keys="gate: metrics\n", checks=LABEL, rows=ROWS, critical=()):
    repo.write(SUITE, f'model: ollama/small\nprompt: "old {{{{ n }}}}"\ntests_file: rows.csv\n{checks}{keys}')
    lines = (f"r{n},{n},c{n % 6},{'yes' if n in critical else 'no'}\n" for n in range(rows))
    repo.write("rows.csv", "name,n,label,critical\n" + "".join(lines))


def classify(provider, **wrong):
    def answer(call):
        wording, number = call.prompt.split()
        return f"c{(int(number) + (int(number) in wrong[call.model if call.model in wrong else wording])) % 6}"

    provider.answer = answer


def reword(repo, provider, wrong, keys="gate: metrics\n", before=WRONG, **suite):
    write(repo, keys, **suite)
    repo.commit()
    repo.edit(SUITE, "old", "new")
    classify(provider, old=before, new=wrong)


def board(result):
    [only] = result.record["summary"]["scoreboards"]
    return only


def metric(result, name="accuracy"):
    return next(each for each in board(result)["metrics"] if each["name"] == name)


def headline(result):
    return result.stderr.strip().splitlines()[-1]


def test_adding_the_suite_or_rows_is_green_and_states_the_level(repo, provider):
    repo.commit()
    write(repo, "gate: metrics\nmetrics: {accuracy: {min: 0.9}}\n")
    classify(provider, old=WRONG | {121, 122, 123})

    added = repo.compare()
    assert (added.code, len(provider.calls)) == (0, ROWS)
    assert "120 new rows, accuracy 85.0% (below its minimum)" in headline(added)

    repo.commit()
    write(repo, "gate: metrics\nmetrics: {accuracy: {min: 0.9}}\n", rows=ROWS + 4)
    grown = repo.compare()
    assert (grown.code, len(provider.calls)) == (0, ROWS + 4)
    assert "4 new rows, accuracy 25.0%" in headline(grown)


def test_rows_that_flip_both_ways_are_noise_and_are_asked_once(repo, provider):
    reword(repo, provider, WRONG - {0, 7, 14} | {1, 2, 3, 4, 5})

    result = repo.compare()

    assert (result.code, len(provider.calls)) == (0, 2 * ROWS)
    assert "No metric fell beyond noise in 120 rows, accuracy 85.0% → 83.3%" in headline(result)
    assert (result.changes["r1"], result.changes["r7"], result.changes["r21"]) == ("worse", "better", "still_failing")
    low, high = metric(result)["interval"]
    assert low < -2 / ROWS < 0 < high


def test_under_the_default_gate_they_block_and_the_other_gate_is_suggested(repo, provider):
    reword(repo, provider, WRONG - {0, 7, 14} | {1, 2}, keys="")

    result = repo.compare()

    assert (result.code, "`gate: metrics`" in result.stderr) == (1, True)


def test_a_fall_blocks_and_every_report_has_the_figures(repo, provider):
    reword(repo, provider, WRONG - {0} | set(range(1, 15)))

    result = repo.compare("--markdown", "c.md", "--junit", "j.xml", "--html", "r.html")

    assert result.code == 1
    assert (metric(result)["base"], metric(result)["head"]) == (102 / ROWS, 91 / ROWS)
    assert "Accuracy fell 85.0% → 75.8%" in headline(result)
    for text in (result.stderr, repo.read("c.md"), repo.read("r.html"), repo.read("j.xml")):
        assert "−9.2 points" in text
        assert "−15.1 to −2.9" in text
    [suite] = JUnitXml.fromfile(str(repo.root / "j.xml"))
    assert [test.name for test in suite if test.is_failure] == ["metric accuracy"]
    assert len(repo.read("c.md").encode()) < 8000
    assert board(result)["classifications"][0]["confusions"][0]["head"] > 3

    repo.write("record.json", result.stdout)
    assert repo.promptci("report", "record.json", "--json").record == result.record


def test_a_gain_is_green_and_in_the_headline(repo, provider):
    reword(repo, provider, {0, 7, 1})

    result = repo.compare()

    assert (result.code, "accuracy rose 85.0% → 97.5%" in headline(result)) == (0, True)


def test_one_class_that_collapses_blocks_though_the_total_holds(repo, provider):
    reword(repo, provider, CLASS_3, "gate: metrics\ngroup_by: label\n")

    result = repo.compare()

    worst = board(result)["breakdowns"][0]["groups"][0]
    assert (result.code, worst["group"], worst["head"], metric(result).get("blocks")) == (1, "c3", 0, None)
    assert "Accuracy fell in 1 group" in headline(result)
    assert "20 rows where `label` is `c3`: 85.0% → 0.0%" in result.stderr


@pytest.mark.parametrize(
    ("limits", "extra", "code"),
    [
        ("accuracy: {max_drop: 0.1}", 12, 0),
        ("pass_rate: {max_drop: 0.1}", 12, 0),
        ("accuracy: {max_drop: 0.1}", 13, 1),
        ("accuracy: {min: 0.825}", 3, 0),
        ("accuracy: {min: 0.825}", 4, 1),
        ("pass_rate: {min: 0.825}", 4, 1),
        ("accuracy: {min: 0.9}", 1, 0),
    ],
)
def test_tolerances_and_floors(repo, provider, limits, extra, code):
    broken = sorted(set(range(ROWS)) - WRONG)[:extra]
    reword(repo, provider, WRONG.union(broken), f"gate: metrics\nmetrics: {{{limits}}}\n")

    assert repo.compare().code == code


def test_a_few_edited_rows_do_not_stand_for_the_dataset_against_its_floor(repo, provider):
    write(repo, "gate: metrics\nmetrics: {accuracy: {min: 0.8}}\n")
    repo.commit()
    repo.edit("rows.csv", "r1,1,", "r1,7,")
    classify(provider, old=WRONG)

    result = repo.compare()

    assert (result.code, result.changes["r1"], "minimum" in result.stderr) == (0, "worse", False)


@pytest.mark.parametrize(
    ("limits", "code"), [("{}", 0), ("{accuracy: {min: 0.85}}", 0), ("{accuracy: {min: 0.86}}", 1)]
)
def test_a_run_blocks_only_on_a_floor(repo, provider, limits, code):
    write(repo, f"gate: metrics\nmetrics: {limits}\n")
    classify(provider, old=WRONG)

    result = repo.run()

    assert (result.code, "85.0%" in headline(result)) == (code, True)


def test_a_critical_row_blocks_alone_and_only_it_is_asked_again(repo, provider):
    reword(repo, provider, WRONG | {1, 2}, critical={2, 3})

    result = repo.compare()

    assert (result.code, result.changes["r1"], result.changes["r2"]) == (1, "worse", "regressed")
    assert [name for name, case in result.cases.items() if case["head"]["total"] > 1] == ["r2"]
    assert metric(result)["head"] == 100 / ROWS


def test_corrected_labels_and_stricter_checks_are_not_a_fall(repo, provider):
    write(repo)
    repo.commit()
    repo.write("rows.csv", repo.read("rows.csv").replace(",c1,", ",c2,"))
    classify(provider, old=WRONG, new=WRONG)
    assert repo.compare().code == 0

    write(repo, checks=LABEL + "- not_contains: '1'\n")
    repo.edit(SUITE, "old", "new")
    result = repo.compare()
    passes = metric(result, "pass_rate")
    assert (result.code, passes["base"], passes["head"]) == (0, 85 / ROWS, 85 / ROWS)


def test_an_eased_check_or_gate_does_not_hide_harm(repo, provider):
    reword(repo, provider, WRONG | CLASS_3)
    repo.edit(SUITE, '}}"\ngate', '}}"\n  case_sensitive: false\ngate')
    assert repo.compare().code == 1

    repo.edit(SUITE, "gate: metrics", "gate: metrics\nmetrics: {accuracy: {max_drop: 0.5}}")
    result = repo.compare()
    assert (result.code, "accuracy fell" in headline(result), "gate eased" in headline(result)) == (0, True, True)
    assert "`max_drop` of `accuracy`" in result.stderr


def test_rejected_requests_count_as_wrong(repo, provider):
    reword(repo, provider, WRONG)
    answer = provider.answer
    provider.answer = lambda call: http_error(400) if call.prompt.startswith("new 1") else answer(call)

    result = repo.compare()

    assert (result.code, metric(result)["rows"], metric(result)["blocks"]) == (1, ROWS, "fell")


def test_a_model_that_got_worse_since_the_base_was_cached_is_not_the_changes_doing(repo, provider):
    write(repo)
    repo.commit()
    classify(provider, old=WRONG)
    assert repo.run().code == 0
    repo.edit(SUITE, "old", "new")
    classify(provider, old=WRONG | CLASS_3, new=WRONG | CLASS_3)

    result = repo.compare()

    assert (result.code, metric(result)["base"]) == (0, metric(result)["head"])


def test_rows_that_share_an_answer_are_one_piece_of_evidence(repo, provider):
    reword(repo, provider, {1})
    repo.write("rows.csv", "name,n,label\n" + "".join(f"r{n},1,c1\n" for n in range(30)))
    repo.git("commit", "--quiet", "--message", "rows", "rows.csv")

    assert repo.compare().code == 0


def test_a_short_budget_is_incomplete(repo, provider):
    reword(repo, provider, WRONG)

    assert repo.compare("--budget-tokens", 1500).code == 3


def test_shards_merge_into_the_figures_of_one_run(repo, provider):
    reword(repo, provider, CLASS_3, "gate: metrics\ngroup_by: label\n")
    for number in (1, 2):
        part = repo.compare("--shard", f"{number}/2", "--no-cache")
        assert part.code == 0
        repo.write(f"{number}.json", part.stdout)

    merged = repo.promptci("merge", "--json", "1.json", "2.json")

    assert (merged.code, board(merged)) == (1, board(repo.compare()))


@pytest.mark.parametrize(("wrong", "code"), [(WRONG - {0} | {1, 2}, 0), (WRONG | CLASS_3, 1)])
def test_drift_and_a_candidate(repo, provider, wrong, code):
    write(repo, "gate: metrics\ngroup_by: label\n")
    classify(provider, old=WRONG, large=wrong)
    candidate = repo.promptci("drift", "--json", "--candidate", "ollama/large")
    assert repo.promptci("drift", "--update-baseline").code == 0
    classify(provider, old=wrong)
    provider.calls.clear()

    drift = repo.promptci("drift", "--json")

    assert (candidate.code, drift.code, len(provider.calls)) == (code, code, ROWS)
    assert board(drift)["metrics"] == board(candidate)["metrics"]
    assert board(drift)["classifications"] == board(candidate)["classifications"]

    repo.edit(SUITE, "gate: metrics", "gate: cases")
    assert repo.promptci("drift").code == 3  # Too few samples of each row to judge it alone.


FIELDS = "assert:\n- json_fields: {a: 1, b: 1, c: 1, d: 1, e: 1}\n"


def extract(provider, **right):
    provider.answer = lambda call: json.dumps(dict.fromkeys("abcde"[: next(right[call.prompt.split()[0]])], 1))


@pytest.mark.parametrize("rows", [1, 12])
def test_a_failing_check_whose_score_falls_further_blocks(repo, provider, rows):
    reword(repo, provider, (), keys="", checks=FIELDS, rows=rows)
    extract(provider, old=itertools.repeat(4), new=itertools.repeat(0))

    result = repo.compare()

    assert (result.code, result.changes["r0"]) == (1, "regressed")
    assert "score fell from 0.8 to 0" in result.stderr
    assert (metric(result, "json_fields")["base"], metric(result, "json_fields")["head"]) == (pytest.approx(0.8), 0)


def test_so_does_a_known_failure_and_so_in_drift(repo, provider):
    write(repo, "", FIELDS, rows=1)
    extract(provider, old=itertools.repeat(4), new=itertools.repeat(1))
    assert (repo.promptci("accept").code, repo.promptci("drift", "--update-baseline").code) == (0, 0)
    repo.commit()
    repo.edit(SUITE, "old", "new")
    assert repo.compare().code == 1

    repo.edit(SUITE, "new", "old")
    assert repo.promptci("drift").code == 0
    extract(provider, old=itertools.repeat(1))
    assert repo.promptci("drift").code == 1


def test_a_score_that_only_wobbles_does_not_block_and_later_samples_leave_the_mean_alone(repo, provider):
    reword(repo, provider, (), keys="", checks=FIELDS, rows=1)
    extract(provider, old=itertools.cycle([4, 1, 3]), new=itertools.cycle([1, 4, 3]))

    result = repo.compare()

    assert (result.code, result.changes["r0"]) == (0, "still_failing")
    assert result.cases["r0"]["head"]["total"] > 1
    assert (metric(result, "json_fields")["base"], metric(result, "json_fields")["head"]) == (0.8, 0.2)


def test_a_shift_among_passing_scores_is_in_the_headline_under_the_default_gate(repo, provider):
    reword(repo, provider, (), keys="", checks="assert:\n- {llm_judge: Kind, name: tone, scale: [1, 5]}\n", rows=10)
    provider.answer = lambda call: f"Score: {3 if 'new ' in call.prompt else 5}" if "Kind" in call.prompt else "Hi"

    result = repo.compare()

    assert (result.code, "tone fell 5.00 → 3.00" in headline(result)) == (0, True)


@pytest.mark.parametrize("checks", ["", LABEL])
def test_with_no_gate_the_answers_are_shown_and_only_an_error_blocks(repo, provider, checks):
    reword(repo, provider, {1, 2}, "gate: none\n", before=(), checks=checks, rows=3)

    result = repo.compare("--markdown", "c.md")

    assert (result.code, len(provider.calls), repo.run().code) == (0, 6, 0)
    assert "3 answers not tested" in repo.read("c.md").splitlines()[0]
    assert "- c1\n+ c2" in repo.read("c.md")
    provider.answer = lambda call: http_error(401)
    assert repo.compare("--no-cache").code == 3


def test_the_simulation_at_a_small_size():
    """`python -m benchmarks.metrics` has the real figures. These bounds leave room for 30 pull requests' luck."""
    red = {name: simulate(CHANGES[name], 30).red for name in ("a rewording", "a fall of 8 points")}

    assert red["a rewording"] <= 0.05
    assert red["a fall of 8 points"] >= 0.8
