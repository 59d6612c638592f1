"""Gateways, proxies and networks that could take a run past its budget, or charge it for nothing.

`SEEDS=200 pytest tests/calls/test_ceiling.py` tries more seeds.
"""

import asyncio
import os
import random
import socket
from urllib.parse import urlsplit

import psutil
import pytest
from aiohttp import web

from promptci.providers import connections, transport
from promptci.providers.endpoints import built_in_endpoints, is_providers_own
from tests.calls.suites import MODELS, reasons, write_suite
from tests.fakes.provider import Reply, http_error
from tests.fakes.server import LoopbackServer

CLAUDE, GPT, LOCAL = MODELS
SEEDS = range(int(os.environ.get("SEEDS", 3)))
pytestmark = pytest.mark.usefixtures("short_pauses")


def spent(result):
    return result.record["spend"]["tokens"]


def error_in_200(code, message="failed", **beside):
    return web.json_response({"error": {"code": code, "message": message}, **beside})


@pytest.mark.parametrize("seed", SEEDS)
def test_a_gateway_that_fails_after_the_model_has_billed(repo, provider, seed):
    chance = random.Random(seed)
    write_suite(repo, 150, model=chance.choice(MODELS), text=" word" * chance.choice([1, 200]), max_tokens=400)
    budget, share, density = chance.randrange(5_000, 50_000), chance.choice([0.3, 0.6]), chance.choice([1, 4])

    def answer(call):
        used = len(call.text) // density + 8
        if chance.random() > share:
            return Reply(call.prompt, input_tokens=used, output_tokens=call.cap - 1, delay=chance.random() / 100)
        provider.bills.append((call.model, used, call.cap))
        status = chance.choice([408, 500, 502, 503, 504, 520, 524])
        return chance.choice([http_error(status), web.Response(status=status, text="<html>"), error_in_200(status)])

    provider.answer = answer

    result = repo.run("--budget-tokens", budget)

    assert 0 < provider.billed_tokens <= spent(result) <= budget


def test_once_a_retry_is_answered_the_failed_attempt_is_charged_its_real_input(repo, provider):
    write_suite(repo, 1, text=" word" * 1000)
    provider.answer = lambda call: http_error(504) if len(provider.calls) == 1 else "case 0."

    result = repo.run()

    [(_, used, written)] = provider.bills
    assert (result.code, spent(result)) == (0, used + written + used + 40)
    assert result.record["budget"]["used"]["tokens"] == spent(result)


@pytest.mark.parametrize("answers_first", [0, 5])
def test_an_outage_at_a_gateway_does_not_use_up_the_budget(repo, provider, answers_first):
    write_suite(repo, 400)

    async def answer(call):
        if len(provider.calls) <= answers_first:
            return call.prompt
        if answers_first and len(provider.calls) <= answers_first + 20:
            await asyncio.sleep(0.3)  # An answer that arrived after a failure would start the count of failures again.
        return http_error(502)

    provider.answer = answer

    result = repo.run("--concurrency", 20)

    assert (result.code, len(reasons(result))) == (3, 1)
    assert len(provider.calls) <= (45 if answers_first else 10)


