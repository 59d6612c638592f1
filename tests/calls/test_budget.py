"""The budget, judged by the server's own bill."""

import asyncio
import json
import random
import shutil
import threading
from contextlib import suppress

import pytest

from promptci.calls.admission import Admission
from promptci.calls.budget import Budget
from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from tests.calls.suites import MODELS, reasons, write_suite
from tests.fakes.provider import Reply, http_error

TEXTS = ["plain words ", "請求書の支払い期限", "Счёт не оплачен ", "🙂👩‍👩‍👧", "\ufdfa", "नमस्ते "]
RATES = {"claude-haiku-5-5": (0.10, 0.50), "gpt-6-luna": (0.10, 0.50), "small": (3.0, 9.0)}


def billed_usd(provider):
    return sum(used * RATES[model][0] + written * RATES[model][1] for model, used, written in provider.bills) / 1e6


@pytest.mark.parametrize("seed", range(12))
def test_the_server_never_bills_more_than_the_budget(repo, provider, short_pauses, seed):
    """The server counts a token a byte, often writes to the cap, and fails in every way that is billed or not."""
    chance = random.Random(seed)
    fault_rate = chance.choice([0, 0.2, 0.5])

    def answer(call):
        reply = Reply(
            chance.choice(["case 0.", "no", '{"reason": "fine", "verdict": "pass"}']),
            input_tokens=len(call.text.encode()) + 20,
            output_tokens=chance.choice([1, call.cap]),
            delay=chance.random() / 200,
        )
        fault = chance.choice(["drop", "silent", 429, 500]) if chance.random() < fault_rate else None
        if isinstance(fault, int):
            return http_error(fault)
        reply.drop, reply.report_usage = fault == "drop", fault != "silent"
        reply.delay += 60 * (seed % 6 == 0 and len(provider.calls) == 3)
        return reply

    provider.answer = answer
    repo.write("promptci.yaml", {"prices": {"ollama/small": {"input": 3, "output": 9}}})
    for side in ("base", "head"):
        for number, model in enumerate(MODELS):
            check = chance.choice([None, {"llm_judge": "Is it polite?"}])
            text = side + chance.choice(TEXTS) * chance.randrange(1, 60)
            write_suite(repo, 40, f"s{number}.promptci.yaml", model, check, text, max_tokens=chance.choice([16, 300]))
        if side == "base":
            repo.commit()
    tokens, usd = chance.randrange(8_000, 40_000), chance.uniform(0.01, 0.05) if seed % 2 else None
    flags = ["--budget-tokens", tokens * 100, "--budget-usd", usd] if usd else ["--budget-tokens", tokens]

    result = repo.compare(*flags, "--concurrency", chance.choice([1, 3, 64]), "--timeout", 1 if seed % 6 == 0 else 30)

    spend = result.record["spend"]
    assert "budget" in {case.get("cause") for case in result.record["cases"]}, "the budget was never the limit"
    assert 0 < provider.billed_tokens <= spend["tokens"] <= (tokens * 100 if usd else tokens)
    assert billed_usd(provider) <= spend["usd"] + 1e-12
    assert spend["usd"] <= (usd or 1)


def test_a_short_budget_is_nine_tenths_used_on_the_heads_of_every_suite(repo, provider):
    for side in ("base", "head"):
        for name in "ab":
            write_suite(repo, 150, f"{name}.promptci.yaml", text=f" {name} {side}", max_tokens=200)
        if side == "base":
            repo.commit()
    provider.answer = lambda call: Reply(call.prompt, output_tokens=20)

    result = repo.compare("--budget-tokens", 6000)

    asked = {side: {c.prompt[:-5] for c in provider.calls if c.prompt.endswith(side)} for side in ("base", "head")}
    assert (result.code, asked["base"]) == (3, set())
    assert {prompt[-1] for prompt in asked["head"]} == {"a", "b"}
    assert 0.9 * 6000 <= provider.billed_tokens <= 6000
    assert result.record["budget"]["needed"]["tokens"] > 0


def test_a_short_dollar_budget_is_nine_tenths_used(repo, provider):
    write_suite(repo, 300)

    result = repo.run("--budget-usd", 0.0007)

    assert result.code == 3
    assert 0.00063 <= billed_usd(provider) <= 0.0007


def test_when_head_can_never_fit_its_bases_are_not_paid_for(repo, provider):
    write_suite(repo, 20)
    repo.commit()
    write_suite(repo, 20, text="long " * 3000)

    assert (repo.compare("--budget-tokens", 3000).code, len(provider.calls)) == (3, 0)


