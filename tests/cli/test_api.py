import asyncio
import os

import pytest

import promptci

SUITE = {
    "model": "claude-haiku-5-5",
    "prompt": "Returns within 30 days.",
    "tests": [{"name": "refund", "assert": [{"contains": "30 days"}]}],
}


@pytest.fixture
def shop(repo, provider):
    repo.write("shop.promptci.yaml", SUITE)
    repo.commit()
    return repo


def test_run_returns_the_record(shop, provider):
    record = promptci.run("shop.promptci.yaml", folder=shop.root)

    assert isinstance(record, promptci.Record)
    assert (record.verdict, [case.status for case in record.cases]) == ("pass", ["passed"])
    assert record.spend.tokens == provider.billed_tokens > 0


def test_compare_works_inside_a_running_loop(shop):
    shop.edit("shop.promptci.yaml", "within 30 days", "soon")

    async def main():
        return promptci.compare(base="main", folder=str(shop.root))

    assert [case.change for case in asyncio.run(main()).cases] == ["regressed"]


def test_the_budget_holds(shop, provider):
    assert (promptci.run(folder=shop.root, budget_tokens=10).verdict, provider.calls) == ("incomplete", [])


def test_dotenv_is_read_without_changing_the_callers_environment(shop, provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    shop.write(".env", "ANTHROPIC_API_KEY=from-the-file")

    assert promptci.run(folder=shop.root).verdict == "pass"
    assert provider.calls[0].headers["authorization"] == "Bearer from-the-file"
    assert "ANTHROPIC_API_KEY" not in os.environ


def test_a_token_in_dotenv_signs_in_as_it_does_on_the_command_line(shop, provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    shop.write(".env", "ANTHROPIC_AUTH_TOKEN=token-from-the-file")

    verdicts = promptci.run(folder=shop.root, cache=False).verdict, shop.run("--no-cache").record["verdict"]

    assert verdicts == ("pass", "pass")
    assert [call.headers["authorization"] for call in provider.calls] == ["Bearer token-from-the-file"] * 2
    assert "ANTHROPIC_AUTH_TOKEN" not in os.environ


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keyword": "nothing"}, "selects no case"),
        ({"budget_usd": float("nan")}, "budget-usd cannot be nan"),
        ({"concurrency": 0}, "concurrency cannot be 0"),
    ],
)
def test_bad_usage_is_raised(shop, settings, message):
    with pytest.raises(promptci.UsageError, match=message):
        promptci.run(folder=shop.root, **settings)
