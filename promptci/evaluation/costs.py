"""What further samples will cost, against what is left of the budget."""

from collections.abc import Mapping, Sequence

from promptci.calls.caller import Caller
from promptci.core.amount import Amount
from promptci.core.case import Case
from promptci.evaluation.forecast import forecast, worst_case
from promptci.evaluation.pairing import Pair
from promptci.evaluation.plan import sampled_sides
from promptci.evaluation.sampling import CLEAN_PROOF, SHOWN
from promptci.evaluation.trial import Side, Trial

_PROGRAM_GUESS = 1e-9
"""A program's calls are unknown until it has run. Any small share will do, as it is scaled by what is really spent."""


class ExpectedCosts:
    """The forecast for each side of each trial, corrected by how far it has been off so far."""

    def __init__(self, pairs: Mapping[Trial, Pair], caller: Caller) -> None:
        self._caller, self._ceiling = caller, caller.budget.ceiling
        self._guesses: dict[Side, dict[Trial, float]] = {
            "head": {trial: self._guess(pair.head) for trial, pair in pairs.items()},
            "base": {trial: self._guess(pair.base) for trial, pair in pairs.items() if asks_base(trial, pair)},
        }

    def share_of_budget(self, trials: Sequence[Trial], side: Side) -> float:
        spent = self._share(self._caller.budget.spent)
        guessed = sum(len(trial.head) * guess for trial, guess in self._guesses["head"].items())
        guessed += sum(len(trial.base) * guess for trial, guess in self._guesses["base"].items())
        correction = spent / guessed if spent and guessed else 1.0
        return sum(self._guesses[side].get(trial, 0.0) for trial in trials) * correction / max(1 - spent, 1e-12)

    def _guess(self, case: Case | None) -> float:
        expected = forecast([Pair(None, case)], self._caller).estimate.expected
        return self._share(expected) + (_PROGRAM_GUESS if case and case.target.open_ended else 0.0)

    def _share(self, amount: Amount) -> float:
        """Of the whole budget, in tokens or in dollars, whichever runs out first."""
        dollars = (amount.usd or 0.0) / self._ceiling.usd if self._ceiling.usd else 0.0
        return max(amount.tokens / max(self._ceiling.tokens, 1), dollars)


def expected_costs(pairs: Mapping[Trial, Pair], caller: Caller) -> ExpectedCosts | None:
    """None if no base is asked, or if the budget covers the first samples and proofs twice over at their worst."""
    if not any(asks_base(trial, pair) for trial, pair in pairs.items()):
        return None
    cases = [case for pair in pairs.values() for case in sampled_sides(pair)]
    worst = worst_case(cases, caller.prices) * 2 * (1 + CLEAN_PROOF * min(SHOWN / len(pairs), 1))
    fits = caller.budget.affords(worst if caller.budget.limit.usd is not None else Amount(worst.tokens))
    return None if fits and not any(case.target.open_ended for case in cases) else ExpectedCosts(pairs, caller)


def asks_base(trial: Trial, pair: Pair) -> bool:
    """And pays for it: a base that sends the head's own request comes with the head."""
    return trial.setup.has_base and not trial.setup.baseline and not pair.same_answers
