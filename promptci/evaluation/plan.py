"""What a run will do, and all that can be refused before its first call."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest

from msgspec import Struct

from promptci.calls.caller import Caller
from promptci.core.amount import Amount
from promptci.core.case import Case
from promptci.core.record import ContractResult, Estimate, Mode, Revision, Shard
from promptci.core.request import Model
from promptci.evaluation.pairing import Pair
from promptci.providers.prices import Prices
from promptci.support.problems import KEY_HINT, Place, Problem, UsageError

_BYTES_PER_TOKEN = 4
_TYPICAL_ANSWER_TOKENS = 200


class Plan(Struct, frozen=True, kw_only=True):
    mode: Mode
    pairs: Sequence[Pair]
    run_unchanged: bool = False
    suites: tuple[str, ...] = ()
    removed_suites: tuple[str, ...] = ()
    removed_contracts: tuple[str, ...] = ()
    contracts: tuple[ContractResult, ...] = ()
    notices: tuple[str, ...] = ()
    base: Revision | None = None
    head: Revision | None = None
    model: str | None = None
    shard: Shard | None = None
    checks_elsewhere: int = 0
    """Checks that other shards compare. They count toward the proof that a regression needs."""

    def needed(self) -> list[Pair]:
        """The pairs to sample, taking the suites in turn so that a short budget reaches them all."""
        by_suite: dict[str, list[Pair]] = defaultdict(list)
        for pair in self.pairs:
            if pair.head and (self.run_unchanged or not pair.unchanged):
                by_suite[pair.head.suite].append(pair)
        return [pair for pair in chain.from_iterable(zip_longest(*by_suite.values())) if pair]


def sampled_sides(pair: Pair) -> tuple[Case, ...]:
    sides = (pair.case,) if pair.base is None or pair.unchanged else (pair.base, pair.case)
    return tuple(case for case in sides if case.needs_answer)


def models_under_the_clock(needed: Sequence[Pair]) -> set[Model]:
    """Every model that the run is known to call, if any check reads a latency."""
    if not any(check.timed for pair in needed for check in pair.case.assertions):
        return set()
    return {model for pair in needed for case in sampled_sides(pair) for model in case.models()}


def _call_bounds(case: Case, second_tries: bool = False) -> Iterator[tuple[Model, int, int]]:
    """The model, input bound and output cap of each call that the checks make for one answer, or only retry."""
    request = case.target.request
    shown = request.max_input_tokens + request.max_output_tokens if request else 0
    for assertion in case.assertions:
        for call in assertion.side_calls:
            if call.second_try == second_tries and (model := case.model_for(call)):
                yield model, call.input_tokens + shown, call.output_tokens


def worst_case(case: Case, prices: Prices) -> Amount:
    """The most that one look at a case can cost, as far as it is known beforehand and nothing is retried."""
    answer = prices.worst_case(case.target.request) if case.target.request else Amount()
    total = sum((prices.ceiling(*bounds) for bounds in _call_bounds(case)), answer)
    return total if case.samples == 1 else total * case.samples


class Forecast(Struct, frozen=True):
    estimate: Estimate
    models: dict[Model, Case]
    """Each model that will be called, with one case that needs it."""


def forecast(needed: Sequence[Pair], caller: Caller) -> Forecast:
    seen: set[tuple[str, int]] = set()
    models: dict[Model, Case] = {}
    calls = cached = programs = 0
    expected = worst = Amount()
    for case in chain.from_iterable(map(sampled_sides, needed)):
        request = case.target.request
        for index in range(case.samples):
            if request is None:
                programs += 1
                continue
            if (request.digest, index) in seen:
                continue
            seen.add((request.digest, index))
            if caller.stored(request, index):
                cached += 1
                continue
            own = (request.model, request.max_input_tokens, request.max_output_tokens)
            for model, input_tokens, output_tokens in (own, *_call_bounds(case)):
                calls += 1
                models.setdefault(model, case)
                worst += caller.prices.ceiling(model, input_tokens, output_tokens, request.body)
                expected += _typical(caller.prices, model, input_tokens, output_tokens)
            worst = sum((caller.prices.ceiling(*bounds) for bounds in _call_bounds(case, second_tries=True)), worst)
    return Forecast(Estimate(len(needed), calls, cached, expected, worst, programs), models)


def _typical(prices: Prices, model: Model, input_bound: int, output_cap: int) -> Amount:
    input_tokens = max(input_bound - model.endpoint.token_margin, 0) // _BYTES_PER_TOKEN
    output_tokens = min(output_cap // 2, _TYPICAL_ANSWER_TOKENS)
    rates = prices.rates(model, input_tokens)
    usd = (input_tokens * rates.input + output_tokens * rates.output) / 1e6 if rates else None
    return Amount(input_tokens + output_tokens, usd)


def missing_keys(models: Mapping[Model, Case], caller: Caller) -> list[Problem]:
    variables = {caller.missing_key(model): model for model in models}
    return [
        Problem(f"{variable} is not set, and {model.id} has to be called", KEY_HINT)
        for variable, model in variables.items()
        if variable
    ]


def require_prices(models: Mapping[Model, Case], caller: Caller) -> None:
    problems = [
        Problem(
            f"a dollar budget cannot be kept, because {model.id} has no known price",
            f"add `prices: {{{model.id}: {{input: 1.0, output: 5.0}}}}` (dollars a million tokens) to promptci.yaml",
            Place(case.suite),
        )
        for model, case in models.items()
        if caller.budget.limit.usd is not None and caller.prices.rates(model) is None
    ]
    if problems:
        raise UsageError(*problems)
