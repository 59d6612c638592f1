"""promptci's own YAML suites. `schema.py` lists their keys."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from promptci.core.metrics import Limit, Scoring
from promptci.suites.config import CONFIG_PATH
from promptci.suites.datasets import Row, drop_repeated_names, mentioned_variables, read_dataset
from promptci.suites.description import (
    Command,
    Description,
    Function,
    Messages,
    Program,
    Prompt,
    PromptFunction,
    Service,
    Settings,
    TargetKind,
    Test,
    TestCommand,
    ToolWithResult,
    UserTurns,
    Written,
)
from promptci.suites.files import Files
from promptci.suites.names import default_names
from promptci.suites.origins import Key, Line, Origin
from promptci.suites.problem_log import ProblemLog
from promptci.suites.prompt_files import PromptFile, parse_prompt_file, system_text
from promptci.suites.schema import SharedKeys, SuiteFile, TestEntry, ToolEntry
from promptci.suites.tool_files import tools_in
from promptci.suites.turns import diff_text, read_turns
from promptci.support.limits import MAX_CASES
from promptci.support.problems import Invalid, UsageError
from promptci.support.tree import Tree
from promptci.support.values import explain, typed, under, validate
from promptci.support.wrapped_schemas import unwrapped
from promptci.support.yaml_reader import Document
from promptci.targets.service import Http

_ALWAYS_A_SUITE = (".promptci.yaml", ".promptci.yml")
_PLAIN_SIGNS = ("prompt", "prompt_file", "messages", "turns", "prompt_function", "command")
_TARGET_KEYS = (*_PLAIN_SIGNS, "function", "service", "test_command")
# Suites are found by pattern, so that one that does not parse is still found, and other YAML is never parsed.
_TARGET_KEY = re.compile(rf"\n[\"']?({'|'.join(_PLAIN_SIGNS)})[\"']?[ \t]*:".encode())
# Other tools' files have these keys too, so their values must fit as well.
_PROGRAM_KEY = re.compile(rb"\n(function:.*\.py:|service:(.*\n+[ \t#])*?.*\bcommand:|test_command:[\s\S]*?\{junit\})")
_TESTS_KEY = re.compile(rb"\n[\"']?test(s|s_file|_command)[\"']?[ \t]*:")
_NUL_AND_ORDER_MARKS = b"\0\xef\xbb\xbf\xff\xfe"

_NOT_SETTINGS = frozenset(("name", "description", "known_failure", "critical", "vars", "var_files", "checks"))
_DECIDED_BY_A_PROGRAM = (
    *("system", "system_file", "images", "tools", "tool_choice", "max_steps", "output_schema"),
    *("models", "temperature", "params"),
)
_PROGRAM_KEYS = {Command: "command", Function: "function", Service: "service", TestCommand: "test_command"}
_MEANS_NO = frozenset(("", "false", "no", "n", "off", "0", "none", "null", "n/a", "-"))


def owns(tree: Tree, path: str) -> bool:
    if not path.endswith((".yaml", ".yml")) or path == CONFIG_PATH:
        return False
    if path.endswith(_ALWAYS_A_SUITE):
        return True
    try:
        content = tree.read(path)
    except Invalid:
        return False
    # A suite saved as UTF-16 has to be found too.
    content = b"\n" + content.translate(None, _NUL_AND_ORDER_MARKS).replace(b"\r", b"\n")
    return bool(_TESTS_KEY.search(content) and (_TARGET_KEY.search(content) or _PROGRAM_KEY.search(content)))


def read(path: str, files: Files, log: ProblemLog) -> Description:
    origin = Key(Document(path, files.read_text(path)))
    suite = _validate(origin, log)
    settings = _settings(suite, origin, None, files, log)
    rows = deque(islice(_rows(suite, origin, settings, files, log), MAX_CASES + 1))
    drop_repeated_names(rows)
    return Description(
        origin=origin,
        settings=settings,
        vars=suite.vars or {},
        var_files=_var_files(suite, origin),
        checks=_items(suite.checks, origin, "assert"),
        tests=_tests(rows, settings.target, files, log),
        test_count=len(rows),
        syntax=suite.template,
        scoring=Scoring(
            suite.gate or "cases",
            tuple(dict.fromkeys(suite.group_by or ())),
            {name: Limit(limit.min, limit.max_drop) for name, limit in (suite.metrics or {}).items()},
        ),
        contracts=_items(suite.contracts, origin, "contracts"),
    )


def _validate(origin: Key, log: ProblemLog) -> SuiteFile:
    data = origin.document.data or {}
    if not isinstance(data, dict):
        raise Invalid("this is not a suite", "a suite is a YAML mapping with keys such as `prompt:` and `tests:`")
    try:
        return SuiteFile.model_validate(data)
    except ValidationError as error:
        for fault in explain(error, SuiteFile):
            log.report(fault, origin)
    # The tests cannot be built, but their own keys can still be checked.
    tests: Any = data.get("tests")
    for index, written in enumerate(tests if isinstance(tests, list) else ()):
        _validate_test(written, origin.under("tests", index), log)
    raise log.error()


def _validate_test(written: Any, origin: Origin, log: ProblemLog) -> TestEntry | None:
    try:
        return TestEntry.model_validate(written)
    except ValidationError as error:
        for fault in explain(error, TestEntry):
            log.report(fault, origin)
    return None


def _rows(suite: SuiteFile, origin: Key, settings: Settings, files: Files, log: ProblemLog) -> Iterator[Row]:
    for index, written in enumerate(suite.tests or ()):
        yield Row(written, origin.path, key=origin.under("tests", index))
    if not suite.tests_file:
        return
    prompt = getattr(settings.target, "template", None) or getattr(settings.target, "turns", None)
    texts = [each.text or each.value for each in (settings.system, prompt) if each]
    wanted = mentioned_variables("\n".join([origin.document.text, *texts]))
    seen = set()
    for index, pattern in enumerate(suite.tests_file):
        try:
            for path in files.matching(files.beside(pattern)):
                if path not in seen:
                    seen.add(path)
                    yield from read_dataset(path, files, wanted)
        except Invalid as fault:
            log.report(fault, origin.under("tests_file", index))
        except UsageError as error:
            log.add(error.problems[0])


def _tests(rows: deque[Row], inherited: TargetKind | None, files: Files, log: ProblemLog) -> Iterator[Test]:
    """Frees each row once its cases are built, because a parsed test takes more memory than they do."""
    for default_name in default_names([row.written for row in rows]):
        row = rows.popleft()
        origin = row.key or Line(row.path, row.line)
        if (test := _validate_test(row.written, origin, log)) is None:
            continue
        if test.vars and "assert" in test.vars:
            hint = "line it up with `vars:`" if row.key else "rename the column, and put the checks in the suite"
            log.report(Invalid("`assert` is under `vars`", hint), origin.under("vars", "assert"))
            continue
        has_settings = not _NOT_SETTINGS.issuperset(test.model_fields_set)
        # A spreadsheet's column of yes and no must not mark every row as a known failure.
        reason = test.known_failure
        yield Test(
            name=default_name or str(test.name).strip(),
            origin=origin,
            settings=_settings(test, origin, inherited, files, log) if has_settings else None,
            vars=test.vars,
            var_files=_var_files(test, origin) if test.var_files else None,
            checks=_items(test.checks, origin, "assert") if test.checks else (),
            known_failure=reason if reason and reason.strip().lower() not in _MEANS_NO else None,
            critical=_is_critical(test, row),
        )
        if row.key:
            row.key.document.data["tests"][row.key.keys[1]] = None


def _is_critical(test: TestEntry, row: Row) -> bool:
    """A dataset's column stays a variable too, because a prompt may use `{{ critical }}`."""
    if test.critical is not None or row.key or not test.vars or "critical" not in test.vars:
        return bool(test.critical)
    return str(test.vars["critical"]).strip().lower() not in _MEANS_NO


