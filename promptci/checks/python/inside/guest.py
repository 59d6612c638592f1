"""Runs inside the sandbox: loads the answer's code, then its tests. It may use only the standard library."""

import ast
import io
import json
import sys
import types
from typing import Any

LONGEST = 200


class Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


def short(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"


def described(error: BaseException) -> str:
    return "raised " + short(f"{type(error).__name__}: {error}".removesuffix(": "))


def lines_in(error: BaseException, file: str) -> list[int]:
    lines, step = [], error.__traceback__
    while step:
        lines += [step.tb_lineno] if step.tb_frame.f_code.co_filename == file else []
        step = step.tb_next
    return lines


def as_data(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, range | map | filter | zip | types.GeneratorType):
        return list(value)
    raise TypeError


def call(function: Any, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        value = function(*args, **kwargs)
        outcome = {"text": f"returned {short(repr(value))}"}
        try:
            data = json.loads(json.dumps(value, default=as_data, allow_nan=False, ensure_ascii=False).encode())
        except (TypeError, ValueError):
            return outcome
        return outcome | {"is_data": True, "value": data}
    except MemoryError:
        raise
    except Exception as error:
        return {"text": described(error), "raised": [kind.__name__ for kind in type(error).__mro__]}


def failed_assertions(source: str, names: dict[str, Any]) -> list[str]:
    """A failed `assert` at the top level or a failed `test_*` function does not stop the others."""
    module = ast.parse(source)
    left_sides: dict[int, Any] = {}

    def note(line: int, value: Any) -> Any:
        left_sides[line] = value
        return value

    for node in ast.walk(module):
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare):
            node.test.left = ast.Call(ast.Name("_note", ast.Load()), [ast.Constant(node.lineno), node.test.left], [])
    tests = [node for node in module.body if isinstance(node, ast.FunctionDef) and node.name.startswith("test")]
    calls = [ast.increment_lineno(ast.parse(f"{test.name}()").body[0], test.lineno - 1) for test in tests]
    names |= {"__name__": "__main__", "_note": note}
    failures = []
    for statement in (*module.body, *calls):
        try:
            exec(compile(ast.fix_missing_locations(ast.Module([statement], [])), "<tests>", "exec"), names)
        except MemoryError:
            raise
        except Exception as error:
            line = lines_in(error, "<tests>")[-1]
            why = described(error)
            if type(error) is AssertionError and not lines_in(error, "<answer>"):
                left = f"the left side was {short(repr(left_sides[line]))}" if line in left_sides else "false"
                why = short(str(error)) or left
            failures.append(short(source.split("\n")[line - 1].strip()) + f"  # {why}")
            if not isinstance(statement, ast.Assert | ast.Expr):
                break
    return failures


def report(code: str, assertions: str, function: str | None, calls: list[Any], memory_mb: int) -> dict[str, Any]:
    sys.stdout = sys.stderr = Discard()
    if "random" in code + assertions:
        import random

        # The same answer has to get the same grade.
        random.seed(0)
    # Not named `__main__`, so that the answer's `if __name__ == "__main__":` block does not run.
    module = sys.modules["answer"] = types.ModuleType("answer")
    try:
        exec(compile(code, "<answer>", "exec"), vars(module))
        target: Any = module
        for name in function.split(".") if function else ():
            if not callable(target := getattr(target, name, None)):
                return {"stopped": f"it defines no function `{function}`"}
        outcomes = [call(target, args, kwargs) for args, kwargs in calls]
        return {"calls": outcomes, "failures": failed_assertions(assertions, vars(module))}
    except SyntaxError as error:
        return {"stopped": f"line {error.lineno} of the code does not compile: {error.msg}", "line": error.lineno or 0}
    except MemoryError:
        vars(module).clear()
        return {"stopped": f"it needed more than {memory_mb} MB of memory"}
    except BaseException as error:
        what = "exited before its tests had run" if isinstance(error, SystemExit) else described(error)
        return {"stopped": f"it {what}", "line": [0, *lines_in(error, "<answer>")][-1]}