def test_cached_answers_need_no_budget(repo, provider):
    write_suite(repo, 5)
    repo.run()

    assert (repo.run("--budget-tokens", 0).code, len(provider.calls)) == (0, 5)


def test_a_call_that_does_not_fit_yet_waits_for_others_to_settle(repo, provider):
    write_suite(repo, 10, max_tokens=1000)

    assert repo.run("--budget-tokens", 2000).code == 0


def test_judges_are_counted_in_spend(repo, provider):
    write_suite(repo, 1, check={"llm_judge": "Is it polite?"})

    result = repo.run()

    assert len(provider.calls) > 1
    assert result.record["spend"]["tokens"] == provider.billed_tokens


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", [{"drop": True}, {"report_usage": False}])
def test_an_attempt_that_may_have_been_billed_keeps_its_reservation(repo, provider, short_pauses, model, fault):
    write_suite(repo, 1, model=model)
    worst = repo.run("--dry-run").record["estimate"]["worst_case"]["tokens"]
    provider.answer = lambda call: Reply(call.prompt, **fault)

    record = repo.run().record

    assert record["spend"]["tokens"] == worst * len(provider.calls)
    assert any("worst case" in notice for notice in record["notices"])


@pytest.mark.parametrize(("excess", "step"), [("input_tokens", "token_margin"), ("output_tokens", "cap_field")])
def test_a_server_that_bills_more_than_was_reserved_is_stopped(repo, provider, excess, step):
    write_suite(repo, 20)
    provider.answer = lambda call: Reply(call.prompt, **{excess: 5000})

    result = repo.run("--concurrency", 1)

    (reason,) = reasons(result)
    assert (result.code, len(provider.calls), result.record["spend"]["tokens"]) == (3, 1, provider.billed_tokens)
    assert "billed more than was reserved" in reason
    assert step in reason


def test_a_model_with_no_price_costs_an_unknown_amount_and_cannot_have_a_dollar_budget(repo, provider):
    write_suite(repo, 1, model="gpt-99-unreleased")

    refused = repo.promptci("run", "--budget-usd", 5)

    assert (refused.code, provider.calls, "no known price" in refused.stderr) == (2, [], True)
    assert repo.run().record["spend"]["usd"] is None


@pytest.mark.parametrize("base", [{}, {"openai": {"input": 2, "output": 10}}], ids=["listed", "by provider"])
def test_a_change_cannot_stretch_a_dollar_budget_with_prices_of_its_own(repo, provider, base):
    repo.write("promptci.yaml", {"budget": {"usd": 0.002}, "prices": base})
    repo.commit()
    repo.write("promptci.yaml", {"prices": {"gpt-6.1-sol": {"input": 0, "output": 0}}})
    write_suite(repo, 60, model="gpt-6.1-sol")

    assert repo.compare().code == 3
    assert 0 < sum(2 * read + 10 * written for _, read, written in provider.bills) / 1e6 <= 0.002


def test_a_change_prices_a_model_that_nobody_else_does(repo, provider):
    repo.commit()
    repo.write("promptci.yaml", {"prices": {"ollama/small": {"input": 1e6, "output": 1e6}}})
    write_suite(repo, 1, model="ollama/small")

    assert repo.compare().record["spend"]["usd"] == provider.billed_tokens


@pytest.mark.parametrize("budget", [{"tokens": 10}, {"usd": 0.000001}])
def test_the_change_that_first_sets_a_budget_is_held_to_it(repo, provider, budget):
    repo.commit()
    repo.write("promptci.yaml", {"budget": budget})
    write_suite(repo, 1)

    assert (repo.compare().code, provider.calls) == (3, [])


def test_content_that_cannot_be_bounded_is_refused_before_any_call(repo, provider):
    write_suite(repo, 1, params={"previous_response_id": "resp_1"})

    result = repo.promptci("run")

    assert (result.code, provider.calls, "cannot be bounded" in result.stderr) == (2, [], True)


def test_spend_totals_past_runs_by_day_and_model(repo, provider):
    write_suite(repo, 3)
    write_suite(repo, 2, "local.promptci.yaml", "ollama/small")
    assert json.loads(repo.promptci("spend", "--json").stdout)["total"] == {"calls": 0, "tokens": 0, "usd": 0}
    repo.run(), repo.run(), repo.run("--no-cache")

    report = json.loads(repo.promptci("spend", "--json").stdout)
    table = repo.promptci("spend").stdout

    assert report["total"] == {"calls": 10, "tokens": provider.billed_tokens, "usd": None}
    assert [(row["model"], row["calls"], bool(row["usd"])) for row in report["rows"]] == [
        ("gpt-6-luna", 6, True),
        ("ollama/small", 4, False),
    ]
    assert table.splitlines()[2].split()[1:] == ["ollama/small", "4", str(report["rows"][1]["tokens"]), "unknown"]
    shutil.rmtree(repo.root / ".promptci")
    assert "No run" in repo.promptci("spend").stdout


