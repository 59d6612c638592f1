"""Providers that fail, limit, queue or never answer."""

import asyncio
import random
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from promptci.core.request import Endpoint, Model
from promptci.providers.failures import status_failure
from promptci.providers.requests import make_request
from tests.calls.suites import MODELS, reasons, write_suite
from tests.fakes.provider import FakeProvider, Reply, http_error
from tests.waiting import never

CLAUDE, GPT, LOCAL = MODELS


def test_a_thousand_cases_get_the_right_result_when_three_calls_in_ten_fail(repo, provider, short_pauses):
    chance = random.Random(1)
    write_suite(repo, 1000)

    def answer(call):
        if chance.random() < 0.3:
            return http_error(chance.choice([429, 500]))
        return "wrong" if call.prompt.endswith("7.") else call.prompt

    provider.answer = answer

    result = repo.run()

    assert result.statuses == {f"c{n}": "failed" if n % 10 == 7 else "passed" for n in range(1000)}
    assert provider.billed_tokens <= result.record["spend"]["tokens"] <= 2 * provider.billed_tokens


@pytest.mark.parametrize(
    ("model", "status", "error", "words"),
    [
        (GPT, 429, {"type": "insufficient_quota"}, "out of credit"),
        (GPT, 429, {"code": "project_spend_limit_exceeded"}, "out of credit"),
        (GPT, 429, {"code": "credit_balance_exhausted"}, "out of credit"),
        (CLAUDE, 429, {"details": {"error_code": "enforced_spend_limit_reached"}}, "out of credit"),
        (CLAUDE, 400, {"message": "You have reached your specified API usage limits."}, "out of credit"),
        (CLAUDE, 400, {"message": "Your credit balance is too low."}, "out of credit"),
        (CLAUDE, 402, {}, "out of credit"),
        (CLAUDE, 401, {}, "ANTHROPIC_API_KEY"),
        (GPT, 400, {"message": "API key not valid."}, "OPENAI_API_KEY"),
        (GPT, 403, {}, "denied access to gpt-6-luna"),
        (CLAUDE, 404, {"message": "model: claude-haiku-5-5"}, "claude-haiku-5-5 is unknown or retired"),
        (GPT, 400, {"code": "model_not_found"}, "gpt-6-luna is unknown or retired"),
        (LOCAL, 404, {"message": "model 'small' not found"}, "ollama/small is unknown or retired"),
        (GPT, 404, {"message": "404 page not found"}, "`providers: {openai: {api: chat}}`"),
        (GPT, 429, {"headers": {"Retry-After": "86400"}}, "run again later"),
        (GPT, 307, {"headers": {"Location": "/elsewhere"}}, "HTTP 307"),
    ],
)
def test_a_hopeless_provider_or_model_is_stopped_at_once_with_one_message(repo, provider, model, status, error, words):
    write_suite(repo, 20, model=model)
    provider.answer = lambda call: http_error(status, **error)

    result = repo.run("--concurrency", 2)

    (reason,) = reasons(result)
    assert (result.code, len(provider.calls) <= 2, result.record["spend"]["tokens"]) == (3, True, 0)
    assert words in reason
    assert result.stderr.count(f"HTTP {status}") == 1


def test_calls_that_were_in_flight_together_share_one_message(repo, provider):
    write_suite(repo, 20)
    provider.answer = lambda call: http_error(401, f"refused {call.prompt}")

    assert len(reasons(repo.run())) == 1


@pytest.mark.parametrize("model", MODELS)
def test_later_calls_are_sent_and_fail_exactly_as_the_sdks_first(repo, provider, short_pauses, model):
    write_suite(repo, 7, model=model, text=" é")
    faults = {4: Reply(drop=True), 6: http_error(429), 8: http_error(307, headers={"Location": "/elsewhere"})}
    provider.answer = lambda call: faults.get(len(provider.calls), call.prompt)

    result = repo.run("--concurrency", 1)

    envelopes = {
        (call.path, frozenset((name, value) for name, value in call.headers.items() if name != "Content-Length"))
        for call in provider.calls
    }
    assert (len(envelopes), len(provider.calls), result.record["spend"]["calls"]) == (1, 8, 6)
    assert "HTTP 307" in reasons(result).pop()


def test_a_retired_model_stops_alone(repo, provider):
    write_suite(repo, 2, "old.promptci.yaml", "gpt-4o")
    write_suite(repo, 2, "new.promptci.yaml")
    provider.answer = lambda call: http_error(404, code="model_not_found") if call.model == "gpt-4o" else call.prompt

    cases = repo.run("--concurrency", 1).record["cases"]

    assert {(case["model"], case["status"]) for case in cases} == {("gpt-4o", "error"), (GPT, "passed")}


def test_the_setting_that_the_error_shows_selects_chat_completions(repo, provider):
    write_suite(repo, 1)
    provider.answer = lambda call: web.Response(status=404, text="Not Found") if call.api != "chat" else call.prompt
    (reason,) = reasons(repo.run())

    repo.write("promptci.yaml", reason.split("`")[1])

    assert repo.run().code == 0


