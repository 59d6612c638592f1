"""From a check as a user wrote it to an assertion that can run. Negation happens here alone."""

import difflib
import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from promptci.checks import families
from promptci.checks.base import CHECKS, Check, Finding, Setup
from promptci.checks.confiding import DiscreetCalls, unquoted
from promptci.checks.excerpts import around, as_json
from promptci.core.case import Assertion, Attempt, Scale
from promptci.core.metrics import Scores
from promptci.core.record import Grade
from promptci.support.digest import digest
from promptci.support.problems import Invalid, suggest
from promptci.support.strings import encodable, shorten
from promptci.support.values import as_typed, explain

_LONGEST_LABEL = 80
_MOST_USED = ("text", "length", "pattern", "json_shape", "judge")


def _import_families() -> Iterator[None]:
    """One at a time, so that a run seldom pays for the checks that it does not use."""
    for name in (*_MOST_USED, *(module.name for module in pkgutil.iter_modules(families.__path__))):
        importlib.import_module(f"{families.__name__}.{name}")
        yield


@cache
def all_checks() -> dict[str, type[Check]]:
    list(_import_families())
    return dict(sorted(CHECKS.items()))


@cache
def _kind(name: str) -> type[Check] | None:
    name = name.removeprefix("not_")
    return next((CHECKS[name] for _ in _import_families() if name in CHECKS), None)


def parse_check(written: Any) -> tuple[Check, bool]:
    """The check, and whether it is negated. Takes `{type: x, value: v}`, `{x: v}` and a bare `x`."""
    name, options, name_key = _split(written)
    kind, negated = _kind(name), name.startswith("not_")
    if kind is None:
        names = [f"not_{known}" if name.startswith("not") else known for known in all_checks()]
        raise Invalid(f"unknown check `{shorten(name, _LONGEST_LABEL)}`", suggest(name, names), (name_key,))
    if negated and not kind.negatable:
        raise Invalid(f"`{kind.name}` cannot be negated", "remove `not_`", (name_key,))
    if "value" in options and "value" not in _options(kind):
        # `is_json: true` and `is_json:` are how the short form spells a check with no value.
        value = options.pop("value")
        if str(as_typed(value)).lower() not in ("true", "null", ""):
            hint = _beside(name) if isinstance(value, dict) else f"write `- {kind.name}` or `- not_{kind.name}`"
            raise Invalid(f"`{name}` takes no value", hint, (name_key,))
    try:
        return kind.model_validate(options), negated
    except ValidationError as error:
        faults = explain(error, kind)
        # A misspelt key is also a missing one, and the misspelling says more.
        fault = next((fault for fault in faults if fault.at[:1] and fault.at[0] in options), faults[0])
        hint, at = fault.hint, fault.at
        if at[:1] == ("value",):
            value = options.get("value")
            if isinstance(value, dict) and _options(kind) & {*value}:
                hint = _beside(name)
            at = at if name_key == "type" else (name_key, *at[1:])
        raise Invalid(f"{name}: {fault.message}", hint, at) from None


@cache
def _options(kind: type[Check]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in kind.model_fields.items())


def _beside(name: str) -> str:
    return f"line its options up with `{name}:`, not under it"


def _split(written: Any) -> tuple[str, dict[str, Any], str]:
    """The check's name, its options, and the key that held the name."""
    if isinstance(written, str):
        return written, {}, "type"
    if not isinstance(written, dict) or not written:
        raise Invalid("this is not a check", "write `- contains: some text`, or `- type: contains` with `value:`")
    options = {str(key): value for key, value in written.items()}
    if "type" in options:
        return str(options.pop("type")), options, "type"
    if "value" in options:
        raise Invalid("this check has a `value` but no `type`", "add `type:` with the check's name", ("value",))
    name = _name_among(tuple(options))
    options["value"] = options.pop(name)
    return name, options, name


