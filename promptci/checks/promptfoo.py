"""One of promptfoo's assertions, with the meaning that it has there. Only the reader of its configs makes these."""

import json
import math
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from typing import Any, Literal, NamedTuple

import yaml
from msgspec.structs import replace
from pydantic import Field

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.excerpts import as_json, listed, quoted
from promptci.checks.registry import parse_check
from promptci.core.case import Attempt, Scale
from promptci.core.errors import Unanswered
from promptci.support.strings import shorten
from promptci.workspace import javascript
from promptci.workspace.javascript import Threw, stringify
from promptci.workspace.worker import CodeRaised

_LONGEST_REASON = 1000
_MOST_OBJECTS = 100
_CONTAINS = {f"{case}contains{mode}" for case in ("", "i") for mode in ("", "-any", "-all")}
OWN_KINDS = {*_CONTAINS, "equals", "starts-with", "regex", "is-json", "contains-json", "word-count"}
_VERBS = {
    **{kind: "contain" + kind.partition("contains")[2].replace("-", " ") + " of" * ("-" in kind) for kind in _CONTAINS},
    "equals": "equal",
    "starts-with": "start with",
    "regex": "match",
    "word-count": "have a word count of",
    "is-json": "be JSON",
    "contains-json": "contain JSON",
    "javascript": "pass",
    "python": "pass",
}

_Test = Callable[[Any, Attempt], Awaitable[Finding]]
"""Takes the output, which a transform may have made into any data."""


class Code(NamedTuple):
    """A function of `output` and `context`."""

    language: Literal["javascript", "python", "python file"]
    text: str
    """A function's body, a module that defines `main`, or `file.py:name`."""

    @property
    def reads_context(self) -> bool:
        return self.language == "python file" or bool(re.search(r"\b(context(?!\):\n)|arguments)\b", self.text))