def test_a_request_that_is_rejected_three_times_is_an_error_that_is_not_cached_and_stops_no_other(repo, provider):
    write_suite(repo, 2)
    provider.answer = lambda call: (
        http_error(400, "`x` is deprecated for this model") if "0" in call.prompt else call.prompt
    )
    assert (repo.run().statuses, len(provider.calls)) == ({"c0": "error", "c1": "passed"}, 4)

    provider.answer = lambda call: call.prompt

    assert (repo.run().code, len(provider.calls)) == (0, 5)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b'{"id": "cut', b"{}", b"[]", b"\xff\xfe", b""])
def test_a_success_that_is_not_an_answer_is_an_error(repo, provider, short_pauses, model, body):
    write_suite(repo, 1, model=model, check={"not_contains": "sorry"})
    provider.answer = lambda call: web.Response(body=body, content_type="application/json")

    assert repo.run().statuses == {"c0": "error"}


def test_usage_beyond_all_reason_is_an_error(repo, provider, short_pauses):
    write_suite(repo, 1)
    provider.answer = lambda call: Reply(call.prompt, output_tokens=10**400)

    assert repo.run().statuses == {"c0": "error"}


def test_usage_of_zero_is_not_believed(repo, provider):
    write_suite(repo, 1, model=LOCAL)
    reply = {"choices": [{"message": {"content": "case 0."}}], "usage": {"prompt_tokens": 0, "completion_tokens": 0}}
    provider.answer = lambda call: web.json_response(reply)

    result = repo.run()

    assert (result.code, result.record["spend"]["tokens"] > 40) == (0, True)


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_server_that_never_answers_times_out(repo, provider, short_pauses, model):
    write_suite(repo, 1, model=model)
    provider.answer = never

    result = repo.run("--timeout", 0.2)

    assert (result.code, result.statuses, result.record["spend"]["calls"]) == (3, {"c0": "error"}, 2)
    assert "timed out" in reasons(result).pop()


def test_a_server_that_hangs_on_every_call_is_not_charged_for_a_second_round(repo, provider, short_pauses, own_address):
    write_suite(repo, 60)
    provider.answer = never

    result = repo.run("--timeout", 0.2)

    assert (result.code, len(reasons(result))) == (3, 1)
    assert result.record["spend"]["calls"] <= 70


def test_a_server_that_is_down_is_given_up_and_costs_nothing(repo, provider, short_pauses, own_address):
    write_suite(repo, 500)
    provider.answer = lambda call: http_error(500)

    result = repo.run("--concurrency", 4)

    assert (result.code, len(reasons(result)), result.record["spend"]["tokens"]) == (3, 1, 0)
    assert len(provider.calls) < 500 * 5 / 2


@pytest.mark.parametrize("model", MODELS)
def test_a_refused_connection_names_the_address_and_costs_nothing(repo, short_pauses, model):

    with FakeProvider() as gone:
        write_suite(repo, 2, model=model)

    result = repo.run(env=gone.environ)

    assert (result.code, result.record["spend"]["tokens"]) == (3, 0)
    assert gone.url.removeprefix("http://") in reasons(result).pop()


def test_a_hosted_provider_gets_a_hundred_calls_at_once(repo, provider, own_address):
    write_suite(repo, 100)
    all_here = asyncio.Event()

    async def answer(call):
        if len(provider.calls) == 100:
            all_here.set()
        await all_here.wait()
        return call.prompt

    provider.answer = answer

    assert (repo.run("--timeout", 20).code, len(provider.calls)) == (0, 100)


def test_concurrency_is_a_limit_over_all_providers(repo, provider, own_address):
    for number, model in enumerate(MODELS):
        write_suite(repo, 6, f"s{number}.promptci.yaml", model)
    in_flight, counts, both_here = set(), [], asyncio.Event()

    async def answer(call):
        in_flight.add(id(call))
        counts.append(len(in_flight))
        if len(in_flight) == 2:
            both_here.set()
        await both_here.wait()
        await asyncio.sleep(0.005)  # Time for a third call to show itself.
        in_flight.remove(id(call))
        return call.prompt

    provider.answer = answer

    assert (repo.run("--concurrency", 2).code, max(counts)) == (0, 2)


@pytest.mark.parametrize("model", [GPT, LOCAL])
def test_a_server_that_answers_one_call_at_a_time_causes_no_timeout(repo, provider, model):
    write_suite(repo, 40, model=model)
    busy = asyncio.Lock()

    async def answer(call):
        async with busy:
            await asyncio.sleep(0.04)
        return call.prompt

    provider.answer = answer

    assert (repo.run("--timeout", 1.2).code, len(provider.calls)) == (0, 40)


def test_retry_after_is_waited_for(repo, provider):
    write_suite(repo, 1)
    times = []

    def answer(call):
        times.append(time.monotonic())
        return http_error(429, headers={"Retry-After-Ms": "400"}) if len(times) == 1 else Reply(call.prompt)

    provider.answer = answer

    assert repo.run().code == 0
    assert times[1] - times[0] >= 0.4


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after": "0.5"}, 0.5),
        ({"retry-after": "2", "retry-after-ms": "30"}, 0.03),
        ({"retry-after": formatdate(0, usegmt=True)}, 0),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "nan"}, None),
        ({"retry-after": "soon"}, None),
    ],
)
def test_retry_after_in_each_form(headers, seconds):
    model = Model("m", "m", Endpoint(name="any", client="openai", api="chat"))

    assert status_failure(make_request(model, "chat", {"max_tokens": 1}), 429, "", headers).retry_after == seconds