@cache
def _name_among(keys: tuple[str, ...]) -> str:
    """An option may be called like a check, as `equals` is in `json_path`."""
    for key in keys:
        if (kind := _kind(key)) and _options(kind) >= {*keys} - {key}:
            return key
    kinds = {key: kind for key in keys if (kind := _kind(key))}
    names = [key for key in kinds if not any(key in _options(kind) for kind in kinds.values())]
    if len(names) > 1:
        raise Invalid("one entry holds several checks", "start each check with its own `- `", (names[1],))
    # If the check's own name is misspelt, what is left may be an option that only looks like a check.
    misspelt = keys[0] not in kinds and difflib.get_close_matches(keys[0], all_checks(), cutoff=0.8)
    return keys[0] if misspelt or not names else names[0]


class _CheckRunner:
    """A class with slots and not a closure, because a dataset may have one for each of its rows."""

    __slots__ = ("_check", "_find", "_makes_calls", "_negated", "_passed", "_redactor")

    def __init__(self, check: Check, negated: bool, setup: Setup, label: str, identity: str) -> None:
        self._check, self._negated, self._find = check, negated, check.prepare(setup)
        self._makes_calls, self._redactor = bool(setup.side_calls), setup.workspace.redactor
        self._passed = Grade(label, "passed", id=identity)

    async def __call__(self, attempt: Attempt) -> Grade:
        if self._makes_calls:
            attempt = replace(attempt, calls=DiscreetCalls(attempt, self._redactor))
        finding = await self._find(attempt)
        check, passed = self._check, self._passed
        fails = finding.holds == self._negated or finding.unfit
        is_shown = fails or check.gives_reasons or finding.score is not None
        said = (attempt.sample.text, attempt.sample.tool_calls, attempt.sample.exchanges)
        if (is_shown or finding.classes) and self._redactor.holds_secret(said):
            finding = unquoted(finding)
        if scores := _scores(check, self._negated, finding, fails):
            passed = replace(passed, metrics=scores, classes=finding.classes)
        if fails:
            expected = f"Expected {'not ' if self._negated else ''}to {check.expectation()}"
            excerpt = around(attempt.sample.text, finding.span) if finding.span else finding.excerpt
            found, excerpt = encodable(finding.found), encodable(excerpt)
            return replace(
                passed, status="failed", expected=expected, found=found, excerpt=excerpt, score=finding.score
            )
        return replace(passed, found=encodable(finding.found), score=finding.score) if is_shown else passed


def _scores(check: Check, negated: bool, finding: Finding, fails: bool) -> Scores | None:
    """What one finding adds to each metric. A higher score is worse under `not_`, so there only the outcome counts."""
    if negated or finding.score is None:
        name = check.own_name or (finding.classes and check.metric)
        return {name: not fails} if name else None
    name = check.own_name or check.metric or check.name
    return {name: finding.score} | {f"{name}.{part}": score for part, score in (finding.parts or {}).items()}


def _metric_ranges(check: Check, negated: bool) -> tuple[tuple[str, Scale], ...]:
    if negated:
        return ((check.own_name, (0, 1)),) if check.own_name else ()
    if not (name := check.own_name or check.metric):
        return ()
    return tuple((each, check.score_range) for each in (name, *(f"{name}.{part}" for part in check.part_names)))


def make_assertion(check: Check, negated: bool, setup: Setup) -> Assertion:
    label = check.own_name or _label(check, negated)
    written = digest(check.name, negated, check.model_dump(exclude_defaults=True))
    identity = digest(check.own_name) if check.own_name else written
    grade = _CheckRunner(check, negated, setup, label, identity)
    return Assertion(
        label=label,
        identity=identity,
        digest=digest(written, setup.depends_on) if setup.depends_on else written,
        grade=grade,
        side_calls=tuple(setup.side_calls),
        reads_answer=check.reads_answer,
        lacks=setup.lacks,
        timed=check.timed,
        metrics=_metric_ranges(check, negated),
    )


def _label(check: Check, negated: bool) -> str:
    name = f"not_{check.name}" if negated else check.name
    value = vars(check).get("value")
    if value is None:
        return name
    text = as_json(value) if isinstance(value, list | dict) else str(value)
    return f"{name}: " + shorten(text.replace("\n", "\\n"), _LONGEST_LABEL)
