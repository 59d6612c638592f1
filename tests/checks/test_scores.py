"""The checks that give scores, and the names that make them metrics."""

import pytest

from promptci.checks.judging.reply import read_ruling
from tests.checks.table import SUITE, assert_graded, assert_refused, grade, write_suite

SCORER = "def returns(answer): return eval(answer)"
RETURNS = "python: scorers.py:returns"


def test_what_each_check_adds_to_the_metrics(repo, provider):
    repo.write("scorers.py", SCORER)
    fields = "json_fields: {a: 1, b: {c: x}}"
    rows = [
        ("contains: a", "a", None),
        ("{name: has a, contains: a}", "b", {"has a": 0}),
        ("label: card", " card\n", {"accuracy": 1}),
        ("{label: card, name: intent}", "Card", {"intent": 0}),
        ("token_overlap: the red card", "A red, red card!", {"token_overlap": 4 / 7}),
        ("token_overlap: 退款政策", "退款", {"token_overlap": 4 / 6}),
        ("token_overlap: किताब पढ़ो", "किताब", {"token_overlap": 2 / 3}),
        ("not_token_overlap: a b", "a b", None),
        ("{not_token_overlap: a b, name: fresh}", "a b", {"fresh": 0}),
        (fields, '{"a": 1, "b": 2}', {"json_fields": 0.5, "json_fields.a": 1, "json_fields.b.c": 0}),
        (fields, "Sorry", {"json_fields": 0, "json_fields.a": 0, "json_fields.b.c": 0}),
        (RETURNS, "True", None),
        (RETURNS, "0.25", {"returns": 0.25}),
        (RETURNS, "{'a': 1, 'b': 0.5}", {"returns": 0.75, "returns.a": 1, "returns.b": 0.5}),
        (f"{{{RETURNS}, name: q}}", "{'score': 0.6, 'scores': {'words': 40}}", {"q": 0.6, "q.words": 40}),
    ]

    assert [result.get("metrics") for result in grade(repo, provider, rows)] == [row[2] for row in rows]


def test_labels_fields_and_tolerances(repo, provider):
    total = "json_path: $.total, equals: 1"
    rows = [
        ("label: card", "cash", "failed", "be the label `card`"),
        ("{label: card, case_sensitive: false}", "CARD", "passed"),
        (f"{{{total}, tolerance: 0.1}}", '{"total": 1.1}', "passed"),
        (f"{{{total}, tolerance: 0.1}}", '{"total": 0.89}', "failed", "within 0.1"),
        (f"{{{total}, tolerance: 0.1}}", '{"total": "1"}', "failed"),
        (f"{{{total}, tolerance: 1}}", '{"total": true}', "failed"),
        (f"{{{total}, tolerance: 1}}", '{"total": 1e999}', "failed"),
        ("{json_path: $, equals: [-200], relative_tolerance: 0.05}", "[-210]", "passed"),
        ("{json_path: $, equals: [-200], relative_tolerance: 0.05}", "[-211]", "failed", "within 5%"),
        ("{json_path: a, equals: High, case_sensitive: false}", '{"a": "HIGH"}', "passed"),
        ("{json_path: a, contains: High, case_sensitive: false}", '{"a": "so high"}', "passed"),
        ("{json_path: a, contains: High}", '{"a": ["high"]}', "failed"),
        ("json_fields: {a: 1, b: x}", '{"a": 1, "b": "x", "c": 0}', "passed"),
        ("json_fields: {a: 1, b: x}", '{"a": 2}', "failed", "`a` is `2`, not `1`", "`b` is missing"),
        ("{json_fields: {a: 1, b: x}, threshold: 0.5}", '{"a": 1}', "passed"),
        ("""{json_fields: '{"a": 1.5, "b": "X"}', tolerance: 1}""", '{"a": 1, "b": "X"}', "passed"),
        ("not_json_fields: {a: 1}", "Sorry", "failed", "not JSON"),
    ]
    assert_graded(repo, provider, rows)


