"""Call the functions in one of the user's files. Each request, and each reply, is one line of JSON."""

import dataclasses
import functools
import importlib
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO, TextIO


@functools.cache
def _module() -> ModuleType:
    side, file = Path(sys.argv[1]), Path(sys.argv[2])
    top, names = file.parent, [file.stem]
    while (top / "__init__.py").exists() and top != side and top.name.isidentifier():
        top, names = top.parent, [top.name, *names]
    sys.path[:0] = map(str, (top, side, side / "src"))
    sys.path.append(str(file.parent))
    name = ".".join(names).removesuffix(".__init__")
    if len(names) > 1:
        return importlib.import_module(name)
    # Loaded by its path and not imported by name, since the file may be called `json.py` or `my-checks.py`.
    from importlib.machinery import SourceFileLoader

    spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(file)))
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def find(name: str) -> Any:
    return functools.reduce(getattr, name.split("."), _module())


def _names(name: str) -> list[str] | None:
    """None if the file defines `name` as something callable. Otherwise the names that it does define, for a hint."""
    module = _module()
    try:
        if callable(find(name)):
            return None
    except AttributeError:
        pass
    return [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]


@functools.cache
def _parameters(name: str) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(find(name)).parameters


def _most_arguments(name: str, but: Container[str]) -> int | None:
    kinds = [parameter.kind for parameter in _parameters(name).values() if parameter.name not in but]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return None
    return sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)


@functools.cache
def _runner() -> Any:
    import asyncio

    return asyncio.Runner()


def _call(name: str, *arguments: Any, **named: Any) -> Any:
    result = find(name)(*arguments[: _most_arguments(name, but=named)], **named)
    return _runner().run(result) if inspect.iscoroutine(result) else result


class KeyWithheld(Exception):
    pass


_keys_missed: set[str] = set()


class _Environment(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, name: str) -> Any:
        try:
            return super().__getitem__(name)
        except KeyError:
            _keys_missed.update([name] if name.endswith("API_KEY") else [])
            raise


def _call_needing_no_key(name: str, *arguments: Any) -> Any:
    """Code that was written to be given keys often skips its work when it finds none, and passes."""
    try:
        return _call(name, *arguments)
    finally:
        if _keys_missed:
            raise KeyWithheld(min(_keys_missed))


def _score(name: str, answer: str, variables: Any, trace: Any) -> Any:
    try:
        return _call(name, answer, variables, **({"trace": trace} if "trace" in _parameters(name) else {}))
    except AssertionError as error:
        raised = failure(error)
        return raised["text"] or f"AssertionError (at `{raised['place']}`)"


@functools.cache
def _adapter(name: str) -> Any:
    import pydantic

    return pydantic.TypeAdapter(find(name))


def _validate(name: str, text: str) -> list[str]:
    import pydantic

    try:
        _adapter(name).validate_json(text)
    except pydantic.ValidationError as error:
        return [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in error.errors()]
    return []


def _schema(name: str) -> Any:
    if inspect.isroutine(find(name)):
        raise TypeError(f"`{name}` is a function, not a class")
    return _adapter(name).json_schema()


def plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it returned a {type(value).__name__}, which is not JSON data")


def failure(error: BaseException) -> dict[str, Any]:
    side = sys.argv[1] + os.sep
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(side)]
    frames = [
        frame
        for frame in frames
        if "site-packages" not in frame.filename and os.path.dirname(frame.filename) != os.path.dirname(__file__)
    ]
    text = str(error).replace(side, "")
    if isinstance(error, SyntaxError) and (error.filename or "").startswith(side):
        frames.append(traceback.FrameSummary(str(error.filename), error.lineno, ""))
    return {
        "kinds": [kind.__name__ for kind in type(error).__mro__],
        "text": text[:2000] + "…" * (len(text) > 2000),
        "place": f"{frames[-1].filename.removeprefix(side)}:{frames[-1].lineno}" if frames else "",
    }


_ACTIONS: dict[str, Callable[..., Any]] = {
    "names": _names,
    "call": _call,
    "call needing no key": _call_needing_no_key,
    "score": _score,
    "validate": _validate,
    "schema": _schema,
}


def private_pipes() -> tuple[BinaryIO, TextIO]:
    """The user's code must not read our requests or print into our replies: its stdin is empty, its stdout stderr."""
    questions, answers = open(os.dup(0), "rb"), open(os.dup(1), "w", encoding="utf-8")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return questions, answers


def main() -> None:
    questions, answers = private_pipes()
    os.environ.__class__ = _Environment
    for line in questions:
        action, *arguments = json.loads(line)
        try:
            answer = json.dumps({"value": _ACTIONS[action](*arguments)}, default=plain)
        except BaseException as error:
            answer = json.dumps({"raised": failure(error)})
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
