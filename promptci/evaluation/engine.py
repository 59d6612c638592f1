"""Carry out a plan. `run`, `compare` and `drift` differ only in the sides of their trials."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from itertools import islice
from typing import Protocol

from msgspec.structs import replace

from promptci.calls.caller import Caller
from promptci.core.case import Attempt
from promptci.core.record import CaseResult, Objection, Results
from promptci.evaluation.comparisons import comparisons
from promptci.evaluation.costs import expected_costs
from promptci.evaluation.forecast import first_calls
from promptci.evaluation.grading import Grading, grade, graded_sample
from promptci.evaluation.metrics import doubted_suites
from promptci.evaluation.pairing import Pair
from promptci.evaluation.plan import Plan, timed_models
from promptci.evaluation.prompt_changes import prompt_changes
from promptci.evaluation.results import trial_result, unsampled_result
from promptci.evaluation.samplers import LiveSampler, StoredOnly, pair_sampler
from promptci.evaluation.sampling import Sampling, for_each
from promptci.evaluation.shortfall import budget_use
from promptci.evaluation.trial import Trial, TrialSetup

TrialMaker = Callable[[Plan, Pair, Caller], Trial]
Afterwards = Callable[[list[CaseResult]], Coroutine[None, None, None]]
"""Adds to the finished cases, in place, while models can still be called."""

_CUT_SHORT = Objection("incomplete", "The run was cancelled before it had looked at all that it needed to.")
"""Every case can be decided while a broad drop is still an open question."""


class Progress(Protocol):
    def __call__(self, done: int, total: int) -> None: ...


def live_trial(plan: Plan, pair: Pair, caller: Caller) -> Trial:
    case = pair.case
    can_block = case.known_failure is None and case.gate == "cases"
    if plan.mode == "run" or pair.unchanged:
        return Trial(TrialSetup(sampler=LiveSampler(caller, Grading(case)), can_block=can_block))
    setup = TrialSetup(
        sampler=pair_sampler(pair, caller),
        comparisons=comparisons(pair) if case.gate == "cases" else (),
        proof=plan.proof,
        has_base=pair.base is not None,
        can_block=can_block,
        needs_both_sides=plan.needs_both_sides(case),
        suite=case.suite,
        model=case.model_id,
        requests=(pair.base.target.digest if pair.base else "", case.target.digest),
    )
    return Trial(setup)


def preview(plan: Plan) -> Results:
    """The results before any call: for `check`, `--dry-run` and the first comment."""
    cases = [
        unsampled_result(pair, None, "not run") if position in plan.needed else _passed_over(pair)
        for position, pair in enumerate(plan.pairs)
    ]
    return replace(_results(plan, cases), planned_only=plan.mode != "check")


async def evaluate(
    plan: Plan,
    caller: Caller,
    stop: asyncio.Event,
    progress: Progress,
    make_trial: TrialMaker = live_trial,
    afterwards: Afterwards | None = None,
) -> Results:
    """Once `stop` is set, what is left is undecided."""
    started = time.monotonic()
    caller.time_calls(timed_models(plan.needed.values()))
    trials = {position: make_trial(plan, pair, caller) for position, pair in plan.needed.items()}
    sampled = {trials[position]: pair for position, pair in plan.needed.items()}
    cases: list[CaseResult] = []

    async def work() -> None:
        await caller.expect(first_calls(plan.needed.values()))
        sampling = _sampling(plan, sampled, caller, progress)
        await sampling.run()
        await collect()
        if older := _older_than_a_fall(plan, cases, trials.values()):
            cases.clear()
            await for_each(older, Trial.renew)
            await sampling.settle()
            await collect()

    async def collect() -> None:
        for position, pair in enumerate(plan.pairs):
            if trial := trials.get(position):
                loosened = await _loosened_checks(pair, trial, caller) if trial.decided and trial.has_base else ()
                cases.append(trial_result(pair, trial, plan.mode != "run", len(trials), loosened))
            else:
                cases.append(await _stored_result(pair, caller, len(plan.pairs)) or _passed_over(pair))

    async with caller:
        await until_stopped(work(), stop)
        ended = len(cases) == len(plan.pairs)
        if afterwards and not stop.is_set():
            await until_stopped(afterwards(cases), stop)
    # A cancelled run still reports what it has.
    for position, pair in islice(enumerate(plan.pairs), len(cases), None):
        if trial := trials.get(position):
            trial.cancel()
        cases.append(trial_result(pair, trial, plan.mode != "run", len(trials)) if trial else _passed_over(pair))

    return replace(
        _results(plan, cases),
        objections=() if ended or any(case.cause for case in cases) else (_CUT_SHORT,),
        spend=caller.spend,
        budget=budget_use(sampled, caller),
        notices=(*plan.notices, *caller.notices),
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


def _sampling(plan: Plan, trials: Mapping[Trial, Pair], caller: Caller, progress: Progress) -> Sampling:
    finished: set[Trial] = set()

    def count(trial: Trial) -> None:
        finished.add(trial)
        progress(len(finished), len(trials))

    progress(0, len(trials))
    return Sampling(list(trials), count, plan.shard is None, expected_costs(trials, caller), plan.proves_all)


def _older_than_a_fall(plan: Plan, cases: Sequence[CaseResult], trials: Iterable[Trial]) -> list[Trial]:
    """The model or the judge may have got worse since a base was cached, which is not this change's doing."""
    older = [trial for trial in trials if trial.setup.needs_both_sides and trial.spans_runs]
    results = Results(mode=plan.mode, shard=plan.shard, scoring=plan.scoring, cases=tuple(cases))
    doubted = doubted_suites(results) if older else ()
    return [trial for trial in older if trial.setup.suite in doubted]


