"""The check that every case has without asking: an answer that is there, and finished."""

from promptci.core.case import Assertion, Attempt
from promptci.core.errors import Unanswered
from promptci.core.record import COMPLETE_ANSWER, Grade

_PASSED = Grade(COMPLETE_ANSWER, "passed", id=COMPLETE_ANSWER)
_WHY_EMPTY = {
    "refusal": ": the model refused; if it should, add the check `refuses`",
    "tool_call": ": the model called a tool; if it should, add the check `tool_called`",
}


async def _grade(attempt: Attempt) -> Grade:
    sample = attempt.sample
    if sample.finish == "other":
        message = "the server ended the answer for a reason that promptci does not know, so it may be unfinished"
        raise Unanswered("rejected", f"{message}; to grade it anyway, set `allow_truncated: true`")
    if sample.finish == "length":
        thinking = sample.usage.thinking_tokens if sample.usage else 0
        spent_on = f", {thinking} of them on thinking" if thinking else ""
        used = f" after {sample.usage.output_tokens} tokens{spent_on}" if sample.usage else ""
        found = f"it was cut off by `max_tokens`{used}; raise `max_tokens`, or set `allow_truncated: true`"
    elif not sample.text.strip():
        found = "it is empty" + _WHY_EMPTY.get(sample.finish, "")
    else:
        return _PASSED
    return Grade(COMPLETE_ANSWER, "failed", "Expected a complete answer", found, id=COMPLETE_ANSWER)


COMPLETE = Assertion(label=COMPLETE_ANSWER, identity=COMPLETE_ANSWER, digest=COMPLETE_ANSWER, grade=_grade)
