"""A model grades the answer. Its calls go through the budget and the cache, and count as spend.

A very small model keeps to the form but cannot judge, so name a stronger one or give a `counterexample`.
On 20 short, model-labelled answers, both of these gave 20 readable verdicts with reasons:

| Judge, on Ollama | Good answers passed | Bad answers failed |
|---|---|---|
| SmolLM2 360M | 9 of 10 | 1 of 10 |
| SmolLM2 1.7B, 8-bit | 9 of 10 | 6 of 10 |

To try another: `PROMPTCI_TEST_JUDGE=ollama/MODEL pytest -s -m live tests/live/test_judge.py`.
"""

from itertools import count
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import BeforeValidator, PositiveInt

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.excerpts import quoted
from promptci.checks.judging.prompt import FRAME_TOKENS, SYSTEM, Brief, first_try, second_try
from promptci.checks.judging.reply import Ruling, read_ruling
from promptci.checks.options import Phrase
from promptci.checks.tool_use import require_metered
from promptci.core.case import REPEAT, Attempt, Scale, SideCall
from promptci.core.errors import Unanswered
from promptci.core.request import Message, Model, Prompt, Request
from promptci.core.sample import Sample
from promptci.providers.bounds import text_bound
from promptci.providers.translate import build_request
from promptci.support.problems import Invalid
from promptci.support.values import JsonObject, typed
from promptci.targets.dialogue import Dialogue

_MEND = "reword the rubric or name a stronger `model`"
_COUNTEREXAMPLE_TRIES = 3


def _two_ends(written: Any) -> Any:
    match typed(written):
        case [int() | float() as low, int() | float() as high] if low < high and bool not in (type(low), type(high)):
            return low, high
    raise ValueError("it should be the worst score and then a higher, best one, such as `[1, 5]`")


