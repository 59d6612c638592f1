"""What to sample next, in order of worth, until the verdict is settled."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from promptci.evaluation.flips import Group, Moves, broad_drop, count_flips, group_proof
from promptci.evaluation.rule import MOST_ROUNDS, Flips, Need, drop_evidence, leans_down
from promptci.evaluation.trial import Side, Trial

AT_ONCE = 1000
"""Cases under way. The rate limiter, not this, sets how many calls are in flight."""
SHOWN = 10
"""Once the verdict is certainly red, this many failures are proven for the report, and the rest are left."""
_FIRST_BATCH = 20
_RETRIES = 2
CLEAN_PROOF = 9
"""The samples a side that a clean break usually takes."""
_SHORT_PROOF = 15
"""Samples a side. They prove a clean break in a suite of any size."""
_FEWEST_PAIRS = 30
"""Under a short budget, this many cases get their base too, so that cost and pass rates can be compared."""
_WITH_FOLLOW_UPS = 1.4
"""What a harmless change costs, as a multiple of one sample a side."""


class Costs(Protocol):
    def share_of_budget(self, trials: Sequence[Trial], side: Side) -> float:
        """What one sample of that side of each trial is expected to cost, as a share of what is left."""


class Sampling:
    """The work comes in steps of a fixed order, so that the same answers always give the same result.

    `costs` is None if the budget surely covers the first samples. A shard is not `whole`: a broad drop among
    its own cases says nothing certain of the verdict.
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        on_finished: Callable[[Trial], None] = lambda _: None,
        whole: bool = True,
        costs: Costs | None = None,
        proves_all: bool = False,
    ) -> None:
        self._trials, self._on_finished, self._whole, self._costs = trials, on_finished, whole, costs
        self._stops_early = not proves_all
        self._groups: dict[Group, list[Trial]] = defaultdict(list)
        # A short budget pairs only the first cases, so they have to be a fair sample of a sorted dataset.
        self._with_base = [trial for trial in trials if trial.has_base]
        random.Random(0).shuffle(self._with_base)
        for trial in self._with_base:
            if trial.setup.can_block and trial.setup.comparisons:
                self._groups[trial.setup.suite, trial.setup.model].append(trial)
        self._head_first = self._red = self._dropped = False
        self._shown = 0
        """The failures that count towards `SHOWN`."""

    async def run(self) -> None:
        await self._first_samples()
        await self._retry_rejected()
        await self.settle()

    async def settle(self) -> None:
        """Take what the samples so far call for."""
        await self._check_for_a_drop()
        await self._follow_up()
        if self._head_first and not self._red:
            await self._pair_enough()
            await self._check_for_a_drop()
        await self._pair_while_leaning(MOST_ROUNDS)
        await self._follow_up(to_the_end=True)
        if self._red and not (any(map(_blocks, self._trials)) or (self._whole and self._has_dropped())):
            # The evidence is gone, as when the base's model is retired. The cases that were left open decide it now.
            self._red, self._shown = False, 0
            await self.settle()

    async def _first_samples(self) -> None:
        """Both sides while they fit. After that the head alone, since a head that passes has not regressed."""
        waiting, costs = self._trials, self._costs
        size = _FIRST_BATCH if costs else len(waiting)
        while waiting:
            if costs and not self._head_first:
                both = costs.share_of_budget(waiting, "base") + costs.share_of_budget(waiting, "head")
                self._head_first = both * _WITH_FOLLOW_UPS > 1
            batch, waiting, size = waiting[:size], waiting[size:], size * 4
            if self._head_first:
                await self._pair([trial for trial in batch if trial.setup.needs_both_sides])
                heads = [trial for trial in batch if not trial.setup.needs_both_sides]
                await for_each(heads, lambda trial: self._take(trial, Need(head=1)))
                await self._follow_up()
                await self._pair_while_leaning(rounds=1)
            else:
                await self._pair(batch)

    async def _pair_enough(self) -> None:
        assert self._costs
        unpaired = [trial for trial in self._with_base if not trial.rounds and trial.has_base and not trial.stopped]
        # Half is kept back for what those samples bring up, and for later pushes.
        if self._costs.share_of_budget([trial for trial in unpaired if not trial.base], "base") > 0.5:
            unpaired = unpaired[: max(_FEWEST_PAIRS - sum(trial.rounds for trial in self._with_base), 0)]
        while unpaired and self._costs.share_of_budget(unpaired, "base") > 0.5:
            unpaired = unpaired[: len(unpaired) // 2]
        await self._pair(unpaired)
        for trial in unpaired:
            if trial.stopped and trial.stopped.problem.cause == "budget" and not trial.base:
                trial.resume()  # Its head passed, so it is decided without a base.

    async def _pair(self, trials: Sequence[Trial]) -> None:
        """Give each trial one more pair of samples. It may have them already, from following up a failure."""

        def missing(trial: Trial) -> Need:
            base = int(trial.has_base and len(trial.base) <= trial.rounds)
            return Need(base, int(len(trial.head) <= trial.rounds))

        unseen = {trial for trial in trials if all(missing(trial))}
        await for_each([trial for trial in trials if any(missing(trial))], lambda it: self._take(it, missing(it)))
        ran_out = False
        for trial in trials:
            ran_out |= trial.stopped is not None and trial.stopped.problem.skipped
            # Past a refusal, the failures are likelier to have their pair, so only wholly new pairs are a fair sample.
            trial.rounds += trial.has_base and not trial.stopped and (not ran_out or trial in unseen)

    async def _pair_while_leaning(self, rounds: int) -> None:
        while not self._red:
            trials = [trial for group in self._leaning() for trial in _next_pairs(group) if trial.rounds < rounds]
            if not trials:
                return
            await self._pair(trials)
            await self._check_for_a_drop()

    async def _check_for_a_drop(self) -> None:
        self._dropped = False
        if self._suspects_a_drop():
            await for_each([trial for trial in self._with_base if trial.rounds and trial.spans_runs], Trial.renew)
            self._dropped = self._has_dropped()
            self._red |= self._dropped and self._whole and self._stops_early

    async def _follow_up(self, to_the_end: bool = False) -> None:
        """Sample the open trials, the likeliest regressions first.

        A case that passes now and then takes long to prove. It waits for the end, since another round of its
        whole suite may settle the verdict for less.
        """

        def is_open(trial: Trial) -> bool:
            if not (trial.head and trial.need):
                return False
            if len(trial.head) < trial.setup.least_samples:
                return True
            is_short = len(trial.head) < _SHORT_PROOF
            return (is_short or not self._red) if to_the_end else is_short and all(each.failed for each in trial.head)

        async def finish(trial: Trial) -> None:
            while is_open(trial) and (need := trial.need):
                await self._take(trial, need)

        waiting = sorted(filter(is_open, self._trials), key=_urgency)
        size = SHOWN
        while waiting and not (self._red and self._shown >= SHOWN):
            if self._red and self._head_first:
                waiting = [trial for trial in waiting if trial.head[0].failed]
            size = SHOWN - self._shown if self._red else size
            if not (wave := self._affordable(waiting[:size])):
                return
            waiting, size = waiting[len(wave) :], len(wave) * 4
            await for_each(wave, finish)
            proven = sum(map(_blocks, wave))
            self._red |= proven > 0 and self._stops_early
            # A flip that is dismissed costs little, unless money is short or all the cases have slipped.
            self._shown += len(wave) if self._red and (self._head_first or self._dropped) else proven

    def _affordable(self, wave: Sequence[Trial]) -> Sequence[Trial]:
        """As many as half of what is left could prove, so that the budget does not end with every proof half done.

        Once the verdict is red that may be none, and the other half is for the push that mends it.
        """
        while self._costs and len(wave) > (not self._red):
            one_sample = self._costs.share_of_budget(wave, "base") + self._costs.share_of_budget(wave, "head")
            if one_sample * CLEAN_PROOF <= 0.5:
                break
            wave = wave[: len(wave) // 2]
        return wave

    async def _take(self, trial: Trial, need: Need) -> None:
        await trial.take(need)
        if trial.regressed and trial.spans_runs:
            # The model or the judge may have got worse since the base was cached, which is not this change's doing.
            await trial.renew()
        if not trial.need:
            self._on_finished(trial)

    async def _retry_rejected(self) -> None:
        """Where nothing is compared, no further sample would show that one rejection among good answers was a blip."""
        for _ in range(_RETRIES if any(trial.head for trial in self._trials) else 0):
            rejected = [trial for trial in self._trials if trial.stopped and trial.stopped.is_rejection]
            for trial in rejected:
                trial.resume()
            await for_each(rejected, lambda trial: self._take(trial, trial.need or Need()))

    def _moves(self, trials: Sequence[Trial]) -> list[Moves]:
        return [Moves(moves, trial.asked if any(moves) else "") for trial in trials if (moves := trial.moves)]

    def _has_dropped(self) -> bool:
        groups = self._groups.items()
        return broad_drop((group, moves) for group, trials in groups for moves in self._moves(trials)) is not None

    def _suspects_a_drop(self) -> bool:
        """A shard sees only its part of the evidence, so any is enough."""
        if self._whole:
            return self._has_dropped()
        return any(drop_evidence(*count_flips(self._moves(trials))) > 1 for trials in self._groups.values())

    def _leaning(self) -> list[Sequence[Trial]]:
        """The groups to sample again."""
        leaning: list[Sequence[Trial]] = []
        for group in () if self._dropped else self._groups.values():
            if any(trial.stopped for trial in group):
                continue  # The verdict cannot be `pass`, and a run that mends that will go on from here.
            trials = [trial for trial in group if trial.head and trial.has_base and _can_pair(trial)]
            tosses = len({trial.setup.requests[1] or trial for trial in trials})
            flips = Flips(
                *count_flips(self._moves(trials)),
                pairs=sum(trial.rounds for trial in trials) * tosses // max(len(trials), 1),
                cases=tosses,
                unpaired_worse=sum(trial.move(0) < 0 for trial in trials if trial.base and not trial.rounds),
            )
            if trials and leans_down(flips, group_proof(len(self._groups))):
                leaning.append(trials)
        return leaning


def _blocks(trial: Trial) -> bool:
    return trial.regressed and trial.setup.can_block and not trial.stopped


def _can_pair(trial: Trial) -> bool:
    return not trial.setup.baseline or trial.rounds < len(trial.base)


def _next_pairs(group: Sequence[Trial]) -> Sequence[Trial]:
    """A whole round. While some cases have no pair at all, as many of those as have one."""
    unpaired = [trial for trial in group if not trial.rounds]
    return unpaired[: max(len(group) - len(unpaired), _FEWEST_PAIRS)] or group


def _urgency(trial: Trial) -> tuple[bool, int]:
    fails = any(sample.failed for sample in trial.head)
    return not (fails and trial.setup.can_block), trial.move(0) if trial.base and trial.head else 0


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