class Assert(Check):
    kind: str
    inverse: bool = False
    value: Any = None
    threshold: float | None = None
    weight: float = 1
    code: Code | None = None
    native: dict[str, Any] | None = None
    """The check of ours that does the work, if one does."""
    parts: tuple["Assert", ...] = ()
    transforms: tuple[Code, ...] = ()
    parses: bool = False
    """Whether the output is the answer's JSON data, and not its text."""
    config: Any = None
    context: dict[str, Any] = Field({}, exclude=True)
    """What code is told of the test. It holds the prompt, so it is no part of what identifies the check."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return "not-" * self.inverse + self.kind

    @property
    def per_case(self) -> bool:  # type: ignore[override]
        return bool(self.context) or any(part.per_case for part in self.parts)

    @property
    def timed(self) -> bool:  # type: ignore[override]
        return self.kind == "latency" or any(part.timed for part in self.parts)

    @property
    def gives_reasons(self) -> bool:  # type: ignore[override]
        return bool(self.native and self.native["type"] == "llm_judge")

    @property
    def allows_no_text(self) -> bool:
        return self.kind in ("is-refusal", "finish-reason") and not self.inverse

    @property
    def score_range(self) -> Scale:
        return (-math.inf, math.inf) if self.code or self.parts else (0, 1)

    def expectation(self) -> str:
        score = "" if self.threshold is None else f" with a score of at least {self.threshold:g}"
        if self.parts:
            return f"pass its {len(self.parts)} checks{score}"
        if self.native:
            return "not " * self.inverse + parse_check(self.native)[0].expectation()
        value = self.value if isinstance(self.value, str) else as_json(self.value)
        shown = " that fits the schema" if self.kind.endswith("-json") else f" {quoted(value)}"
        return "not " * self.inverse + _VERBS[self.kind] + shown * (self.value is not None) + score * bool(self.code)

    def prepare(self, setup: Setup) -> Grader:
        grade = self._grader(setup)

        async def without_idle_score(attempt: Attempt) -> Finding:
            finding = await grade(attempt)
            return replace(finding, score=None) if self.inverse or not (self.own_name or self.threshold) else finding

        return without_idle_score

    def _grader(self, setup: Setup) -> Grader:
        if self.parts:
            return self._group([part._grader(setup) for part in self.parts])
        if self.context:
            setup.depends_on.append([self.context["vars"], self.context["test"]])
        transforms, test = [self._function(code, setup) for code in self.transforms], self._test(setup)

        async def grade(attempt: Attempt) -> Finding:
            output = _output(attempt, self.parses)
            if output == "" and not (self.code or self.allows_no_text or self.kind == "equals"):
                return Finding(False, "it is empty")
            doing = "its transform"
            try:
                for transform in transforms:
                    if (output := await transform(output, attempt)) is None:
                        return Finding(False, "its transform returned nothing")
                doing = "the code"
                finding = await test(output, attempt)
            except (Threw, CodeRaised) as error:
                kinds = error.kinds if isinstance(error, CodeRaised) else []
                if "KeyWithheld" in kinds:
                    message = "the check looks for an API key, and checks get none; write it as an `llm-rubric`"
                    raise Unanswered("rejected", message) from None
                if "ImportError" in kinds:
                    raise  # That says nothing of the answer.
                return Finding(False, f"{doing} raised {shorten(str(error), _LONGEST_REASON)}")
            if not self.inverse or finding.unfit:
                return finding
            score = finding.score if self.code or finding.score is None else 1 - finding.score
            return replace(finding, holds=not finding.holds, score=score)

        return grade

    def _group(self, graders: list[Grader]) -> Grader:
        async def grade(attempt: Attempt) -> Finding:
            found = [(part, await grader(attempt)) for part, grader in zip(self.parts, graders, strict=True)]
            total = sum(part.weight * (each.holds if each.score is None else each.score) for part, each in found)
            score = total / sum(part.weight for part in self.parts)
            failed = [f"expected to {part.expectation()}, but {each.found}" for part, each in found if not each.holds]
            holds = not failed if self.threshold is None else score >= self.threshold
            return Finding(holds, shorten("; ".join([f"it scored {score:.2f}", *failed]), _LONGEST_REASON), score=score)

        return grade

    def _function(self, code: Code, setup: Setup) -> Callable[[Any, Attempt], Awaitable[Any]]:
        file = setup.function(code.text) if code.language == "python file" else None
        inline = setup.workspace.inline_python(setup.suite) if code.language == "python" else None

        async def call(output: Any, attempt: Attempt) -> Any:
            context = self.context and self.context | _about(attempt, self.parses)
            if context and self.config is not None:
                context["config"] = self.config
            if inline:
                return await inline.call_needing_no_key(code.text, output, context)
            if file:
                return await file.call_needing_no_key(output, context)
            return javascript.run(code.text, output, context)

        return call

    def _test(self, setup: Setup) -> _Test:
        function = self._function(self.code, setup) if self.code else None
        native = parse_check(self.native)[0].prepare(setup) if self.native else None
        faults = None
        if self.kind.endswith("-json") and self.value:
            from promptci.checks.json.schema import Schema

            faults = Schema({"$schema": "http://json-schema.org/draft-07/schema#", **self.value}, setup).faults

        async def test(output: Any, attempt: Attempt) -> Finding:
            if function:
                return self._ruling(await function(output, attempt))
            text = output if isinstance(output, str) else stringify(output)
            if native:
                return await native(replace(attempt, sample=replace(attempt.sample, text=text, tool_calls=())))
            return _json(self.kind, text, faults) if self.kind.endswith("-json") else _rule(self.kind, self.value, text)

        return test

    def _ruling(self, result: Any) -> Finding:
        is_python = self.kind == "python"
        if is_python and isinstance(result, str):
            with suppress(ValueError):
                result = javascript.parse(result if result.startswith("{") else result.lower())
        if is_python and isinstance(result, dict) and "pass_" in result:
            result = {"pass": result["pass_"]} | result
        match result:
            case bool():
                return Finding(result, f"it returned {as_json(result)}")
            case int() | float() if math.isfinite(result):
                holds = result > 0 if self.threshold is None else result >= self.threshold
                return Finding(holds, f"it scored {result:g}", score=result)
            case {"pass": bool(holds), "score": int() | float() as score, "reason": str(reason)}:
                holds &= not (is_python and self.threshold is not None and score < self.threshold)
                return Finding(holds, shorten(reason, _LONGEST_REASON) or f"it scored {score:g}", score=float(score))
        wanted = "a boolean, a number, or all of `pass`, `score` and `reason`"
        return Finding(False, f"the code returned {quoted(as_json(result))}, and not {wanted}", unfit=True)


def _output(attempt: Attempt, parses: bool) -> Any:
    """The answer in the form in which promptfoo's provider gives it."""
    sample, model = attempt.sample, attempt.case.model
    if model is None and sample.reply:
        return sample.reply["output"]
    if model and sample.tool_calls and model.endpoint.api == "messages":
        uses = [
            stringify({"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)})
            for call in sample.tool_calls
        ]
        return "\n\n".join(filter(None, [sample.text, *uses]))
    if model and sample.tool_calls:
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in sample.tool_calls
        ]
        return {"role": "assistant", "content": sample.text, "tool_calls": calls} if sample.text else calls
    with suppress(ValueError):
        return javascript.parse(sample.text) if parses else sample.text
    return sample.text


def _about(attempt: Attempt, parses: bool) -> dict[str, Any]:
    sample = attempt.sample
    if attempt.case.model is None and sample.reply:
        return {"providerResponse": sample.reply, "metadata": sample.reply.get("metadata")}
    finish = {"tool_call": "tool_calls", "refusal": "content_filter"}.get(sample.finish, sample.finish)
    response = {"output": _output(attempt, parses), "finishReason": finish, "cost": sample.usd}
    if used := sample.usage:
        response["tokenUsage"] = {"prompt": used.input_tokens, "completion": used.output_tokens, "total": used.tokens}
    return {"providerResponse": response | {"latencyMs": round(sample.latency * 1000)}}


def _rule(kind: str, value: Any, text: str) -> Finding:
    if kind == "regex":
        body = f"const found = new RegExp({json.dumps(value)}).exec(output); return found && found[0]"
        found = javascript.run(body, text)
        return Finding(found is not None, "nothing matches" if found is None else f"it has {quoted(found)}")
    if kind == "word-count":
        count = len(text.split())
        return Finding(value.get("min", 0) <= count <= value.get("max", count), f"it has {count}")
    if kind == "starts-with":
        return Finding(text.startswith(value), f"it starts with {quoted(text[: len(value)])}")
    if kind == "equals":
        same = text == value
        with suppress(ValueError):
            if not isinstance(value, str):  # Compared as text, since to Python `1` equals `True`.
                same = json.dumps(javascript.parse(text), sort_keys=True) == json.dumps(value, sort_keys=True)
        return Finding(same, f"it is {quoted(text)}")
    fold: Callable[[str], str] = str.lower if kind.startswith("i") else str
    items, text = [value] if isinstance(value, str) else value, fold(text)
    present = [item for item in items if fold(item) in text]
    if present if kind.endswith("-any") else len(present) == len(items):
        return Finding(True, f"it has {listed(present)}")
    return Finding(False, f"it lacks {listed([item for item in items if item not in present])}")


def _json(kind: str, text: str, faults: Callable[[Any], tuple[list[str], str]] | None) -> Finding:
    finding = Finding(False, "it is not JSON" if kind == "is-json" else "it holds no JSON object")
    with suppress(ValueError):
        for data in [javascript.parse(text)] if kind == "is-json" else _objects(text):
            if not (found := faults(data)[0] if faults else []):
                return Finding(True, "it does")
            finding = Finding(False, shorten("; ".join(found), _LONGEST_REASON))
    return finding


def _objects(text: str) -> Iterator[Any]:
    """As promptfoo finds them: what is not JSON may still be YAML, and braces that stay open are closed."""
    end = 0
    for start in islice((found.start() for found in re.finditer(r"\{", text) if found.start() >= end), _MOST_OBJECTS):
        try:
            data, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            depths = [*accumulate((letter == "{") - (letter == "}") for letter in text[start : start + 10_000])]
            size = depths.index(0) + 1 if 0 in depths else len(depths)
            piece = re.sub(r"(?<=\s)//", "#", text[start : start + size]) + "}" * depths[size - 1]
            try:
                data, end = yaml.safe_load(piece), start + size
            except (yaml.YAMLError, ValueError, RecursionError):
                continue
        yield data
