"""One step of a workflow: what it was given, and all that it leaves behind."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from promptci.action.inputs import RESULTS, Inputs
from promptci.app.options import Options, Outputs
from promptci.app.output import deliver, write_file
from promptci.core.record import Record, encode_record
from promptci.github.annotations import record_annotations, warning
from promptci.github.client import GitHub, GitHubError
from promptci.github.comment import PullComment
from promptci.github.context import Context
from promptci.github.ledger import PullLedger
from promptci.github.state import LONGEST_STATE_LINE
from promptci.github.workflow import Annotation, add_summary, set_outputs
from promptci.reports.blocks import Links
from promptci.reports.markdown import COMMENT_LIMIT, markdown_problems, markdown_report
from promptci.support.problems import FILE_HINT, Invalid, Problem, UsageError
from promptci.support.redaction import Redactor

REPORT_LIMIT = COMMENT_LIMIT - LONGEST_STATE_LINE
SUMMARY_LIMIT = 1_000_000
PERMISSIONS = "permissions:\n  contents: read\n  pull-requests: write"
REFUSALS = (UsageError, GitHubError, OSError)
"""The errors that end a step with a message, and no traceback."""


class Step:
    def __init__(self, environ: Mapping[str, str], context: Context, inputs: Inputs) -> None:
        self.environ, self.context, self.inputs = environ, context, inputs
        self.client = GitHub(context.api_url, inputs.github_token, context.repository)
        self.redactor = Redactor(environ)
        self.annotations: list[Annotation] = []

    @property
    def options(self) -> Options:
        return replace(
            self.inputs.options(self.context.workspace),
            any_failure_blocks=self.inputs.fail_on == "failure",
            key_hint="store it as a repository secret, and pass it under this step's `env:`",
            keyless_advice=self._how_to_run_with_keys() if self.is_given_no_secrets else None,
        )

    def pull_comment(self) -> PullComment | None:
        """None where there is no pull request to comment on."""
        pull, inputs = self.context.pull, self.inputs
        return (
            PullComment(self.client, pull.number, inputs.comment_key, self.context.run_id)
            if pull and inputs.comment
            else None
        )

    @contextmanager
    def refusal_shown_in(self, comment: PullComment | None) -> Iterator[None]:
        """If the block is refused, an earlier push's green report must not stand beside the red check."""
        try:
            yield
        except REFUSALS as error:
            if comment:
                report = markdown_problems(
                    problems_in(error, self.redactor), Links(details=self.context.run_url), REPORT_LIMIT
                )
                with suppress(GitHubError, Invalid):
                    comment.update(report=report, create=False)
            raise

    @property
    def is_given_no_secrets(self) -> bool:
        return self.context.from_fork or self.context.from_dependabot

    def comment_text(self, record: Record, details: str = "") -> str:
        """`details` is the page of the run that made the record, if that is another."""
        return markdown_report(record, self._links(record, details), REPORT_LIMIT)

    def report(self, record: Record, ledger: PullLedger | None = None) -> int:
        """Returns the exit code. The comment is written even if a file cannot be, and the other way round."""
        try:
            code = self._write_files(record)
        finally:
            if ledger:
                self._publish(record, ledger)
        marks = record_annotations(record)
        if self.inputs.fail_on == "never":
            code, marks = 0, [mark.softened() for mark in marks]
        self.annotations += marks
        return code

    def write_record(self, record: Record, path: Path) -> str:
        """Returns the path as an output gives it."""
        write_file(self.place(path), encode_record(record).decode())
        return self._as_output(path)

    def _write_files(self, record: Record) -> int:
        inputs = self.inputs
        summary = markdown_report(record, self._links(record), SUMMARY_LIMIT)
        add_summary(self.environ, summary)
        paths = {name: getattr(inputs, f"{name}_path") for name in ("junit", "summary", "record", "html")}
        set_outputs(
            self.environ,
            _figures(record) | {f"{name}-path": self._as_output(path) if path else "" for name, path in paths.items()},
        )
        html = inputs.html_path and self.place(inputs.html_path)
        code = deliver(record, Outputs(junit=self.place(inputs.junit_path), html=html))
        write_file(self.place(inputs.summary_path), summary)
        self.write_record(record, inputs.record_path)
        return code

    def _publish(self, record: Record, ledger: PullLedger) -> None:
        news = has_news(record)
        if not (news or ledger.exists or ledger.failure):
            return
        try:
            ledger.publish(self.comment_text(record), create=news)
            set_outputs(self.environ, {"comment-url": ledger.comment.url})
        except (GitHubError, Invalid) as error:
            forbidden = isinstance(error, GitHubError) and error.forbidden
            if not (forbidden and self.context.from_fork):
                remedy = f"\nAdd this to the job:\n{PERMISSIONS}" if forbidden else ""
                message = f"The comment was not written, so see the job summary: {error}{remedy}"
                self.annotations.append(warning(self.redactor.text(message)))

    def _how_to_run_with_keys(self) -> str:
        pull = self.context.pull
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

    def _links(self, record: Record, details: str = "") -> Links:
        context = self.context
        commit = (record.head and record.head.commit) or context.sha
        base = ""
        if record.base and record.mode == "compare":
            base = (record.base.commit or "") if context.event_name == "push" else f"origin/{record.base.label}"
        return Links(files=context.url_of_files(commit), base=base, details=details or context.run_url)

    def place(self, path: Path) -> Path:
        """The default folder ignores itself, so that no later step takes the reports for a change."""
        if path.is_relative_to(RESULTS) and not (self.context.workspace / RESULTS).exists():
            write_file(self.context.workspace / RESULTS / ".gitignore", "*\n")
        return self.context.workspace / path

    def _as_output(self, path: Path) -> str:
        """Later steps run outside the container, where only a path from the workspace means the same."""
        whole = Path(os.path.normpath(self.context.workspace / path))
        return str(whole.relative_to(self.context.workspace) if whole.is_relative_to(self.context.workspace) else whole)


