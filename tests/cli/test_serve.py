import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

TOKEN = "a-long-dummy-token"


@pytest.fixture
def shop(repo, provider):
    tests = [{"name": word, "prompt": word, "assert": [{"contains": "yes"}]} for word in ("yes", "no")]
    repo.write("shop.promptci.yaml", {"model": "ollama/small", "max_tokens": 20, "tests": tests})
    return repo


@contextmanager
def serving(repo, *flags, env=None):
    with repo.spawn("serve", "--port", 0, *flags, env=env) as process:
        try:
            url = process.stderr.readline().split()[-1]
            yield lambda body=None, **headers: post(f"{url}/run", body, headers)
        finally:
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=30)[1]


def post(url, body, headers):
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
    request = Request(url, None if body is None else json.dumps(body).encode(), headers, method="POST")
    try:
        with build_opener(ProxyHandler({})).open(request) as reply:
            return reply.status, json.load(reply)
    except HTTPError as error:
        return error.code, json.load(error)


def test_a_loopback_server_runs_the_suites_for_programs_only(shop, provider):
    with serving(shop) as run:
        refused = [run(Origin="http://page.invalid"), run(Host="page.invalid"), run(Sec_Fetch_Site="cross-site")]
        assert ([status for status, _ in refused], provider.calls) == ([403] * 3, [])

        status, reply = run()
        assert (status, reply["passed"], reply["total"], reply["record"]["verdict"]) == (200, 1, 2, "fail")

        assert {case["model"] for case in run({"model": "ollama/large"})[1]["record"]["cases"]} == {"ollama/large"}
        assert run({"modle": "ollama/large"})[0] == 422
        status, reply = run({"model": "nobody"})
        assert (status, "no provider is known" in reply["detail"][0]) == (400, True)


def test_a_token_guards_one_budget_for_all_runs(shop, provider):
    with serving(shop, "--budget-tokens", 400, "--no-cache", env={"PROMPTCI_SERVE_TOKEN": TOKEN}) as run:
        assert [run()[0], run(Authorization="Bearer wrong")[0]] == [401, 401]
        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(lambda _: run(Authorization=f"Bearer {TOKEN}")[1], range(30)))

    assert 0 < sum(reply["record"]["spend"]["tokens"] for reply in replies) == provider.billed_tokens <= 400
    assert replies[-1]["verdict"] == "incomplete"


def test_another_address_needs_a_token(shop):
    result = shop.promptci("serve", "--host", "0.0.0.0")

    assert (result.code, "PROMPTCI_SERVE_TOKEN" in result.stderr) == (2, True)
