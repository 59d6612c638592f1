"""A run that goes on, once its verdict is settled, to look for the edits that broke its cases."""

import asyncio
import dataclasses
from difflib import get_close_matches
from functools import partial

from msgspec.structs import replace

from promptci.app.planning import plan_against
from promptci.app.repository import Repo
from promptci.app.run import Run
from promptci.core.blame import Blame
from promptci.core.metrics import Scoring
from promptci.core.record import CaseResult, Record
from promptci.evaluation.engine import Progress
from promptci.evaluation.plan import Plan
from promptci.reports.cases import shown_in_full
from promptci.support.problems import Invalid
from promptci.support.tree import decode_as_saved

SHARE_OF_BUDGET = 0.1


def plan_one_test(repo: Repo, ref: str | None, name: str) -> Plan:
    """Whatever its suite's gate, the test is sampled until its own answers show whether it regressed."""
    plan = plan_against(repo, ref)
    heads = [pair for pair in plan.pairs if pair.head]
    pairs = [replace(pair, head=replace(pair.case, gate="cases")) for pair in heads if pair.case.name == name]
    if not pairs:
        near = get_close_matches(name, {pair.case.name for pair in heads}, 1)
        hint = f"did you mean `{near[0]}`?" if near else "give its whole name, as `promptci compare` shows it"
        raise Invalid(f"no test is named `{name}`", hint)
    return dataclasses.replace(plan, pairs=pairs, scoring={pair.case.suite: Scoring() for pair in pairs})


async def record_with_blame(run: Run, stop: asyncio.Event, progress: Progress, *, asked: bool = False) -> Record:
    """Unless blame was `asked` for, it is for the failures shown in full, and only where several edits reach them."""
    afterwards = partial(_add_blame, run, asked) if run.plan.mode == "compare" else None
    return run.finish(await run.results(stop, progress, afterwards))


async def _add_blame(run: Run, asked: bool, cases: list[CaseResult]) -> None:
    """Each finding is put in `cases` at once, so that a cancellation keeps it."""
    regressed = {id(case): position for position, case in enumerate(cases) if case.change == "regressed"}
    if not regressed:
        return
    from promptci.evaluation.blame.inquiry import find_blame

    def read(path: str) -> str:
        return decode_as_saved(path, run.repo.tree.read(path))[0]

    shown = (id(group[0]) for group in shown_in_full([case for case in cases if case.blocks]))
    run.caller.budget.keep_to(SHARE_OF_BUDGET)
    # One after another, so that a short budget explains the worst failure and not half of each.
    for position in [regressed[key] for key in (regressed if asked else shown) if key in regressed]:
        try:
            blame = await find_blame(run.plan.pairs[position], cases[position], run.caller, read)
        except Exception as error:  # The verdict is paid for, and nothing that goes wrong here may lose it.
            blame = Blame(finding="untold", reason=f"the search failed: {error!r}")
        else:
            if blame.among < 2 and not asked:
                continue
        cases[position] = replace(cases[position], blame=blame)
