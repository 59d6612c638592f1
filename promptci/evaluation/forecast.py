"""What a plan will cost, from the calls that its targets and checks declare."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, product

from msgspec import Struct
from msgspec.structs import replace

from promptci.calls.caller import Caller
from promptci.core.amount import Amount
from promptci.core.case import Case
from promptci.core.record import Estimate, Pushes
from promptci.core.request import Model, Request
from promptci.core.sample import Usage
from promptci.evaluation.pairing import Pair
from promptci.evaluation.plan import Plan, sampled_sides
from promptci.providers.prefixes import prefixes
from promptci.providers.prices import Prices

_BYTES_PER_TOKEN = 4
_TYPICAL_ANSWER_TOKENS = 200
_SAMPLES = 1.6
"""What a harmless change takes on each side, on a model that is somewhat noisy."""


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


def least_room(requests: Sequence[Request], prices: Prices) -> Amount:
    """What it takes to send them one by one: the last has to fit at its worst, after the others' input is paid for."""
    if not requests:
        return Amount()
    *others, last = sorted(requests, key=lambda request: request.max_input_tokens)
    paid = (_typical(prices, *_size(request)[:2], output_cap=0) for request in others)
    return sum(paid, prices.worst_case(prices.tightened(last)))


def first_calls(needed: Iterable[Pair]) -> Iterator[tuple[Request, int]]:
    """Each request of one sample a side, with its index."""
    for case in chain.from_iterable(map(sampled_sides, needed)):
        yield from product(case.target.requests, range(case.samples))


def forecast(needed: Collection[Pair], caller: Caller) -> Forecast:
    """For one sample a side."""
    return _forecast(chain.from_iterable(map(sampled_sides, needed)), len(needed), caller.prices, caller.stored)


def estimate_with_pushes(plan: Plan, this_run: Estimate | None) -> Estimate:
    """With no estimate of a run, as in `check`, it is for a change to every case."""
    heads = [pair.case for pair in plan.needed.values() if pair.case.needs_answer]
    head = _forecast(heads, len(plan.needed), plan.prices, lambda request, index: None).estimate
    estimate = this_run or replace(
        head, calls=2 * head.calls, expected=head.expected * 2, worst_case=head.worst_case * 2
    )
    if not head.calls or plan.mode in ("drift", "candidate"):
        return estimate
    if plan.mode == "run":
        return replace(estimate, pushes=Pushes(estimate.expected, head.expected))
    # A later push has the base's first samples, but other cases flip, and those are sampled again on both sides.
    return replace(estimate, pushes=Pushes(estimate.expected * _SAMPLES, head.expected * (2 * _SAMPLES - 1)))


def typical_cost(case: Case, prices: Prices) -> Amount:
    """Of one answer and its grading, with no cache of any kind."""
    calls = (*map(_size, case.target.requests), *_grading_calls(case))
    return sum((_typical(prices, *call) for call in calls), Amount())


def _forecast(cases: Iterable[Case], count: int, prices: Prices, stored: Callable[[Request, int], object]) -> Forecast:
    seen: set[tuple[str, int]] = set()
    written: set[bytes] = set()
    models: dict[Model, Case] = {}
    calls = cached = programs = 0
    expected = worst = Amount()
    for case in cases:
        programs += case.samples if case.target.open_ended else 0
        for index in range(case.samples):
            new = [request for request in case.target.requests if (request.digest, index) not in seen]
            seen.update((request.digest, index) for request in new)
            unpaid = [request for request in new if not stored(request, index)]
            cached += len(new) - len(unpaid)
            if not unpaid:
                continue
            for request in unpaid:
                expected += _typical(prices, *_size(request), _read_from_cache(request, written))
                worst += prices.ceiling(
                    request.model, request.max_input_tokens, request.max_output_tokens, request.body
                )
                models.setdefault(request.model, case)
            for call in (grading := list(_grading_calls(case))):
                expected += _typical(prices, *call)
                worst += prices.ceiling(*call, unpaid[0].body)
                models.setdefault(call[0], case)
            calls += len(unpaid) + len(grading)
            worst = sum((prices.ceiling(*bounds) for bounds in _grading_calls(case, second_tries=True)), worst)
    return Forecast(Estimate(count, calls, cached, expected, worst, programs), models)


def _grading_calls(case: Case, second_tries: bool = False) -> Iterator[tuple[Model, int, int]]:
    """The model, input bound and output cap of each call that the checks make for one answer, or make only to retry."""
    for assertion in case.assertions:
        for call in assertion.side_calls:
            if call.second_try == second_tries and (model := case.model_for(call)):
                shown = sum(request.max_input_tokens + request.max_output_tokens for request in case.target.requests)
                yield model, call.input_tokens + shown, call.output_tokens


def _size(request: Request) -> tuple[Model, int, int]:
    """An image's bound is near its real count, so it is scaled up to be as loose as the text's."""
    return (
        request.model,
        request.max_input_tokens + request.media_tokens * (_BYTES_PER_TOKEN - 1),
        request.max_output_tokens,
    )


def _read_from_cache(request: Request, written: set[bytes]) -> int:
    """The tokens of the longest prefix that an earlier request wrote. Adds this request's own to `written`."""
    found = prefixes(request)
    size = max((prefix.size for prefix in found if prefix.key in written), default=0)
    written.update(prefix.key for prefix in found)
    return 0 if request.media_tokens else size // _BYTES_PER_TOKEN


def _typical(prices: Prices, model: Model, input_bound: int, output_cap: int, cached: int = 0) -> Amount:
    input_tokens = max(input_bound - model.endpoint.token_margin, 0) // _BYTES_PER_TOKEN
    usage = Usage(input_tokens, min(output_cap // 2, _TYPICAL_ANSWER_TOKENS), cached)
    rates = prices.rates(model, input_tokens)
    return Amount(usage.tokens, rates.cost(usage) if rates else None)
