"""The action's usual job: plan, run within the budget, report."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace as replace_options

from msgspec.structs import replace

from promptci.action.step import PERMISSIONS, Step
from promptci.app.foreground import run_in_foreground
from promptci.app.job import Job
from promptci.app.options import Options
from promptci.core.amount import Amount, Ledger
from promptci.core.record import BudgetUse, Objection, Record, Revision
from promptci.evaluation.engine import Progress
from promptci.evaluation.plan import Plan
from promptci.github.base import Commits, adds_promptci, find_commits
from promptci.github.client import GitHubError
from promptci.github.clone import Clone
from promptci.github.ledger import PullLedger
from promptci.reports.text import for_log
from promptci.support.problems import Invalid, Problem, UsageError
from promptci.support.strings import counted

_EVENTS_WITH_A_BASE = ("push", "merge_group")
_KEY_HINT = "store it as a repository secret, and pass it under this step's `env:`"
_FIRST_RUN = "This pull request adds promptci, so every case is run to prove the set-up."


def review(step: Step) -> int:
    with planned(step, step.inputs.options(step.context.workspace)) as (job, plan):
        ledger = open_ledger(step, job.budget_limit, plan)
        record = job.preview(plan) if plan.mode == "check" else execute(step, job, plan, ledger)
        return step.report(with_pull_budget(with_failures_blocking(step, record), ledger), ledger)


@contextmanager
def planned(step: Step, options: Options) -> Iterator[tuple[Job, Plan]]:
    context, inputs = step.context, step.inputs
    compares = inputs.mode == "compare" or (
        inputs.mode == "auto" and (context.pull is not None or context.event_name in _EVENTS_WITH_A_BASE)
    )
    with ExitStack() as stack:
        sides: Commits | None = None
        first_run = False
        if compares:
            checkout = stack.enter_context(Clone(options.folder, context, inputs.github_token))
            sides = find_commits(context, checkout)
            if sides is None and inputs.mode == "compare":
                raise Invalid(f"this `{context.event_name}` event has no base to compare with", "use `mode: auto`")
            first_run = bool(sides and context.pull and not inputs.scope and adds_promptci(context, checkout, sides))
        job = stack.enter_context(Job(replace_options(options, scope="all") if first_run else options, step.environ))
        step.redactor = job.redactor
        if sides:
            plan = job.plan_compare(sides.base, sides.head, sides.git_folder)
        else:
            head = Revision("this PR", context.pull.head.sha) if context.pull else None
            plan = replace(job.plan_head("check" if inputs.mode == "check" else "run"), head=head)
        yield job, replace(plan, notices=(_FIRST_RUN, *plan.notices)) if first_run else plan


def open_ledger(step: Step, limit: Amount, plan: Plan) -> PullLedger | None:
    if step.comment is None:
        return None
    ledger = PullLedger(step.comment, limit)
    # A pull request that was just opened has no comment, so one that changes no case needs no request at all.
    just_opened = step.context.payload.action == "opened" and step.context.run_attempt == 1
    if plan.needed() or not just_opened:
        ledger.open()
    return ledger


def execute(step: Step, job: Job, plan: Plan, account: Ledger | None) -> Record:
    caller = job.open_caller(account)
    ledger = account if isinstance(account, PullLedger) else None
    if not step.is_given_no_secrets and (problems := job.missing_keys(plan, caller)):
        raise UsageError(*(Problem(problem.message, _KEY_HINT) for problem in problems))
    if ledger and plan.needed():
        show_with_first_lease(step, job.preview(plan, caller), ledger)

    async def work(stop: asyncio.Event, progress: Progress) -> Record:
        step.client.is_cancelled = stop.is_set
        return await job.execute(plan, caller, stop, progress)

    record = run_in_foreground(work)
    if ledger and ledger.refused and not record.spend.tokens:
        require_a_ledger(step, ledger)
    if keys := sorted({case.bare_reason for case in record.cases if case.cause == "no_key"}):
        if not step.is_given_no_secrets:
            raise UsageError(*(Problem(reason, _KEY_HINT) for reason in keys))
        record = replace(record, objections=(*record.objections, Objection("incomplete", _how_to_run_with_keys(step))))
    return record


def show_with_first_lease(step: Step, preview: Record, ledger: PullLedger) -> None:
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
    return replace(record, budget=BudgetUse(ledger.limit, ledger.used, "pull_request", record.budget.needed))


def with_failures_blocking(step: Step, record: Record) -> Record:
    """Under `fail-on: failure`, the report has to agree with the red check."""
    failing = sum(case.status == "failed" and case.known_failure is None and not case.blocks for case in record.cases)
    if step.inputs.fail_on != "failure" or not failing:
        return record
    cases = f"{counted(failing, 'case')} that this change did not break {'is' if failing == 1 else 'are'}"
    objection = Objection("fail", f"Blocked by `fail-on: failure`: {cases} failing.")
    return replace(record, verdict="fail", objections=(*record.objections, objection))


def _how_to_run_with_keys(step: Step) -> str:
    pull = step.context.pull
    if pull is None or not pull.from_fork:
        return (
            "Dependabot's runs get no Actions secrets. A maintainer can add the key as a Dependabot secret "
            "of the same name, then run this again."
        )
    return (
        "A fork's runs get no secrets. A maintainer who has reviewed this commit can run it with keys: "
        "push it to a branch here, and open a pull request from that branch.\n"
        f"git fetch origin {pull.head.sha}\ngit push origin FETCH_HEAD:refs/heads/reviewed/{pull.number}"
    )
