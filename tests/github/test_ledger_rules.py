"""The ledger's sums, against a comment that is kept in memory."""

import threading
import time

import pytest

from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.github.client import GitHubError
from promptci.github.ledger import PullLedger
from promptci.github.share import ShareLedger, most_spent
from promptci.github.state import Charge, State, marker, merge_states, read_body, write_body
from promptci.support.problems import Invalid


class Comment:
    def __init__(self, **charges):
        self.state, self.writes, self.broken = State(charges=charges), [], False

    def update(self, change, report=None, *, create):
        if self.broken:
            raise GitHubError("down")
        self.state = change(self.state)
        self.writes.append((report, create))


@pytest.mark.parametrize(
    ("others", "wanted", "granted"),
    [
        (Charge(300, 0.25), Amount(100, 0.5), Amount(100, 0.5)),
        (Charge(300, 0.25), Amount(900, 2.0), Amount(700, 0.75)),
        (Charge(300, 0.25), Amount(100, None), Amount(100, 0.75)),
        (Charge(5000, 5.0), Amount(100, 0.5), Amount(0, 0.0)),
    ],
)
def test_a_lease_is_what_was_wanted_or_what_is_left(others, wanted, granted):
    comment = Comment(other=others)

    assert PullLedger(comment, Amount(1000, 1.0), "me").lease(wanted) == granted
    assert comment.state.total() == others + Charge(granted.tokens, granted.usd)
    assert ("me" in comment.state.charges) == bool(granted.tokens)


def test_a_lease_never_shrinks_until_it_is_settled():
    comment = Comment()
    ledger = PullLedger(comment, Amount(1000, 1.0), "me")
    ledger.lease(Amount(600, 0.5))
    comment.state = comment.state.with_charge("other", Charge(2000, 2.0))

    assert (ledger.left(), ledger.lease(Amount(900, 0.75))) == (Amount(0, 0.0), Amount(600, 0.5))
    ledger.settle(Amount())
    ledger.publish("Report", create=False)
    assert comment.state.charges["me"] == Charge()


def test_only_the_first_lease_shows_the_plan_and_settling_posts_no_comment():
    comment = Comment()
    ledger = PullLedger(comment, Amount(1000, None))
    ledger.plan = lambda: "Plan"

    ledger.lease(Amount(1, None)), ledger.lease(Amount(2, None))
    assert (ledger.used, ledger.refused, ledger.exists) == (Amount(2, None), False, False)
    ledger.settle(Amount(1, 0.25))
    ledger.publish("Report", create=True)

    assert comment.writes == [("Plan", True), (None, True), (None, False), ("Report", True)]
    assert ledger.used == Amount(1, 0.25)


@pytest.mark.parametrize(("limit", "used"), [(None, None), (1.0, 0.25)])
def test_unpriced_spending_makes_the_total_unknown_unless_there_is_a_dollar_budget(limit, used):
    ledger = PullLedger(Comment(other=Charge(10, 0.25)), Amount(1000, limit))

    ledger.settle(Amount(5, None))

    assert ledger.used == Amount(15, used)


def test_a_lease_that_cannot_be_written_is_refused_and_remembered():
    comment = Comment()
    comment.broken = True
    ledger = PullLedger(comment, Amount(1000, None))

    with pytest.raises(Unanswered, match="down"):
        ledger.lease(Amount(1, None))
    assert ledger.refused


def test_settling_waits_for_its_write_in_a_thread_that_cannot_keep_the_process_alive(monkeypatch):
    monkeypatch.setattr("promptci.github.ledger._SECONDS_TO_SETTLE", 60)
    comment, threads = Comment(), []
    comment.update = lambda *_, **__: time.sleep(0.02) or threads.append(threading.current_thread())

    PullLedger(comment, Amount(1000, None)).settle(Amount(1))

    assert [thread.daemon for thread in threads] == [True]


def test_merged_comments_keep_every_lease_and_the_larger_history():
    first = State(7, Charge(10), {"a": Charge(1), "both": Charge(2)})
    second = State(9, Charge(20), {"both": Charge(3), "b": Charge(4)})

    assert merge_states([first, second]) == State(9, Charge(20), {"a": Charge(1), "both": Charge(3), "b": Charge(4)})


def test_a_key_can_neither_end_the_marker_nor_pose_as_another():
    assert write_body("a --> b", State(), "").count("-->") == 1
    assert not marker("a b").startswith(marker("a"))
    assert read_body("a --> b", write_body("a --> b", State(3), "Report")) == (State(3), "Report")


@pytest.mark.parametrize(
    "state", [State(earlier=Charge(-1)), State(earlier=Charge(1, -1.0)), State(earlier=Charge(10**400))]
)
def test_a_ledger_with_an_impossible_charge_is_refused(state):
    with pytest.raises(Invalid, match="was edited"):
        read_body("k", write_body("k", state, ""))


@pytest.mark.parametrize("rest", ["v1 e3!0= -->", "e30= -->", "v1 eyJ4Ijpb" + "W1tb" * 5000 + " -->"], ids=range(3))
def test_a_ledger_that_is_not_as_it_was_written_is_refused(rest):
    with pytest.raises(Invalid, match="was edited"):
        read_body("k", marker("k") + rest)


def test_a_shard_that_is_killed_while_it_writes_its_account_keeps_the_last_one(tmp_path, monkeypatch):
    def killed(path, data):
        path.write_text("")
        raise KeyboardInterrupt

    share = Amount(1000, None)
    ledger = ShareLedger(tmp_path / "account.json", share)
    ledger.lease(Amount(100, None))
    monkeypatch.setattr("pathlib.Path.write_bytes", killed)

    with pytest.raises(KeyboardInterrupt):
        ledger.lease(Amount(200, None))

    assert most_spent(tmp_path / "account.json", share) == Amount(100, None)
