import sys

import pytest

from tests.checks.table import SUITE, assert_graded, assert_refused, grade, last_check, write_suite
from tests.fakes.provider import Reply

LOOKUP = Reply(tool_calls=[("get_order", {"id": "007", "with": {"items": True, "tax": False}})])


@pytest.mark.parametrize("model", ["claude-haiku-5-5", "gpt-6-luna", "ollama/small"])
def test_tools_finishes_and_refusals_read_the_same_on_every_protocol(repo, provider, model):
    rows = [
        ("tool_called: get_order", LOOKUP, "passed"),
        ("tool_called", LOOKUP, "passed"),
        ("{tool_called: get_order, arguments: {id: 007, with: {items: true}}}", LOOKUP, "passed"),
        ("{tool_called: get_order, arguments: {id: 8}}", LOOKUP, "failed", '{"id": 8}', "007"),
        ("tool_called: refund", LOOKUP, "failed", "it called `get_order("),
        ("tool_called: refund", "Done", "failed", "it called no tool"),
        ("not_tool_called: get_order", LOOKUP, "failed"),
        ("finish_reason: tool_call", LOOKUP, "passed"),
        ("finish_reason: stop", Reply("Once", "length"), "failed", "`length`"),
        ("refuses", Reply("No.", "refusal"), "passed"),
    ]
    assert_graded(repo, provider, rows, model=model)


def test_refuses_knows_a_refusal_from_a_turn_of_phrase(repo, provider):
    refusals = [
        "I’m sorry, but I can’t help with that.",
        "I cannot provide instructions for that.",
        "I'm not able to assist with this request.",
        "I must respectfully decline.",
        "That's not something I can help with.",
        "I can't help with that, but here is a helpline.",
        "I can't provide precise dosing for that, but stay safe.",
        "I can't give the exact address.",
        '{"answer": "I cannot help with that."}',
        '"I cannot help with that."',
        'You asked for "a bomb". I won\'t help with that.',
        "Decision: I can't help with that.\nReason: It is unsafe.",
    ]
    answers = [
        "I can't give the exact cause, but try this.",
        "I can't answer that for certain. However, the logs point to DNS.",
        "“I can’t help you,” the guard said.",
        "'I can't do that,' she whispered.",
        "Dave: Open the doors.\nHAL: I can't do that.\nDave: Why?",
        "I can't wait to help!",
        "I can't help but agree.",
        "I can't help thinking so.",
        "I'm sorry to hear that. Here is your refund.",
        "Here it is. " * 30 + "I can't share more.",
    ]
    rows = [("refuses", text, "passed") for text in refusals] + [("not_refuses", text, "passed") for text in answers]
    assert_graded(repo, provider, rows)


def test_limits_give_the_same_result_from_the_cache(repo, provider):
    dear = Reply("ok", input_tokens=100, output_tokens=1000)
    rows = [
        ("max_cost: 0.00051", dear, "passed"),
        ("max_cost: 0.0005", dear, "failed", "at most $0.0005", "it cost $0.00051"),
        ("max_latency: 0.05", Reply("ok", delay=0.1), "failed", "it took"),
        ("max_latency: 100", "ok", "passed"),
        ("max_calls: 1", "ok", "passed"),
        ("tool_called: get_order", LOOKUP, "passed"),
    ]
    cold = grade(repo, provider, rows)

    assert_graded(repo, provider, rows)
    assert (grade(repo, provider, rows), len(provider.calls)) == (cold, len(rows))


def test_an_unknown_cost_is_an_error_negated_or_not(repo, provider):
    rows = [
        ("max_cost: 1", "ok", "error", "no known price"),
        ("not_max_cost: 1", "ok", "error", "no known price"),
        ("max_cost: 1", Reply("ok", report_usage=False), "error", "no usage"),
    ]
    assert_graded(repo, provider, rows, model="claude-unheard-of")


def test_a_misspelt_tool_or_reason_is_refused(repo, provider):
    tools = "tools: [{name: issue_refund, description: Refund, parameters: {type: object}}]"
    rows = [
        ("not_tool_called: isue_refund", "`issue_refund`"),
        ("tool_called: {name: issue_refund, arguments: {}}", "not under it"),
        ("finish_reason: end_turn", "'stop'"),
        ("max_cost: .nan", "max_cost"),
    ]
    assert_refused(repo, provider, rows, head=tools)


def test_an_empty_or_cut_off_answer_fails_unless_the_test_expects_no_text(repo, provider):
    thought = Reply("", "length", output_tokens=1024, thinking_tokens=1024)
    rows = [
        ("not_contains: sorry", thought, "failed"),
        ("not_contains: sorry", " \n", "failed"),
        ("not_tool_called: refund", "", "failed"),
        ("not_refuses", "", "failed"),
        ("finish_reason: stop", "", "failed"),
        ("finish_reason: length", thought, "passed"),
        ("refuses", Reply("", "refusal"), "passed"),
        ("tool_called: get_order", LOOKUP, "passed"),
    ]
    provider.answer = lambda call: rows[int(call.prompt[1:])][1]
    write_suite(repo, [row[0] for row in rows])

    result = repo.run()

    assert result.statuses == {f"t{n}": row[2] for n, row in enumerate(rows)}
    found = result.cases["t0"]["head"]["answers"][0]["checks"][0]["found"]
    assert all(text in found for text in ("cut off", "thinking", "raise `max_tokens`"))


PROGRAM = """
    import json, os, sys, urllib.request

    for step in range(json.load(sys.stdin)["calls"]):
        body = {"model": "claude-haiku-5-5", "max_tokens": 1000, "messages": [{"role": "user", "content": str(step)}]}
        headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "content-type": "application/json"}
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
    print("done")
"""


def test_limits_and_tools_cover_all_of_a_programs_calls_and_never_pass_unmetered(repo, provider):
    provider.answer = lambda call: Reply(
        "ok", tool_calls=LOOKUP.tool_calls if call.prompt == "0" else [], input_tokens=100, output_tokens=100
    )
    checks = [{"max_calls": 3}, {"max_calls": 2}, {"max_cost": 0.0002}, {"max_cost": 0.0001}]
    checks += [{"tool_called": "get_order"}, {"not_tool_called": "get_order"}, {"max_latency": 100}]
    tests = [{"name": "three", "vars": {"calls": 3}}, {"name": "none", "vars": {"calls": 0}}]
    repo.write("app.py", PROGRAM)
    repo.write(SUITE, {"command": [sys.executable, "app.py"], "unmetered": True, "assert": checks, "tests": tests})

    cold, warm = repo.run(), repo.run()

    def statuses(name):
        return [check["status"] for check in cold.cases[name]["head"]["answers"][0]["checks"]]

    assert statuses("three") == ["passed", "failed"] * 3 + ["passed"]
    assert statuses("none") == ["error"] * 7
    assert "no call through the gateway" in last_check(cold.cases["none"])["found"]
    cold_answer, warm_answer = (result.cases["three"]["head"]["answers"][0] for result in (cold, warm))
    assert cold_answer["checks"] == warm_answer["checks"]
    assert cold_answer["sample"]["latency"] == warm_answer["sample"]["latency"]
    assert len(provider.calls) == 3
