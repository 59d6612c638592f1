"""How a comparison reads the requests that a program sent."""

import itertools

from tests.fakes.provider import Reply
from tests.targets.apps import write_app

TESTS = [{"name": name, "vars": {"ticket": name}, "assert": [{"min_length": 1}]} for name in ("refund", "parcel")]


def test_one_edit_is_one_diff_with_a_real_request_whatever_the_order_of_the_calls(repo, provider):
    write_app(repo, "ask('a'); ask('b'); print(ask('Be brief. ' + VARS['ticket']))", tests=TESTS)
    repo.commit()
    write_app(repo, "ask('b'); ask('a'); print(ask('Be kind. ' + VARS['ticket']))", tests=TESTS)

    [change] = repo.compare().record["prompt_changes"]

    assert (change["role"], change["cases"]) == ("request 3", 2)
    assert [change[side].splitlines()[-1] for side in ("before", "after")] == ["Be brief. refund", "Be kind. refund"]


def test_cached_calls_from_an_earlier_version_of_a_model_are_asked_again(repo, provider):
    write_app(repo, "ask('sort', model='other'); print(ask('old'))")
    repo.commit()
    provider.answer = lambda call: Reply("30 days", model=f"{call.model}-1")
    repo.run()
    write_app(repo, "ask('sort', model='other'); print(ask('new'))")
    provider.answer = lambda call: Reply("a while", model=f"{call.model}-2")

    result = repo.compare()

    assert (result.code, result.changes) == (0, {"refund": "still_failing"})
    assert result.cases["refund"]["base"]["passed"] == 0


AGENT = """
    import uuid
    turns = [{"role": "user", "content": "Ticket " + VARS["ticket"]}]
    for step in range(3):
        draft = ask("", messages=turns, system="You sell shoes.\\nBe brief.")
        use = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "find", "input": {"words": draft}}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": draft}
        turns += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    print(ask("Polish this: " + draft))
"""


def test_one_line_edited_in_an_agents_prompt_is_one_diff_whatever_the_model_said(repo, provider):
    numbers = itertools.count()
    provider.answer = lambda call: f"This is a new answer, number {next(numbers)}."
    write_app(repo, AGENT, tests=TESTS)
    repo.commit()
    repo.edit("app.py", "Be brief.", "Be kind.")

    [change] = repo.compare().record["prompt_changes"]

    assert (change["role"], change["cases"]) == ("request 1", 2)
    assert change["before"].replace("Be brief.", "Be kind.") == change["after"]
