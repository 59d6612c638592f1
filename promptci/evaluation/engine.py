"""Carry out a plan. `run`, `compare` and `drift` differ only in the sides of their trials."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec.structs import replace

from promptci.calls.caller import Caller
from promptci.core.amount import Amount
from promptci.core.case import Attempt
from promptci.core.record import BudgetUse, CaseResult, Estimate, Record
from promptci.evaluation.grading import LiveSides, Renewed, StoredOnly, grade, take_look
from promptci.evaluation.pairing import Pair
from promptci.evaluation.plan import Plan, models_under_the_clock, sampled_sides, worst_case
from promptci.evaluation.prompt_changes import prompt_changes
from promptci.evaluation.results import trial_result, unsampled_result
from promptci.evaluation.sampling import LASTING, Trial, sample_until_decided
from promptci.evaluation.statistics import proof_needed

TrialMaker = Callable[[Plan, Pair, Caller], Trial]


class Progress(Protocol):
    def __call__(self, done: int, total: int) -> None: ...


def live_trial(plan: Plan, pair: Pair, caller: Caller) -> Trial:
    once = plan.mode == "run" or pair.unchanged
    return Trial(
        sides=LiveSides(pair, caller),
        head_checks=[check.identity for check in pair.case.assertions],
        base_checks=None if once or pair.base is None else [check.identity for check in pair.base.assertions],
        once=once,
        target=pair.case.target.digest,
        can_block=pair.case.known_failure is None,
        steady=tuple(check.identity for check in pair.case.assertions if not check.reads_answer),
    )


def preview(plan: Plan, estimate: Estimate | None, budget: BudgetUse | None) -> Record:
    """The record before any call: for `check`, `--dry-run` and the first comment."""
    needed = set(map(id, plan.needed()))
    results = [
        unsampled_result(pair, None, "not run") if id(pair) in needed else _passed_over(pair) for pair in plan.pairs
    ]
    return replace(_record(plan, results), planned_only=plan.mode != "check", estimate=estimate, budget=budget)


async def evaluate(
    plan: Plan, caller: Caller, stop: asyncio.Event, progress: Progress, make_trial: TrialMaker = live_trial
) -> Record:
    """The record, for `verdict.conclude` to finish. Once `stop` is set, what is left is undecided."""
    started = time.monotonic()
    needed = plan.needed()
    caller.time_calls(models_under_the_clock(needed))
    trials = {id(pair): make_trial(plan, pair, caller) for pair in needed}
    loosened: dict[int, tuple[str, ...]] = {}
    stored: dict[int, CaseResult] = {}

    async def work() -> None:
        await _sample(plan, needed, [trials[id(pair)] for pair in needed], caller, progress)
        for pair in plan.pairs:
            if trial := trials.get(id(pair)):
                if trial.decided and trial.base:
                    loosened[id(pair)] = await _loosened_checks(pair, trial, caller)
            elif result := await _stored_result(pair, caller):
                stored[id(pair)] = result

    async with caller:
        await until_stopped(work(), stop)

    results = [
        trial_result(pair, trials[id(pair)], plan.mode != "run", loosened.get(id(pair), ()))
        if id(pair) in trials
        else stored.get(id(pair)) or _passed_over(pair)
        for pair in plan.pairs
    ]
    record = _record(plan, results)
    budget = caller.budget
    return replace(
        record,
        spend=caller.spend,
        budget=BudgetUse(budget.limit, budget.spent, needed=_shortfall(plan, results, caller)),
        notices=(*record.notices, *caller.notices),
        duration=round(time.monotonic() - started, 3),
    )


async def until_stopped(work: Coroutine[None, None, None], stop: asyncio.Event) -> None:
    tasks = [asyncio.create_task(work), asyncio.create_task(stop.wait())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for finished in done:
        finished.result()


async def _sample(
    plan: Plan, pairs: Sequence[Pair], trials: Sequence[Trial], caller: Caller, progress: Progress
) -> None:
    pair_of = {id(trial): pair for trial, pair in zip(trials, pairs, strict=True)}
    finished: set[int] = set()
    renewed = Renewed(caller)

    def room(trial: Trial) -> AbstractAsyncContextManager[None]:
        sides = sampled_sides(pair_of[id(trial)])
        worst = sum((worst_case(case, caller.prices) for case in sides), Amount())
        return caller.admission.admit(worst, open_ended=any(case.target.request is None for case in sides))

    def count(trial: Trial) -> None:
        finished.add(id(trial))
        progress(len(finished), len(trials))

    async def renew_base(trial: Trial) -> None:
        base = pair_of[id(trial)].base
        assert base is not None
        async with room(trial):
            problem = (await take_look(base, 0, renewed)).problem
        # What a retired model once answered is the only base that there will be.
        trial.problem = None if problem is None or problem.cause in LASTING else problem

    progress(0, len(trials))
    proof = proof_needed(plan.checks_elsewhere + sum(len(trial.head_checks) for trial in trials if not trial.once))
    await sample_until_decided(trials, proof, room, count, whole=plan.shard is None, renew_base=renew_base)


async def _loosened_checks(pair: Pair, trial: Trial, caller: Caller) -> tuple[str, ...]:
    """The base's checks that head no longer has, and that its passing answer would fail."""
    base, head, look = pair.base, pair.case, trial.head[0]
    if base is None or look.failed:
        return ()
    passes = sum(answer.status == "passed" for answer in look.answers)
    eased = (f"min_pass: {base.min_pass}",) if passes * base.samples < base.min_pass * len(look.answers) else ()
    # New ratings are people's verdict on the change, not an easier check.
    kept = {check.identity for check in head.assertions if not check.reads_answer}
    if not (dropped := [check for check in pair.replaced_checks() if check.identity not in kept]):
        return eased
    index, answer = next((index, answer) for index, answer in enumerate(look.answers) if answer.status == "passed")
    failed = (await grade(dropped, Attempt(base, answer.sample, index, caller))).failed
    return (*eased, *(check.label for check in dropped if check.identity in failed))


