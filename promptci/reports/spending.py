"""Sentences about what a run spent, what a plan will spend, and how to raise a spent budget."""

import math
from collections.abc import Iterator

from promptci.core.amount import Amount
from promptci.core.record import BudgetUse, Pushes, Record
from promptci.reports.text import amount, dollars
from promptci.support.strings import counted

_MANY_PUSHES = 100
_TO_SPARE = 1.2


def spend_facts(record: Record) -> Iterator[str]:
    spend, budget = record.spend, record.budget
    if spend.tokens or spend.calls:
        yield f"spent {amount(Amount(spend.tokens, spend.usd))} in {counted(spend.calls, 'call')}"
    elif spend.cache_hits:
        yield "spent nothing"
    if spend.cache_hits:
        yield f"{counted(spend.cache_hits, 'stored answer')} reused"
    if budget and budget.per == "pull_request":
        yield f"PR budget {_use(budget)} used"


def _use(budget: BudgetUse) -> str:
    tokens = f"{budget.used.tokens:,} of {budget.limit.tokens:,} tokens"
    if budget.limit.usd is None or budget.used.usd is None:
        return tokens
    return f"{tokens}, {dollars(budget.used.usd)} of {dollars(budget.limit.usd)}"


def plan_rows(record: Record) -> list[tuple[str, ...]]:
    estimate, budget = record.estimate, record.budget
    if estimate is None or not estimate.calls or record.mode == "check":
        return []
    rows = [("Expected", estimate.expected, "unknown"), ("Worst case", estimate.worst_case, "unknown")]
    if budget:
        left = budget.limit.left_after(budget.used)
        rows.append(("Budget left" if budget.used.tokens else "Budget", left, "no limit"))
    return [(name, f"{it.tokens:,}", none if it.usd is None else dollars(it.usd)) for name, it, none in rows]


def plan_notes(record: Record, in_action: bool) -> Iterator[str]:
    if (estimate := record.estimate) is None or not estimate.cases:
        return
    is_check = record.mode == "check"
    if (estimate.calls or estimate.cached_calls) and not is_check:
        cached = f", and {counted(estimate.cached_calls, 'stored answer')} to reuse" if estimate.cached_calls else ""
        again = "" if record.mode == "run" else " A case that flips is sampled again on top of this, within the budget."
        yield f"{counted(estimate.calls, 'call')} to make{cached}.{again}"
    if estimate.programs:
        runs = counted(estimate.programs, "program run")
        yield f"{runs} {'for each side' if is_check else 'to make'}. Their calls are capped, but not in the estimate."
    if (budget := record.budget) is None:
        return
    pushes = estimate.pushes
    if pushes:
        yield pushes_covered(pushes, budget, is_check)
    left = budget.limit.left_after(budget.used)
    if not (pushes.covered_by(left, 1) if pushes else estimate.expected.within(left)):
        yield f"The budget will probably not cover this. {_how_to_raise(budget, estimate.ample, in_action or is_check)}"


def pushes_covered(pushes: Pushes, budget: BudgetUse, of_every_case: bool) -> str:
    count = pushes.covered_by(left := budget.limit.left_after(budget.used), _MANY_PUSHES + 1)
    covers = f"about {count} push{'' if count == 1 else 'es'}" if count else "less than one push"
    covers = f"over {_MANY_PUSHES} pushes" if count > _MANY_PUSHES else covers
    limit = counted(left.tokens, "token") + ("" if left.usd is None else f" and {dollars(left.usd)}")
    whose = f"The {limit} left of the budget cover" if budget.used.tokens else f"A budget of {limit} covers"
    size = "with a change to every case" if of_every_case else "of this size"
    return f"{whose} {covers} {size}. Five pushes need about {amount(pushes.cost(5))}."


def out_of_budget(record: Record, cases: int, in_action: bool) -> str:
    text = f"{counted(cases, 'case')} did not fit in the budget"
    if (budget := record.budget) is None:
        return f"{text}."
    is_shared = budget.per == "pull_request"
    text += f" ({_use(budget)} used{', over all pushes to this pull request' if is_shared else ''})."
    if cap := budget.large_cap:
        text += f" One call reserves {amount(cap.reservation)}, as its `max_tokens` is {cap.output_tokens:,}."
    if budget.needed is None:
        return text
    if budget.limit.usd is not None and budget.needed.usd is None:
        return f"{text} A dollar budget needs a price for every model: add `prices` to promptci.yaml."
    text += f" Finishing may take about {amount(budget.needed)} more."
    # The next push pays for this one's answers again if the workflow keeps no cache.
    again = Amount(record.spend.tokens, record.spend.usd) if is_shared else Amount()
    return f"{text} {_how_to_raise(budget, budget.needed + again, in_action)}"


def _how_to_raise(budget: BudgetUse, more: Amount, in_workflow: bool) -> str:
    """Names the limit that is in the way, with a value that should be enough."""
    wanted = (budget.used + more) * _TO_SPARE
    limits = {}
    if budget.limit.usd is not None and wanted.usd is not None and wanted.usd > budget.limit.usd:
        limits["budget-usd"] = dollars(rounded_up(wanted.usd)).removeprefix("$").replace(",", "")
    if wanted.tokens > budget.limit.tokens:
        limits["budget-tokens"] = f"{rounded_up(wanted.tokens):.0f}"
    if not limits:
        return "That fits in what is left, so run it again."
    if in_workflow or budget.per == "pull_request":
        inputs = " and ".join(f"`{name}: {value}`" for name, value in limits.items())
        return f"To raise it, set {inputs} under `with:` in the workflow."
    return f"To raise it, pass `{' '.join(f'--{name} {value}' for name, value in limits.items())}`."


def rounded_up(number: float) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(number)) - 1)
    return math.ceil(number / step) * step
