"""What a run will do, and within which limits."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest

from promptci.core.amount import Amount
from promptci.core.case import Case
from promptci.core.metrics import Scoring
from promptci.core.record import ContractResult, Mode, PromptChange, Revision, Shard
from promptci.core.request import Model
from promptci.evaluation.pairing import Pair
from promptci.evaluation.rule import PROOF
from promptci.evaluation.verdict import Policy
from promptci.providers.prices import Prices


@dataclass(frozen=True, kw_only=True)
class Plan:
    mode: Mode
    pairs: Sequence[Pair]
    budget: Amount
    prices: Prices
    policy: Policy
    run_unchanged: bool = False
    proves_all: bool = False
    """Whether every failure is followed up, even once the verdict is certain."""
    suites: tuple[str, ...] = ()
    scoring: dict[str, Scoring] = field(default_factory=dict)
    eased: tuple[str, ...] = ()
    removed_suites: tuple[str, ...] = ()
    removed_contracts: tuple[str, ...] = ()
    untested_prompts: tuple[PromptChange, ...] = ()
    contracts: tuple[ContractResult, ...] = ()
    notices: tuple[str, ...] = ()
    base: Revision | None = None
    head: Revision | None = None
    model: str | None = None
    shard: Shard | None = None
    cases_elsewhere: int = 0
    """The cases that other shards sample."""

    @property
    def proof(self) -> float:
        """The evidence that one case's regression takes. The more cases, the more chances of a false alarm."""
        return PROOF * (len(self.needed) + self.cases_elsewhere)

    def needs_both_sides(self, case: Case) -> bool:
        """Whether its suite is judged by means, or read by people, so that a head that passes does not settle it."""
        return self.scoring[case.suite].gate != "cases"

    @cached_property
    def needed(self) -> Mapping[int, Pair]:
        """The pairs to sample, by their position. The suites take turns, so that a short budget reaches them all."""
        by_suite: dict[str, list[int]] = defaultdict(list)
        for position, pair in enumerate(self.pairs):
            if pair.head and (self.run_unchanged or not pair.unchanged):
                by_suite[pair.head.suite].append(position)
        in_turns = chain.from_iterable(zip_longest(*by_suite.values()))
        return {position: self.pairs[position] for position in in_turns if position is not None}


def sampled_sides(pair: Pair) -> tuple[Case, ...]:
    sides = (pair.case,) if pair.base is None or pair.unchanged else (pair.base, pair.case)
    return tuple(case for case in sides if case.needs_answer)


def timed_models(needed: Collection[Pair]) -> set[Model]:
    """Every model that the run is known to call, if any check reads a latency."""
    if not any(check.timed for pair in needed for check in pair.case.assertions):
        return set()
    return {model for pair in needed for case in sampled_sides(pair) for model in case.models()}
