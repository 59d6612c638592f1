"""The GitHub issue that reports drift, and the label that records that a baseline was once saved."""

import re
from collections.abc import Collection

from msgspec import Struct

from promptci.github.client import GitHub, GitHubError, User


class _Issue(Struct):
    number: int
    state: str
    body: str | None = None
    user: User | None = None
    pull_request: object = None


class _Label(Struct):
    id: int


class _Comment(Struct):
    body: str | None = None


class DriftIssue:
    """`name` tells one drift check in a repository from another. Every method raises `GitHubError`."""

    def __init__(self, client: GitHub, name: str) -> None:
        self._client = client
        self._label = f"promptci-{name}"
        self._marker = re.compile(rf"<!-- {re.escape(self._label)} alarms:([0-9a-f ]*)-->")
        self._issue: _Issue | None = None
        self.alarms: frozenset[str] = frozenset()
        """The ids of the problems that the issue last reported, and that have not been resolved since."""

    def load(self) -> None:
        self._issue = self._find()
        self.alarms = self._alarms_of(self._issue) if self._issue else frozenset()

    def has_label(self) -> bool:
        try:
            self._client.get(f"labels/{self._label}", object)
        except GitHubError as error:
            if error.forbidden:
                return False
            raise
        return True

    def add_label(self) -> None:
        """The label outlives the baseline. Without it, a deleted baseline would look like a first run."""
        label = {"name": self._label, "color": "d93f0b", "description": "A model moved, or is about to retire"}
        try:
            self._client.create("labels", label, object, lambda: self.has_label() or None)
        except GitHubError as error:
            if error.status != 422 or not self.has_label():  # Another run may have just made it.
                raise

    def raise_alarms(self, alarms: Collection[str], title: str, text: str, run_url: str) -> None:
        """Create or update the issue. If somebody closed it while its problems remain, it is reopened."""
        content = {"title": title, "body": self._body(alarms, text)}
        if self._issue is None:
            self._client.create("issues", content | {"labels": self._labels()}, _Issue, self._find)
            return
        self._edit(self._issue, content | {"state": "open"})
        if not self.alarms.issuperset(alarms):
            # GitHub sends no notification for an edit, so a new problem also gets a comment.
            self._comment(self._issue, f"There is more since the last check. The description is from {run_url}.")

    def close(self, reason: str) -> None:
        if issue := self._issue:
            if issue.state == "open":
                self._comment(issue, reason)
            evidence = self._marker.sub("", issue.body or "", count=1).strip()
            self._edit(issue, {"body": self._body((), evidence), "state": "closed"})

    def _labels(self) -> list[str | int]:
        """GitHub takes a label by its name, and Gitea only by its id."""
        if not self._client.is_gitea:
            return [self._label]
        return [self._client.get(f"labels/{self._label}", _Label).id] if self.has_label() else []

    def _body(self, alarms: Collection[str], text: str) -> str:
        return f"<!-- {self._label} alarms:{''.join(f' {alarm}' for alarm in sorted(set(alarms)))} -->\n{text}"

    def _alarms_of(self, issue: _Issue) -> frozenset[str]:
        """The marker counts only at the start of the body, so that a quoted answer cannot forge one."""
        match = self._marker.match(issue.body or "")
        return frozenset(match[1].split() if match else ())

    def _find(self) -> _Issue | None:
        issues = self._client.get_all("issues", _Issue, state="all", creator=self._client.login)
        ours = (issue for issue in issues if self._client.is_ours(issue.user) and issue.pull_request is None)
        return next((issue for issue in ours if self._alarms_of(issue)), None)

    def _edit(self, issue: _Issue, fields: dict[str, str]) -> None:
        self._client.write("PATCH", f"issues/{issue.number}", fields, _Issue)

    def _comment(self, issue: _Issue, text: str) -> None:
        path = f"issues/{issue.number}/comments"

        def find() -> _Comment | None:
            return next((comment for comment in self._client.get_all(path, _Comment) if comment.body == text), None)

        self._client.create(path, {"body": text}, _Comment, find)