async def _loosened_checks(pair: Pair, trial: Trial, caller: Caller) -> tuple[str, ...]:
    """The base's checks that head no longer has, and that its passing answer would fail."""
    base, head, first = pair.base, pair.case, trial.head[0]
    if base is None or first.failed:
        return ()
    passes = sum(answer.status == "passed" for answer in first.answers)
    eased = (f"min_pass: {base.min_pass}",) if passes * base.samples < base.min_pass * len(first.answers) else ()
    # New ratings are people's verdict on the change, not an easier check.
    kept = {check.identity for check in head.assertions if not check.reads_answer}
    if not (dropped := [check for check in pair.replaced_checks() if check.identity not in kept]):
        return eased
    index, answer = next((index, answer) for index, answer in enumerate(first.answers) if answer.status == "passed")
    failed = (await grade(dropped, Attempt(base, answer.sample, index, caller))).failed
    return (*eased, *(check.label for check in dropped if check.identity in failed))


async def _stored_result(pair: Pair, caller: Caller, among: int) -> CaseResult | None:
    """An unchanged case is not called, but a result that is there for free is shown."""
    head = pair.head
    if head is None or head.target.open_ended or not all(caller.stored(each, 0) for each in head.target.requests):
        return None
    sample = await graded_sample(grading := Grading(head), 0, StoredOnly(caller))
    if sample.problem:
        return None
    trial = Trial(TrialSetup(sampler=LiveSampler(caller, grading)), head=[sample])
    return replace(trial_result(pair, trial, comparing=True, among=among), change="unchanged")


def _passed_over(pair: Pair) -> CaseResult:
    if pair.head is None:
        return unsampled_result(pair, "removed", "removed")
    return unsampled_result(pair, "unchanged", "unchanged, so not called")


def _results(plan: Plan, cases: Sequence[CaseResult]) -> Results:
    return Results(
        mode=plan.mode,
        base=plan.base,
        head=plan.head,
        model=plan.model,
        shard=plan.shard,
        suites=plan.suites,
        scoring=plan.scoring,
        eased=plan.eased,
        removed_suites=plan.removed_suites,
        removed_contracts=plan.removed_contracts,
        untested_prompts=plan.untested_prompts,
        contracts=plan.contracts,
        notices=plan.notices,
        prompt_changes=prompt_changes(zip(plan.pairs, cases, strict=True)) if plan.mode == "compare" else (),
        cases=tuple(cases),
    )