def _items(values: Sequence[Any] | None, origin: Origin, key: str) -> list[Written[Any]]:
    return [Written(value, origin.under(key, index)) for index, value in enumerate(values or ())]


def _var_files(keys: SharedKeys, origin: Origin) -> dict[str, Written[str]]:
    return {name: Written(path, origin.under("var_files", name)) for name, path in (keys.var_files or {}).items()}


def _settings(
    keys: SharedKeys, origin: Origin, inherited: TargetKind | None, files: Files, log: ProblemLog
) -> Settings:
    given = {key for key in keys.model_fields_set if getattr(keys, key) is not None}
    values: dict[str, Any] = {key: Written(getattr(keys, key), origin.under(key)) for key in given & _AS_WRITTEN}
    for name, needs, read_setting in _CONVERTED:
        try:
            if not given.isdisjoint(needs):
                values[name] = read_setting(keys, origin, files)
                values = _settings_in_file(keys, needs, origin, files) | values
        except Invalid as fault:
            log.report(fault, origin)
            values["incomplete"] = True
    try:
        if values.get("target") or given.isdisjoint(_TARGET_KEYS):
            values["target"] = _with_program_rules(keys, origin, values.get("target"), inherited)
    except Invalid as fault:
        log.report(fault, origin)
        values |= {"target": None, "incomplete": True}
    return Settings(
        images=keys.images,
        samples=keys.samples,
        max_steps=keys.max_steps,
        allow_truncated=keys.allow_truncated,
        **values,
    )


