"""The comment for a fork's run, posted by a `workflow_run` job from the record that the run uploaded.

The fork controls that record, so only GitHub's event decides which pull request gets the comment.
"""

from pathlib import Path

from msgspec.structs import replace

from promptci.app.records import read_record
from promptci.core.record import Record, Revision, Spend
from promptci.github.client import GitHub
from promptci.github.context import PullRequest, WorkflowRun
from promptci.support.problems import Invalid

MAX_RECORD_BYTES = 32 << 20
_NOTICE = "This report was made by the fork's own workflow run, without keys. Its author controls what it says."


def pulls_of(run: WorkflowRun, client: GitHub) -> list[PullRequest]:
    """The open pull requests from a fork whose head is still the commit that ran."""
    if run.event != "pull_request" or run.head_repository is None:
        return []
    source = run.head_repository.full_name
    listed = client.get_all("pulls", PullRequest, state="open", head=f"{source.partition('/')[0]}:{run.head_branch}")
    return [
        pull
        for pull in listed
        if pull.from_fork and pull.head.sha == run.head_sha and pull.head.repo and pull.head.repo.full_name == source
    ]


def read_fork_record(path: Path, run: WorkflowRun) -> Record:
    """The record's spend and budget are dropped: the fork could forge them."""
    if path.is_symlink() or not path.is_file():
        raise Invalid("the fork's run left no record", "its log says why")
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise Invalid(f"the fork's record is larger than {MAX_RECORD_BYTES >> 20} MiB", "read its job summary instead")
    record = read_record(path)
    if record.head is None or record.head.commit != run.head_sha:
        raise Invalid("the uploaded record is not of the commit that ran", "read that run's job summary instead")
    head = Revision("this PR", run.head_sha)
    return replace(record, head=head, spend=Spend(), budget=None, notices=(_NOTICE, *record.notices))
