"""`max_latency` measures the model, not promptci and not the day."""

import asyncio

import pytest

from promptci.providers import transport
from tests.verdicts.shop import PATH, case, change_prompt, suite

PATIENT = {"max_latency": 100}


def test_no_sdk_is_imported_while_a_timed_call_is_in_flight(repo, provider, monkeypatch):
    calls_when_opened, open_client = [], transport.open_client
    monkeypatch.setattr(
        transport, "open_client", lambda *given: calls_when_opened.append(len(provider.calls)) or open_client(*given)
    )
    provider.answer = lambda call: "YES"
    repo.write(PATH, suite(case("a", PATIENT, {"llm_judge": "Is it polite?"}), judge="claude-haiku-5-5"))

    assert (repo.run().code, calls_when_opened) == (0, [0, 0])


@pytest.mark.parametrize(
    ("model", "flags", "most"),
    [("ollama/small", (), 1), ("ollama/small", ("--concurrency", 2), 2), ("claude-haiku-5-5", (), 20)],
)
def test_timed_calls_do_not_queue_behind_each_other(repo, provider, model, flags, most):
    waiting, seen = [], []

    async def answer(call):
        waiting.append(call)
        seen.append(len(waiting))
        await asyncio.sleep(0.03)
        waiting.pop()
        return "ok"

    provider.answer = answer
    change_prompt(repo, *(case(f"t{number}", PATIENT) for number in range(most + 4)), model=model)

    assert repo.compare(*flags).code == 0
    assert min(most, 2) <= max(seen) <= most


@pytest.mark.parametrize(("slow", "change"), [(("base", "head"), "flaky"), (("head",), "regressed")])
def test_a_slow_head_is_set_against_a_base_that_is_timed_now(repo, provider, monkeypatch, slow, change):
    # The answer says how long it took, so that a busy machine changes nothing.
    read = transport.read_reply
    monkeypatch.setattr(
        transport, "read_reply", lambda request, body, _: read(request, body, 9 if b"late" in body else 1)
    )
    repo.write(PATH, suite(case("a", {"max_latency": 5}), samples=2, min_pass=1, model="claude-haiku-5-5"))
    repo.commit()
    assert repo.run().code == 0
    repo.edit(PATH, "base", "head")
    provider.answer = lambda call: "late" if call.texts[0] in slow else "ok"

    first, calls = repo.compare(), len(provider.calls)

    assert (first.changes, first.code) == ({"a": change}, change == "regressed")
    assert (repo.compare().changes, len(provider.calls)) == (first.changes, calls)
