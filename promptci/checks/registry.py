"""From a check as a user wrote it to an assertion that can run. Negation happens here alone."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from promptci.case import Assertion, Attempt
from promptci.checks.base import CHECKS, Check, Setup
from promptci.checks.excerpts import around
from promptci.digest import digest
from promptci.errors import Invalid, suggest
from promptci.record import CheckResult
from promptci.values import as_typed, explain

_LONGEST_LABEL = 80


@cache
def all_checks() -> dict[str, type[Check]]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"promptci.checks.{module.name}")
    return dict(sorted(CHECKS.items()))


def parse_check(written: Any) -> tuple[Check, bool]:
    """The check, and whether it is negated. Takes `{type: x, value: v}`, `{x: v}` and a bare `x`."""
    name, options, name_key = _split(written)
    checks = all_checks()
    negated = name not in checks and name.startswith("not_")
    kind = checks.get(name.removeprefix("not_") if negated else name)
    if kind is None:
        names = [*checks, *(f"not_{known}" for known in checks if name.startswith("not"))]
        raise Invalid(f"unknown check `{name}`", suggest(name, names), (name_key,))
    if negated and not kind.negatable:
        raise Invalid(f"`{kind.name}` cannot be negated", "remove `not_`", (name_key,))
    if "value" in options and "value" not in kind.model_fields:
        # `is_json: true` and `is_json:` are how the short form spells a check with no value.
        value = str(as_typed(options.pop("value"))).lower()
        if value not in ("true", "null", ""):
            raise Invalid(f"`{name}` takes no value", f"write `- {name}`, or `- not_{kind.name}`", (name_key,))
    try:
        return kind.model_validate(options), negated
    except ValidationError as error:
        fault = explain(error, kind)[0]
        at = (name_key,) if fault.at[:1] == ("value",) and name_key != "type" else fault.at
        raise Invalid(f"{name}: {fault.message}", fault.hint, at) from None


def _split(written: Any) -> tuple[str, dict[str, Any], str]:
    """The check's name, its options, and the key that held the name."""
    if isinstance(written, str):
        return written, {}, "type"
    if not isinstance(written, dict) or not written:
        raise Invalid("this is not a check", "write `- contains: some text`, or `- type: contains` with `value:`")
    options = dict(written)
    if "type" in options:
        return str(options.pop("type")), options, "type"
    names = [key for key in options if key.removeprefix("not_") in all_checks()] or list(options)[:1]
    if len(names) > 1:
        raise Invalid("one entry holds several checks", "start each check with its own `- `", (names[1],))
    if "value" in options:
        raise Invalid("this check has a `value` but no `type`", "add `type:` with the check's name", ("value",))
    options["value"] = options.pop(names[0])
    return names[0], options, names[0]


def make_assertion(check: Check, negated: bool, setup: Setup) -> Assertion:
    find = check.prepare(setup)
    label = _label(check, negated)
    passed = CheckResult(label, "passed")

    async def grade(attempt: Attempt) -> CheckResult:
        finding = await find(attempt)
        if finding.holds == negated:
            expected = f"Expected {'not ' if negated else ''}to {check.expectation()}"
            excerpt = around(attempt.sample.text, finding.span) if finding.span else finding.excerpt
            return CheckResult(label, "failed", expected, finding.found, excerpt, finding.score)
        if check.gives_reasons or finding.score is not None:
            return CheckResult(label, "passed", found=finding.found, score=finding.score)
        return passed

    identity = digest(check.name, negated, check.model_dump(exclude_defaults=True))
    return Assertion(
        label=label,
        identity=identity,
        digest=digest(identity, setup.depends_on) if setup.depends_on else identity,
        grade=grade,
        side_calls=tuple(setup.side_calls),
    )


def _label(check: Check, negated: bool) -> str:
    name = f"not_{check.name}" if negated else check.name
    value = getattr(check, "value", None)
    if value is None:
        return name
    text = str(value).replace("\n", "\\n")
    return f"{name}: {text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + '…'}"
