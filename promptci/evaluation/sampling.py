"""Sample until decided: once a side, then again only where a check flipped."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence

from promptci.core.record import BroadDrop, CaseResult
from promptci.evaluation.statistics import (
    BROAD_DROP_CHANCE,
    SHORT_PROOF,
    sign_test,
)
from promptci.evaluation.trial import Trial

AT_ONCE = 1000
"""Cases under way. Rate control, not this, sets how many calls are in flight."""
FIRST_WAVE = 10
"""Flips that are always sampled to full depth, so that a report has proven examples to show."""
SUSPECT_SHARD = 0.05
"""A shard sees only its part of a broad drop, so it suspects one sooner."""


def broad_drop(cases: Iterable[Trial | CaseResult], limit: float = BROAD_DROP_CHANCE) -> BroadDrop | None:
    """Cases that ask the same get the same answer, so they are one toss of the coin between them."""
    balances: Counter[Hashable] = Counter()
    for position, case in enumerate(cases):
        if move := case.first_move:
            balances[case.asked or position] += move
    moves = [(balance > 0) - (balance < 0) for balance in balances.values()]
    worse, better = moves.count(-1), moves.count(1)
    chance = sign_test(worse, better)
    return BroadDrop(worse, better, chance) if chance <= limit else None


async def sample_until_decided(
    trials: Sequence[Trial], proof: float, on_finished: Callable[[Trial], None] = lambda _: None, whole: bool = True
) -> None:
    """The work comes in waves of a fixed order, so that the same answers always give the same result.

    A shard is not `whole`: a drop among its own cases says nothing certain of the verdict.
    """

    async def advance(trial: Trial, proof: float) -> None:
        await trial.advance(proof)
        if trial.ending:
            on_finished(trial)

    async def finish(trial: Trial, proof: float) -> None:
        while not trial.ending:
            await advance(trial, proof)

    def dropped(limit: float) -> bool:
        return broad_drop((trial for trial in trials if trial.setup.can_block), limit) is not None

    await for_each(trials, lambda trial: advance(trial, proof))
    if dropped(BROAD_DROP_CHANCE if whole else SUSPECT_SHARD):
        # The model or the judge may have got worse since the base was cached, which is not this change's doing.
        older = [trial for trial in trials if trial.base_is_older]
        await for_each(older, Trial.start_over)
        await for_each([trial for trial in older if not trial.ending], lambda trial: advance(trial, proof))
    certain = whole and dropped(BROAD_DROP_CHANCE)
    # Likely regressions first: they settle the verdict.
    waiting = sorted((trial for trial in trials if not trial.ending), key=lambda trial: trial.first_move)
    size = FIRST_WAVE
    while waiting:
        wave, waiting = waiting[:size], waiting[size:]
        await for_each(wave, lambda trial: finish(trial, proof))
        if certain or any(trial.regressed and trial.setup.can_block for trial in wave):
            break
        size *= 4
    await for_each(waiting, lambda trial: finish(trial, SHORT_PROOF))


async def for_each(trials: Sequence[Trial], work: Callable[[Trial], Awaitable[None]]) -> None:
    queue = iter(trials)

    async def worker() -> None:
        for trial in queue:
            await work(trial)

    workers = [asyncio.create_task(worker()) for _ in range(min(AT_ONCE, len(trials)))]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
