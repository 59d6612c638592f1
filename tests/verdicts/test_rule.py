"""The edges of the rule, on scripted samples and records made by hand."""

import asyncio

import pytest
from msgspec.structs import replace

from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER, Answer, ContractResult, Grade, Objection, Shard
from promptci.core.sample import Sample, Usage
from promptci.core.summary import Shift
from promptci.evaluation.sampling import broad_drop, sample_until_decided
from promptci.evaluation.statistics import (
    Tally,
    decide,
    decide_exactly,
    most_samples,
    paired_shift,
    proof_needed,
)
from promptci.evaluation.trial import GradedSample, Trial, TrialSetup
from promptci.evaluation.verdict import Policy, conclude
from tests.reports.records import case, record, side, unrun


class Script:
    """For each side, a word for each sample: the checks that fail, or `-`. The last word repeats."""

    def __init__(self, base, head):
        self.words = base.split(), head.split()

    async def sample(self, index, with_base):
        base, head = (sample(words[min(index, len(words) - 1)]) for words in self.words)
        return base if with_base else None, head


def sample(word):
    problem = Unanswered(word, word) if word in ("rejected", "transient") else None
    return GradedSample(frozenset() if problem else frozenset(word) - {"-"}, problem=problem)


def trial(base="-", head="x", **fields):
    return Trial(TrialSetup(sampler=Script(base, head), **{"head_checks": "xy", "base_checks": "xy"} | fields))


def sampled(trials, **options):
    finished = []
    asyncio.run(sample_until_decided(trials, 250, on_finished=finished.append, **options))
    assert sorted(map(id, finished)) == sorted(map(id, trials))
    return trials


@pytest.mark.parametrize(
    ("fields", "findings", "samples", "first_move"),
    [
        ({"head": "-"}, {}, 1, 0),
        ({}, {"x": "regressed"}, 5, -1),
        ({"head": "xy"}, {"x": "regressed", "y": "regressed"}, 5, -1),
        ({"base": "x", "head": "-"}, {"x": "fixed"}, 5, 1),
        ({"base": "x"}, {"x": "still_failing"}, 2, 0),
        ({"base": "y", "steady": "x"}, {"x": "regressed"}, 1, 0),
        ({"base_checks": "y"}, {"x": "regressed"}, 4, 0),
        ({"base": "z", "head": "-", "base_checks": "xyz"}, {}, 1, 0),
        ({"base": "rejected"}, {"x": "regressed"}, 4, 0),
        ({"base": "transient"}, {}, 0, 0),
        ({"once": True}, {}, 1, -1),
    ],
)
def test_one_trial(fields, findings, samples, first_move):
    [done] = sampled([trial(**fields)])

    assert (done.changes, len(done.head), done.first_move) == (findings, samples, first_move)
    assert done.decided == done.confirmed == bool(samples)


def test_a_base_is_not_given_up_for_an_error_that_the_head_shares():
    [done] = sampled([trial("rejected", "rejected")])

    assert (done.base_checks, done.base_problem, done.problem.cause) == ("xy", None, "rejected")


def test_once_the_verdict_is_certain_the_rest_get_a_short_look():
    fixes, breaks = [trial("x", "-") for _ in range(12)], [trial() for _ in range(12)]

    sampled(fixes + breaks)

    assert [(len(each.head), each.confirmed) for each in breaks] == [(5, True)] * 10 + [(2, False)] * 2
    assert [each.changes for each in fixes] == [{"x": "fixed"}] * 12


def test_one_proven_regression_is_enough_and_without_one_all_are_looked_at_in_depth():
    *_, last = sampled([trial(), *(trial("x", "-") for _ in range(10))])

    assert not last.confirmed
    assert all(each.confirmed for each in sampled([trial("x", "-") for _ in range(60)]))


def test_regressions_that_cannot_block_make_nothing_certain():
    assert all(each.confirmed for each in sampled([trial(can_block=False) for _ in range(15)]))


