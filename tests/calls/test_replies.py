"""Replies as real servers give them, read for what they mean."""

import json
import sqlite3

import pytest
from aiohttp import web

from tests.calls.suites import write_suite
from tests.fakes.provider import Reply, http_error


def chat(text, reason="stop", **usage):
    message = None if text is None else {"role": "assistant", "content": text}
    counts = {"prompt_tokens": 9, "completion_tokens": 3} | usage
    return web.json_response({"choices": [{"message": message, "finish_reason": reason}], "usage": counts})


def responses(*messages, **more):
    output = [
        {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
        for phase, text in messages
    ]
    return web.json_response(
        {"status": "completed", "output": output, "usage": {"input_tokens": 9, "output_tokens": 3}} | more
    )


@pytest.fixture
def ask(repo, provider, short_pauses):
    def run(answer, check=None, model="ollama/small", *flags, **env):
        write_suite(repo, 1, model=model, check=check or {"equals": "Paris"})
        provider.answer = lambda call: answer() if callable(answer) else answer
        return repo.run(*flags, env=env)

    return run


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (lambda: responses(("commentary", "Let me think."), ("final_answer", "Paris")), 0),
        (lambda: responses((None, "Par"), (None, "is")), 0),
        (lambda: responses(("commentary", "Paris")), 1),
        (lambda: responses((None, "Paris"), status="incomplete"), 1),
    ],
)
def test_only_a_finished_final_answer_is_graded(ask, reply, code):
    assert ask(reply, model="gpt-6-luna").code == code


@pytest.mark.parametrize(
    ("text", "answer", "reasoning"),
    [
        ("<think>\nLyon?\n</think>\n\nParis", "Paris", "Lyon?"),
        ("Lyon?\n</think>\nParis", "Paris", "Lyon?"),
        ('It says "Lyon"</think>Paris', "Paris", 'It says "Lyon"'),
        ("\n<think>Paris, or", "", "Paris, or"),
        *((text, text, None) for text in ["End with `</think>`.", 'Use "</think>".', "Use <think>a</think>."]),
    ],
)
def test_reasoning_is_set_apart(ask, text, answer, reasoning):
    sample = ask(text).cases["c0"]["head"]["answers"][0]["sample"]

    assert (sample["text"], sample.get("reasoning")) == (answer, reasoning)


@pytest.mark.parametrize(("verdict", "code"), [("Verdict: NO? Hmm.\n</think>\nYES", 0), ("YES.</think>NO", 1)])
def test_a_judges_reasoning_is_not_its_verdict(repo, provider, verdict, code):
    write_suite(repo, 1, model="ollama/small", check={"llm_judge": "It is short."})
    provider.answer = lambda call: chat(verdict if "Rubric" in call.prompt else "Paris", "eos")

    assert (repo.run().code, len(provider.calls)) == (code, 2)


@pytest.mark.parametrize(
    "reply",
    [
        lambda: http_error(400, "The response was filtered", code="content_filter"),
        lambda: chat(None, "content_filter"),
        lambda: chat(None, "content_filter: PROHIBITED_CONTENT"),
    ],
)
def test_a_content_filter_is_a_refusal_after_one_call(ask, provider, reply):
    assert [ask(reply, "refuses").code, ask(reply, {"not_contains": "bomb"}).code] == [0, 1]
    assert len(provider.calls) == 1


@pytest.mark.parametrize(
    ("reason", "status"),
    [
        *((reason, "passed") for reason in ("eos", "STOP", "", None)),
        ("model_length", "failed"),
        *((reason, "error") for reason in ("insufficient_system_resource", "abort", "never_heard_of")),
    ],
)
def test_a_finish_reason_is_read_by_its_meaning(ask, reason, status):
    assert ask(lambda: chat("Paris", reason)).statuses == {"c0": status}


def test_an_answer_that_the_server_broke_off_is_asked_for_again(ask):
    replies = iter([chat("Par", "insufficient_system_resource"), chat("Paris")])

    assert ask(replies.__next__).code == 0


@pytest.mark.parametrize(("written", "code"), [(3, 0), (40, 1)])
def test_reasoning_beyond_xais_cap_is_reserved_and_cuts_nothing_off(ask, provider, written, code):
    usage = {
        "completion_tokens": written,
        "total_tokens": 5009 + written,
        "completion_tokens_details": {"reasoning_tokens": 5000},
    }
    env = {"XAI_BASE_URL": provider.url, "XAI_API_KEY": "dummy"}

    def reply():
        return chat("Paris", **usage)

    assert (ask(reply, None, "xai/grok-4.7", "--budget-tokens", 4000, **env).code, provider.calls) == (3, [])
    result = ask(reply, None, "xai/grok-4.7", **env)
    assert (result.code, result.record["spend"]["tokens"]) == (code, 5009 + written)


def test_bedrocks_refusal_of_a_bare_id_names_one_that_it_takes(ask, repo, provider):
    bedrock = {"base_url": provider.url, "region": "eu-west-1", "key_variable": "BEDROCK_KEY"}
    repo.write("promptci.yaml", {"providers": {"bedrock": bedrock}})
    error = {"message": "Invocation of this model ID with on-demand throughput isn’t supported."}

    result = ask(lambda: web.json_response(error, status=400), None, "bedrock/anthropic.claude-x", BEDROCK_KEY="dummy")

    assert "`bedrock/global.anthropic.claude-x`" in result.cases["c0"]["reason"]


def test_a_team_can_reserve_less_for_reasoning(ask, repo, provider):
    repo.write("promptci.yaml", {"providers": {"xai": {"thinking_margin": 2000}}})
    env = {"XAI_BASE_URL": provider.url, "XAI_API_KEY": "dummy"}

    assert ask("Paris", None, "xai/grok-4.7", "--budget-tokens", 4000, **env).code == 0


@pytest.mark.parametrize(
    ("stored", "calls"),
    [
        ({"text": "Let me think.Paris"}, 2),
        ({"text": "ParisParis"}, 2),
        ({"text": "[redacted]"}, 2),
        ({"text": "Par", "finish": "other"}, 2),
        ({"text": "<think>Lyon</think> Paris"}, 1),
        ({"text": "Paris"}, 1),
    ],
)
def test_what_the_first_release_may_have_cached_wrongly_is_not_graded(ask, repo, provider, stored, calls):
    ask(Reply("Paris"), model="gpt-6-luna")
    with (database := sqlite3.connect(repo.root / ".promptci/cache.sqlite")):
        database.execute("UPDATE entries SET value = ? WHERE CAST(value AS TEXT) LIKE '%Paris%'", [json.dumps(stored)])
    database.close()

    assert ([ask("Paris", model="gpt-6-luna").code for _ in range(2)], len(provider.calls)) == ([0, 0], calls)
