"""The action's drift mode: find the baseline, run the check, and keep the one issue."""

import dataclasses
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from promptci.action.step import Step
from promptci.app.drift import Checkpoints, DriftOutcome, baseline_path, check_drift, plan_drift, try_candidates
from promptci.app.records import finish
from promptci.app.repository import Repo, open_repo
from promptci.core.record import Objection, Record, Results
from promptci.drift.baseline import BASELINE_FILE, NO_BASELINE, Baseline, Entry, decode_baseline
from promptci.drift.check import alarm_id, match_entries
from promptci.evaluation.engine import preview
from promptci.evaluation.plan import Plan
from promptci.github.client import GitHubError
from promptci.github.context import Context
from promptci.github.drift_issue import DriftIssue
from promptci.github.drift_news import LOST, news_in
from promptci.github.drift_store import BaselineStore
from promptci.support.digest import digest
from promptci.support.git import GitError
from promptci.support.problems import Invalid

_PERMISSIONS = "give the job `permissions: {contents: write, issues: write}`"
_RECORD_LOCALLY = "run `promptci drift --update-baseline` and commit the file"
_SECONDS_BETWEEN_SAVES = 20


def run_drift_job(step: Step) -> int:
    accept, candidates = step.inputs.accept_drift, (step.inputs.candidate or "").replace(",", " ").split()
    if candidates and accept:
        raise Invalid("`candidate` and `accept-drift` are both set", "a candidate uses no baseline: leave one out")
    # A case that was failing in the baseline has not drifted, whatever `fail-on` says.
    with open_repo(dataclasses.replace(step.options, any_failure_blocks=False), step.environ) as repo:
        return step.report(try_candidates(repo, candidates) if candidates else _check(step, repo))


def _check(step: Step, repo: Repo) -> Record:
    context, inputs = step.context, step.inputs
    accept, keep_issue, name = inputs.accept_drift, inputs.comment, _name(inputs.comment_key)
    plan = plan_drift(repo, baseline_path(repo))
    committed = _committed_entries(repo)
    if accept and committed is not None:
        raise Invalid("the baseline is a committed file, which the action cannot accept drift into", _RECORD_LOCALLY)
    # Another branch's cases would displace the default branch's, and its results would close the issue.
    official = context.event_name == "schedule" or context.ref_name == context.default_branch
    if accept and not official:
        raise Invalid("drift is accepted on the default branch only", "run the workflow from that branch")
    store = BaselineStore(Path(repo.cleanup.enter_context(TemporaryDirectory())), context, inputs.github_token, name)
    issue = DriftIssue(step.client, name)
    try:
        if keep_issue:
            issue.load()
        labelled = issue.has_label()  # First, since another run makes the label only after it has saved.
        stored = store.load()
    except GitHubError as error:
        raise Invalid(f"the drift issue cannot be read: {error}", f"run again, or {_PERMISSIONS}") from None

    baseline = stored or NO_BASELINE
    baseline = replace(baseline, cases=(*baseline.cases, *(committed or ())))
    lost = stored is None and committed is None and labelled and not accept
    if lost:
        outcome = _lost(repo, plan, store.ref)
    elif official:
        outcome = _check_and_store(repo, plan, baseline, store, issue, accept, context)
    else:
        outcome = check_drift(repo, plan, baseline, recording=False, anew=False, alarms=issue.alarms)
    if not official:
        return outcome.record

    record = outcome.record
    try:
        if not labelled and (baseline.cases or outcome.update):
            issue.add_label()
    except GitHubError as error:
        notice = f"The label could not be made, so a lost baseline would pass for a first run ({error})."
        record = (
            _object(repo, plan, record, f"{notice} Please {_PERMISSIONS}.") if keep_issue else _note(record, notice)
        )
    try:
        if keep_issue:
            _keep_issue(issue, outcome, context, store.ref if committed is None else None, lost=lost, accept=accept)
    except GitHubError as error:
        record = _object(repo, plan, record, f"The drift issue could not be written ({error}). Please {_PERMISSIONS}.")
    return record


def _check_and_store(
    repo: Repo,
    plan: Plan,
    baseline: Baseline,
    store: BaselineStore,
    issue: DriftIssue,
    accept: bool,
    context: Context,
) -> DriftOutcome:
    if accept or len(match_entries((pair.case for pair in plan.pairs), baseline.cases)) < len(plan.pairs):
        store.require_writable()
    subject = "Accept drift" if accept else "Record cases that had no baseline"
    save = partial(store.save, message=f"{subject}\n\n{context.run_url}")
    checkpoints = Checkpoints(save, _SECONDS_BETWEEN_SAVES)
    outcome = check_drift(
        repo, plan, baseline, recording=True, anew=accept, alarms=issue.alarms, checkpoints=checkpoints
    )
    if outcome.update is None:
        return outcome
    try:
        save(outcome.update)
    except GitError as error:
        failure = f"The baseline could not be saved, so run the workflow again: {error.message}"
        return replace(outcome, record=_object(repo, plan, outcome.record, failure), update=None)
    return replace(outcome, record=_note(outcome.record, f"The baseline is kept in the git ref {store.ref}."))


def _keep_issue(
    issue: DriftIssue, outcome: DriftOutcome, context: Context, ref: str | None, *, lost: bool, accept: bool
) -> None:
    record = outcome.record
    news = news_in(record, outcome.moved_models, outcome.retiring, lost=lost)
    unfinished = bool(record.objections) or any(case.cause for case in record.cases)
    unfinished |= any(alarm_id(model) in issue.alarms for model in outcome.unasked)
    if unfinished and issue.alarms.issuperset(news.alarms):
        return  # An outage is no recovery, and must not wipe out the evidence.
    if news.alarms:
        alarms = (*news.alarms, *(issue.alarms - {LOST} if unfinished else ()))
        issue.raise_alarms(alarms, news.title, news.text(record, context, ref), context.run_url)
    elif accept:
        issue.close(f"Today's answers were accepted as the baseline in {context.run_url}.")
    else:
        issue.close(f"Nothing is left to report: see {context.run_url}.")


def _committed_entries(repo: Repo) -> Sequence[Entry] | None:
    path, named = baseline_path(repo), repo.config.drift_baseline
    if path.is_file():
        return decode_baseline(path.read_bytes(), named or BASELINE_FILE).cases
    if named:
        raise Invalid(f"promptci.yaml names the baseline `{named}`, which is not there", _RECORD_LOCALLY)
    return None


def _lost(repo: Repo, plan: Plan, ref: str) -> DriftOutcome:
    message = (
        f"The baseline is lost: there has been one, but {ref} is gone, so nothing was compared. "
        "Push that ref again, or run the workflow with `accept-drift` to start anew."
    )
    return DriftOutcome(_object(repo, plan, replace(preview(plan), planned_only=False), message))


def _name(key: str) -> str:
    """Safe in a ref, a label and a URL."""
    if key == "default":
        return "drift"
    return f"drift-{key if re.fullmatch('[a-z0-9_-]{1,30}', key) else digest(key)[:10]}"


def _object(repo: Repo, plan: Plan, results: Results, message: str) -> Record:
    """What goes wrong after the check is one more result, so the verdict is drawn again."""
    objections = (*results.objections, Objection("incomplete", message))
    return finish(replace(results, objections=objections), plan.policy, repo.redactor)


def _note(record: Record, notice: str) -> Record:
    return replace(record, notices=(*record.notices, notice))
