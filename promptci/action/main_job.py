"""The action's usual job: plan, run within the budget, report."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import msgspec

from promptci.action.step import PERMISSIONS, Step
from promptci.app.blame import record_with_blame
from promptci.app.foreground import run_in_foreground
from promptci.app.options import Options
from promptci.app.planning import plan_compare, plan_head
from promptci.app.repository import Repo, open_repo
from promptci.app.run import Run
from promptci.core.record import Record, Revision
from promptci.evaluation.engine import Progress
from promptci.evaluation.plan import Plan
from promptci.github.base import Commits, adds_promptci, find_commits
from promptci.github.client import GitHubError
from promptci.github.clone import Clone
from promptci.github.comment import PullComment
from promptci.github.ledger import PullLedger
from promptci.reports.text import for_log
from promptci.support.problems import Invalid

_EVENTS_WITH_A_BASE = ("push", "merge_group")
_FIRST_RUN = "This pull request adds promptci, so every case is run to prove the set-up."


def run_main_job(step: Step) -> int:
    comment = step.pull_comment()
    with step.refusal_shown_in(comment), planned(step, step.options) as (repo, plan):
        ledger = open_ledger(step, comment, plan)
        run = Run(repo, plan, ledger)
        if ledger and plan.needed and plan.mode != "check":
            show_plan_with_first_lease(step, run.finish(run.preview()), ledger)
        record = carry_out(step, run)
        # A lease that only the search for a guilty edit wanted must not change the exit code.
        if ledger and ledger.refused and not record.spend.tokens and any(case.cause for case in record.cases):
            require_a_ledger(step, ledger)
    return step.report(with_pull_budget(record, ledger), ledger)


@contextmanager
def planned(step: Step, options: Options) -> Iterator[tuple[Repo, Plan]]:
    context, inputs = step.context, step.inputs
    compares = inputs.mode == "compare" or (
        inputs.mode == "auto" and (context.pull is not None or context.event_name in _EVENTS_WITH_A_BASE)
    )
    with ExitStack() as stack:
        commits: Commits | None = None
        first_run = False
        if compares:
            clone = stack.enter_context(Clone(options.folder, context, inputs.github_token))
            commits = find_commits(context, clone)
            if commits is None and inputs.mode == "compare":
                raise Invalid(f"this `{context.event_name}` event has no base to compare with", "use `mode: auto`")
            first_run = bool(commits and context.pull and not inputs.scope and adds_promptci(context, clone, commits))
        repo = stack.enter_context(open_repo(replace(options, scope="all") if first_run else options, step.environ))
        if commits:
            plan = plan_compare(repo, commits.base, commits.head, commits.git_folder)
        else:
            head = Revision("this PR", context.pull.head.sha) if context.pull else None
            plan = replace(plan_head(repo, "check" if inputs.mode == "check" else "run"), head=head)
        yield repo, replace(plan, notices=(_FIRST_RUN, *plan.notices)) if first_run else plan


def open_ledger(step: Step, comment: PullComment | None, plan: Plan) -> PullLedger | None:
    if comment is None:
        return None
    ledger = PullLedger(comment, plan.budget)
    # A pull request that was just opened has no comment, so one that changes no case needs no request at all.
    just_opened = step.context.payload.action == "opened" and step.context.run_attempt == 1
    if plan.needed or not just_opened:
        ledger.open()
    return ledger


def carry_out(step: Step, run: Run) -> Record:
    async def work(stop: asyncio.Event, progress: Progress) -> Record:
        step.client.is_cancelled = stop.is_set
        return await record_with_blame(run, stop, progress)

    return run_in_foreground(work)


def show_plan_with_first_lease(step: Step, preview: Record, ledger: PullLedger) -> None:
    shown = with_pull_budget(preview, ledger)
    ledger.plan = lambda: step.comment_text(shown)


def require_a_ledger(step: Step, ledger: PullLedger) -> None:
    """An outage leaves the run incomplete. What a re-run cannot mend is bad configuration."""
    failure = ledger.failure
    if isinstance(failure, Invalid):
        raise failure
    if isinstance(failure, GitHubError) and failure.forbidden:
        message = "nothing was spent, because the comment that keeps this pull request's budget cannot be written"
        per_run = "set `comment: false` to use a budget for each run"
        print(for_log(step.redactor.text(str(failure))))
        if step.context.from_fork:
            raise Invalid(message, f"a fork's token is read-only, so {per_run}")
        raise Invalid(f"{message}. Add this to the job:\n{PERMISSIONS}", f"where that is not allowed, {per_run}")


def with_pull_budget(record: Record, ledger: PullLedger | None) -> Record:
    if ledger is None or record.budget is None or (ledger.failure and not record.spend.tokens):
        return record
    budget = msgspec.structs.replace(record.budget, limit=ledger.limit, used=ledger.used, per="pull_request")
    return msgspec.structs.replace(record, budget=budget)
