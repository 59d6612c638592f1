"""Carry out the search for one case, through the run's own cache and budget."""

import asyncio

from msgspec.structs import replace

from promptci.calls.caller import Caller
from promptci.core.blame import Blame, Passes
from promptci.core.case import Case
from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER, CaseResult
from promptci.evaluation.blame.places import Read, placed
from promptci.evaluation.blame.search import UNTOLD, Variant, next_step, total
from promptci.evaluation.blame.variants import Variants
from promptci.evaluation.grading import Grading
from promptci.evaluation.pairing import Pair
from promptci.evaluation.samplers import LiveSampler
from promptci.support.problems import Invalid
from promptci.targets.prompt import PromptTarget


async def find_blame(pair: Pair, result: CaseResult, caller: Caller, read: Read) -> Blame:
    """For a case that regressed. Where there is nothing to search, `among` is 0 or 1 and no call is made."""
    base, head = pair.base, pair.case
    if not (base and isinstance(base.target, PromptTarget) and isinstance(head.target, PromptTarget)):
        return Blame(finding="untold", reason="a program makes its own prompts, so their edits cannot be taken back")
    if type(base.target) is not type(head.target):
        return Blame(finding="untold", reason="only one of the sides is a conversation")
    # One check is followed, since two may have been broken by different edits.
    edited = {check.label for check in pair.edited_checks()}
    fallen = [
        each
        for each in result.evidence
        if each.check not in edited and each.base_passed * each.head_total > each.head_passed * each.base_total
    ]
    variants = Variants(base.target, head.target)
    if not fallen or not (count := len(variants)):
        return Blame(finding="untold", reason="the check that it fails was itself edited, or failed on the base too")
    worst = max(fallen, key=lambda each: each.base_passed - each.head_passed)
    checks = tuple(check for check in head.assertions if check.label == worst.check)
    seen: dict[Variant, Passes] = {
        frozenset(): (worst.head_passed, worst.head_total),
        frozenset(range(count)): (worst.base_passed, worst.base_total),
    }

    async def sample(variant: Variant) -> None:
        passed, taken = seen.get(variant, (0, 0))
        case = replace(head, target=variants.target(variant), assertions=checks)
        seen[variant] = passed + await _passes(case, taken, caller, worst.check == COMPLETE_ANSWER), taken + 1

    while isinstance(step := next_step(count, seen), list):
        for problem in await asyncio.gather(*map(sample, step), return_exceptions=True):
            if isinstance(problem, Unanswered | Invalid):
                short = isinstance(problem, Unanswered) and problem.cause == "budget"
                reason = "it would take more than a tenth of the budget that is left" if short else problem.message
                return Blame(finding="untold", among=count, reason=reason, short_of_budget=short)
            if problem:
                raise problem
    if step == UNTOLD:
        return Blame(finding="untold", among=count, reason="no one or two of them explain the answers")
    without, alone = (total(seen[variant] for variant in tests) for tests in step.direct_tests(count))
    edits = tuple(placed(variants.edit(number), base, head, read) for number in step.edits)
    return Blame(finding=step.finding, among=count, edits=edits, without=without, alone=alone)


async def _passes(case: Case, index: int, caller: Caller, rejection_fails: bool) -> bool:
    """Raises `Unanswered`. Unless rejection is the regression, a variant that is rejected says nothing of its edits."""
    (sample,) = await LiveSampler(caller, Grading(case, rejection_fails)).sample([("head", index)])
    if sample.problem:
        raise sample.problem
    return not sample.failed