class LlmJudge(Check):
    """A model decides whether the answer meets a rubric, and gives a reason that reports show.

    The judge sees the question's text too, and gets the answer as data between tags that the answer cannot close.
    A bare YES or NO is accepted. After a reply that is ambiguous or cut off, the judge is asked once more,
    and then the case is an error, until a later run gets a verdict.

    ```yaml
    - llm_judge: The answer apologises and does not promise a refund.
      counterexample: You will get your money back today.
    - llm_judge: The answer agrees with the reference.
      reference: "{{ expected }}"
      model: claude-sonnet-5-6
      threshold: 0.8
    - llm_judge: Is it polite?
      name: tone
      scale: [1, 5]
      threshold: 3
    - llm_judge: Every claim is backed by the retrieved passages.
      trace: true
    ```
    """

    name = "llm_judge"
    gives_reasons = True
    value: Phrase
    """The rubric: a statement about a good answer, or a question to which a good answer gets YES."""
    model: Phrase | None = None
    """The judge. Without it: `judge` in the suite or in promptci.yaml, then the model under test."""
    reference: Phrase | None = None
    """A good answer, for the judge to compare with."""
    question: Phrase | None = None
    """What the judge is told was asked, in place of the whole prompt. It saves sending a long one with each check."""
    counterexample: Phrase | None = None
    """An answer that does not meet the rubric. If the judge passes that three times in a row, the case is an error."""
    trace: bool | None = None
    """Show the judge all that the model was told and did, such as retrieved passages. It is on for `turns`."""
    scale: Annotated[Scale, BeforeValidator(_two_ends)] | None = None
    """Ask for a score from the first number to the second. With only a `threshold`, it is from 0 to 1."""
    threshold: float | None = None
    """Ask for a score, and pass at this or above. With only a `scale`, it is the middle of that."""
    max_tokens: PositiveInt = 2048
    """The cap on the judge's reply, thinking included. After a reply that it cut off, the second try gets double."""
    params: JsonObject = {}
    """Passed as written to `model`. A built-in provider gets `temperature: 0` if the model takes it."""

    @property
    def _asked_scale(self) -> Scale | None:
        return None if self.scale is None and self.threshold is None else self.score_range

    @property
    def _lowest_pass(self) -> float:
        return sum(self.score_range) / 2 if self.threshold is None else self.threshold

    @property
    def metric(self) -> str | None:
        return self.name if self._asked_scale else None

    @property
    def score_range(self) -> Scale:
        return self.scale or (0, 1)

    def expectation(self) -> str:
        score = f" with a score of at least {self._lowest_pass:g}" if self._asked_scale else ""
        return f"meet the rubric {quoted(self.value.strip())}{score}"

    def prepare(self, setup: Setup) -> Grader:
        low, high = self.score_range
        if not low < self._lowest_pass <= high:
            message = f"`threshold` should be above {low:g} and at most {high:g}"
            raise Invalid(message, "correct it, or set `scale: [WORST, BEST]`", ("threshold",))
        model = setup.model(self.model) if self.model else None
        if self.params:
            if model is None:
                raise Invalid("`params` suit one model, and none is named", "add `model:` beside them", ("params",))
            self._request(model, (Message("user", self.value),), self.max_tokens)
        texts = filter(None, (self.value, self.question, self.reference, self.counterexample))
        size = FRAME_TOKENS + text_bound("".join(texts).encode())
        call = SideCall(model, size, self.max_tokens)
        tries = [call, SideCall(model, size, 2 * self.max_tokens, second_try=True)]
        setup.side_calls += tries
        if self.counterexample:
            setup.side_calls += tries + [replace(call, second_try=True) for call in tries] * (_COUNTEREXAMPLE_TRIES - 1)

        async def grade(attempt: Attempt) -> Finding:
            judge = attempt.case.model_for(call)
            assert judge, "a suite with no model to judge with is refused when it is read"
            finding = await self._judge(judge, _as_text(attempt.sample), attempt)
            if finding.holds and self.counterexample and await self._always_passes(judge, self.counterexample, attempt):
                message = f"the judge {judge.id} passes the counterexample too, so its verdict says nothing"
                raise Unanswered("rejected", f"{message}; {_MEND}")
            return finding

        return grade

    async def _always_passes(self, judge: Model, answer: str, attempt: Attempt) -> bool:
        """Asks several times, because even a good judge is sometimes wrong, and one mistake should not be an error."""
        for again in range(_COUNTEREXAMPLE_TRIES):
            if not (await self._judge(judge, answer, replace(attempt, index=attempt.index + again * REPEAT))).holds:
                return False
        return True

    async def _judge(self, judge: Model, answer: str, attempt: Attempt) -> Finding:
        trace = attempt.trace.text() if self._needs_trace(attempt) else None
        brief = Brief(self.value, self.question or attempt.case.target.question, answer, self.reference, trace)
        scale, cap = self._asked_scale, self.max_tokens
        # Chat Completions usually means a small local model, which gives no reason unless it is shown examples.
        messages = first_try(brief, scale, judge.endpoint.api == "chat")
        for tries in count():
            index = attempt.index + max(tries - 1, 0) * REPEAT
            reply = await attempt.calls.sample(self._request(judge, messages, cap), index)
            usable = reply.finish == "stop" and not _repeats(reply.text, answer)
            if usable and (verdict := read_ruling(reply.text, scale)):
                return self._finding(verdict)
            if not tries:
                messages, cap = second_try(brief, scale), 2 * cap if reply.finish == "length" else cap
            elif not reply.cached:  # After a cached unclear reply, ask anew, or every rerun would fail too.
                break
        raise Unanswered("transient", f"the judge {judge.id} was asked twice and gave no clear verdict: {_why(reply)}")

    def _needs_trace(self, attempt: Attempt) -> bool:
        if self.trace:
            require_metered(attempt.sample)
        target = attempt.case.target
        return isinstance(target, Dialogue) and bool(target.later) if self.trace is None else self.trace

    def _request(self, judge: Model, messages: tuple[Message, ...], cap: int) -> Request:
        # Behind another endpoint, a model's name does not tell whether it would refuse a temperature.
        params = ({"temperature": 0} if judge.endpoint.built_in else {}) | self.params
        return build_request(judge, Prompt(messages=messages, system=SYSTEM, max_tokens=cap, params=params))

    def _finding(self, verdict: Ruling) -> Finding:
        reason = f": {verdict.reason}" if verdict.reason else ""
        if not self._asked_scale:
            return Finding(verdict.score == 1, f"the judge said {'yes' if verdict.score else 'no'}{reason}")
        found = f"the judge gave {verdict.score:g}{reason}"
        return Finding(verdict.score >= self._lowest_pass, found, score=verdict.score)


def _as_text(sample: Sample) -> str:
    tool_calls = [f"[calls the tool {call.name} with {call.arguments}]" for call in sample.tool_calls]
    return "\n".join(filter(None, [sample.text, *tool_calls]))


def _repeats(reply: str, answer: str) -> bool:
    """Whether the judge only copied the answer. A "Yes" or a verdict in that copy is not the judge's own."""
    return len(reply.split()) > 1 and reply.strip() in answer


def _why(reply: Sample) -> str:
    if reply.finish == "length":
        return "its reply was cut off; raise the check's `max_tokens`"
    if reply.finish == "refusal":
        return "it refused; name another `model`"
    said = f"it said {quoted(reply.text.strip())}" if reply.text.strip() else "it said nothing"
    return f"{said}; {_MEND}"
