"""The problems that a drift check found, and the title and text of the issue that reports them."""

from collections.abc import Sequence

from msgspec import Struct

from promptci.core.record import Record
from promptci.drift.check import alarm_id
from promptci.github.context import Context
from promptci.github.drift_store import fetch_command
from promptci.reports.blocks import Links
from promptci.reports.markdown import markdown_report
from promptci.support.strings import counted

LOST = alarm_id("lost baseline")
_MOST_CASE_ALARMS = 300
_REPORT_BYTES = 45_000


class News(Struct, frozen=True):
    topics: list[str]
    alarms: list[str]
    """A short id for each problem. It is the same from run to run, which tells a new problem from a known one."""
    acceptable: bool
    """Whether accepting a new baseline would resolve any of the problems. It does not help with a retiring model."""

    @property
    def title(self) -> str:
        return f"promptci drift check: {', '.join(self.topics)}"

    def text(self, record: Record, context: Context, ref: str | None) -> str:
        """`ref` is the git ref that holds the baseline, or None if the baseline is a committed file."""
        steps = []
        if self.acceptable and ref is None:
            steps.append("To accept today's answers, run `promptci drift --update-baseline` and commit the file.")
        elif self.acceptable:
            workflow = context.workflow_url
            steps.append(f"To accept today's answers, [run the workflow]({workflow}) with `accept-drift` ticked.")
        if ref and record.verdict == "fail":
            steps.append(f"To reproduce it, first get the baseline: `{fetch_command(ref)}`.")
        steps.append("To try another model, run `promptci drift --candidate MODEL`, then change the suites.")
        links = Links(files=context.url_of_files(context.sha), details=context.run_url)
        return "\n\n".join(
            [
                markdown_report(record, links, _REPORT_BYTES).rstrip(),
                "#### What to do",
                "\n".join(f"- {step}" for step in steps),
                f"From [this run]({context.run_url}). Each check updates the issue, and closes it when all is well.",
            ]
        )


def news_in(record: Record, moved_models: Sequence[str], retiring: Sequence[str], *, lost: bool) -> News:
    """Changes in length, cost and latency are in the run's report, but are too minor to open an issue for."""
    regressed = [case for case in record.cases if case.blocks]
    # Only a confirmed regression gets an alarm of its own, which lasts until that case is seen to recover.
    proven = [alarm_id((case.suite, case.name, case.model)) for case in regressed if case.confirmed]
    fallen = any(board.blocks for board in record.summary.scoreboards)
    gone = sorted({case.model for case in record.cases if case.cause == "model_gone"})
    kinds: dict[str, Sequence[str]] = {
        f"{counted(len(regressed), 'case')} regressed": ["regressed"] if regressed else [],
        "answers got worse across the suite": ["regressed"] if record.broad_drop and not regressed else [],
        "a metric fell": ["regressed"] if fallen else [],
        "the served model changed": moved_models,
        "a model is gone": [f"{model} is gone" for model in gone],
        "a model is retiring": retiring,
        "the baseline is lost": ["lost baseline"] if lost else [],
    }
    return News(
        topics=[topic for topic, causes in kinds.items() if causes],
        alarms=[*(alarm_id(cause) for causes in kinds.values() for cause in causes), *proven[:_MOST_CASE_ALARMS]],
        acceptable=bool(regressed or record.broad_drop or fallen or moved_models or lost),
    )
