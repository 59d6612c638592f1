"""GitHub's REST API through PyGithub, with typed replies and retries that never create a thing twice."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import count
from time import sleep, time
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from promptci.version import VERSION

if TYPE_CHECKING:
    from github.Requester import Requester

T = TypeVar("T")

ACTIONS_BOT = "github-actions[bot]"
PAGE_SIZE = 100
_TIMEOUT_SECONDS = 15
_PAUSES = (0.5, 2.0, 8.0)
_UNSTATED_RATE_LIMIT_SECONDS = 60.0
_LONGEST_PAUSE = 90.0


class User(Struct, frozen=True):
    login: str


class GitHubError(Exception):
    """GitHub refused a request, or did not answer it. `status` is 0 if no reply could be read."""

    def __init__(self, message: str, status: int = 0, wait: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait
        """For a rate limit: the seconds until it lifts."""

    @property
    def transient(self) -> bool:
        return self.wait is not None or self.status == 0 or self.status >= 500

    @property
    def forbidden(self) -> bool:
        """The token lacks a permission. GitHub answers 404 for what a token may not see."""
        return self.status in (401, 403, 404) and not self.transient


def is_gitea(api_url: str) -> bool:
    """Gitea's API is much like GitHub's, whose Enterprise Server is at /api/v3."""
    return api_url.rstrip("/").endswith("/api/v1")


class GitHub:
    """One repository. Paths are relative to it, such as `issues/1/comments`. Every method raises `GitHubError`."""

    def __init__(self, api_url: str, token: str, repository: str) -> None:
        self._api_url, self._token = api_url.rstrip("/"), token
        self._prefix = f"/repos/{repository}/"
        self.is_gitea = is_gitea(api_url)
        self._retrying = False
        self.is_cancelled: Callable[[], bool] = lambda: False
        """Asked during each pause before a retry. A cancelled job is soon killed, so it stops waiting."""

    def get(self, path: str, shape: type[T], **query: str | int) -> T:
        return self.retry(partial(self._send, "GET", self._prefix + path, shape, query=query))

    def get_all(self, path: str, shape: type[T], **query: str | int) -> list[T]:
        found: list[T] = []
        for page in count(1):
            paged = query | {"per_page": PAGE_SIZE, "page": page}
            ask = partial(self._exchange, "GET", self._prefix + path, list[shape], paged)  # type: ignore[valid-type]
            _, headers, items = self.retry(ask)
            found += items
            if 'rel="next"' not in headers.get("link", ""):
                break
        return found

    def write(self, method: str, path: str, body: Mapping[str, Any] | None, shape: type[T]) -> T:
        """For a request that does no harm if it arrives twice."""
        return self.retry(partial(self._send, method, self._prefix + path, shape, body=body))

    def ensure(self, path: str, body: Mapping[str, Any], shape: type[T]) -> tuple[bool, T]:
        """For a POST that answers 200 if the thing is there already. Also returns whether this request made it."""
        status, _, made = self.retry(partial(self._exchange, "POST", self._prefix + path, shape, body=body))
        return status == 201, made

    def create(self, path: str, body: Mapping[str, Any], shape: type[T], find: Callable[[], T | None]) -> T:
        """A POST that failed may still have worked, so `find` looks for its result before it is sent again."""
        attempts = count()

        def attempt() -> T:
            found = find() if next(attempts) else None
            return self._send("POST", self._prefix + path, shape, body=body) if found is None else found

        return self.retry(attempt)

    def retry(self, attempt: Callable[[], T]) -> T:
        """Requests inside `attempt` are retried together, not singly, so that a write never uses a stale read."""
        if self._retrying:
            return attempt()
        self._retrying = True
        try:
            for usual in _PAUSES:
                try:
                    return attempt()
                except GitHubError as error:
                    pause = usual if error.wait is None else error.wait
                    if not error.transient or pause > _LONGEST_PAUSE or not self.wait(pause):
                        raise
            return attempt()
        finally:
            self._retrying = False

    @cached_property
    def login(self) -> str:
        """The account that the token posts as. For an app's token, only GraphQL tells this, and REST does not."""
        query = {"query": "query { viewer { login } }"}
        try:
            if self.is_gitea:
                return self.retry(partial(self._send, "GET", "/user", User)).login
            reply = self.retry(partial(self._send, "POST", self._requester.graphql_url, _ViewerReply, body=query))
        except GitHubError as error:
            if error.transient:
                raise
            return "gitea-actions" if self.is_gitea else ACTIONS_BOT
        return reply.data.viewer.login if reply.data else ACTIONS_BOT

    def is_ours(self, author: User | None) -> bool:
        return author is not None and author.login == self.login

    @cached_property
    def _requester(self) -> "Requester":
        import github

        # PyGithub's own retry repeats a POST, and its throttle waits a second between writes.
        client = github.Github(
            auth=github.Auth.Token(self._token) if self._token else None,
            base_url=self._api_url,
            user_agent=f"promptci/{VERSION}",
            timeout=_TIMEOUT_SECONDS,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        return client.requester

    def wait(self, seconds: float) -> bool:
        """False if the job was cancelled first."""
        while seconds > 0:
            sleep(min(seconds, _PAUSES[0]))
            seconds -= _PAUSES[0]
            if self.is_cancelled():
                return seconds <= 0
        return True

    def _send(self, method: str, path: str, shape: type[T], **request: Any) -> T:
        return self._exchange(method, path, shape, **request)[2]

    def _exchange(
        self,
        method: str,
        path: str,
        shape: type[T],
        query: dict[str, Any] | None = None,
        body: Mapping[str, Any] | None = None,
    ) -> tuple[int, Mapping[str, str], T]:
        try:
            status, headers, text = self._requester.requestJson(method, path, query, input=body)
            if status < 400:
                return status, headers, msgspec.json.decode(text or "null", type=shape)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise GitHubError(f"GitHub gave no usable answer to {method} {path}: {error}") from None
        said = ""
        with suppress(msgspec.DecodeError):
            said = msgspec.json.decode(text, type=_Refusal).message
        message = f"GitHub answered {status} to {method} {path}: {said}".removesuffix(": ")
        raise GitHubError(message, status, _rate_limit(status, headers, said))


class _Refusal(Struct):
    message: str


class _Viewer(Struct):
    viewer: User


class _ViewerReply(Struct):
    data: _Viewer | None = None


def _rate_limit(status: int, headers: Mapping[str, str], message: str) -> float | None:
    if status not in (403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(float(headers["x-ratelimit-reset"]) - time(), 0) + 1
    return _UNSTATED_RATE_LIMIT_SECONDS if status == 429 or "rate limit" in message.lower() else None