@pytest.mark.parametrize(("options", "confirmed"), [({}, False), ({"whole": False}, True)])
def test_a_broad_drop_makes_the_verdict_certain_except_in_a_shard(options, confirmed):
    *_, last = sampled([*(trial(head="x -") for _ in range(10)), trial()], **options)

    assert (last.regressed, last.confirmed) == (True, confirmed)


class StoredBase:
    """The base passed when it was stored, and does now. The head's first sample fails."""

    def __init__(self, votes):
        self.votes = votes

    async def renew_base(self):
        self.votes = (False,)

    async def sample(self, index, with_base):
        def given(failed, votes):
            return GradedSample(
                frozenset(failed), tuple(Answer(Sample(text="", cached=vote), "passed", ()) for vote in votes)
            )

        return given("", self.votes), given("" if index else "x", (True, False))


@pytest.mark.parametrize(("worse", "whole", "renewed"), [(7, True, 0), (8, True, 8), (4, False, 0), (5, False, 5)])
def test_stored_bases_are_renewed_only_for_a_broad_drop_which_a_shard_suspects_sooner(worse, whole, renewed):
    trials = [Trial(TrialSetup(sampler=StoredBase((True,)), head_checks="x", base_checks="x")) for _ in range(worse)]

    sampled(trials, whole=whole)

    assert sum(each.setup.sampler.votes == (False,) for each in trials) == renewed


def test_a_drop_that_outlasts_renewing_still_makes_the_verdict_certain():
    trials = [Trial(TrialSetup(sampler=StoredBase((True,)), head_checks="x", base_checks="x")) for _ in range(11)]

    sampled(trials)

    assert [each.confirmed for each in trials] == [True] * 10 + [False]


def test_a_failure_in_one_case_stops_the_others():
    stopped = []

    class Sides:
        async def sample(self, index, with_base):
            if self is trials[1].setup.sampler:
                raise OSError
            try:
                await asyncio.Event().wait()
            finally:
                stopped.append(self)

    async def run():
        with pytest.raises(OSError):  # noqa: PT011
            await asyncio.wait_for(sample_until_decided(trials, 250), 10)
        assert stopped == [trials[0].setup.sampler]

    trials = [Trial(TrialSetup(sampler=Sides(), head_checks="x", base_checks="x")) for _ in range(2)]
    asyncio.run(run())


@pytest.mark.parametrize(("worse", "better", "drop"), [(7, 0, False), (8, 0, True), (10, 1, False), (11, 1, True)])
def test_the_least_broad_drop(worse, better, drop):
    moves = [-1] * worse + [1] * better + [0] * 50

    assert bool(broad_drop([replace(unrun("a", None), first_move=move) for move in moves])) == drop


def test_a_check_that_chance_has_no_part_in():
    findings = [decide_exactly(Tally(1, head, base)) for base in (0, 1, None) for head in (0, 1)]

    assert findings == ["still_failing", "fixed", *["regressed", "still_passing"] * 2]


@pytest.mark.parametrize(("checks", "most"), [(1, 10), (100, 12), (1000, 14)])
def test_sampling_has_an_end_and_a_fix_always_takes_five(checks, most):
    proof = proof_needed(checks)

    assert most_samples(proof) == most
    assert [decide(Tally(n, n, 0), proof) for n in (4, 5)] == [None, "fixed"]
    assert [decide(Tally(n, 1, 1), proof) for n in (1, 2)] == ["still_passing", "flaky"]


def test_a_check_that_stays_in_doubt_is_flaky_at_the_last_sample():
    assert [decide(Tally(n, 2, n - 1), 250) for n in (9, 10)] == [None, "flaky"]