def _one_of(keys: SharedKeys, *names: str) -> str:
    """Which of these keys is set, when at least one is."""
    first, *others = [name for name in names if getattr(keys, name) is not None]
    if others:
        raise Invalid(f"both `{first}` and `{others[0]}` are set", "keep one", (others[0],))
    return first


def _target(keys: SharedKeys, origin: Origin, files: Files) -> TargetKind:
    key = _one_of(keys, *_TARGET_KEYS)
    value = getattr(keys, key)
    match key:
        case "messages":
            with under(key):
                return Messages(Written(read_turns(value), origin.under(key), text=diff_text(value)))
        case "turns":
            texts = [turn.user for turn in value]
            checks = [_items(turn.checks, origin.under(key, index), "assert") for index, turn in enumerate(value)]
            return UserTurns(Written(texts, origin.under(key), text=diff_text([{"user": t} for t in texts])), checks)
        case "prompt_function":
            return PromptFunction(Written(value, origin.under(key)))
        case "command":
            return Command(tuple(value), origin=origin)
        case "function":
            return Function(value, origin=origin)
        case "service":
            http = {name: item for name, item in vars(value).items() if name != "command" and item is not None}
            return Service(tuple(value.command), Http(**http), origin=origin)
        case "test_command":
            if not isinstance(keys, SuiteFile) or keys.tests or keys.tests_file:
                raise Invalid("`test_command` brings its own tests", "give it a suite with no `tests`", (key,))
            return TestCommand(tuple(value), origin=origin)
        case "prompt_file":
            with under(key):
                path, file = _prompt_file(keys, key, files)
            written: Written[Any] = Written(file.body, origin.under(key), path, file.shown)
            return Prompt(written) if isinstance(file.body, str) else Messages(written)
        case _:
            return Prompt(Written(str(value), origin.under(key)))


def _with_program_rules(
    keys: SharedKeys, origin: Origin, own: TargetKind | None, inherited: TargetKind | None
) -> TargetKind | None:
    """A test may set the program, `watch` or `unmetered`, and inherit the rest. Keys with no effect are refused."""
    program = own or inherited
    given: dict[str, Any] = {"watch": None if keys.watch is None else tuple(keys.watch), "unmetered": keys.unmetered}
    given = {key: value for key, value in given.items() if value is not None}
    if not isinstance(program, Program):
        if key := next(iter(given), None):
            raise Invalid(f"`{key}` is set, and there is no `command`, `function` or `service`", "remove it", (key,))
        return own
    if key := next((key for key in _DECIDED_BY_A_PROGRAM if getattr(keys, key) is not None), None):
        message = f"`{key}` has no effect on a `{_PROGRAM_KEYS[type(program)]}`"
        raise Invalid(message, "remove it: the program decides that", (key,))
    if isinstance(inherited, Program) and (own or given):
        given = {"watch": inherited.watch, "unmetered": inherited.unmetered} | given
    return replace(program, origin=origin, **given) if given else own


