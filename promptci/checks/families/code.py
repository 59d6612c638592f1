"""Checks on generated Python."""

import ast
import math
import sys
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from promptci.checks.base import Check, Finding, Grader, Rule, Setup
from promptci.checks.excerpts import listed
from promptci.checks.python.extraction import does_something, extract_code, parse
from promptci.checks.python.sandbox import Outcome, Task, missing_sandbox, run_in_sandbox
from promptci.core.case import Attempt
from promptci.core.sample import Sample
from promptci.support.problems import Invalid
from promptci.support.strings import shorten
from promptci.support.values import Json, JsonObject, Strict, Text, typed

_NO_CODE = "it holds no Python code"
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def _names(written: Any) -> Any:
    """`python_syntax: true` and `python_syntax:` name no function."""
    if typed(written) in (True, None):
        return None
    return (written.replace(",", " ").split() or None) if isinstance(written, str) else written


def _line_of(code: str, line: int) -> str:
    lines = code.split("\n")
    return shorten(lines[line - 1]) if 0 < line <= len(lines) else ""


def _functions(body: list[ast.stmt], prefix: str = "") -> list[str]:
    names = [prefix + node.name for node in body if isinstance(node, _Function)]
    classes = [node for node in body if isinstance(node, ast.ClassDef)]
    return names + [name for node in classes for name in _functions(node.body, f"{prefix}{node.name}.")]


class PythonSyntax(Rule):
    """The answer, or the Python in its code fences, compiles. It is not run.

    ```yaml
    - python_syntax
    - python_syntax: [slugify, Cart.total]
    ```
    """

    name = "python_syntax"
    value: Annotated[list[Text] | None, BeforeValidator(_names, json_schema_input_type=list[str] | str | bool)] = None
    """Functions that it must define."""

    def expectation(self) -> str:
        return f"be valid Python that defines {listed(self.value)}" if self.value else "be valid Python"

    def apply(self, sample: Sample) -> Finding:
        code = extract_code(sample.text)
        try:
            module = parse(code)
        except SyntaxError as error:
            line = error.lineno or 1
            return Finding(False, f"line {line} of the code does not compile: {error.msg}", _line_of(code, line))
        if not does_something(module):
            return Finding(False, _NO_CODE)
        defined = _functions(module.body)
        return Finding(
            set(self.value or ()) <= set(defined), f"it compiles, and defines {listed(defined) or 'no function'}"
        )


class Example(Strict):
    """One call of the function, with what it should return or raise."""

    args: Annotated[list[Json], Field(default_factory=list)]
    kwargs: Annotated[JsonObject, Field(default_factory=dict)]
    returns: Json = None
    raises: Text | None = None

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if ("returns" in self.model_fields_set) == bool(self.raises):
            raise ValueError("each needs either `returns` or `raises`")
        return self

    def fault(self, function: str, outcome: Outcome) -> str | None:
        returned_it = not self.raises and outcome.is_data and _same(outcome.value, self.returns)
        if returned_it or self.raises in outcome.raised:
            return None
        arguments = [*map(repr, self.args), *(f"{key}={value!r}" for key, value in self.kwargs.items())]
        wanted = f"raise {self.raises}" if self.raises else f"return {self.returns!r}"
        return f"{function}({shorten(', '.join(arguments))}) should {shorten(wanted)}, but {outcome.text}"


def _same(found: Any, wanted: Any) -> bool:
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(_same, found, wanted))
    if isinstance(found, dict) and isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(_same(found[key], wanted[key]) for key in wanted)
    if isinstance(found, float) and type(wanted) in (int, float):
        return math.isclose(found, wanted, abs_tol=1e-12)
    return bool(found == wanted) and isinstance(found, bool) == isinstance(wanted, bool)


class PythonExec(Check):
    """The answer's code passes your assertions, or its function gives the right result for each input.

    It runs in a WebAssembly sandbox with the standard library, and no files, network or environment.
    It needs Python 3.12+ and the `sandbox` extra; the action has both.

    ```yaml
    - python_exec: assert slugify("A b") == "a-b"
    - type: python_exec
      function: slugify
      cases:
        - {args: ["A b"], returns: a-b}
        - {args: [null], raises: TypeError}
    ```
    """

    name = "python_exec"
    value: Text | None = None
    """`assert` statements or `test_*` functions, run after the answer's code and with its names."""
    file: Text | None = None
    """A file that holds them instead."""
    function: Text | None = None
    """The function that `cases` call."""
    cases: list[Example] | None = Field(None, min_length=1)
    """Each has `args` or `kwargs`, and `returns` or `raises`."""
    timeout: float = Field(5, gt=0, le=600)
    """Seconds for the code and all its tests."""
    memory_mb: int = Field(128, ge=32, le=2048)
    """The most memory that the code may use."""

    def expectation(self) -> str:
        return "pass its tests when run"

    def prepare(self, setup: Setup) -> Grader:
        if (self.function is None) != (self.cases is None):
            raise Invalid("python_exec: `function` and `cases` go together", "set both")
        if self.value and self.file:
            raise Invalid("python_exec: both assertions and a `file` are set", "keep one", ("file",))
        assertions = setup.read(self.file) if self.file else self.value or ""
        if self.file or assertions or not self.cases:
            _require_assertions(assertions)
        setup.lacks = missing_sandbox(setup.suite)
        examples = self.cases or []
        calls = [(example.args, example.kwargs) for example in examples]

        async def grade(attempt: Attempt) -> Finding:
            if not (code := extract_code(attempt.sample.text)):
                return Finding(False, _NO_CODE, unfit=True)
            task = Task(code, assertions, self.function, calls, self.timeout, self.memory_mb)
            report = await run_in_sandbox(task, attempt.calls)
            if report.stopped:
                return Finding(False, report.stopped, _line_of(code, report.line), unfit=True)
            faults = [
                example.fault(str(self.function), outcome)
                for example, outcome in zip(examples, report.calls, strict=True)
            ]
            failures = [*filter(None, faults), *report.failures]
            if not failures:
                return Finding(True, "it passed them all")
            return Finding(False, f"it failed {len(failures)} of them", "\n".join(failures[:10]))

        return grade


def _require_assertions(source: str) -> None:
    """Refuse tests in which no assertion would run, since they would pass any code."""
    try:
        module = parse(source)
    except SyntaxError as error:
        message = f"python_exec: line {error.lineno or 1} of the assertions does not compile: {error.msg}"
        raise Invalid(message, "correct it; in YAML, start several lines of code with `|`") from None
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
            if package not in sys.stdlib_module_names:
                hint = "the sandbox has only the standard library, and the answer's names need no import"
                raise Invalid(f"python_exec: the assertions import `{package}`", hint)
    used = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    run = [
        node
        for node in module.body
        if not isinstance(node, _Function | ast.ClassDef)
        or node.name in used
        or (isinstance(node, ast.FunctionDef) and node.name.startswith("test"))
    ]
    if not any(isinstance(node, ast.Assert) for statement in run for node in ast.walk(statement)):
        hint = "write `assert` statements, at the top level or in `test_*` functions, or set `function` and `cases`"
        raise Invalid("python_exec: no assertion would run", hint)