def test_a_shift_is_real_only_beyond_its_noise():
    assert paired_shift([(5, 8)]) == Shift(5, 8, 3)
    assert paired_shift([(5, 8), (7, 10)]) == Shift(12, 18, 0)
    assert paired_shift([(5, 6), *[(5, 5)] * 3]).noise == pytest.approx(5.841, rel=0.001)
    assert paired_shift([(5, 6), *[(5, 5)] * 5]).noise == pytest.approx(4.032, rel=0.01)
    assert [Shift(*each).is_real for each in [(5, 8, 3), (5, 8, 2), (8, 5, 2), (0.3, 0.1 + 0.2, 0)]] == [0, 1, 1, 0]
    assert (Shift(4, 5, 0).ratio, Shift(0, 5, 0).ratio) == (0.25, None)


def costing(before, after, base_model="m", tokens=100):
    def answer(usd, used, model):
        return side("ok", 1, model=model, usd=usd, usage=Usage(used, 0))

    return replace(case("a", model="m"), base=answer(before, 100, base_model), head=answer(after, tokens, "m"))


@pytest.mark.parametrize(
    ("cases", "verdict", "words"),
    [
        ([costing(100, 150)], "pass", ""),
        ([costing(100, 150.25)], "fail", "rose by 50%, more than the 50% allowed"),
        ([costing(0, 1)], "fail", "rose from nothing"),
        ([costing(100, 100, tokens=200)], "pass", ""),
        ([costing(None, None, tokens=200)], "fail", "rose by 100%"),
        ([costing(None, None), costing(None, None, "older")], "incomplete", "without prices"),
        ([costing(100, 300, "older")], "fail", "rose by 200%"),
        ([costing(100, after) for after in (130, 190) * 6], "pass", ""),
        ([unrun("a", "unchanged")], "pass", ""),
    ],
)
def test_the_cost_limit(cases, verdict, words):
    concluded = conclude(record(*cases), Policy(max_cost_increase=50))

    assert concluded.verdict == verdict
    assert words in "".join(objection.message for objection in concluded.objections)


def cut_off(change="still_failing", **fields):
    return case("a", change, (0, 1), (0, 1), check=COMPLETE_ANSWER, **fields)


SLIPPED = [case("a", "flaky", first_move=-1)] * 8
BROKEN = ContractResult(suite="s", name="c", passed=False, message="", path="p", line=1)


@pytest.mark.parametrize(
    ("cases", "fields", "verdict"),
    [
        ([cut_off()], {}, "incomplete"),
        ([cut_off(), case("b", suite="other")], {}, "incomplete"),
        ([cut_off(), case("b", check=COMPLETE_ANSWER)], {}, "pass"),
        ([cut_off("unchanged"), cut_off(known_failure="long")], {}, "pass"),
        ([case("a", "still_failing", (0, 1), (0, 1))], {}, "pass"),
        (SLIPPED, {}, "fail"),
        (SLIPPED, {"shard": Shard(1, 2, "", ())}, "pass"),
        ([replace(each, known_failure="shaky") for each in SLIPPED], {}, "pass"),
        ([], {"contracts": (replace(BROKEN, passed=True), BROKEN)}, "fail"),
        ([], {"objections": (Objection("incomplete", ""),)}, "incomplete"),
        ([case("a"), unrun("b", "undecided", cause="budget")], {}, "incomplete"),
        ([case("a", blocks=True), unrun("b", "undecided", cause="budget")], {}, "fail"),
        ([unrun("a", "unchanged"), unrun("b", None)], {"planned_only": True}, "incomplete"),
        ([unrun("a", "unchanged")], {"planned_only": True}, "pass"),
    ],
)
def test_what_decides_the_verdict(cases, fields, verdict):
    assert record(*cases, **fields).verdict == verdict


def test_an_answer_is_cut_off_whatever_its_other_checks_say():
    [answer] = (starved := cut_off()).head.answers
    answer = replace(answer, checks=(*answer.checks, Grade("not_contains: sorry", "passed")))

    assert record(replace(starved, head=replace(starved.head, answers=(answer,)))).verdict == "incomplete"
