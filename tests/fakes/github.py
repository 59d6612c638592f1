"""A loopback GitHub for one repository: comments, reactions, issues, labels, pulls, the viewer, git and faults."""

import base64
import inspect
import os
import re
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from aiohttp import web

from tests.fakes import github_shapes as shapes
from tests.fakes.server import LoopbackServer

REPOSITORY = "acme/shop"
TOKEN = "dummy-github-token-0123456789"
BOT = "github-actions[bot]"
MAX_BODY = 65_536


@dataclass
class Exchange:
    method: str
    path: str
    """From the API's root."""
    query: dict
    body: dict | None
    status: int = 0
    reply: object = None
    headers: dict | None = None


@dataclass
class Fault:
    method: str
    pattern: str
    status: int
    """0 closes the connection."""
    times: float
    after_writing: bool
    message: str
    headers: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


class FakeGitHub(LoopbackServer):
    """`origin` is the folder of the git repository that it serves. `enterprise` moves the API under /api/v3.

    `routes` holds (method, path pattern under the repository, permission, function). The function gets the
    `Exchange` and the pattern's groups, and returns the reply's JSON or raises `Refusal`. Lists are paged.
    """

    def __init__(self, origin, enterprise=False):
        self.origin = origin
        self.enterprise = enterprise
        self.login = BOT
        self.knows_viewer = True
        self.writable = {"pull-requests", "issues"}
        self.has_issues = True
        self.issues, self.pulls, self.all_comments, self.labels = {}, {}, {}, {}
        self.reactions = {}
        """By comment, author and content."""
        self.exchanges, self.fetches = [], []
        self.before_reply = lambda exchange: None
        """A hook, plain or async, for making things happen between two requests."""
        self._faults = []
        self._numbers, self._comment_ids = count(1), count(1000)
        self.routes = [
            ("GET", r"issues/(\d+)/comments", None, lambda _, number: self.comments(int(number))),
            ("POST", r"issues/(\d+)/comments", None, self._post_comment),
            ("GET", r"issues/comments/(\d+)", None, lambda _, number: self._comment(number)),
            ("PATCH", r"issues/comments/(\d+)", None, self._edit_comment),
            ("DELETE", r"issues/comments/(\d+)", None, self._delete_comment),
            ("POST", r"issues/comments/(\d+)/reactions", None, self._post_reaction),
            ("DELETE", r"issues/comments/(\d+)/reactions/(\d+)", None, self._delete_reaction),
            ("GET", r"issues", None, self._list_issues),
            ("POST", r"issues", "issues", self._post_issue),
            ("GET", r"issues/(\d+)", None, lambda _, number: _found(self.issues, int(number))),
            ("PATCH", r"issues/(\d+)", "issues", self._edit_issue),
            ("GET", r"labels/(.+)", None, lambda _, name: _found(self.labels, name)),
            ("POST", r"labels", "issues", self._post_label),
            ("GET", r"pulls", None, self._list_pulls),
            ("GET", r"pulls/(\d+)", None, lambda _, number: _found(self.pulls, int(number))),
        ]

    @property
    def api_url(self):
        return f"{self.url}/api/v3" if self.enterprise else self.url

    @property
    def writes(self):
        """Apart from the reactions that lock a comment."""
        return [
            sent for sent in self.exchanges if sent.method != "GET" and not re.search("graphql|reactions", sent.path)
        ]

    def fail(self, method, pattern, status=502, *, times=1, after_writing=False, message="failed", headers=None):
        """The next `times` requests that match get this status. `after_writing` lets them take effect first.

        The method "GIT" stands for any request of git's.
        """
        self._faults.append(Fault(method, pattern, status, times, after_writing, message, headers or {}))

    def comments(self, number):
        url = self._url(f"issues/{number}")
        return [comment for comment in self.all_comments.values() if comment["issue_url"] == url]

    def add_comment(self, number, body, author="reviewer"):
        key = next(self._comment_ids)
        comment = shapes.comment(self.api_url, self._url(f"issues/comments/{key}"), key, author, body)
        self.all_comments[key] = comment | {"issue_url": self._url(f"issues/{number}")}
        return self.all_comments[key]

    def add_issue(self, title, body, author="reviewer"):
        number = next(self._numbers)
        self.issues[number] = shapes.issue(self.api_url, self._url(f"issues/{number}"), number, author, title, body)
        return self.issues[number]

    def add_pull(self, branch, head_sha, base_sha, fork=False, author="contributor"):
        number = next(self._numbers)
        ours = shapes.repository(self.api_url, 1, REPOSITORY)
        theirs = shapes.repository(self.api_url, 2, "contributor/shop") if fork else ours
        base, head = shapes.branch(ours, "main", base_sha), shapes.branch(theirs, branch, head_sha)
        self.pulls[number] = shapes.pull(self.api_url, self._url(f"pulls/{number}"), number, author, base, head)
        return self.pulls[number]

    async def handle(self, request):
        if request.path.startswith(f"/{REPOSITORY}"):
            return await self._serve_git(request)
        path = request.path.removeprefix(self.api_url.removeprefix(self.url))
        if request.path == ("/api/graphql" if self.enterprise else "/graphql"):
            path = "/graphql"
        sent = Exchange(
            request.method, path, dict(request.query), await request.json() if request.body_exists else None
        )
        self.exchanges.append(sent)
        if inspect.isawaitable(pending := self.before_reply(sent)):
            await pending
        fault = self._take_fault(sent.method, path)
        if not fault or fault.after_writing:
            try:
                if request.headers.get("Authorization") != f"token {TOKEN}":
                    raise Refusal(401, "Bad credentials")
                sent.reply = self._answer(sent)
                usual = {"POST": 201, "DELETE": 204}.get(sent.method, 200) if path != "/graphql" else 200
                sent.status = sent.status or usual
            except Refusal as refusal:
                sent.status, sent.reply = refusal.status, {"message": refusal.message}
        if fault:
            sent.status, sent.reply = fault.status, {"message": fault.message}
            if not fault.status:
                request.transport.close()
            return web.json_response(sent.reply, status=fault.status or 500, headers=fault.headers)
        if sent.status == 204:
            return web.Response(status=204)
        return web.json_response(sent.reply, status=sent.status, headers=sent.headers)

    def _take_fault(self, method, path):
        for fault in self._faults:
            if fault.times and fault.method == method and re.search(fault.pattern, path):
                fault.times -= 1
                return fault
        return None

    def _answer(self, sent):
        if sent.path == "/graphql":
            self._require(self.knows_viewer)
            return {"data": {"viewer": {"login": self.login}}}
        for method, pattern, permission, function in self.routes:
            if method == sent.method and (match := re.fullmatch(f"/repos/{REPOSITORY}/{pattern}", sent.path)):
                self._require(permission is None or permission in self.writable)
                reply = function(sent, *match.groups())
                if isinstance(reply, list):
                    size, page = min(int(sent.query.get("per_page", 30)), 100), int(sent.query.get("page", 1))
                    if len(reply) > size * page:
                        sent.headers = {"Link": f'<{self.api_url}{sent.path}?page={page + 1}>; rel="next"'}
                    return [dict(item) for item in reply[size * (page - 1) : size * page]]
                return reply and dict(reply)
        raise Refusal(404, "Not Found")

    def _url(self, path):
        return f"{self.api_url}/repos/{REPOSITORY}/{path}"

    def _require(self, allowed):
        if not allowed:
            raise Refusal(403, "Resource not accessible by integration")

    def _require_commenting(self, number):
        _found(self.issues | self.pulls, number)
        self._require(("pull-requests" if number in self.pulls else "issues") in self.writable)

    def _comment(self, key, writing=False):
        comment = _found(self.all_comments, int(key))
        if writing:
            self._require_commenting(int(comment["issue_url"].rpartition("/")[2]))
        return comment

    def _post_comment(self, sent, number):
        self._require_commenting(int(number))
        return self.add_comment(int(number), _body(sent), self.login)

    def _edit_comment(self, sent, key):
        comment = self._comment(key, writing=True)
        comment["body"] = _body(sent)
        return comment

    def _delete_comment(self, _, key):
        del self.all_comments[self._comment(key, writing=True)["id"]]
        self.reactions = {place: made for place, made in self.reactions.items() if place[0] != int(key)}

    def _post_reaction(self, sent, key):
        place = (self._comment(key, writing=True)["id"], self.login, sent.body["content"])
        sent.status = 200 if place in self.reactions else 201
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return self.reactions.setdefault(place, shapes.reaction(self.api_url, len(self.exchanges), *place[1:], now))

    def _delete_reaction(self, _, key, number):
        self._comment(key, writing=True)
        del self.reactions[_found({made["id"]: place for place, made in self.reactions.items()}, int(number))]

    def _list_issues(self, sent):
        """Newest first, and pull requests among them, as on GitHub."""
        links = ("url", "html_url", "diff_url", "patch_url")
        pulls = [pull | {"pull_request": {name: pull[name] for name in links}} for pull in self.pulls.values()]
        labels = set(filter(None, sent.query.get("labels", "").split(",")))
        return [
            issue
            for issue in sorted([*self.issues.values(), *pulls], key=lambda issue: -issue["number"])
            if sent.query.get("state", "open") in (issue["state"], "all")
            and sent.query.get("creator") in (None, issue["user"]["login"])
            and labels <= {label["name"] for label in issue["labels"]}
        ]

    def _post_issue(self, sent):
        if not self.has_issues:
            raise Refusal(410, "Issues has been disabled in this repository.")
        return self._edit_issue(sent, self.add_issue(sent.body["title"], _body(sent), self.login)["number"])

    def _edit_issue(self, sent, number):
        issue = _found(self.issues, int(number))
        _body(sent)
        issue |= sent.body
        if "labels" in sent.body:
            issue["labels"] = [shapes.label(self.api_url, name) for name in sent.body["labels"]]
        return issue

    def _post_label(self, sent):
        name = sent.body["name"]
        if name in self.labels or len(name) > 50:
            raise Refusal(422, "Validation Failed")
        self.labels[name] = shapes.label(self.api_url, name) | sent.body
        return self.labels[name]

    def _list_pulls(self, sent):
        return [
            pull
            for pull in self.pulls.values()
            if sent.query.get("state", "open") in (pull["state"], "all")
            and sent.query.get("head") in (None, pull["head"]["label"])
        ]

    async def _serve_git(self, request):
        """Git's own CGI program, behind the credential that a private repository asks for."""
        credential = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if [value.split()[-1] for value in request.headers.getall("Authorization", [])] != [credential]:
            return web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
        if fault := self._take_fault("GIT", request.path):
            return web.Response(status=fault.status)
        if "receive-pack" in request.path_qs and "contents" not in self.writable:
            return web.Response(status=403)
        self.fetches.append(request.path)
        environ = {
            "GIT_PROJECT_ROOT": str(self.origin),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": "/.git" + request.path.removeprefix(f"/{REPOSITORY}").removeprefix(".git"),
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
            "REMOTE_USER": "x-access-token",
            "PATH": os.environ["PATH"],
        }
        done = subprocess.run(["git", "http-backend"], input=await request.read(), env=environ, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body)


def _found(objects, key):
    if key not in objects:
        raise Refusal(404, "Not Found")
    return objects[key]


def _body(sent):
    if len(sent.body.get("body") or "") > MAX_BODY:
        raise Refusal(422, f"Body is too long (maximum is {MAX_BODY} characters)")
    return sent.body.get("body")
