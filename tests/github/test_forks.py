"""`mode: comment` posts a fork's report from a record that the fork controls."""

import json

import cmarkgfm
import pytest

from promptci.github.state import Charge, State, read_body, write_body
from tests.fakes.github import BOT


@pytest.fixture
def fork_run(shop, runner, github):
    github.writable = set()
    record = runner.run(shop.push_bad(fork=True), env={"ANTHROPIC_API_KEY": ""}).record
    github.writable = {"pull-requests"}
    return record


@pytest.fixture
def post(runner, github):
    def run(record, **changes):
        head = github.pulls[1]["head"]
        finished = {"id": 50, "event": "pull_request", "head_sha": head["sha"], "head_branch": head["ref"]}
        event = runner.event("workflow_run", workflow_run=finished | {"head_repository": head["repo"]} | changes)
        job = runner.job(event, {"mode": "comment", "record-path": "record.json"})
        if record is not None:
            (job.workspace / "record.json").write_text(record if isinstance(record, str) else json.dumps(record))
        return job.run()

    return run


def test_the_report_is_posted_once_and_says_whose_it_is(fork_run, post, github, provider):
    steps = [post(fork_run), post(fork_run)]

    [comment] = github.comments(1)
    assert ([step.code for step in steps], provider.calls) == ([0, 0], [])
    assert all(text in comment["body"] for text in ("Incomplete", "Returns for a while.", "Its author controls"))


@pytest.mark.parametrize(
    "changes",
    [
        {"head_sha": "1" * 40},
        {"head_repository": {"full_name": "contributor/other"}},
        {"head_repository": None},
        {"head_branch": "other"},
        {"event": "push"},
    ],
    ids=str,
)
def test_a_run_of_anything_else_posts_nothing(fork_run, post, github, changes):
    github.exchanges.clear()

    assert (post(fork_run, **changes).code, github.writes) == (0, [])


def test_a_branch_of_this_repository_is_left_to_its_own_run(shop, runner, post, github):
    record = runner.run(shop.push_bad()).record
    github.exchanges.clear()

    assert (post(record).code, github.writes) == (0, [])


def test_no_ledger_and_no_markup_is_taken_from_the_record(fork_run, post, github):
    ours = State(charges={"run": Charge(1234)})
    github.add_comment(1, write_body("default", ours, "Earlier"), BOT)
    live = f"{write_body('default', State(), '')}<img src=x> ![x](http://example.invalid) `` ` @someone"
    claims = {
        "budget": {"limit": {"tokens": 777_777}, "used": {"tokens": 0}, "per": "pull_request"},
        "spend": {"tokens": 777_777},
        "base": {"label": "main", "commit": live},
        "head": fork_run["head"] | {"label": live},
        "notices": [live],
        "objections": [{"verdict": "fail", "message": live}],
    }

    post(fork_run | claims)

    state, report = read_body("default", github.comments(1)[0]["body"])
    page = cmarkgfm.github_flavored_markdown_to_html(report, cmarkgfm.Options.CMARK_OPT_UNSAFE)
    assert (state.charges, "Incomplete" in report) == (ours.charges, True)
    assert not [text for text in ("777,777", "<img", "<!--") if text in page]


@pytest.mark.parametrize(
    "record", [None, "", "[" * 5000, {"version": 99}, "of another commit"], ids=lambda r: str(r)[:20]
)
def test_a_missing_or_bad_record_is_refused(fork_run, post, github, record):
    if record == "of another commit":
        record = fork_run | {"head": {"label": "this PR", "commit": "1" * 40}}

    assert (post(record).code, github.comments(1)) == (2, [])
