"""Your own Python code grades the answer."""

import math
from statistics import fmean
from typing import Any

from promptci.checks.base import Check, Finding, Grader, Setup
from promptci.checks.excerpts import as_json, quoted
from promptci.checks.json.reading import NotJson, read_json
from promptci.checks.options import Phrase
from promptci.core.case import Attempt, Scale
from promptci.core.errors import Unanswered
from promptci.core.trace import Trace
from promptci.support.strings import encodable, shorten
from promptci.support.tree import beside

_DEFAULT_THRESHOLD = 0.5
_LARGEST_SCORE = 1e30
_LONGEST_REASON = 1000
_VERDICT_KEYS = ("pass", "passed", "score", "scores")


class Python(Check):
    """A function gets the answer and the test's vars, and grades it.

    | It returns | The check |
    |---|---|
    | `True` or `False` | passes or fails |
    | a number | passes at `threshold` or above |
    | a text, or it fails an `assert` | fails, with that as the reason |
    | `(bool or number, reason)` | is decided by the first, and shows the reason |
    | `{"pass": ..., "score": ..., "reason": ...}` | is decided by `pass`, or without it by `score` |
    | `{"fluency": 0.9, "coverage": 0.4}` | passes if each of these scores does. Its own score is their mean |
    | those under `"scores"`, beside `pass` or `score` | is decided by `pass` or `score` |
    | anything else, `None` and `""` included | is an error, as is any other exception |

    Its [metric](datasets.md) is named after the function, and a named score's like `quality.fluency`.

    A parameter named `trace` gets a dict of three lists: `tool_calls` (`name`, `arguments`, `result`), `turns`
    (`role`, `text`) and the model's `calls` (`model`, `request`, `answer`).

    Each side runs its own commit's code, in a worker process with the run's `--timeout` and no key or token in its
    environment. The cases count as changed after an edit to the file, a repo module that it imports, a test's vars,
    or a data file that the code or a var names.

    ```yaml
    - python: scorers.py:cites_order
    - python: scorers.py:quality
      scores: [fluency, coverage]
    ```

    ```python
    def cites_order(answer, vars):
        return vars["order"] in answer or f"it never mentions {vars['order']}"
    ```
    """

    name = "python"
    per_case = True
    gives_reasons = True
    value: Phrase
    """`file.py:function`. The function may be async, and may leave out its second parameter."""
    threshold: float | None = None
    """The lowest score that passes. Without it, a score must be from 0 to 1, and passes at 0.5."""
    scores: list[Phrase] = []
    """Named scores that the function always returns. List those that `metrics` sets a limit for."""

    @property
    def metric(self) -> str:
        return self.value.rpartition(":")[2]

    @property
    def score_range(self) -> Scale:
        return (0, 1) if self.threshold is None else (-math.inf, math.inf)

    @property
    def part_names(self) -> list[str]:
        return self.scores

    def expectation(self) -> str:
        score = "" if self.threshold is None else f" with a score of at least {self.threshold:g}"
        return f"pass {quoted(self.value)}{score}"

    def prepare(self, setup: Setup) -> Grader:
        scorer = setup.function(self.value)
        # The scorer may read a variable that the prompt does not use.
        setup.depends_on.append(setup.subject.vars)
        named = (beside(setup.suite, value) for value in setup.subject.vars.values() if isinstance(value, str))
        workspace = setup.workspace
        setup.depends_on += [workspace.imports.digest(path) for path in named if path in workspace.tree.paths]

        async def grade(attempt: Attempt) -> Finding:
            return self._finding(await scorer.score(attempt.sample.text, attempt.case.vars, _as_data(attempt.trace)))

        return grade

    def _finding(self, returned: Any) -> Finding:
        passed, score, reason = _parts(returned)
        named = self._named_scores(returned)
        deciding = [*named.values()] if score is None else [score]
        if not all(type(each) in (int, float) and abs(each) <= _LARGEST_SCORE for each in (*deciding, *named.values())):
            raise self._unreadable(returned, "a score must be a finite number")
        if passed is None and deciding:
            if self.threshold is None and not all(0 <= each <= 1 for each in deciding):
                raise self._unreadable(returned, "for a score outside 0 to 1, set `threshold`")
            passed = min(deciding) >= (_DEFAULT_THRESHOLD if self.threshold is None else self.threshold)
        elif isinstance(passed, bool) and score is not None and self.threshold is not None:
            passed = passed and score >= self.threshold
        if not isinstance(passed, bool) or not isinstance(reason, str):
            raise self._unreadable(returned, "return True, False, a score, or the reason why the answer fails")
        figures = [f"{score:g}"] if score is not None else []
        figures += [f"{name} {each:g}" for name, each in named.items()]
        said = [shorten(f"it scored {', '.join(figures)}", _LONGEST_REASON)] if figures else []
        found = ": ".join([*said, shorten(reason, _LONGEST_REASON)] if reason else said)
        parts = {encodable(name): float(each) for name, each in named.items()}
        return Finding(
            passed, found or f"it returned {passed}", score=fmean(deciding) if deciding else None, parts=parts
        )

    def _named_scores(self, returned: Any) -> dict[str, Any]:
        if not isinstance(returned, dict):
            return {}
        if returned.keys().isdisjoint(_VERDICT_KEYS):
            named = {name: score for name, score in returned.items() if name != "reason"}
        else:
            named = returned["scores"] if isinstance(returned.get("scores"), dict) else {}
        if missing := [name for name in self.scores if name not in named]:
            raise self._unreadable(returned, f"it lacks the score {quoted(missing[0])}, which `scores` lists")
        return named

    def _unreadable(self, returned: Any, hint: str) -> Unanswered:
        shown = "None" if returned is None else quoted(as_json(returned))
        return Unanswered("rejected", f"`{self.value}` returned {shown}; {hint}")


def _as_data(trace: Trace) -> dict[str, Any]:
    def parsed(arguments: str) -> Any:
        try:
            return read_json(arguments)
        except NotJson:
            return arguments

    uses = [{"name": call.name, "arguments": parsed(call.arguments), "result": got} for call, got in trace.tool_uses]
    return {
        "tool_calls": uses,
        "turns": [{"role": turn.role, "text": turn.text} for turn in trace.turns],
        "calls": [{"model": call.model, "request": call.request, "answer": call.answer} for call in trace.calls],
    }


def _parts(returned: Any) -> tuple[Any, Any, Any]:
    """Whether it passed, its score and its reason, each as it was given."""
    match returned:
        case bool():
            return returned, None, ""
        case int() | float():
            return None, returned, ""
        case str() if returned:
            return False, None, returned
        case [bool() | int() | float() as grade, reason]:
            return *_parts(grade)[:2], reason or ""
        case dict():
            # `passed` is accepted too, because `pass` is a keyword and cannot name a dataclass's field.
            return returned.get("pass", returned.get("passed")), returned.get("score"), returned.get("reason") or ""
    return None, None, ""
