"""The action: choose the job from the event and the inputs, and turn any refusal into a report."""

from collections.abc import Mapping
from contextlib import suppress

from promptci.action.inputs import read_inputs
from promptci.action.review import review
from promptci.action.step import REPORT_LIMIT, SUMMARY_LIMIT, Step, has_news
from promptci.app.job import Job
from promptci.app.output import EXIT_USAGE, show_problems
from promptci.github.annotations import problem_annotations
from promptci.github.client import GitHubError
from promptci.github.comment import PullComment
from promptci.github.context import read_context
from promptci.github.forks import pulls_of, read_fork_record
from promptci.github.workflow import add_summary, commands_stopped, set_outputs
from promptci.reports.blocks import Links
from promptci.reports.markdown import markdown_problems
from promptci.support.problems import FILE_HINT, Invalid, Problem, UsageError
from promptci.support.redaction import Redactor


def run_action(environ: Mapping[str, str]) -> int:
    """Returns the exit code."""
    context = read_context(environ)
    step = None
    with commands_stopped():
        try:
            step = Step(environ, context, read_inputs(environ))
            code, annotations = _dispatch(step), step.annotations
        except (UsageError, GitHubError, OSError) as error:
            redactor = step.redactor if step else Redactor(environ)
            problems = [redactor.problem(problem) for problem in _problems_in(error)]
            _report_refusal(environ, problems, Links(details=context.run_url), step)
            code, annotations = EXIT_USAGE, problem_annotations(problems)
    for annotation in annotations:
        print(annotation)
    return code


def _dispatch(step: Step) -> int:
    context, inputs = step.context, step.inputs
    if context.event_name == "pull_request_target":
        raise Invalid(
            "promptci does not run on `pull_request_target`, where a stranger's suite would run with your secrets",
            "use `on: pull_request`; examples/workflows/fork-comment.yml posts the comment for forks",
        )
    asks_for_drift = inputs.accept_drift or inputs.candidate is not None
    if asks_for_drift and inputs.mode not in ("auto", "drift"):
        raise Invalid(f"`accept-drift` and `candidate` do nothing with `mode: {inputs.mode}`", "use `mode: drift`")
    drifts = inputs.mode == "drift" or asks_for_drift or (inputs.mode == "auto" and context.event_name == "schedule")
    if inputs.shard:
        from promptci.action.shards import run_shard_job

        if drifts or inputs.mode in ("check", "comment"):
            raise Invalid("only `compare` and `run` can be split into shards", "remove `shard`, or set `mode`")
        return run_shard_job(step, inputs.shard)
    if inputs.mode == "comment":
        return _comment_for_fork(step)
    return _drift(step) if drifts else review(step)


def _drift(step: Step) -> int:
    from promptci.action.drift import drift_in_action

    inputs, step.comment = step.inputs, None
    with Job(inputs.options(step.context.workspace), step.environ) as job:
        step.redactor = job.redactor
        record = drift_in_action(
            job,
            step.context,
            step.client,
            accept=inputs.accept_drift,
            candidate=inputs.candidate,
            keep_issue=inputs.comment,
            key=inputs.comment_key,
            token=inputs.github_token,
        )
        return step.report(record)


def _comment_for_fork(step: Step) -> int:
    """Nothing of the fork's is checked out or run. The verdict is the fork's run's to give, not this job's."""
    run = step.context.payload.workflow_run
    if run is None:
        raise Invalid("`mode: comment` needs a `workflow_run` event", "see examples/workflows/fork-comment.yml")
    pulls = pulls_of(run, step.client)
    if not pulls:
        print("That run is not of the latest commit of a fork's open pull request, so there is nothing to post.")
    for pull in pulls:
        step.comment = PullComment(step.client, pull.number, step.inputs.comment_key, run.id)
        record = step.redactor.data(read_fork_record(step.context.workspace / step.inputs.record_path, run))
        # One branch can be offered to several bases.
        if record.base is None or record.base.label == pull.base.ref:
            details = f"{step.context.repository_url}/actions/runs/{run.id}"
            step.comment.update(report=step.comment_text(record, details), create=has_news(record))
            set_outputs(step.environ, {"comment-url": step.comment.url})
    return 0


def _problems_in(error: UsageError | GitHubError | OSError) -> tuple[Problem, ...]:
    if isinstance(error, UsageError):
        return error.problems
    if isinstance(error, GitHubError):
        return (Problem(str(error), "check the job's `permissions:`" if error.forbidden else "run the job again"),)
    return (Problem(str(error), FILE_HINT),)


def _report_refusal(environ: Mapping[str, str], problems: list[Problem], links: Links, step: Step | None) -> None:
    show_problems(UsageError(*problems))
    add_summary(environ, markdown_problems(problems, links, SUMMARY_LIMIT))
    set_outputs(environ, {"verdict": "error"})
    # An earlier push's green report must not stand beside this red check.
    if step and step.comment:
        with suppress(GitHubError, Invalid):
            step.comment.update(report=markdown_problems(problems, links, REPORT_LIMIT), create=False)
