"""`turns`, and tools with `returns`."""

import json

import pytest
from aiohttp import web

from tests.fakes.provider import Reply

TOOLS = [
    {"name": "verify", "returns": {"order": "{{ order }}"}},
    {"name": "refund", "returns": "paid"},
    {"name": "hand"},
]


def write(repo, model="claude-haiku-5-5", system="Verify first.", **test):
    test = {"name": "a", "vars": {"order": "A-17"}} | test
    repo.write("a.promptci.yaml", {"model": model, "system": system, "max_tokens": 50, "tools": TOOLS, "tests": [test]})


def agent(call):
    said = json.dumps(call.body.get("messages") or call.body["input"])
    if "order A-17" not in said:
        return "Which order?"
    if "paid" in said:
        return "Refunded."
    if "Verify first" in call.text and '\\"order\\": \\"A-17' not in said:
        return Reply(tool_calls=[("verify", {}), ("verify", {"again": True})])
    return Reply(tool_calls=[("refund", {})])


def checks(result):
    return {check["check"]: check for check in result.cases["a"]["head"]["answers"][0]["checks"]}


@pytest.mark.parametrize("model", ["claude-haiku-5-5", "gpt-6-luna", "ollama/small"])
def test_a_conversation_goes_on_with_real_replies_and_tools_results(repo, provider, model):
    provider.answer = agent
    first = {"user": "Money back!", "assert": [{"contains": "Which"}, "not_tool_called"]}
    last = [
        {"equals": "Refunded."},
        {"tool_order": ["verify", "refund"]},
        {"tool_result": "verify", "contains": "A-17"},
    ]
    test = {"turns": [first, "It is order {{ order }}."], "assert": last, "tool_choice": "auto"}
    write(repo, model, **test)
    repo.commit()

    result = repo.run()

    assert (result.code, len(provider.calls), len(checks(result))) == (0, 4, 6), result.output
    assert provider.calls[1].texts == ["Verify first.", "Money back!", "Which order?", "It is order A-17."]
    assert result.record["spend"]["tokens"] == provider.billed_tokens
    assert (repo.run().code, repo.compare().changes, len(provider.calls)) == (0, {"a": "unchanged"}, 4)
    write(repo, model, "Be quick.", **test)
    assert repo.compare().changes == {"a": "regressed"}


def test_a_turns_check_grades_that_turn_and_the_judge_sees_the_replies_before_it(repo, provider):
    provider.answer = lambda call: "YES" if "Rubric" in call.prompt else f"echo {call.prompt}"
    checked = {"user": "two", "assert": [{"contains": "three"}, {"llm_judge": "Polite?"}]}
    write(repo, turns=["one", checked, "three"])

    failed = checks(repo.run())["turn 2, contains: three"]

    assert (failed["status"], "reply to turn 2" in failed["expected"]) == ("failed", True)
    assert ["echo one" in provider.calls[-1].prompt, "three" in provider.calls[-1].prompt] == [True, False]


@pytest.mark.parametrize(("tool", "calls", "said"), [("verify", 3, "after 3 steps"), ("hand", 1, "no `returns`")])
def test_a_conversation_that_does_not_reach_its_end_fails(repo, provider, tool, calls, said):
    provider.answer = lambda call: Reply(tool_calls=[(tool, {})])
    write(repo, turns=["one", "two"], max_steps=3, tool_choice="required", **{"assert": [{"tool_called": tool}]})

    result = repo.run()

    assert (result.code, ["tool_choice" in call.body for call in provider.calls]) == (1, [True, False, False][:calls])
    assert said in checks(result)["whole_conversation"]["found"]


def test_an_endless_agent_stops_within_the_budget(repo, provider):
    provider.answer = lambda call: Reply(tool_calls=[("verify", {})], input_tokens=900)
    write(repo, prompt="Go", max_steps=100, **{"assert": ["tool_called"]})

    result = repo.run("--budget-tokens", 9000)

    assert (result.code, result.cases["a"]["cause"]) == (3, "budget")
    assert 900 < result.record["spend"]["tokens"] == provider.billed_tokens <= 9000


def test_a_models_thoughts_go_back_to_it_as_they_came(repo, provider):
    content = [{"type": "thinking", "thinking": "hm", "signature": "s"}]
    content += [{"type": "tool_use", "id": "t", "name": "refund", "input": {}}]
    thinks = web.json_response({"content": content, "stop_reason": "tool_use"})
    provider.answer = lambda call: "Done." if provider.calls[1:] else thinks
    write(repo, prompt="Go", **{"assert": [{"equals": "Done."}]})

    assert repo.run().code == 0
    assert provider.calls[1].body["messages"][1] == {"role": "assistant", "content": content}