def _system(keys: SharedKeys, origin: Origin, files: Files) -> Written[str]:
    if (key := _one_of(keys, "system", "system_file")) == "system":
        return Written(str(keys.system), origin.under(key))
    with under(key):
        path, file = _prompt_file(keys, key, files)
        return Written(system_text(file, path), origin.under(key), path, file.shown)


def _prompt_file(keys: SharedKeys, key: str, files: Files) -> tuple[str, PromptFile]:
    text = files.template(path := files.beside(getattr(keys, key)))
    return path, PromptFile(text, text) if keys.raw else parse_prompt_file(path, text)


def _settings_in_file(keys: SharedKeys, among: Sequence[str], origin: Origin, files: Files) -> dict[str, Any]:
    """What a prompt file says of the request, if one of those keys names one."""
    if (key := next((key for key in among if key.endswith("_file") and getattr(keys, key)), None)) is None:
        return {}
    path, file = _prompt_file(keys, key, files)
    if file.not_taken:
        files.notice(f"Not taken from {path}, as only a suite sets them: {', '.join(file.not_taken)}.")
    taken = {"temperature": file.temperature, "max_tokens": file.max_tokens}
    return {name: Written(value, origin.under(key)) for name, value in taken.items() if value is not None}


def _data(value: Any, origin: Origin, files: Files) -> Written[Any]:
    """A value that is written in place, or the content of the file that it names."""
    file = files.beside(value) if isinstance(value, str) else None
    data = typed(files.data(file) if file else value)
    return Written(data, origin, file, json.dumps(data, indent=2, ensure_ascii=False))


def _tools(keys: SharedKeys, origin: Origin, files: Files) -> Written[tuple[ToolWithResult, ...]]:
    tools: dict[str, ToolWithResult] = {}
    with under("tools"):
        data = _data(keys.tools, origin.under("tools"), files)
        for index, item in enumerate(tools_in(data.value)):
            try:
                entry = validate(ToolEntry, item)
                if entry.name in tools:
                    raise Invalid(f"two tools are named `{entry.name}`", "give each its own name")
            except Invalid as fault:
                where = f"in tool {index + 1} of `{data.file}`: " if data.file else ""
                raise Invalid(where + fault.message, fault.hint, (index, *fault.at)) from None
            tools[entry.name] = ToolWithResult(
                entry.name,
                entry.description,
                entry.parameters,
                entry.strict,
                tuple(entry.input_examples),
                entry.returns,
            )
    return Written(tuple(tools.values()), data.origin, data.file, data.text)


def _output_schema(keys: SharedKeys, origin: Origin, files: Files) -> Written[dict[str, Any]]:
    with under("output_schema"):
        schema = _data(keys.output_schema, origin.under("output_schema"), files)
        schema = replace(schema, value=unwrapped(schema.value))
        if isinstance(schema.value, dict) and schema.value.get("type") in ("json_object", "json_schema", "text"):
            hint = "give the schema itself, or move this to `params: {response_format: ...}`"
            raise Invalid("`output_schema` is a `response_format` with no schema in it", hint)
        if not isinstance(schema.value, dict) or schema.value.keys().isdisjoint(
            ("type", "anyOf", "$ref", "properties")
        ):
            raise Invalid("`output_schema` is not a JSON Schema", "start it with `type: object`")
    return schema


def _models(keys: SharedKeys, origin: Origin, files: Files) -> Written[Sequence[str]]:
    key = _one_of(keys, "model", "models")
    return Written(keys.models or [] if keys.model is None else [keys.model], origin.under(key))


_AS_WRITTEN = frozenset(("tool_choice", "max_tokens", "temperature", "params", "judge", "min_pass"))
"""Keys whose value is the field of `Settings` with the same name."""
_CONVERTED: list[tuple[str, tuple[str, ...], Callable[[SharedKeys, Origin, Files], Any]]] = [
    ("system", ("system", "system_file"), _system),
    ("target", _TARGET_KEYS, _target),
    ("tools", ("tools",), _tools),
    ("output_schema", ("output_schema",), _output_schema),
    ("models", ("model", "models"), _models),
]
"""The other fields: each with the keys that set it, and the function that reads them."""
