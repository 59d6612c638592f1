"""The edges of the rule, on scripted samples and records made by hand."""

import asyncio

import pytest
from msgspec.structs import replace

from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER, ContractResult, Grade, Objection, Shard
from promptci.core.sample import Usage
from promptci.core.summary import Shift
from promptci.evaluation.comparisons import Comparison
from promptci.evaluation.flips import Moves, broad_drop
from promptci.evaluation.sampling import Sampling
from promptci.evaluation.statistics import paired_shift
from promptci.evaluation.trial import GradedSample, Trial, TrialSetup
from promptci.evaluation.verdict import Policy, conclude
from tests.reports.records import case, record, side, unrun

X, Y = Comparison("x", "x"), Comparison("y", "y")


class Script:
    """For each side, a word for each sample: the checks that fail, or `-`. The last word repeats."""

    def __init__(self, base, head):
        self.words = {"base": base.split(), "head": head.split()}

    async def sample(self, wanted, afresh=False):
        return [graded(self.words[side][min(index, len(self.words[side]) - 1)]) for side, index in wanted]

    def mixed_models(self, samples):
        return None


def graded(word):
    problem = Unanswered(word, word) if word in ("model_gone", "transient") else None
    return GradedSample(frozenset() if problem else frozenset(word) - {"-"}, problem=problem)


def trial(base="-", head="x", **fields):
    defaults = {"sampler": Script(base, head), "comparisons": (X, Y), "proof": 200, "has_base": True}
    return Trial(TrialSetup(**defaults | fields))


def sampled(trials, **options):
    asyncio.run(Sampling(trials, **options).run())
    return trials


@pytest.mark.parametrize(
    ("fields", "change", "base_samples", "head_samples"),
    [
        ({"head": "-"}, "still_passing", 1, 1),
        ({}, "regressed", 6, 6),
        ({"base": "x", "head": "-"}, "fixed", 5, 5),
        ({"base": "x -", "head": "-"}, "flaky", 2, 1),
        ({"base": "x"}, "still_failing", 2, 1),
        ({"comparisons": [Comparison("x", "x", exact=True)]}, "regressed", 1, 1),
        ({"comparisons": [Comparison("x", None)]}, "regressed", 1, 10),
        ({"base": "model_gone"}, "regressed", 0, 10),
    ],
)
def test_one_trial_takes_only_the_samples_that_can_tell(fields, change, base_samples, head_samples):
    [done] = sampled([trial(**fields)])

    assert (done.decisions[0], len(done.base), len(done.head)) == (change, base_samples, head_samples)


def test_an_outage_on_base_stops_the_trial():
    [done] = sampled([trial("transient")])

    assert (done.decided, done.stopped.side, done.stopped.problem.cause) == (False, "base", "transient")


def test_once_ten_regressions_are_proven_the_rest_are_left():
    fixes, breaks = [trial("x", "-") for _ in range(12)], [trial() for _ in range(12)]

    sampled(fixes + breaks)

    assert [len(each.head) for each in breaks + fixes] == [6] * 10 + [1] * 14


def test_beside_a_few_regressions_every_other_case_is_still_decided():
    assert all(each.decided for each in sampled([trial(), *(trial("x", "-") for _ in range(30))]))


def test_regressions_that_cannot_block_make_nothing_certain():
    assert all(each.regressed for each in sampled([trial(can_block=False) for _ in range(15)]))


@pytest.mark.parametrize(("whole", "proven"), [(True, False), (False, True)])
def test_a_broad_drop_makes_the_verdict_certain_except_in_a_shard(whole, proven):
    *_, last = sampled([*(trial(head="x -") for _ in range(12)), trial()], whole=whole)

    assert last.regressed == proven


@pytest.mark.parametrize(("slips", "rounds"), [("- - -", 1), ("x - -", 2), ("x x - -", 3)])
def test_a_suite_is_sampled_again_only_while_its_flips_lean_downwards(slips, rounds):
    trials = sampled([trial(head=slips), *(trial(head="-") for _ in range(17))])

    assert {each.rounds for each in trials} == {rounds}


def test_a_failure_in_one_case_stops_the_others():
    stopped = []

    class Sampler:
        async def sample(self, wanted, afresh):
            if self is trials[1].setup.sampler:
                raise OSError
            try:
                await asyncio.Event().wait()
            finally:
                stopped.append(self)

    async def run():
        with pytest.raises(OSError):  # noqa: PT011
            await asyncio.wait_for(Sampling(trials).run(), 10)
        assert stopped == [trials[0].setup.sampler]

    trials = [trial(sampler=Sampler(), has_base=False) for _ in range(2)]
    asyncio.run(run())


@pytest.mark.parametrize(("worse", "better", "drop"), [(10, 0, False), (11, 0, True), (13, 1, False), (14, 1, True)])
def test_the_least_broad_drop(worse, better, drop):
    moves = [-1] * worse + [1] * better + [0] * 50

    assert bool(broad_drop((("s", "m"), Moves([move])) for move in moves)) == drop


@pytest.mark.parametrize("asked", ["shared head{}", "base{} shared"])
def test_cases_that_share_an_answer_on_either_side_are_one_flip(asked):
    assert broad_drop((("s", "m"), Moves([-1], asked.format(number))) for number in range(30)) is None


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


SLIPPED = [case("a", "flaky", first_move=-1)] * 11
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
