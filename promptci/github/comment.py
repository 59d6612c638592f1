"""Our one comment on a pull request, for one `comment-key`."""

import random
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from promptci.github.client import GitHub, GitHubError, User
from promptci.github.lock import CommentLocks
from promptci.github.state import State, marker, merge_states, read_body, write_body

_ROUNDS = 12
_GIVE_WAY_SECONDS = 10
"""With no lock, two runs would keep replacing each other's comment, unless one lets the other finish."""


class Comment(Struct, frozen=True):
    id: int
    body: str = ""
    user: User | None = None
    html_url: str = ""


class PullComment:
    """`run_id` orders the reports: a re-run keeps its id, so an old commit never overwrites a newer one's report."""

    def __init__(self, client: GitHub, number: int, key: str, run_id: int) -> None:
        self._client, self._key, self._run_id = client, key, run_id
        self._path = f"issues/{number}/comments"
        self._last: Comment | None = None
        self._locks = CommentLocks(client)
        self._has_written = False
        self._posted: int | None = None
        self.state = State()
        """As it was last read or written."""

    @property
    def url(self) -> str:
        return self._last.html_url if self._last else ""

    def read(self) -> bool:
        """Whether the comment exists."""
        found = self._find()
        self.state, _ = self._contents(found)
        return bool(found)

    def update(
        self, change: Callable[[State], State] = lambda state: state, report: str | None = None, *, create: bool
    ) -> None:
        """`change` may be called several times. Without a report, the text stays. Raises `GitHubError`.

        Each write is made under the comment's lock, from what was read under it, and is then read back.
        """
        self._has_written = False
        try:
            for _ in range(_ROUNDS):
                if (to_lock := self._client.retry(partial(self._step_towards, change, report, create))) is None:
                    return
                # Outside the step, so that each of a long wait's many requests has its own retries.
                for comment in to_lock:
                    self._locks.take(comment)
        finally:
            self._locks.release()
        raise GitHubError("the comment keeps being changed by another run")

    def _step_towards(self, change: Callable[[State], State], report: str | None, create: bool) -> list[int] | None:
        """The comments to lock before the next step. None once there is one comment, and it says what it should."""
        found = self._find()
        if self._has_written and self._posted in self._locks.refused and found and found[-1].id != self._posted:
            self._client.wait(random.uniform(0, _GIVE_WAY_SECONDS))
            found = self._find()
        if not (found or create or self._has_written):
            return None
        # If the comment was deleted during this run, what it said is still known.
        before, text = self._contents(found or ([self._last] if self._last else []))
        state = change(before)
        if report is not None and self._run_id >= state.shown_run:
            state, text = replace(state, shown_run=self._run_id), report
        body = write_body(self._key, state, text).rstrip()

        kept = next((comment for comment in found if self._may_keep(comment, found[-1])), None)
        # GitHub may tidy the text that it stores, so only the state tells whether a write held.
        is_right = kept and (self._contents([kept])[0] == state if self._has_written else kept.body.rstrip() == body)
        if is_right and len(found) == 1:
            self._last, self.state = kept, state
            return None
        if to_lock := self._locks.to_take(comment.id for comment in found):
            return to_lock
        if kept is None:
            # An abandoned comment is read once more after this, in case its run wrote to it meanwhile.
            self._post(body)
        elif not is_right:
            self._edit(kept.id, body)
        for other in found if kept else ():
            if other is not kept:
                self._delete(other.id)
        return []

    def _may_keep(self, comment: Comment, newest: Comment) -> bool:
        """With no lock to be had, a run edits only its own post. The newest stays, so that one always does."""
        if comment.id in self._locks.refused and not comment.id == self._posted == newest.id:
            return False
        return comment.id not in self._locks.abandoned

    def _post(self, body: str) -> None:
        self._last, self._has_written = self._client.write("POST", self._path, {"body": body}, Comment), True
        self._posted = self._last.id
        # A token that would not say who it is has now shown it.
        if self._last.user:
            self._client.login = self._last.user.login

    def _edit(self, comment: int, body: str) -> None:
        try:
            self._last = self._client.write("PATCH", f"issues/comments/{comment}", {"body": body}, Comment)
            self._has_written = True
        except GitHubError as error:
            if error.status in (0, 504):  # It may yet take effect, after another run's turn.
                self._locks.abandoned.add(comment)
            if error.status != 404 or any(other.id == comment for other in self._find()):
                raise

    def _delete(self, comment: int) -> None:
        try:
            self._client.write("DELETE", f"issues/comments/{comment}", None, type(None))
        except GitHubError as error:
            if error.status != 404:
                raise
        self._locks.abandoned.add(comment)  # Its lock went with it.

    def _contents(self, comments: Sequence[Comment]) -> tuple[State, str]:
        contents = [read_body(self._key, comment.body) for comment in comments] or [(State(), "")]
        _, newest = max(contents, key=lambda content: content[0].shown_run)
        return merge_states(state for state, _ in contents), newest

    def _find(self) -> list[Comment]:
        """Oldest first. Anyone can paste the marker, so the author decides."""
        listed = self._client.get_all(self._path, Comment)
        if self._last and all(comment.id != self._last.id for comment in listed):
            # A listing can lag behind a write.
            try:
                listed.append(self._client.get(f"issues/comments/{self._last.id}", Comment))
            except GitHubError as error:
                if error.status != 404:
                    raise
        start = marker(self._key)
        return [comment for comment in listed if comment.body.startswith(start) and self._client.is_ours(comment.user)]
