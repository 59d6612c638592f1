"""Runs take turns to edit a comment. GitHub has no conditional write, but it says whether a reaction is new."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from time import time

from msgspec import Struct

from promptci.github.client import GitHub, GitHubError

_REACTION = {"content": "eyes"}
_LONGEST_TURN = 30.0
"""A turn takes a second or two. After this many, its run has been killed or has stalled."""


class Reaction(Struct, frozen=True):
    created_at: datetime
    id: int | None = None
    """Gitea gives none."""


class CommentLocks:
    """The run that added the reaction to a comment holds its lock, until it removes the reaction."""

    def __init__(self, client: GitHub) -> None:
        self.abandoned: set[int] = set()
        """Comments that an old write may still be on its way to. Only deleting one stops that, so it is replaced."""
        self._client = client
        self._held: dict[int, Reaction | None] = {}

    def take(self, comments: Iterable[int]) -> bool:
        """Wait for each comment's lock, or give it up as abandoned. False if that was all done before."""
        wanted = sorted(set(comments) - self._held.keys() - self.abandoned)
        for comment in wanted:
            self._take(comment)
        return bool(wanted)

    def release(self) -> None:
        while self._held:
            comment, reaction = self._held.popitem()
            if reaction and comment not in self.abandoned:
                path, body = (f"/{reaction.id}", None) if reaction.id else ("", _REACTION)
                with suppress(GitHubError):
                    self._client.write("DELETE", f"issues/comments/{comment}/reactions{path}", body, type(None))

    def _take(self, comment: int) -> None:
        waited, holder = 0.0, None
        while True:
            try:
                is_new, reaction = self._client.ensure(f"issues/comments/{comment}/reactions", _REACTION, Reaction)
            except GitHubError as error:
                if error.transient:
                    raise
                # The comment is gone or cannot be written, and the request that follows will say which.
                self._held[comment] = None
                return
            if is_new:
                self._held[comment] = reaction
                return
            # Counting our own wait too means that a wrong clock cannot keep us out.
            waited, holder = waited if reaction == holder else 0.0, reaction
            if max(waited, time() - reaction.created_at.timestamp()) > _LONGEST_TURN:
                self.abandoned.add(comment)
                return
            pause = min(0.25 + waited / 4, 3.0)
            if not self._client.wait(pause):
                raise GitHubError("the job was cancelled while another run was editing the comment")
            waited += pause