def test_a_scorer_with_several_scores(repo, provider):
    repo.write("scorers.py", SCORER)
    rows = [
        (RETURNS, "{'a': 0.9, 'b': 0.5}", "passed", "it scored a 0.9, b 0.5"),
        (RETURNS, "{'a': 0.9, 'b': 0.4, 'reason': 'thin'}", "failed", "thin"),
        (RETURNS, "{'pass': True, 'scores': {'a': 0}}", "passed"),
        (RETURNS, "{'pass': True, 'note': 'fine', 'words': 3}", "passed"),
        (RETURNS, "{'a': 4}", "error", "set `threshold`"),
        (RETURNS, "{'a': 'high'}", "error", "finite number"),
        (f"{{{RETURNS}, scores: [a, b]}}", "{'a': 1}", "error", "lacks the score `b`"),
    ]
    assert_graded(repo, provider, rows)


def test_a_judge_is_asked_for_and_read_on_its_scale(repo, provider):
    def judge(call):
        assert "from 1 (not at all) to 5 (fully)" in call.prompt
        return f"Reason: So so.\nScore: {call.prompt.partition('says ')[2][0]}"

    check = "llm_judge: It is polite., scale: [1, 5]"
    rows = [
        (f"{{{check}}}", "says 3", "passed", "gave 3"),
        (f"{{{check}}}", "says 2", "failed", "at least 3"),
        (f"{{{check}, threshold: 4}}", "says 3.", "failed", "at least 4"),
        (f"{{{check}}}", "says 0", "error"),
    ]
    assert_graded(repo, provider, rows, helper=judge)


@pytest.mark.parametrize(
    ("reply", "scale", "score"),
    [
        ("Score: 4/5", (1, 5), 4),
        ("Score: 4/10", (1, 5), None),
        ("Score: 8/10", (0, 100), 80),
        ("Score: 6", (1, 5), None),
        ("Score: -1", (-2, 2), -1),
        ("−1", (-2, 2), -1),
        ("NO", (1, 5), 1),
    ],
)
def test_a_score_off_the_scale_is_no_verdict(reply, scale, score):
    ruling = read_ruling(reply, scale)
    assert (ruling and ruling.score) == score


def test_bad_options_are_refused_with_their_line(repo, provider):
    scales = ("[5, 1]", "[1, 1]", "5", "[1, 3, 5]", "[low, high]", "1-5", "[false, true]")
    rows = [
        *((f"{{llm_judge: x, scale: {scale}}}", "bad `scale`", "[1, 5]") for scale in scales),
        ("{llm_judge: x, scale: [1, 5], threshold: 0.8}", "above 1 and at most 5"),
        ("{contains: a, name: pass_rate}", "already"),
        ("{contains: a, name: a.b}", "bad `name`"),
        ("not_label: a", "cannot be negated"),
        ("json_fields: '{a: 1}'", "JSON object"),
        ("json_fields: {}", "one or more fields"),
        ("{json_path: a, tolerance: 1}", "no value to compare"),
        ("{json_path: a, equals: 1, tolerance: -1}", "bad `tolerance`"),
        ("token_overlap: '?!'", "no word"),
        ("{contains: b, name: shared}", "two checks are named `shared`"),
        ("{type: tool_called, name: refund}", "`tool_called: refund`"),
    ]
    assert_refused(repo, provider, rows, head="assert: [{contains: a, name: shared}]\ntools: [{name: refund}]")


def test_a_name_keeps_an_edited_check_paired_and_the_edit_is_still_seen(repo, provider):
    write_suite(repo, ["{contains: Q, name: asks}"])
    repo.commit()
    repo.edit(SUITE, "contains: Q", "contains: Q0")

    case = repo.compare().cases["t0"]

    grades = [case[side]["answers"][0]["checks"][-1] for side in ("base", "head")]
    assert case["change"] == "still_passing"
    assert grades[0]["id"] == grades[1]["id"]
    assert grades[1]["check"] == "asks"