@pytest.mark.parametrize(
    "refusal",
    [
        lambda: http_error(429),
        lambda: http_error(529),
        lambda: http_error(503, "The model is overloaded."),
        lambda: http_error(503, headers={"Retry-After": "0"}),
        lambda: error_in_200(429),
        lambda: error_in_200("429"),
        lambda: web.json_response({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        lambda: http_error(402, headers={"Retry-After": "0"}, metadata={"reason": "in_flight_budget_exhausted"}),
    ],
)
@pytest.mark.parametrize("model", [CLAUDE, LOCAL])
def test_a_call_that_is_turned_away_is_free_and_tried_again(repo, provider, refusal, model):
    write_suite(repo, 1, model=model)
    provider.answer = lambda call: refusal() if len(provider.calls) < 5 else call.prompt

    result = repo.run()

    assert (result.code, spent(result)) == (0, provider.billed_tokens)


@pytest.mark.parametrize(("status", "free"), [(500, True), (503, True), (502, False), (504, False)])
def test_a_providers_own_errors_are_free_but_not_those_of_its_front_door(repo, provider, own_address, status, free):
    write_suite(repo, 1)
    provider.answer = lambda call: http_error(status)

    assert (spent(repo.run()) == 0) == free


@pytest.mark.parametrize(("code", "words"), [(402, "out of credit"), (401, "refused the key"), (400, "rejected")])
def test_an_error_inside_a_200_is_handled_as_its_status(repo, provider, code, words):
    write_suite(repo, 1, model=LOCAL)
    provider.answer = lambda call: error_in_200(code)

    result = repo.run()

    assert (len(provider.calls), spent(result), words in reasons(result).pop()) == (1, 0, True)


def test_an_error_inside_a_200_that_reports_usage_is_charged(repo, provider):
    write_suite(repo, 1, model=LOCAL)
    provider.answer = lambda call: error_in_200(400, usage={"prompt_tokens": 10, "completion_tokens": 5})

    assert spent(repo.run()) >= 15


@pytest.mark.parametrize(
    ("status", "error", "others"),
    [
        (403, {"message": "Request blocked: prompt injection patterns detected"}, "passed"),
        (403, {"metadata": {"reasons": ["violence"], "flagged_input": "case 0."}}, "passed"),
        (403, {"metadata": {"error_type": "content_policy_violation"}}, "passed"),
        (402, {"metadata": {"reason": "weight_exceeds_budget"}}, "passed"),
        (
            403,
            {"message": "Budget limit exceeded", "metadata": {"limit_source": "openrouter_guardrail_budget"}},
            "error",
        ),
    ],
)
def test_openrouters_refusal_of_one_prompt_stops_no_other(repo, provider, status, error, others):
    write_suite(repo, 3, model=LOCAL)
    provider.answer = lambda call: http_error(status, **error) if "0" in call.prompt else call.prompt

    assert repo.run().statuses == {"c0": "error", "c1": others, "c2": others}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_proxy_that_adds_a_prompt_of_its_own(repo, provider, seed):
    """Its first replies may be refusals, or so short that the unused cap hides what was added."""
    chance = random.Random(seed)
    added, refusals, budget = chance.choice([900, 5000]), chance.choice([0, 3]), chance.randrange(60_000, 120_000)
    texts = ["word " * (4000 if seed % 3 else 1), *(f"case {n}" for n in range(200))]
    tests = [{"name": f"c{n}", "vars": {"text": text}} for n, text in enumerate(texts)]
    suite = {"model": chance.choice(MODELS), "prompt": "{{ text }}", "assert": [{"contains": "ok"}], "tests": tests}
    repo.write("s.promptci.yaml", suite | {"max_tokens": chance.choice([40, 1024])})

    def answer(call):
        if len(provider.calls) <= refusals and "word" not in call.prompt:
            return http_error(429)
        written = 1 if len(provider.bills) < 2 else call.cap - 1
        return Reply("ok", input_tokens=len(call.text) // 4 + added, output_tokens=written, delay=0.02)

    provider.answer = answer

    result = repo.run("--budget-tokens", budget)

    assert (result.code, 0 < provider.billed_tokens == spent(result) <= budget) == (3, True)


def test_what_a_proxy_adds_is_allowed_for_though_the_first_prompts_bound_hid_it(repo, provider):
    texts = ["word " * 300, *(f"case {n}" for n in range(200))]
    tests = [{"name": f"c{n}", "vars": {"text": text}, "assert": [{"contains": "ok"}]} for n, text in enumerate(texts)]
    repo.write("s.promptci.yaml", {"model": GPT, "max_tokens": 40, "prompt": "{{ text }}", "tests": tests})
    provider.answer = lambda call: Reply("ok", input_tokens=len(call.text) // 4 + 1000, delay=0.05)

    repo.run("--budget-tokens", 30_000)

    assert "word" in provider.calls[0].prompt
    assert 10_000 < provider.billed_tokens <= 30_000


def test_the_setting_that_the_error_shows_covers_what_a_proxy_adds(repo, provider):
    write_suite(repo, 200, model=CLAUDE)
    provider.answer = lambda call: Reply(call.prompt, input_tokens=5010, delay=0.02)
    (reason,) = reasons(repo.run())
    assert len(provider.calls) == 1

    repo.write("promptci.yaml", reason.split("`")[1])
    provider.bills.clear()
    result = repo.run()

    assert 490_000 < provider.billed_tokens == spent(result) <= 500_000


@pytest.mark.parametrize("model", MODELS)
def test_a_server_that_ignores_the_cap_is_paid_for_one_call_even_after_a_refusal(repo, provider, model):
    write_suite(repo, 30, model=model)
    overlong = Reply("ok", output_tokens=5000, delay=0.05)
    provider.answer = lambda call: http_error(429) if len(provider.calls) == 1 else overlong

    assert (repo.run().code, len(provider.bills)) == (3, 1)


def test_after_one_good_answer_a_proxy_gets_every_call_at_once(repo, provider):
    write_suite(repo, 30)

    async def answer(call):
        while 1 < len(provider.calls) < 30:
            await asyncio.sleep(0.01)
        return call.prompt

    provider.answer = answer

    assert (repo.run("--timeout", 10).code, len(provider.calls)) == (0, 30)


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("", True),
        ("https://eu.api.openai.com/v1", True),
        ("https://api.openai.com.example.com/v1", False),
        ("https://api.openai.com@example.com/v1", False),
        ("https://example.com/https://api.openai.com/v1", False),
    ],
)
def test_which_addresses_are_the_providers_own(url, own):
    assert is_providers_own(built_in_endpoints({"OPENAI_BASE_URL": url})["openai"]) == own


class Proxy(LoopbackServer):
    """Answers every request with one status, and passes none on."""

    def __init__(self, status):
        self.status = status

    def __enter__(self):
        super().__enter__()

        async def refuse(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % self.status)
            await reader.read()
            writer.close()

        starting = asyncio.run_coroutine_threadsafe(asyncio.start_server(refuse, "127.0.0.1", 0), self._loop)
        self._server = starting.result()
        self.url = f"http://me:hunter2@127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        super().__exit__()

    async def handle(self, request):
        raise AssertionError("aiohttp cannot answer CONNECT, so the proxy has a port of its own")


@pytest.mark.parametrize(
    ("scheme", "status", "words"),
    [("https", 407, "HTTPS_PROXY"), ("http", 407, "HTTP_PROXY"), ("https", 502, "the proxy answered HTTP 502")],
)
@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # How the SDKs give aiohttp a proxy's password.
def test_a_proxy_that_lets_nothing_through_costs_nothing(repo, provider, own_address, model, scheme, status, words):
    write_suite(repo, 5, model=model)
    environ = {name: value.replace("http:", f"{scheme}:") for name, value in provider.environ.items()}

    with Proxy(status) as proxy:
        result = repo.run(env=environ | {f"{scheme}_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})

    assert (result.code, spent(result), "hunter2" in result.output) == (3, 0, False)
    assert words in reasons(result).pop()


@pytest.mark.parametrize("limit", ["--timeout", "connecting"])
def test_a_connection_that_is_never_completed_costs_nothing(repo, provider, monkeypatch, limit):
    write_suite(repo, 1)
    if limit == "connecting":
        monkeypatch.setattr(connections, "_SECONDS_TO_CONNECT", 0.05)

    with socket.create_server(("127.0.0.1", 0)) as silent:  # It never answers the TLS greeting.
        address = f"https://127.0.0.1:{silent.getsockname()[1]}"
        result = repo.run("--timeout", 0.05 if limit == "--timeout" else 60, env={"OPENAI_BASE_URL": address})

    assert (result.code, spent(result), "cannot connect" in reasons(result).pop()) == (3, 0, True)


@pytest.mark.parametrize("model", [CLAUDE, GPT])
@pytest.mark.parametrize("file", ["missing.pem", "s.promptci.yaml"])
def test_a_certificate_file_that_cannot_be_read_is_named(repo, provider, model, file):
    write_suite(repo, 1, model=model)

    assert f"SSL_CERT_FILE names {file}" in reasons(repo.run(env={"SSL_CERT_FILE": file})).pop()


@pytest.mark.parametrize(
    ("cap", "flags", "code"), [(32_000, [], 0), (40, [], 3), (32_000, ["--timeout", 0.1], 3)], ids=str
)
def test_the_time_allowed_follows_the_cap_unless_a_timeout_is_given(repo, provider, monkeypatch, cap, flags, code):
    """The clock runs 1,000 times as fast."""
    monkeypatch.setattr(transport, "DEFAULT_TIMEOUT", transport.DEFAULT_TIMEOUT / 1000)
    monkeypatch.setattr(transport, "_SLOWEST_TOKENS_A_SECOND", transport._SLOWEST_TOKENS_A_SECOND * 1000)
    write_suite(repo, 1, model=CLAUDE, max_tokens=cap)
    provider.answer = lambda call: Reply(call.prompt, delay=5 if code else 0.18)

    assert repo.run(*flags).code == code


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_a_silent_connection_is_kept_alive(repo, provider, model):
    write_suite(repo, 1, model=model)
    kept_alive = []

    def answer(call):
        for each in psutil.Process().net_connections("tcp"):
            if each.raddr and each.raddr.port == urlsplit(provider.url).port:
                with socket.fromfd(each.fd, each.family, each.type) as ours:
                    kept_alive.append(bool(ours.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)))
        return call.prompt

    provider.answer = answer

    assert (repo.run().code, kept_alive) == (0, [True])
