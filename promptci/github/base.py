"""Which commit a run is compared with. It has to match what was checked out, or others' changes would count."""

import re
from pathlib import Path

from msgspec import Struct

from promptci.core.record import Revision
from promptci.github.clone import Clone, CommitGone
from promptci.github.context import Context, PullRequest
from promptci.support.git import git
from promptci.support.problems import Invalid


class Commits(Struct, frozen=True):
    base: Revision
    head: Revision
    git_folder: Path
    """Where git can read the base."""


def find_commits(context: Context, clone: Clone) -> Commits | None:
    """None if there is no base: a new branch, a commit lost to a force push, or the default branch itself."""
    payload = context.payload
    if pull := context.pull:
        base, head = Revision(pull.base.ref, _pull_base(pull, context, clone)), Revision("this PR", pull.head.sha)
    elif group := payload.merge_group:
        base = Revision(group.base_ref.removeprefix("refs/heads/") or "base", group.base_sha)
        head = Revision("merge queue", clone.head)
    elif context.event_name == "push":
        base, head = Revision("before", payload.before), Revision("this push", clone.head)
    else:
        branch = context.default_branch
        base = Revision(branch, clone.merge_base(branch) if branch else None)
        head = Revision(context.ref_name, clone.head)

    if base.commit is None or not base.commit.strip("0") or base.commit == clone.head:
        return None
    try:
        return Commits(base, head, clone.folder_with(base.commit))
    except CommitGone:
        if context.event_name == "push":
            return None
        raise


def _pull_base(pull: PullRequest, context: Context, clone: Clone) -> str:
    """The first parent of GitHub's test merge, or else the merge base. The event's `base.sha` can be out of date."""
    if clone.head != pull.head.sha and len(clone.parents) == 2:
        if clone.parents[1] == pull.head.sha:
            return clone.parents[0]
        if clone.head == context.sha:
            raise Invalid(
                f"GitHub's test merge holds {clone.parents[1][:7]}, not this pull request's {pull.head.sha[:7]}",
                "push again, or close and reopen the pull request",
            )
    base = clone.merge_base(pull.base.ref)
    if base == clone.head:
        raise Invalid(
            f"the checked-out commit is already part of `{pull.base.ref}`, so it holds no change to review",
            "remove `ref` from the checkout step, and run on open pull requests only",
        )
    return base


def adds_promptci(context: Context, clone: Clone, sides: Commits) -> bool:
    """Whether the running workflow uses the action at HEAD and did not on base."""
    names = "|".join(re.sub(r"[^\w/-]", ".", name) for name in ("promptci", context.action_repository) if name)
    search = ("grep", "-l", "-i", "-E", f"^[^#]*(uses:[^#]*({names})|promptci github)")
    where = ("--", f":(literal){context.workflow_path or '.github/workflows'}")
    return bool(git(clone.root, *search, clone.head, *where, accept=1)) and not git(
        sides.git_folder, *search, str(sides.base.commit), *where, accept=1
    )
