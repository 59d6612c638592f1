"""Which cases are each other's sides, and when a pair needs no call."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from promptci.core.case import Assertion, Case, SideCall
from promptci.core.request import Endpoint, Model
from promptci.evaluation.pairing import Pair, fingerprint, pair_cases


def model(name, url=None):
    return Model(name, name, Endpoint(name="p", client="openai", api="chat", base_url=url))


def check(identity, digest=None, judged=False):
    calls = (SideCall(None, 1, 1),) if judged else ()
    return Assertion(label=identity, identity=identity, digest=digest or identity, grade=None, side_calls=calls)


def case(suite="s", name="n", var="v", asks="q", on="m", **fields):
    target = SimpleNamespace(digest=asks, lasting_digest=asks)
    defaults = {"path": suite, "line": 1, "model": model(on), "judge": None, "assertions": (check("c"),)}
    return Case(suite=suite, name=name, vars={"x": var}, target=target, **defaults | fields)


LIKENESSES = [
    case(var="other", asks="other"),
    case(name="renamed"),
    case(name="renamed too", asks="other"),
    case(suite="split", name="renamed"),
    case(suite="split", asks="other"),
    case(name="unused variable", var="other"),
    case(name="corrected", var="other", assertions=(check("d"),)),
]
"""Each is a better match for `case()` than those after it."""


@pytest.mark.parametrize("best", range(len(LIKENESSES)))
def test_the_closest_likeness_wins_wherever_it_stands(best):
    strangers = [case(suite="t", var="other"), case(suite="t", name="b", asks="other")]
    strangers += [case(name="a", var="other", asks="other"), case(name="c", asks="other", assertions=(check("d"),))]
    base = [*strangers, *reversed(LIKENESSES[best:])]

    first, *removed = pair_cases(base, [case()], {})

    assert (first.base, [pair.base for pair in removed]) == (LIKENESSES[best], base[:-1])
    assert pair_cases(base[:4], [case()], {})[0].base is None


def test_a_moved_suite_keeps_its_edited_tests():
    before, after = case(suite="old", var="a"), case(suite="new", var="b")

    assert pair_cases([before], [after], {"new": "old"}) == [Pair(before, after)]


def test_a_base_is_paired_once_and_the_order_of_checks_is_no_difference():
    one, two = check("1"), check("2")
    before, *after = case(assertions=(one, two)), *(case(name=name, assertions=(two, one)) for name in "ab")

    assert pair_cases([before], after, {}) == [Pair(before, after[0]), Pair(None, after[1])]
    assert (Pair(before, after[0]).unchanged, fingerprint(before)) == (True, fingerprint(after[0]))


@pytest.mark.parametrize(
    ("base", "head", "pairs"),
    [("ab", "ba", "bb aa"), ("ab", "ac", "aa bc"), ("ab", "cd", "-c -d a- b-"), ("a", "bc", "-b -c a-")],
)
def test_models_pair_by_id_and_then_only_a_sole_leftover(base, head, pairs):
    found = pair_cases([case(on=name) for name in base], [case(on=name) for name in head], {})

    assert ["".join(side.model_id if side else "-" for side in (p.base, p.head)) for p in found] == pairs.split()


JUDGED = case(assertions=(check("c", judged=True),), judge=model("j"))


@pytest.mark.parametrize(
    ("change", "same_answers"),
    [
        ({"target": case(asks="other").target}, False),
        ({"model": model("m", "http://127.0.0.1:9")}, False),
        ({"assertions": (check("c", "another file", judged=True),)}, True),
        ({"assertions": (check("c", judged=True), check("d"))}, True),
        ({"judge": model("k")}, True),
        ({"judge": model("j", "http://127.0.0.1:9")}, True),
        ({"samples": 3}, True),
        ({"min_pass": 2}, True),
    ],
)
def test_each_edit_that_could_change_a_result_is_run(change, same_answers):
    pair = Pair(JUDGED, replace(JUDGED, **change))

    assert (pair.unchanged, pair.same_answers) == (False, same_answers)
    assert Pair(JUDGED, replace(JUDGED, line=9)).unchanged


def test_a_case_with_one_side_shares_nothing():
    assert not any(pair.unchanged or pair.same_answers for pair in (Pair(None, case()), Pair(case(), None)))


@pytest.mark.parametrize(
    ("base_judge", "head_judge", "on", "judge"),
    [(None, None, "new", "new"), (None, None, "m", None), ("j", None, "new", "j"), (None, "j", "new", None)],
)
def test_a_new_model_judges_the_base_only_where_models_judge_themselves(base_judge, head_judge, on, judge):
    base, head = case(judge=base_judge and model(base_judge)), case(on=on, judge=head_judge and model(head_judge))

    [pair] = pair_cases([base], [head], {})

    assert pair.base.judge == (judge and model(judge))


def test_the_sides_are_those_that_exist():
    base, head = case(name="base"), case(name="head")

    assert [Pair(*both).sides for both in [(base, head), (None, head), (base, None)]] == [
        (base, head),
        (head,),
        (base,),
    ]