async def _stored_result(pair: Pair, caller: Caller) -> CaseResult | None:
    """An unchanged case is not called, but a result that is there for free is shown."""
    head = pair.head
    if head is None or head.target.request is None or not caller.stored(head.target.request, 0):
        return None
    look = await take_look(head, 0, StoredOnly(caller))
    if look.problem:
        return None
    trial = Trial(sides=LiveSides(pair, caller), head_checks=(), base_checks=None, once=True, head=[look], decided=True)
    return replace(trial_result(pair, trial, comparing=True), change="unchanged")


def _passed_over(pair: Pair) -> CaseResult:
    if pair.head is None:
        return unsampled_result(pair, "removed", "removed")
    return unsampled_result(pair, "unchanged", "unchanged, so not called")


def _shortfall(plan: Plan, results: Sequence[CaseResult], caller: Caller) -> Amount | None:
    """About how much more budget would finish the run."""
    starved = [pair for pair, result in zip(plan.pairs, results, strict=True) if result.cause == "budget"]
    if not starved:
        return None
    looks = [sum((worst_case(case, caller.prices) for case in sampled_sides(pair)), Amount()) for pair in starved]
    finished = sum(result.head is not None and result.cause is None for result in results)
    if not finished or not caller.budget.spent.tokens:
        return sum(looks, Amount())
    # The last case must fit at its worst, however little it then uses.
    return caller.budget.spent * (len(starved) / finished) + max(looks, key=lambda amount: amount.tokens)


def _record(plan: Plan, results: Sequence[CaseResult]) -> Record:
    return Record(
        mode=plan.mode,
        verdict="incomplete",
        base=plan.base,
        head=plan.head,
        model=plan.model,
        shard=plan.shard,
        suites=plan.suites,
        removed_suites=plan.removed_suites,
        removed_contracts=plan.removed_contracts,
        contracts=plan.contracts,
        notices=plan.notices,
        prompt_changes=prompt_changes(zip(plan.pairs, results, strict=True)),
        cases=tuple(results),
    )
