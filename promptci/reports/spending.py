"""Sentences about what a run spent, what a plan will spend, and how to raise a spent budget."""

import math
from collections.abc import Iterator

from promptci.core.amount import Amount
from promptci.core.record import BudgetUse, Record
from promptci.reports.text import amount, dollars
from promptci.support.strings import counted


def spend_facts(record: Record) -> Iterator[str]:
    spend, budget = record.spend, record.budget
    if spend.tokens or spend.calls:
        yield f"spent {amount(Amount(spend.tokens, spend.usd))} in {counted(spend.calls, 'call')}"
    elif spend.cache_hits:
        yield "spent nothing"
    if spend.cache_hits:
        yield f"{counted(spend.cache_hits, 'stored answer')} reused"
    if budget and budget.per == "pull_request":
        yield f"PR budget {_use(budget)}"


def _use(budget: BudgetUse) -> str:
    tokens = f"{budget.used.tokens:,} of {budget.limit.tokens:,} tokens"
    if budget.limit.usd is None or budget.used.usd is None:
        return tokens
    return f"{tokens}, {dollars(budget.used.usd)} of {dollars(budget.limit.usd)}"


def plan_rows(record: Record) -> list[tuple[str, ...]]:
    estimate, budget = record.estimate, record.budget
    if estimate is None or not estimate.calls:
        return []
    rows = [("Expected", estimate.expected, "unknown"), ("Worst case", estimate.worst_case, "unknown")]
    if budget:
        left = budget.limit.left_after(budget.used)
        rows.append(("Budget left" if budget.used.tokens else "Budget", left, "no limit"))
    return [(name, f"{it.tokens:,}", none if it.usd is None else dollars(it.usd)) for name, it, none in rows]


def plan_notes(record: Record, in_action: bool) -> Iterator[str]:
    if (estimate := record.estimate) is None or not estimate.cases:
        return
    if estimate.calls or estimate.cached_calls:
        cached = f", and {counted(estimate.cached_calls, 'stored answer')} to reuse" if estimate.cached_calls else ""
        again = "" if record.mode == "run" else " A case that flips is sampled again on top of this, within the budget."
        yield f"{counted(estimate.calls, 'call')} to make{cached}.{again}"
    if estimate.programs:
        yield f"{counted(estimate.programs, 'program run')} to make. Their calls are capped, but not in the estimate."
    if (budget := record.budget) and not estimate.expected.within(budget.limit.left_after(budget.used)):
        yield f"The budget will probably not cover this. {_how_to_raise(budget, estimate.expected, in_action)}"


def out_of_budget(record: Record, cases: int, in_action: bool) -> str:
    text = f"{counted(cases, 'case')} did not fit in the budget"
    if (budget := record.budget) is None:
        return f"{text}."
    whose = ", over all pushes to this pull request" if budget.per == "pull_request" else ""
    text += f" ({_use(budget)} used{whose})."
    if budget.needed:
        text += f" Finishing needs about {amount(budget.needed)} more."
    return f"{text} {_how_to_raise(budget, budget.needed or Amount(), in_action)}"


def _how_to_raise(budget: BudgetUse, more: Amount, in_action: bool) -> str:
    """Names the limit that is in the way, with a value that should be enough."""
    wanted = budget.used + more
    limits = {}
    if budget.limit.usd is not None and wanted.usd is not None and wanted.usd > budget.limit.usd:
        limits["budget-usd"] = dollars(_rounded_up(wanted.usd)).removeprefix("$").replace(",", "")
    if wanted.tokens > budget.limit.tokens:
        limits["budget-tokens"] = f"{_rounded_up(wanted.tokens):.0f}"
    if not limits:
        # A program's calls are not known beforehand, so there is no better guess than twice as much.
        limits["budget-tokens"] = str(max(2 * budget.limit.tokens, 10_000))
        if budget.limit.usd is not None:
            limits["budget-usd"] = f"{max(2 * budget.limit.usd, 0.01):.2f}"
    if in_action or budget.per == "pull_request":
        inputs = " and ".join(f"`{name}: {value}`" for name, value in limits.items())
        return f"To raise it, set {inputs} under `with:` in the workflow."
    return f"To raise it, pass `{' '.join(f'--{name} {value}' for name, value in limits.items())}`."


def _rounded_up(number: float) -> float:
    """To two digits, with a fifth to spare."""
    number = max(number, 1e-9)
    step = 10.0 ** (math.floor(math.log10(number)) - 1)
    return math.ceil(number * 1.2 / step) * step
