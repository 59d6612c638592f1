"""What a plan will cost, from the calls that its targets and checks declare."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from msgspec import Struct

from promptci.calls.caller import Caller
from promptci.core.amount import Amount
from promptci.core.case import Case
from promptci.core.record import Estimate
from promptci.core.request import Model
from promptci.evaluation.pairing import Pair
from promptci.evaluation.plan import sampled_sides
from promptci.providers.prices import Prices

_BYTES_PER_TOKEN = 4
_TYPICAL_ANSWER_TOKENS = 200


class Forecast(Struct, frozen=True):
    estimate: Estimate
    models: dict[Model, Case]
    """Each model that will be called, with one case that needs it."""


def worst_case(cases: Iterable[Case], prices: Prices) -> Amount:
    """The most that one sample of each case can cost, if nothing is retried. Open-ended targets come on top."""
    total = Amount()
    for case in cases:
        answer = sum(map(prices.worst_case, map(prices.tightened, case.target.requests)), Amount())
        graded = sum((prices.ceiling(*bounds) for bounds in _grading_calls(case)), answer)
        total += graded if case.samples == 1 else graded * case.samples
    return total


def forecast(needed: Collection[Pair], caller: Caller) -> Forecast:
    """For one sample a side."""
    prices = caller.prices
    seen: set[tuple[str, int]] = set()
    models: dict[Model, Case] = {}
    calls = cached = programs = 0
    expected = worst = Amount()
    for case in chain.from_iterable(map(sampled_sides, needed)):
        programs += case.samples if case.target.open_ended else 0
        for index in range(case.samples):
            new = [request for request in case.target.requests if (request.digest, index) not in seen]
            seen.update((request.digest, index) for request in new)
            unpaid = [request for request in new if not caller.stored(request, index)]
            cached += len(new) - len(unpaid)
            if not unpaid:
                continue
            own = [(request.model, request.max_input_tokens, request.max_output_tokens) for request in unpaid]
            for model, input_tokens, output_tokens in (*own, *_grading_calls(case)):
                calls += 1
                models.setdefault(model, case)
                worst += prices.ceiling(model, input_tokens, output_tokens, unpaid[0].body)
                expected += _typical(prices, model, input_tokens, output_tokens)
            worst = sum((prices.ceiling(*bounds) for bounds in _grading_calls(case, second_tries=True)), worst)
    return Forecast(Estimate(len(needed), calls, cached, expected, worst, programs), models)


def _grading_calls(case: Case, second_tries: bool = False) -> Iterator[tuple[Model, int, int]]:
    """The model, input bound and output cap of each call that the checks make for one answer, or make only to retry."""
    for assertion in case.assertions:
        for call in assertion.side_calls:
            if call.second_try == second_tries and (model := case.model_for(call)):
                shown = sum(request.max_input_tokens + request.max_output_tokens for request in case.target.requests)
                yield model, call.input_tokens + shown, call.output_tokens


def _typical(prices: Prices, model: Model, input_bound: int, output_cap: int) -> Amount:
    input_tokens = max(input_bound - model.endpoint.token_margin, 0) // _BYTES_PER_TOKEN
    output_tokens = min(output_cap // 2, _TYPICAL_ANSWER_TOKENS)
    rates = prices.rates(model, input_tokens)
    usd = (input_tokens * rates.input + output_tokens * rates.output) / 1e6 if rates else None
    return Amount(input_tokens + output_tokens, usd)
