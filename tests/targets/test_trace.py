"""A trace has the same form whatever gave the answer, and in whichever protocol."""

import os

import pytest

import promptci
from promptci.app.options import Options
from promptci.app.planning import plan_head
from promptci.app.repository import open_repo
from tests.fakes.provider import Reply
from tests.targets.apps import write_app

ASKED = {"role": "user", "content": "Where is order 7?"}
LATER_TURNS = {
    ("/v1/messages", "messages"): [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look_up", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "shipped"}]},
    ],
    ("/v1/chat/completions", "messages"): [
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "shipped"}]},
    ],
    ("/v1/responses", "input"): [
        {"type": "function_call", "call_id": "a", "name": "look_up", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "shipped"},
    ],
}


def trace_of(repo):
    [answer] = promptci.run(folder=repo.root).cases[0].head.answers
    with open_repo(Options(folder=repo.root), os.environ) as opened:
        return plan_head(opened).pairs[0].case.target.trace(answer.sample)


@pytest.mark.parametrize(("path", "key"), LATER_TURNS)
def test_an_agents_trace_holds_its_conversation(repo, provider, path, key):
    replies = iter([Reply("", tool_calls=[("look_up", {})]), Reply("It is on its way.")])
    provider.answer = lambda call: next(replies)
    bodies = [{"model": "m", key: turns} for turns in ([ASKED], [ASKED, *LATER_TURNS[path, key]])]
    write_app(repo, f"for body in {bodies}: post({path!r}, body)\nprint('done')")

    trace = trace_of(repo)

    assert [(turn.role, turn.text) for turn in trace.turns] == [
        ("user", "Where is order 7?"),
        ("assistant", ""),
        ("tool", "shipped"),
        ("assistant", "It is on its way."),
    ]
    assert ([call.name for call in trace.tool_calls], len(trace.calls)) == (["look_up"], 2)


def test_a_prompts_trace_is_one_call(repo, provider):
    provider.answer = lambda call: "Hello"
    repo.write("a.promptci.yaml", {"model": "ollama/m", "prompt": "Hi", "tests": [{"assert": ["not_refuses"]}]})

    assert [(turn.role, turn.text) for turn in trace_of(repo).turns] == [("user", "Hi"), ("assistant", "Hello")]


def test_a_grade_has_the_same_id_on_both_sides(repo, provider):
    long = "x" * 100
    checks = [{"not_contains": f"{long}{end}"} for end in "ab"]
    repo.write("a.promptci.yaml", {"model": "ollama/m", "prompt": "Hi", "tests": [{"name": "t", "assert": checks}]})
    repo.commit()
    repo.edit("a.promptci.yaml", "Hi", "Hello")

    base, head = (repo.compare().cases["t"][side]["answers"][0]["checks"] for side in ("base", "head"))

    assert [grade["id"] for grade in base] == [grade["id"] for grade in head]
    assert (len({grade["check"] for grade in head}), len({grade["id"] for grade in head})) == (2, 3)
