"""The action: choose the job from the event and the inputs, and turn any refusal into a report."""

from collections.abc import Callable, Mapping
from functools import partial

from promptci.action.inputs import Inputs, read_inputs
from promptci.action.main_job import run_main_job
from promptci.action.step import REFUSALS, SUMMARY_LIMIT, Step, has_news, problems_in
from promptci.app.output import EXIT_USAGE, show_problems
from promptci.github.annotations import problem_annotations
from promptci.github.comment import PullComment
from promptci.github.context import Context, WorkflowRun, read_context
from promptci.github.forks import pulls_of, read_fork_record
from promptci.github.workflow import add_summary, commands_stopped, set_outputs
from promptci.reports.blocks import Links
from promptci.reports.markdown import markdown_problems
from promptci.support.problems import Invalid, UsageError
from promptci.support.redaction import Redactor


def run_action(environ: Mapping[str, str]) -> int:
    """Returns the exit code."""
    context = read_context(environ)
    with commands_stopped():
        try:
            step = Step(environ, context, read_inputs(environ))
            with step.refusal_shown_in(step.pull_comment()):
                job = _choose_job(context, step.inputs)
            code, annotations = job(step), step.annotations
        except REFUSALS as error:
            problems = problems_in(error, Redactor(environ))
            show_problems(UsageError(*problems))
            add_summary(environ, markdown_problems(problems, Links(details=context.run_url), SUMMARY_LIMIT))
            set_outputs(environ, {"verdict": "error"})
            code, annotations = EXIT_USAGE, problem_annotations(problems)
    for annotation in annotations:
        print(annotation)
    return code


def _choose_job(context: Context, inputs: Inputs) -> Callable[[Step], int]:
    """The rarer jobs are imported only when they are chosen."""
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
        return partial(run_shard_job, shard=inputs.shard)
    if inputs.mode == "comment":
        if (run := context.payload.workflow_run) is None:
            raise Invalid("`mode: comment` needs a `workflow_run` event", "see examples/workflows/fork-comment.yml")
        return partial(_comment_for_fork, run=run)
    if drifts:
        from promptci.action.drift import run_drift_job

        return run_drift_job
    return run_main_job


def _comment_for_fork(step: Step, run: WorkflowRun) -> int:
    """Nothing of the fork's is checked out or run. The verdict is the fork's run's to give, not this job's."""
    pulls = pulls_of(run, step.client)
    if not pulls:
        print("That run is not of the latest commit of a fork's open pull request, so there is nothing to post.")
    for pull in pulls:
        comment = PullComment(step.client, pull.number, step.inputs.comment_key, run.id)
        with step.refusal_shown_in(comment):
            record = step.redactor.data(read_fork_record(step.context.workspace / step.inputs.record_path, run))
            # One branch can be offered to several bases.
            if record.base is None or record.base.label == pull.base.ref:
                details = step.context.url_of_run(run.id)
                comment.update(report=step.comment_text(record, details), create=has_news(record))
                set_outputs(step.environ, {"comment-url": comment.url})
    return 0
