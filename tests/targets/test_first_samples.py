"""A program whose calls miss the gateway is outside the budget, and may be the same program on both sides."""

import sys

import pytest

from tests.targets.apps import resident, tickets, write_app, write_suite

OWN_KEY = """
    os.environ.update(line.split("=") for line in open(".env").read().split())
    print(ask(VARS["ticket"]))
"""


@pytest.fixture
def own_key(repo, provider):
    repo.write(".env", f"ANTHROPIC_BASE_URL={provider.url}\nOPENAI_API_KEY=dummy-of-its-own\n")
    return repo


def test_a_program_with_its_own_key_is_stopped_after_its_first_samples(own_key, provider):
    write_app(own_key, OWN_KEY, tests=tickets(60))

    result = own_key.run()

    assert (result.code, set(result.statuses.values()), len(provider.calls)) == (3, {"error"}, 8)
    assert "`unmetered: true`" in result.cases["t59"]["reason"]


def test_a_team_may_accept_it(own_key, provider):
    write_app(own_key, OWN_KEY, tests=tickets(10), unmetered=True)

    assert (own_key.run().code, len(provider.calls)) == (0, 10)


def test_the_change_that_mends_it_is_not_held_up(own_key, provider):
    write_app(own_key, OWN_KEY, tests=tickets(2))
    own_key.commit()
    write_app(own_key, "print(ask(VARS['ticket']))", tests=tickets(2))

    assert own_key.compare().code == 0


@pytest.mark.parametrize("chosen", [[], ["-k", "t0"]])
def test_cases_that_need_no_model_pass_and_are_free_even_if_they_come_first_or_alone(repo, provider, chosen):
    repo.write("app.py", resident("def f(v): return v['ticket'] if int(v['ticket'][1:-1]) < 20 else ask(v['ticket'])"))
    repo.write("a.promptci.yaml", {"function": "app.py:f", "assert": [{"max_calls": 1}], "tests": tickets(24)})

    result = repo.run(*chosen)

    assert (result.code, result.cases["t0"]["head"]["answers"][0]["sample"]["usd"]) == (0, 0)
    assert len(provider.calls) == (2 if chosen else 4)


@pytest.mark.parametrize("unmetered", [None, True])
def test_a_client_of_one_running_server_is_never_green_on_a_break(repo, provider, unmetered):
    fetch = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read())"
    write_suite(repo, command=[sys.executable, "-c", fetch, f"{provider.url}/reply"], unmetered=unmetered)
    repo.write("prompt.txt", "30 days")
    repo.commit()
    repo.write("prompt.txt", "a while")
    provider.models["reply"] = {"reply": "a while"}

    assert repo.compare().code == (1 if unmetered else 3)
