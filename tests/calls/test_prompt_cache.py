import json
import random
import sys

import pytest

from promptci.calls import prompt_cache
from tests.calls.suites import write_suite
from tests.fakes.caching import RATES, CachingProvider, blocks_of
from tests.fakes.provider import http_error

CLAUDE, GPT = "claude-sonnet-4-6", "gpt-6.1-sol"
POLICY = "Be kind to them. " * 1412  # 6,000 tokens
AMPLE = ("--budget-tokens", 10_000_000)


@pytest.fixture
def server(_isolated, monkeypatch):
    with CachingProvider() as fake:
        for name, value in fake.environ.items():
            monkeypatch.setenv(name, value)
        yield fake


def marked(server):
    return [call for call in server.calls if any(mark for *_, mark in blocks_of(call.body))]


def uncached_usd(server, model):
    tokens = server.tokens
    return ((tokens.total() - tokens["output"]) * RATES[model][0] + tokens["output"] * RATES[model][1]) / 1e6


@pytest.mark.parametrize(
    ("model", "api"), [(CLAUDE, None), (GPT, "responses"), (GPT, "chat"), ("gpt-6.2-sol", "chat"), ("gpt-5.4", None)]
)
def test_200_cases_with_one_long_system_prompt_cost_under_a_quarter(repo, server, model, api):
    if api:
        repo.write("promptci.yaml", {"providers": {"openai": {"api": api}}})
    write_suite(repo, 200, model=model, system=POLICY)

    result = repo.run(*AMPLE)

    assert (result.code, len(server.calls)) == (0, 200)
    assert server.usd <= uncached_usd(server, model) / 4
    assert result.record["spend"]["usd"] == pytest.approx(server.usd)
    assert server.tokens["written"] < 6100


@pytest.mark.parametrize("model", RATES)
@pytest.mark.parametrize("seed", range(3))
def test_marks_change_no_answer_digest_or_suite_cost_and_never_cost_more(repo, server, monkeypatch, model, seed):
    rng = random.Random(f"{model}{seed}")
    for suite in range(4):
        long = [f"{suite}{part} " + "word " * rng.choice([5, 500, 1500]) for part in range(3)]
        turns = [{"user": long[0]}, {"assistant": "Yes."}] * rng.randrange(2)
        settings = {
            "system": long[1] + rng.choice(["", "{{ n }}"]),
            "messages": [*turns, {"user": "case {{ n }}. " + long[2]}],
            "tests": [{"name": f"{suite}.{n}", "vars": {"n": n}} for n in range(rng.choice([1, 2, 6]))],
            "samples": rng.choice([1, 1, 2]),
            "tools": [{"name": "f", "description": "word " * rng.choice([1, 1500])}],
        }
        repo.write(f"{suite}.promptci.yaml", {"model": model, "assert": [{"contains": "case"}], **settings})
    server.say = lambda call: f"case {hash(tuple(block[:2] for block in blocks_of(call.body))) % 1000:03}"

    def run(recording):
        server.entries.clear()
        server.usd = 0
        cases = repo.run("--no-cache", "--record", recording, *AMPLE).cases
        samples = {name: [answer["sample"] for answer in case["head"]["answers"]] for name, case in cases.items()}
        return server.usd, {name: [(each["text"], each["usd"]) for each in found] for name, found in samples.items()}

    usd, answers = run("marked.jsonl")
    monkeypatch.setattr(prompt_cache, "prefixes", lambda request: [])
    usd_unmarked, answers_unmarked = run("unmarked.jsonl")

    assert (answers, usd <= usd_unmarked + 1e-9) == (answers_unmarked, True)
    assert repo.run("--replay", "marked.jsonl").code == 0


@pytest.mark.parametrize(
    ("cases", "settings"),
    [
        (1, {"system": POLICY}),
        (5, {"system": "Be kind."}),
        (5, {"system": "{{ n }}" + POLICY}),
        (5, {"system": POLICY, "params": {"cache_control": {"type": "ephemeral"}}}),
        (5, {"system": POLICY, "model": f"other/{CLAUDE}"}),
        (5, {"system": POLICY, "model": "gpt-6.2-sol"}),
    ],
    ids=["one call", "short", "not shared", "the user's own", "a compatible server", "instructions come last"],
)
def test_nothing_is_marked_where_that_might_not_pay(repo, server, cases, settings):
    repo.write("promptci.yaml", {"providers": {"other": {"base_url": server.url, "api": "messages"}}})
    write_suite(repo, cases, **{"model": CLAUDE} | settings)

    assert (repo.run().code, len(server.calls), marked(server)) == (0, cases, [])


def test_stored_answers_do_not_count_as_calls_that_share_a_prefix(repo, server):
    write_suite(repo, 3, model=CLAUDE, system=POLICY)
    repo.run()
    server.calls.clear()
    write_suite(repo, 4, model=CLAUDE, system=POLICY)

    assert (repo.run().code, len(server.calls), marked(server)) == (0, 1, [])


def test_a_proxy_that_refuses_marks_is_sent_none_after_the_first(repo, server):
    answer = server.answer
    server.answer = lambda call: http_error(400) if "cache_control" in json.dumps(call.body) else answer(call)
    write_suite(repo, 10, model=CLAUDE, system=POLICY)

    assert (repo.run().code, len(marked(server))) == (0, 1)


def test_when_the_first_call_fails_the_next_one_writes(repo, server):
    answer = server.answer
    server.answer = lambda call: http_error(400) if call.prompt == "case 0." else answer(call)
    write_suite(repo, 10, model=CLAUDE, system=POLICY)

    assert list(repo.run().statuses.values()).count("passed") == 9
    assert (server.tokens["written"], server.tokens["read"]) == (6001, 8 * 6001)


def test_a_programs_prefix_is_marked_once_it_keeps_coming(repo, server):
    repo.write(
        "app.py",
        f"""
        import json, os, urllib.request
        for n in range(20):
            body = {{"model": "{CLAUDE}", "system": "{POLICY}", "messages": [{{"role": "user", "content": str(n)}}]}}
            key = {{"x-api-key": os.environ["ANTHROPIC_API_KEY"]}}
            url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
            urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), key))
        print("done")
        """,
    )
    tests = [{"name": "loop", "assert": [{"contains": "done"}]}]
    repo.write("s.promptci.yaml", {"command": [sys.executable, "app.py"], "tests": tests})

    assert repo.run().code == 0
    assert (server.tokens["written"], server.tokens["read"], len(server.counted)) == (6001, 16 * 6001, 1)
