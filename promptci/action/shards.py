"""A run split over a job matrix: one job leases the budget, the shards spend it, and one job merges and settles."""

import base64
import secrets
from contextlib import suppress
from dataclasses import replace as replace_options
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from promptci.action.inputs import ShardJob
from promptci.action.main_job import (
    carry_out,
    open_ledger,
    planned,
    require_a_ledger,
    show_plan_with_first_lease,
    with_pull_budget,
)
from promptci.action.step import Step
from promptci.app.options import Outputs
from promptci.app.output import deliver
from promptci.app.records import finish, read_record
from promptci.app.run import Run
from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.core.record import Mode, Objection, Record, Results
from promptci.evaluation.shards import merge_shards, most_needed, share_of
from promptci.evaluation.verdict import Policy
from promptci.github.comment import PullComment
from promptci.github.ledger import PullLedger
from promptci.github.share import ShareLedger, most_spent
from promptci.github.workflow import set_outputs
from promptci.support.problems import Invalid
from promptci.version import VERSION


class Lease(Struct, frozen=True, kw_only=True):
    """What the first job passes to the others. It lasts for one run, so it is tied to one release."""

    release: str = VERSION
    id: str
    run_id: int
    run_attempt: int
    shards: int
    mode: Mode
    scope: Literal["changed", "all"]
    max_cost_increase: float | None
    limit: Amount
    granted: Amount
    charged: bool
    """Whether the pull request's ledger holds it."""

    def record_name(self, number: int | str) -> str:
        """The id keeps an earlier attempt's records out of this one's account."""
        return f"shard-{number}-{self.id}.json"

    def account_name(self, number: int) -> str:
        return f"shard-{number}-{self.id}.spent.json"

    @property
    def share(self) -> Amount:
        return share_of(self.granted, self.shards)


def run_shard_job(step: Step, shard: ShardJob) -> int:
    if shard.role == "part":
        return _run_part(step, shard, _read_lease(step))
    comment = step.pull_comment()
    with step.refusal_shown_in(comment):
        if shard.role == "plan":
            return _take_lease(step, comment, shard.total)
        record, ledger = _merge(step, comment, _read_lease(step))
    return step.report(record, ledger)


def _take_lease(step: Step, comment: PullComment | None, shards: int) -> int:
    """The shards cannot ask for more later, so this takes all that they could need."""
    with planned(step, step.options) as (repo, plan):
        run = Run(repo, plan)
        preview = run.finish(run.preview())
        granted = limit = plan.budget
        ledger = open_ledger(step, comment, plan)
        if ledger:
            granted = Amount(0, None if limit.usd is None else 0.0)
        if ledger and plan.needed:
            show_plan_with_first_lease(step, preview, ledger)
            with suppress(Unanswered):
                granted = ledger.lease(most_needed(plan, shards) or limit)
            if ledger.failure:
                ledger.settle(Amount())  # A write that failed may still have taken effect.
            if ledger.failure and not step.is_given_no_secrets:
                require_a_ledger(step, ledger)
                raise Invalid(f"the budget could not be recorded: {ledger.failure}", "run all jobs again")
        lease = Lease(
            id=ledger.lease_id if ledger else secrets.token_hex(6),
            run_id=step.context.run_id,
            run_attempt=step.context.run_attempt,
            shards=shards,
            mode=plan.mode,
            scope=repo.options.scope,
            max_cost_increase=repo.options.max_cost_increase,
            limit=limit,
            granted=granted,
            charged=ledger is not None and granted.tokens > 0,
        )
    matrix = [f"{number}/{shards}" for number in range(1, shards + 1)]
    encoded = base64.b64encode(msgspec.json.encode(lease)).decode()
    set_outputs(step.environ, {"lease": encoded, "shards": msgspec.json.encode(matrix).decode()})
    deliver(preview, Outputs())
    return 0


def _run_part(step: Step, shard: ShardJob, lease: Lease) -> int:
    """The verdict is the merging job's to give, so a failing case does not fail this one."""
    if lease.charged and lease.run_attempt != step.context.run_attempt:
        raise Invalid("this shard's share of the budget was given to an earlier attempt", "choose Re-run all jobs")
    # First of all, so that a shard that stops on a missing key or a failed fetch is not charged its share.
    account = step.place(step.inputs.record_path.with_name(lease.account_name(shard.number)))
    account.parent.mkdir(parents=True, exist_ok=True)
    ledger = ShareLedger(account, lease.share)
    ledger.settle(Amount())
    if shard.total != lease.shards:
        raise Invalid(
            f"the lease is for {lease.shards} shards, not {shard.total}", "use the plan job's `shards` output"
        )
    options = replace_options(
        step.options,
        shard=(shard.number, shard.total),
        scope=lease.scope,
        budget_tokens=lease.granted.tokens,
        budget_usd=lease.granted.usd,
        max_cost_increase=None,
    )
    with planned(step, options) as (repo, plan):
        record = carry_out(step, Run(repo, plan, ledger))
    path = step.inputs.record_path.with_name(lease.record_name(shard.number))
    set_outputs(step.environ, {"record-path": step.write_record(record, path)})
    deliver(record, Outputs())
    return 0


def _merge(step: Step, comment: PullComment | None, lease: Lease) -> tuple[Record, PullLedger | None]:
    folder = step.context.workspace / step.inputs.record_path.parent
    parts = [read_record(path) for path in _records_in(folder, lease)]
    if parts:
        results = merge_shards(parts)
    else:
        nothing = Objection("incomplete", "No shard left a record. See their logs, then run all jobs again.")
        results = Results(mode=lease.mode, objections=(nothing,))
    percent = lease.max_cost_increase if step.inputs.max_cost_increase is None else step.inputs.max_cost_increase
    record = finish(results, Policy(percent, step.inputs.fail_on == "failure"), step.redactor)

    ledger = PullLedger(comment, lease.limit, lease.id) if comment else None
    if ledger:
        ledger.open()
    if ledger and lease.charged:
        silent = set(range(1, lease.shards + 1)) - {part.shard.number for part in parts if part.shard}
        unrecorded = (
            most_spent(next(folder.rglob(lease.account_name(number)), None), lease.share) for number in silent
        )
        ledger.settle(sum(unrecorded, Amount(record.spend.tokens, record.spend.usd)))
    elif record.budget:
        record = replace(record, budget=replace(record.budget, limit=lease.limit))
    return with_pull_budget(record, ledger), ledger


def _records_in(folder: Path, lease: Lease) -> list[Path]:
    """Downloaded artifacts may each have a folder of their own."""
    return list({path.name: path for path in sorted(folder.rglob(lease.record_name("*")))}.values())


def _read_lease(step: Step) -> Lease:
    if not step.inputs.lease:
        raise Invalid("input `lease` is empty", "pass the plan job's `lease` output; if that job failed, see its log")
    try:
        lease = msgspec.json.decode(base64.b64decode(step.inputs.lease, validate=True), type=Lease)
    except (ValueError, msgspec.DecodeError):
        raise Invalid("input `lease` cannot be read", "pass the plan job's `lease` output as it is") from None
    if (lease.run_id, lease.release) != (step.context.run_id, VERSION):
        raise Invalid("this lease is from another workflow run or another version of promptci", "run all jobs again")
    return lease
