"""Checks on what an agent did."""

import pytest

from tests.fakes.provider import Reply
from tests.targets.apps import resident

AGENT = """
    def answer(v):
        turns = [{"role": "user", "content": "Refund order 7"}]
        while True:
            body = {"model": "claude-haiku-5-5", "max_tokens": 50, "system": "Passage: 30 days.", "messages": turns}
            request = urllib.request.Request(URL, json.dumps(body).encode(), HEADERS)
            (block,) = json.load(urllib.request.urlopen(request))["content"]
            if block["type"] == "text":
                return block["text"]
            result = {"type": "tool_result", "tool_use_id": block["id"], "content": f"{block['name']} {len(turns)} OK"}
            turns += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]
"""


@pytest.fixture
def graded(repo, provider):
    def run(steps, *checks):
        def answer(call):
            if call.model == "gpt-6-luna":
                return "YES" if "Passage: 30 days." in call.text and "verify 1 OK" in call.text else "NO"
            step = len(call.body["messages"]) // 2
            return Reply(tool_calls=[(steps[step], {"order": 7})]) if step < len(steps) else "Done."

        provider.answer = answer
        repo.write("app.py", resident(AGENT))
        tests = [{"name": "a", "assert": list(checks)}]
        repo.write("a.promptci.yaml", {"function": "app.py:answer", "judge": "gpt-6-luna", "tests": tests})
        return [check["status"] == "passed" for check in repo.run().cases["a"]["head"]["answers"][0]["checks"]]

    return run


@pytest.mark.parametrize(
    ("steps", "in_order", "exactly", "refunds_once"),
    [
        ("verify refund", True, True, True),
        ("refund verify refund", False, False, False),
        ("verify search verify refund", True, False, True),
        ("verify", False, False, False),
    ],
)
def test_the_order_and_count_of_tool_calls(graded, steps, in_order, exactly, refunds_once):
    order = {"tool_order": ["verify", "refund"]}

    passed = graded(steps.split(), order, order | {"exact": True}, {"tool_count": "refund", "min": 1, "max": 1})

    assert passed == [in_order, exactly, refunds_once]


def test_a_result_belongs_to_its_own_call_even_if_the_server_repeats_its_ids(graded):
    checks = [{"tool_result": tool, "contains": "3 ok"} for tool in ("verify", "refund", "search")]

    assert graded(["verify", "refund"], *checks) == [False, True, False]


def test_a_scorer_gets_the_trace_only_if_it_asks_for_it(repo, graded):
    source = """
        def traced(answer, trace):
            assert [turn["role"] for turn in trace["turns"]] == ["user", "assistant", "tool", "assistant"]
            return trace["tool_calls"] == [{"name": "verify", "arguments": {"order": 7}, "result": "verify 1 OK"}]

        def plain(answer, vars, strict=None): return strict is None
    """
    repo.write("scorers.py", source)

    assert graded(["verify"], {"python": "scorers.py:traced"}, {"python": "scorers.py:plain"})[-2:] == [True, True]


def test_a_judge_may_see_the_passages_and_results_each_once(graded, provider):
    rubric = {"llm_judge": "It is faithful."}

    assert graded(["verify", "refund"], rubric, rubric | {"trace": True})[-2:] == [False, True]
    assert [provider.calls[-1].text.count(text) for text in ("Passage", "verify 1 OK")] == [1, 1]


def test_the_comment_shows_a_changed_sequence_though_every_check_passes(repo, provider):
    steps = {"Old": ["verify", "refund"], "New": ["refund", "verify", "refund"]}
    provider.answer = lambda call: Reply(tool_calls=[(name, {}) for name in steps[call.prompt]])
    tests = [{"name": "late_order", "assert": [{"tool_called": "refund"}]}]
    repo.write("a.promptci.yaml", {"model": "gpt-6-luna", "prompt": "Old", "tests": tests})
    repo.commit()
    repo.edit("a.promptci.yaml", "Old", "New")

    assert repo.compare("--markdown", "comment.md").code == 0
    assert "from `verify, refund` to `refund, verify, refund` in `late_order`" in repo.read("comment.md")
