"""Checks on a conversation: those that one turn has for itself, and that it reached its end."""

from msgspec.structs import replace

from promptci.core.case import Assertion, Attempt
from promptci.core.record import Grade
from promptci.support.digest import digest
from promptci.targets.dialogue import Dialogue

_WHOLE = "whole_conversation"


def of_turn(assertion: Assertion, turn: int) -> Assertion:
    """The same check, on the reply to that turn of the user, counted from 0."""
    label, identity = f"turn {turn + 1}, {assertion.label}", digest(turn, assertion.identity)

    async def grade(attempt: Attempt) -> Grade:
        assert isinstance(attempt.case.target, Dialogue)
        target, sample = attempt.case.target.at(turn, attempt.sample)
        found = await assertion.grade(replace(attempt, case=replace(attempt.case, target=target), sample=sample))
        if found.status != "failed":
            return replace(found, check=label, id=identity)
        expected = found.expected.replace("Expected", f"Expected the reply to turn {turn + 1}", 1)
        return replace(found, check=label, id=identity, expected=expected, excerpt=found.excerpt or sample.text)

    return replace(assertion, label=label, identity=identity, digest=digest(turn, assertion.digest), grade=grade)


async def _reaches_its_end(attempt: Attempt) -> Grade:
    assert isinstance(attempt.case.target, Dialogue)
    if why := attempt.case.target.unfinished(attempt.sample):
        return Grade(_WHOLE, "failed", "Expected the conversation to reach its end", why, id=_WHOLE)
    return Grade(_WHOLE, "passed", id=_WHOLE)


WHOLE_CONVERSATION = Assertion(label=_WHOLE, identity=_WHOLE, digest=_WHOLE, grade=_reaches_its_end)