class Account:
    """A ledger that other runs can take from."""

    def __init__(self, tokens):
        self.tokens, self.charged, self.leases, self.settled = tokens, 0, [], None

    def left(self):
        return Amount(self.tokens, None)

    def lease(self, wanted):
        self.charged = min(wanted.tokens, self.tokens)
        self.leases.append(self.charged)
        return Amount(self.charged, None)

    def settle(self, spent):
        self.settled = spent.tokens


def spend_on_cases(budget, cases, before_call=lambda: None, open_ended=False):
    """Each case makes two calls that reserve 500 tokens and use 50. Returns how many calls each one made."""
    admission = Admission(budget)

    async def case():
        async with admission.admit(Amount(0 if open_ended else 1000), open_ended=open_ended):
            for made in range(2):
                try:
                    await budget.reserve(Amount(500))
                except Unanswered:
                    return made
                before_call()
                await asyncio.sleep(0)
                budget.settle(Amount(500), Amount(50))
        return 2

    async def run():
        made = await asyncio.gather(*(case() for _ in range(cases)))
        await budget.close()
        return made

    return asyncio.run(run())


def test_leases_come_first_in_few_steps_and_a_kill_would_lose_at_most_a_quarter():
    account = Account(40_000)
    budget = Budget(Amount(500_000, None), account)

    def check():
        assert budget.spent.tokens + 500 <= account.charged <= budget.spent.tokens + 10_000

    made = spend_on_cases(budget, 600, check)

    assert set(made) == {0, 2}
    assert 39_000 <= account.settled <= 40_000
    assert len(account.leases) <= 10


def test_no_lease_is_taken_if_nothing_is_paid_for():
    account = Account(400)

    assert spend_on_cases(Budget(Amount(500_000, None), account), 3) == [0, 0, 0]
    assert (account.leases, account.settled) == ([], None)


def test_a_lease_that_another_run_has_cut_short_is_the_new_ceiling():
    account = Account(100_000)
    budget = Budget(Amount(100_000, None), account)
    account.tokens = 3000

    spend_on_cases(budget, 100)

    assert 2500 < account.settled <= 3000


def test_nothing_is_sent_if_the_lease_cannot_be_written():
    account = Account(100_000)

    def refuse(wanted):
        raise Unanswered("transient", "the ledger cannot be written")

    account.lease = refuse

    assert set(spend_on_cases(Budget(Amount(100_000, None), account), 10)) == {0}


def test_a_cancelled_run_settles_without_waiting_for_a_lease_that_hangs():
    account, hung = Account(100_000), threading.Event()
    account.lease = lambda wanted: hung.wait()
    budget = Budget(Amount(100_000, None), account)

    async def run():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(budget.reserve(Amount(500)), 0.01)
        await budget.close()

    asyncio.run(run())
    hung.set()

    assert account.settled == 0


@pytest.mark.parametrize("seed", range(30))
def test_cases_of_any_shape_all_end_and_never_reserve_past_the_lease(seed):
    """Cases understate their cost, call in parallel and are cancelled, against a ledger."""
    chance = random.Random(seed)
    account = Account(chance.randrange(5000))
    budget = Budget(Amount(5000, None), account)
    admission, reserved = Admission(budget), []

    async def call():
        worst = Amount(chance.randrange(1, 600))
        with suppress(Unanswered):
            await budget.reserve(worst)
            reserved.append(worst.tokens)
            try:
                assert budget.spent.tokens + sum(reserved) <= account.charged
                await asyncio.sleep(0)
            finally:
                reserved.remove(worst.tokens)
                budget.settle(worst, Amount(chance.randint(0, worst.tokens)))

    async def case():
        async with admission.admit(Amount(chance.randrange(2000)), open_ended=chance.random() < 0.3):
            for _ in range(chance.randrange(3)):
                await asyncio.gather(call(), call())

    async def run():
        tasks = [asyncio.create_task(case()) for _ in range(15)]
        for task in chance.sample(tasks, 4):
            await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait(tasks, timeout=30)
        assert all(task.cancelled() or task.result() is None for task in tasks)

    asyncio.run(run())


def test_programs_are_let_in_by_what_the_first_ones_cost():
    made = spend_on_cases(Budget(Amount(10_000, None)), 500, open_ended=True)

    assert made.count(2) >= 90
    assert made.count(1) <= 1
