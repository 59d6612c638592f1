"""Our requests, and the fake's replies, against GitHub's own description of its API (make test-openapi)."""

import json
import os
import re
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft4Validator, ValidationError

from tests.fakes.github import BOT, Exchange
from tests.github.charges import leave_locked

pytestmark = pytest.mark.node


@cache
def description():
    def allow_null(schema):
        """OpenAPI 3.0's `nullable`, in JSON Schema's terms."""
        return {"anyOf": [{"type": "null"}, schema]} if schema.get("nullable") is True else schema

    return json.loads(Path(os.environ["OPENAPI_DESCRIPTION"]).read_text(encoding="utf-8"), object_hook=allow_null)


def followed(part):
    if "$ref" not in part:
        return part
    _, _, kind, name = part["$ref"].split("/")
    return description()["components"][kind][name]


def validate(value, schema):
    Draft4Validator({"allOf": [schema], "components": description()["components"]}).validate(value)


def check(sent):
    """Returns the operation's id."""
    paths = description()["paths"]
    fitting = [path for path in paths if re.fullmatch(re.sub(r"\{[\w-]+\}", "[^/]+", path), sent.path)]
    operation = paths[min(fitting, key=lambda path: path.count("{"))][sent.method.lower()]
    parameters = {it["name"]: it["schema"] for it in map(followed, operation["parameters"]) if it["in"] == "query"}
    for name, text in sent.query.items():
        validate(int(text) if parameters[name].get("type") == "integer" else text, parameters[name])
    if sent.body is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        validate(sent.body, schema)
        assert set(sent.body) <= set(schema["properties"])
    if content := followed(operation["responses"][str(sent.status)]).get("content"):
        validate(sent.reply, content["application/json"]["schema"])
    return operation["operationId"]


def checked(github):
    return {check(sent) for sent in github.exchanges if sent.path != "/graphql"}


def test_the_comment(shop, runner, github):
    event = shop.push_bad()
    runner.run(event)
    github.add_comment(1, github.comments(1)[0]["body"], BOT)
    runner.run(event)
    github.routes.insert(0, ("GET", r"issues/1/comments", None, lambda sent: []))
    runner.run(event)

    verbs = ("list-comments", "create-comment", "update-comment", "delete-comment", "get-comment")
    locking = {f"reactions/{verb}-for-issue-comment" for verb in ("create", "delete")}
    assert checked(github) == {f"issues/{verb}" for verb in verbs} | locking


def test_a_lock_that_is_held(shop, runner, github):
    runner.run(shop.push_bad())
    leave_locked(github)

    runner.run(shop.push_good())

    assert 200 in {sent.status for sent in github.exchanges if sent.path.endswith("reactions")}
    assert "reactions/create-for-issue-comment" in checked(github)


def test_the_search_for_a_forks_pull_request(shop, runner, github):
    head = shop.push_bad(fork=True).payload["pull_request"]["head"]
    run = {"id": 1, "event": "pull_request", "head_sha": head["sha"], "head_branch": "change"}

    runner.run(runner.event("workflow_run", workflow_run=run | {"head_repository": head["repo"]}), {"mode": "comment"})

    assert github.exchanges[0].reply
    assert "pulls/list" in checked(github)


def test_the_drift_issue(shop, runner, github, provider):
    github.writable = {"contents", "issues"}
    for answer in ("30 days", "never", "sorry", "30 days"):
        provider.answer = lambda call, answer=answer: answer
        runner.run(runner.event("schedule"))

    assert {"issues/create", "issues/update", "issues/list-for-repo", "issues/create-label"} <= checked(github)


@pytest.mark.parametrize(("body", "reply"), [({"body": 1}, {}), ({"body": "text"}, {"id": None})])
def test_a_wrong_request_or_reply_is_caught(github, body, reply):
    sent = Exchange("POST", "/repos/a/b/issues/1/comments", {}, body, 201, github.add_comment(1, "text") | reply)

    with pytest.raises(ValidationError):
        check(sent)
