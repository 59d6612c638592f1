"""Split a plan over several jobs, and join their records into the one that a single job would give."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import fmean

from msgspec.structs import replace

from promptci.core.amount import Amount
from promptci.core.record import BudgetUse, Objection, PromptChange, Record, Results, Shard, Spend
from promptci.core.sample import total_usd
from promptci.evaluation.forecast import worst_case
from promptci.evaluation.pairing import Pair, fingerprint
from promptci.evaluation.plan import Plan, sampled_sides
from promptci.evaluation.prompt_changes import widest_first
from promptci.support.digest import digest
from promptci.support.problems import Invalid

_SAMPLES_LEASED = 20
"""A side, for every case and at its worst. That covers every round, and the few cases that are sampled deeper."""


def share_of(limit: Amount, count: int) -> Amount:
    """Equal shares, so that their sum is within the limit whatever each job finds to do."""
    return Amount(limit.tokens // count, None if limit.usd is None else limit.usd / count)


def most_needed(plan: Plan, count: int) -> Amount | None:
    """A budget whose equal shares let every shard finish. None if a target is open-ended."""
    one_round = [Amount()] * count
    for pair in plan.needed.values():
        if any(case.target.open_ended for case in sampled_sides(pair)):
            return None
        one_round[_shard_of(pair, count) - 1] += worst_case(sampled_sides(pair), plan.prices)
    dollars = [cost.usd for cost in one_round if cost.usd is not None]
    dearest = Amount(max(cost.tokens for cost in one_round), max(dollars) if len(dollars) == count else None)
    return dearest * (count * _SAMPLES_LEASED)


def _shard_of(pair: Pair, count: int) -> int:
    """It depends on the suite and the name alone, so that each job's cache stays useful."""
    return int(digest(pair.case.suite, pair.case.name), 16) % count + 1


def take_shard(plan: Plan, number: int, count: int) -> Plan:
    positions = tuple(position for position, pair in enumerate(plan.pairs) if _shard_of(pair, count) == number)
    mine = [plan.pairs[position] for position in positions]
    whole = digest(
        plan.mode,
        plan.run_unchanged,
        plan.scoring,
        [side.commit for side in (plan.base, plan.head) if side],
        [
            (pair.case.suite, pair.case.name, [fingerprint(side) if side else None for side in (pair.base, pair.head)])
            for pair in plan.pairs
        ],
    )
    return dataclasses.replace(
        plan,
        pairs=mine,
        budget=share_of(plan.budget, count),
        shard=Shard(number, count, whole, positions),
        cases_elsewhere=len(plan.needed.keys() - set(positions)),
    )


def merge_shards(records: Sequence[Record]) -> Results:
    """Needs at least one part."""
    shards = _shards_of_one_run(records)
    count = shards[0].count
    absent = sorted(set(range(1, count + 1)).difference(shard.number for shard in shards))
    placed = (zip(shard.positions, part.cases, strict=True) for shard, part in zip(shards, records, strict=True))
    spends = [part.spend for part in records]
    return replace(
        records[0],
        shard=None,
        estimate=None,
        cases=tuple(case for _, case in sorted(chain.from_iterable(placed), key=lambda entry: entry[0])),
        spend=Spend(
            sum(spend.tokens for spend in spends),
            total_usd(spend.usd for spend in spends),
            sum(spend.calls for spend in spends),
            sum(spend.cache_hits for spend in spends),
        ),
        budget=_whole_budget([part.budget for part in records if part.budget], count),
        duration=max(part.duration for part in records),
        objections=(
            *(Objection("incomplete", f"Shard {number}/{count} left no record. Run it again.") for number in absent),
            *(objection for part in records for objection in part.objections),
        ),
        notices=tuple(dict.fromkeys(notice for part in records for notice in part.notices)),
        prompt_changes=_merged_changes(change for part in records for change in part.prompt_changes),
    )


def _shards_of_one_run(records: Sequence[Record]) -> list[Shard]:
    shards = [
        part.shard
        for part in records
        if part.shard and len(part.shard.positions) == len(part.cases) and not part.planned_only
    ]
    if len(shards) < len(records):
        raise Invalid("one of these records is not a shard's results", "make each with `--shard I/N --json`")
    if len({(shard.plan, shard.count) for shard in shards}) > 1:
        raise Invalid("these shards come from different runs", "run each on the same commits, with the same flags")
    if len({shard.number for shard in shards}) < len(shards):
        raise Invalid("one shard is given twice", "keep one record for each")
    return shards


def _whole_budget(parts: Sequence[BudgetUse], count: int) -> BudgetUse | None:
    if not parts:
        return None
    # Shares are equal, so the shard that is shortest sets what all of them need.
    needed = max((part.needed for part in parts if part.needed), key=lambda amount: amount.tokens, default=None)
    cap = next((part.large_cap for part in parts if part.large_cap), None)
    used = sum((part.used for part in parts), Amount())
    return BudgetUse(parts[0].limit * count, used, needed=needed * count if needed else None, large_cap=cap)


def _merged_changes(changes: Iterable[PromptChange]) -> tuple[PromptChange, ...]:
    groups: dict[PromptChange, list[PromptChange]] = defaultdict(list)
    for change in changes:
        groups[replace(change, cases=0, input_token_change=None)].append(change)
    return widest_first(
        replace(change, cases=sum(part.cases for part in parts), input_token_change=_mean_growth(parts))
        for change, parts in groups.items()
    )


def _mean_growth(parts: Sequence[PromptChange]) -> float | None:
    known = [(part.input_token_change, part.cases) for part in parts if part.input_token_change is not None]
    return fmean([growth for growth, _ in known], [cases for _, cases in known]) if known else None
