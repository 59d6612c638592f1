"""Records made by hand, for the states that are slow to reach through a run."""

from msgspec.structs import replace

from promptci.app.records import finish
from promptci.core.amount import Amount
from promptci.core.record import (
    Answer,
    BudgetUse,
    CaseResult,
    ContractResult,
    Estimate,
    Evidence,
    Grade,
    Objection,
    PromptChange,
    Results,
    Revision,
    SideResult,
    Spend,
)
from promptci.core.sample import Sample, Usage
from promptci.evaluation.verdict import Policy
from promptci.reports.blocks import Links
from promptci.support.redaction import Redactor

SUITE = "evals/support.promptci.yaml"
MODEL = "claude-haiku-5-5"
LINKS = Links(files="https://github.example/o/r/blob/head", base="origin/main", details="https://github.example/run/1")
_ANSWER = "Thanks for writing. You can return any unused item {} and we will refund the full price to your card."
GOOD, BAD = _ANSWER.format("within 30 days of delivery,"), _ANSWER.format("for a little while after it arrives,")


def side(text, passed, total=1, check="contains: 30 days", model=MODEL, usd=0.0004, **sample):
    failure = Grade(check, "failed", f"Expected to contain `{check.partition(': ')[2]}`")
    made = Sample(**{"text": text, "usage": Usage(80, len(text) // 4), "usd": usd, "latency": 0.8, **sample})
    good, bad = Answer(made, "passed", (Grade(check, "passed"),)), Answer(made, "failed", (failure,))
    status = "passed" if 2 * passed >= total else "failed"
    answers = (good,) * passed + (bad,) * (total - passed)
    return SideResult(model=model, status=status, passed=passed, total=total, answers=answers, question="Ticket: ...")


def case(name, change="still_passing", base=(1, 1), head=(1, 1), check="contains: 30 days", usd=0.00052, **fields):
    model = fields.get("model", MODEL)
    before = base and side(GOOD if base[0] else BAD, *base, check, model)
    after = head and side(GOOD if head[0] == head[1] else BAD, *head, check, model, usd)
    flipped = change in ("regressed", "fixed", "flaky")
    defaults = {
        "suite": SUITE,
        "path": fields.get("suite", SUITE),
        "line": 14,
        "model": MODEL,
        "status": after.status if after else "skipped",
        "base": before,
        "head": after,
        "blocks": change == "regressed",
        "confirmed": change in ("regressed", "fixed"),
        "evidence": (Evidence(check, *base, *head),) if flipped else (),
        "vars": {"ticket": "Can I still return the boots that I bought last week?"},
    }
    return CaseResult(name=name, change=change, **defaults | fields)


def regressed(name, **fields):
    return case(name, "regressed", (5, 5), (0, 5), **fields)


def unrun(name, change, **fields):
    return case(name, change, None, None, **fields)


def passing(count, **fields):
    return [case(f"ticket_{number}", **fields) for number in range(count)]


def record(*cases, **fields):
    prompt = "You are the support agent of a shoe shop.\nBe brief and friendly.\n{}\nNever promise a discount.\n"
    change = PromptChange(
        role="system",
        path="evals/support.txt",
        line=1,
        before=prompt.format("Always give the 30-day return window."),
        after=prompt.format("Mention returns if it seems useful, in a relaxed way."),
        cases=len(cases),
        input_token_change=4,
    )
    defaults = {
        "mode": "compare",
        "base": Revision("main", "a" * 40),
        "head": Revision("this PR", "b" * 40),
        "spend": Spend(12_400, 0.0041, 96),
        "budget": BudgetUse(Amount(500_000, None), Amount(41_200, 0.013), "pull_request"),
        "suites": tuple(dict.fromkeys(each.suite for each in cases)),
        "prompt_changes": (change,),
    }
    return finish(Results(cases=cases, **defaults | fields), Policy(), Redactor({}))


def scenes():
    unchanged = [unrun(f"old_{number}", "unchanged") for number in range(160)]
    starved = [unrun(f"late_{number}", "undecided", cause="budget", reason="no budget") for number in range(12)]
    keyless = [unrun(f"t{n}", "undecided", cause="no_key", reason="ANTHROPIC_API_KEY is not set") for n in range(40)]
    upgraded = [
        replace(each, base=replace(each.base, model="claude-haiku-4-5"))
        for each in (regressed("refund_window", usd=0.0002), *passing(39, usd=0.0002))
    ]
    swap = PromptChange(role="model", path=SUITE, line=1, before="claude-haiku-4-5", after=MODEL, cases=40)
    advice = Objection("incomplete", "A maintainer can review the change and run it with keys.")
    return {
        "all-good": record(*passing(40, usd=0.0004), *unchanged),
        "one-regression": record(
            regressed("refund_window"),
            case("exchange", "fixed", (0, 5), (5, 5)),
            case("gift_card", "fixed", (0, 5), (5, 5)),
            case("angry_customer", "flaky", (3, 5), (2, 5)),
            case("warranty", "still_failing", (0, 2), (0, 2)),
            *passing(35),
            *unchanged,
        ),
        "300-regressions": record(
            *(
                regressed(f"row_{n}", check=f"contains: {n} days", confirmed=n < 8, suite=f"evals/{'ab'[n % 2]}.yaml")
                for n in range(300)
            )
        ),
        "budget-spent": record(
            *passing(28),
            *starved,
            budget=BudgetUse(Amount(50_000, None), Amount(49_200, 0.016), "pull_request", Amount(21_500, 0.007)),
        ),
        "fork": record(*keyless, spend=Spend(), budget=None, objections=(advice,)),
        "model-upgrade": record(*upgraded, prompt_changes=(swap,)),
        "plan": record(
            *(unrun(f"t{number}", None) for number in range(40)),
            planned_only=True,
            spend=Spend(),
            estimate=Estimate(40, 62, 18, Amount(14_000, 0.006), Amount(81_000, 0.04)),
        ),
    }


def hostile(one, two, three):
    """A record with a case of each kind, and these texts in every field that holds one."""
    result = Grade(one, "failed", two, three, one)
    head = replace(side("", 0), model=two, answers=(Answer(Sample(text=three), "failed", (result,)),), question=one)
    named = {"suite": three, "path": two, "model": two, "vars": {one: two}}
    return record(
        replace(
            regressed(one, **named), head=head, base=side(two, 1, model=one), evidence=(Evidence(one, 5, 5, 0, 5),)
        ),
        replace(regressed(two, suite=one, model=three), head=head),
        replace(regressed(three, suite=one, model=three), head=head),
        replace(case(two, "still_failing", (0, 2), (0, 2), known_failure=one, newly_known=True, **named), head=head),
        case(three, "loosened", loosened=(one, two), **named),
        unrun(one, "undecided", cause=two or "transient", reason=three, **named),
        unrun(two, "removed", **named),
        base=Revision(one, two),
        head=Revision(two, three),
        removed_suites=(one,),
        notices=(one, two, three) * 2,
        observations=(one, two, three),
        objections=(Objection("fail", one),),
        contracts=(ContractResult(suite=one, name=two, passed=False, message=three, path=one, line=1),),
        prompt_changes=tuple(
            PromptChange(role=role, path=two, line=1, before=two, after=three, cases=1) for role in (one, "model")
        ),
    )
