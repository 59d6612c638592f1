"""Our one comment on a pull request, for one `comment-key`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from promptci.github.client import GitHub, GitHubError, User
from promptci.github.state import State, marker, merge_states, read_body, write_body

_ROUNDS = 5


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

        GitHub has no conditional write, so each write is read back, and made again if another run's undid it.
        """
        for writes in range(_ROUNDS):
            if not self._client.retry(partial(self._write_if_needed, change, report, create, written=writes > 0)):
                return
        raise GitHubError("the comment keeps being changed by another run")

    def _write_if_needed(
        self, change: Callable[[State], State], report: str | None, create: bool, written: bool
    ) -> bool:
        found = self._find()
        if not found and not create:
            return False
        # If the comment was deleted during this run, what it said is still known.
        before, text = self._contents(found or ([self._last] if self._last else []))
        state = change(before)
        if report is not None and self._run_id >= state.shown_run:
            state, text = replace(state, shown_run=self._run_id), report
        body = write_body(self._key, state, text).rstrip()

        # GitHub may tidy the text that it stores, so only the state tells whether a write held.
        stale = not found or (self._contents(found[:1])[0] != state if written else found[0].body.rstrip() != body)
        if not found:
            self._last = self._client.write("POST", self._path, {"body": body}, Comment)
            # A token that would not say who it is has now shown it.
            if self._last.user:
                self._client.login = self._last.user.login
        elif stale:
            self._last = self._client.write("PATCH", f"issues/comments/{found[0].id}", {"body": body}, Comment)
        else:
            self._last = found[0]
        self.state = state
        for duplicate in found[1:]:
            with suppress(GitHubError):
                self._client.write("DELETE", f"issues/comments/{duplicate.id}", None, type(None))
        return stale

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
