"""Which result on base each of the head's checks is set against."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.case import Assertion, Attempt
from promptci.core.record import COMPLETE_ANSWER, Grade
from promptci.evaluation.pairing import Pair

_AS_HEAD = "as head: "


class Comparison(Struct, frozen=True, gc=False):
    check: str
    """The id of one of the head's checks."""
    against: str | None
    """The id of the result on base. None for a new check."""
    exact: bool = False
    """Whether chance cannot set the sides apart, as when they share their answers."""
    same_answers: bool = False
    """Then a pass on head needs no further sample, since only the check can have made the difference."""
    in_flips: bool = True
    """Whether it counts towards a broad drop. Of two comparisons of one check, only the like-for-like one does."""
    same_check: bool = True
    """Whether one check graded both sides, so that their scores can be compared."""


GETS_AN_ANSWER = Comparison(COMPLETE_ANSWER, COMPLETE_ANSWER)
"""Every case has this one, since a request that the provider rejects counts as failing it."""


def comparisons(pair: Pair) -> tuple[Comparison, ...]:
    """An edited check is compared twice.

    Against the check that it replaces, it shows an edit that fails answers which used to pass. Against itself,
    tried on the base's answers, it shows harm from the rest of the change, which an easier check could hide.
    """
    base, head = pair.base, pair.case
    checks = [check for check in head.assertions if check.identity != COMPLETE_ANSWER]
    if base is None:
        new = (Comparison(check.identity, None, exact=not check.reads_answer) for check in checks)
        return (Comparison(COMPLETE_ANSWER, None), *new)
    edited, tried_on_base = pair.edited_checks(), {check.identity for check in _tried_on_base(pair)}
    shares_votes = pair.same_answers and (base.samples, base.min_pass) == (head.samples, head.min_pass)
    replaced = dict(_replaced(pair, edited)) if edited else {}
    found = [replace(GETS_AN_ANSWER, same_answers=pair.same_answers)]
    for check in checks:
        name, is_edited = check.identity, check in edited
        exact = not check.reads_answer or (shares_votes and not is_edited)
        against = replaced.get(name) if is_edited else name
        found.append(Comparison(name, against, exact, pair.same_answers, name not in tried_on_base, not is_edited))
        if name in tried_on_base:
            found.append(Comparison(name, _AS_HEAD + name))
    return tuple(found)


def head_checks_for_base(pair: Pair) -> tuple[Assertion, ...]:
    """The head's edited checks, each made to grade the base's answer just as it grades the head's."""
    head = pair.case

    def for_base(check: Assertion) -> Assertion:
        async def grade(attempt: Attempt) -> Grade:
            return await check.grade(replace(attempt, case=replace(head, target=attempt.case.target)))

        calls = tuple(replace(call, model=head.model_for(call)) for call in check.side_calls)
        return replace(check, identity=_AS_HEAD + check.identity, grade=grade, side_calls=calls)

    return tuple(map(for_base, _tried_on_base(pair)))


def _tried_on_base(pair: Pair) -> list[Assertion]:
    """None if the base's answer is the head's own, or answers other inputs."""
    if pair.base is None or pair.same_answers or pair.base.vars != pair.case.vars or not pair.base.needs_answer:
        return []
    return [check for check in pair.edited_checks() if check.reads_answer and check.identity != COMPLETE_ANSWER]


def _replaced(pair: Pair, edited: list[Assertion]) -> Iterator[tuple[str, str]]:
    """Each edited check's id with that of the dropped check that it most resembles, while there is one."""
    dropped = [check for check in pair.replaced_checks() if check.identity != COMPLETE_ANSWER]

    def likeness(both: tuple[Assertion, Assertion]) -> tuple[bool, float]:
        new, old = both
        return new.identity == old.identity, SequenceMatcher(None, new.label, old.label).ratio()

    candidates = [(new, old) for new in edited for old in dropped if new.identity != COMPLETE_ANSWER]
    while candidates:
        new, old = max(candidates, key=likeness) if len(candidates) > 1 else candidates[0]
        yield new.identity, old.identity
        candidates = [both for both in candidates if both[0] is not new and both[1] is not old]
