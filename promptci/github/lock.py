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
        self.refused: set[int] = set()
        """Comments that take no reaction, as in a locked conversation."""
        self._client = client
        self._held: dict[int, Reaction] = {}

    def to_take(self, comments: Iterable[int]) -> list[int]:
        """In the order in which every run takes them."""
        return sorted(set(comments) - self._held.keys() - self.abandoned - self.refused)

    def release(self) -> None:
        while self._held:
            comment, reaction = self._held.popitem()
            if comment not in self.abandoned:
                path, body = (f"/{reaction.id}", None) if reaction.id else ("", _REACTION)
                with suppress(GitHubError):
                    self._client.write("DELETE", f"issues/comments/{comment}/reactions{path}", body, type(None))

    def take(self, comment: int) -> None:
        """Wait for the comment's lock, or give it up as abandoned."""
        waited, holder = 0.0, None
        while True:
            try:
                is_new, reaction = self._client.ensure(f"issues/comments/{comment}/reactions", _REACTION, Reaction)
            except GitHubError as error:
                if error.transient:
                    raise
                self.refused.add(comment)  # Or it is gone, which the next listing shows.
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
