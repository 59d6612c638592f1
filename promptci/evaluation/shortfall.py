"""How much more budget would finish a run that ran out. It errs upwards: a budget is a ceiling, not a bill."""

from collections.abc import Mapping

from promptci.calls.caller import Caller
from promptci.core.amount import Amount
from promptci.core.case import Case
from promptci.core.record import BudgetUse, LargeCap
from promptci.core.sample import Sample
from promptci.evaluation.costs import asks_base
from promptci.evaluation.forecast import typical_cost, worst_case
from promptci.evaluation.pairing import Pair
from promptci.evaluation.sampling import SHOWN
from promptci.evaluation.trial import Trial

_SAMPLES_IF_NOISY = 2
_SAMPLES_OF_A_PROOF = 12
_UNSEEN_CALLS, _UNSEEN_OUTPUT = 3, 1_000
"""What is assumed of a program that never got as far as an answer."""


def budget_use(trials: Mapping[Trial, Pair], caller: Caller) -> BudgetUse:
    budget = caller.budget
    if not any(trial.stopped and trial.stopped.problem.cause == "budget" for trial in trials):
        return BudgetUse(budget.limit, budget.spent)
    # With more money a run asks for more, so the figure is for all of it and not just for what was left over.
    one_sample = _sample_costs(trials, caller)
    whole = Amount()
    for trial, cost in one_sample.items():
        whole += cost * max(trial.setup.least_samples, _SAMPLES_IF_NOISY if trial.setup.comparisons else 1)
    compared = sorted((cost for trial, cost in one_sample.items() if trial.setup.comparisons), key=_size)
    whole += sum(compared[-SHOWN:], Amount()) * _SAMPLES_OF_A_PROOF
    # The last case must fit at its worst, however little it then uses.
    last = max((worst_case(pair.sides, caller.prices) for pair in trials.values()), key=_size) + budget.largest_attempt
    left_over = sum((cost for trial, cost in one_sample.items() if trial.stopped), Amount())
    needed = max(whole - budget.spent, left_over, key=lambda amount: amount.tokens) + last
    return BudgetUse(budget.limit, budget.spent, needed=needed, large_cap=_large_cap(caller))


def _sample_costs(trials: Mapping[Trial, Pair], caller: Caller) -> dict[Trial, Amount]:
    """One sample of each trial's sides: the forecast, corrected by what the answers so far really cost."""
    sides = {
        trial: [(pair.case, trial.head), *([(pair.base, trial.base)] if pair.base and asks_base(trial, pair) else [])]
        for trial, pair in trials.items()
    }
    answers = [
        (case, answer.sample)
        for both in sides.values()
        for case, samples in both
        for sample in samples
        for answer in sample.answers
    ]
    program = _program_cost([sample for case, sample in answers if case.target.open_ended], caller)

    def guess(case: Case, of_one_answer: Amount) -> Amount:
        return of_one_answer + program if case.target.open_ended else of_one_answer

    prices, spent = caller.prices, caller.budget.spent
    guessed = sum((guess(case, typical_cost(case, prices)) for case, sample in answers if not sample.cached), Amount())

    def cost(case: Case) -> Amount:
        if not (guessed.tokens and spent.tokens):
            return guess(case, worst_case([case], prices) * (1 / case.samples)) * case.samples
        amount = guess(case, typical_cost(case, prices)) * case.samples
        usd = amount.usd and amount.usd * (spent.usd / guessed.usd if spent.usd and guessed.usd else 1)
        return Amount(round(amount.tokens * spent.tokens / guessed.tokens), usd)

    return {trial: sum((cost(case) for case, _ in both), Amount()) for trial, both in sides.items()}


def _program_cost(answers: list[Sample], caller: Caller) -> Amount:
    if known := [Amount(answer.usage.tokens, answer.usd) for answer in answers if answer.usage]:
        return sum(known, Amount()) * (1 / len(known))
    if (call := caller.largest_refused) is None:
        return Amount()
    one_call = caller.prices.ceiling(call.model, call.max_input_tokens, min(call.max_output_tokens, _UNSEEN_OUTPUT))
    return one_call * _UNSEEN_CALLS + caller.budget.spent


def _large_cap(caller: Caller) -> LargeCap | None:
    """If one call's output cap alone takes a quarter of the budget, lowering it may be the better cure."""
    if (call := caller.largest_refused) is None or call.max_output_tokens <= call.max_input_tokens:
        return None
    reserved = caller.prices.worst_case(call)
    limit = caller.budget.limit
    return None if reserved.within(limit * 0.25) else LargeCap(call.max_output_tokens, reserved)


def _size(amount: Amount) -> tuple[float, int]:
    return amount.usd or 0.0, amount.tokens