def problems_in(error: Exception, redactor: Redactor) -> list[Problem]:
    """For one of `REFUSALS`."""
    if isinstance(error, UsageError):
        return list(map(redactor.problem, error.problems))
    hint = FILE_HINT
    if isinstance(error, GitHubError):
        hint = "check the job's `permissions:`" if error.forbidden else "run the job again"
    return [redactor.problem(Problem(str(error), hint))]


def has_news(record: Record) -> bool:
    """Whether a pull request with no comment should get one."""
    changed = record.mode != "check" and any(case.change != "unchanged" or case.newly_known for case in record.cases)
    less_tested = record.removed_suites or record.removed_contracts or record.eased or record.untested_prompts
    return changed or record.verdict != "pass" or bool(less_tested)


def _metrics(record: Record) -> Iterator[dict[str, object]]:
    """An output has to stay small, so groups and named scores are only in the record."""
    for board in record.summary.scoreboards:
        for metric in (metric for metric in board.metrics if "." not in metric.name):
            figures = {name: getattr(metric, name) for name in ("name", "rows", "base", "head", "interval")}
            change = None if metric.base is None else metric.change
            yield {
                "suite": board.suite,
                "model": board.model,
                **figures,
                "change": change,
                "blocks": bool(metric.blocks),
            }


def _figures(record: Record) -> dict[str, object]:
    usd = record.spend.usd
    return {
        "verdict": record.verdict,
        **{status: sum(case.status == status for case in record.cases) for status in ("passed", "failed")},
        **{change: sum(case.change == change for case in record.cases) for change in ("regressed", "fixed")},
        "metrics": json.dumps(list(_metrics(record))),
        "tokens-spent": record.spend.tokens,
        "usd-spent": "" if usd is None else f"{usd:.8f}".rstrip("0").removesuffix("."),
    }
