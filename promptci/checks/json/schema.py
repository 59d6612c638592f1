"""JSON Schemas, with every reference resolved beforehand. Imported only when a suite has one."""

import difflib
import posixpath
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

import jsonschema
import referencing
from jsonschema.exceptions import best_match
from jsonschema.validators import extend, validator_for
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from promptci.checks.base import Setup
from promptci.checks.excerpts import as_json, quoted
from promptci.checks.json.reading import NotJson, read_json
from promptci.checks.timed_pattern import compile_pattern
from promptci.core.errors import Unanswered
from promptci.support.problems import Invalid, UsageError
from promptci.support.strings import shorten
from promptci.support.tree import beside
from promptci.support.values import typed
from promptci.support.wrapped_schemas import unwrapped
from promptci.support.yaml_reader import Document

_REPO = "file:///"
"""The URI that stands for the repo's root in references. Files under it are read from the `Tree`, not the disk."""

# A fixed list: the library's own depends on which other packages happen to be installed.
_FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


@_FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or ("T" in value.upper() and bool(datetime.fromisoformat(value.upper()).tzinfo))


def _timed_pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[jsonschema.ValidationError]:
    if isinstance(instance, str) and compile_pattern(pattern).search(instance) is None:
        yield jsonschema.ValidationError(f"{instance!r} does not match {pattern!r}")


@cache
def _with_timed_patterns(draft: Any) -> Any:
    return extend(draft, {"pattern": _timed_pattern})  # type: ignore[no-untyped-call]


class Schema:
    def __init__(self, written: dict[str, Any] | str, setup: Setup) -> None:
        """Raises `Invalid`."""
        self._setup = setup
        self._resources: dict[str, referencing.Resource[Any]] = {}
        path = beside(setup.suite, written) if isinstance(written, str) else setup.suite
        root = unwrapped(self._read(written) if isinstance(written, str) else written)
        if not isinstance(root, dict) or not isinstance(root.get("$schema", ""), str):
            raise Invalid(f"`{path}` does not hold a JSON Schema", "a schema is a mapping, such as `{type: object}`")
        self._draft: Any = validator_for(root, default=jsonschema.Draft202012Validator)
        self._dialect = specification_with(self._draft.META_SCHEMA["$schema"])
        uri = _REPO + quote(path)
        self._add(uri, root)
        if not self._draft.VALIDATORS.keys() & root.keys():
            raise Invalid("this schema accepts any JSON", "give it `type`, `properties` or `required` at its top")
        registry = referencing.Registry().with_resources(self._resources.items()).crawl()
        self._validator = _with_timed_patterns(self._draft)({"$ref": uri}, registry=registry, format_checker=_FORMATS)

    @property
    def documents(self) -> list[Any]:
        return [resource.contents for resource in self._resources.values()]

    def faults(self, data: Any) -> tuple[list[str], str]:
        """Every violation, as `path: fault`, and the value that caused the first."""
        try:
            errors = [best_match([error]) for error in self._validator.iter_errors(data)]
        except (Unresolvable, Invalid, ArithmeticError) as error:
            raise Unanswered("rejected", f"the schema cannot be applied: {shorten(str(error))}") from None
        faults = [f"{error.json_path}: {_message(error)}" for error in errors]
        return faults, shorten(as_json(errors[0].instance)) if errors else ""

    def _read(self, path: str) -> Any:
        text = self._setup.read(path)
        try:
            if path.lower().endswith((".yaml", ".yml")):
                return typed(Document(path, text).data)
            return read_json(text)
        except (NotJson, UsageError) as error:
            raise Invalid(f"`{path}` cannot be parsed: {' '.join(str(error).split())}", "mend the file") from None

    def _add(self, uri: str, document: Any) -> None:
        try:
            self._draft.check_schema(document, format_checker=None)
        except jsonschema.SchemaError as error:
            fault = best_match(error.context) or error
            null_type = "None" in fault.message and "type" in fault.absolute_path
            hint = 'as a type, write "null" in quotes' if null_type else "correct the schema"
            raise Invalid(f"bad schema at `{fault.json_path}`: {shorten(fault.message)}", hint) from None
        if isinstance(document, dict):
            # On meeting `$schema`, the library would go back to its own validator, which has no time limit.
            document = {key: value for key, value in document.items() if key != "$schema"}
        resource = self._resources[uri] = self._dialect.create_resource(document)
        registry = referencing.Registry(retrieve=self._retrieve).with_resource(uri, resource)  # type: ignore[call-arg]
        self._inspect(resource, registry.resolver(uri))

    def _retrieve(self, uri: str) -> referencing.Resource[Any]:
        if not uri.startswith(_REPO):
            raise Invalid(f"the schema refers to {quoted(uri)}, which is not fetched", "copy it into the repo")
        if uri not in self._resources:
            folder = "/" + posixpath.dirname(self._setup.suite)
            self._add(uri, self._read(posixpath.relpath("/" + unquote(uri.removeprefix(_REPO)), folder)))
        return self._resources[uri]

    def _inspect(self, resource: referencing.Resource[Any], resolver: Any) -> None:
        """Refuse broken references, bad patterns and misspelt keywords now, before any answer is paid for."""
        schema = resource.contents
        if not isinstance(schema, dict):
            return
        resolver = resolver.in_subresource(resource)
        for key, value in schema.items():
            if key in ("$ref", "$dynamicRef"):
                _require_target(value, resolver)
            elif key == "pattern":
                compile_pattern(value)
            elif key == "patternProperties":
                _require_key_patterns(value)
            elif meant := _misspelt(key, self._draft):
                raise Invalid(f"the schema has an unknown keyword `{key}`", f"did you mean `{meant}`?")
        for part in resource.subresources():
            self._inspect(part, resolver)


def _require_target(reference: str, resolver: Any) -> None:
    try:
        resolver.lookup(reference)
    except (Unresolvable, ValueError, TypeError) as error:
        cause = error.__cause__ and error.__cause__.__cause__
        if isinstance(cause, Invalid):
            raise cause from None
        raise Invalid(f"the schema's `$ref` {quoted(str(reference))} points at nothing", "correct it") from None


def _require_key_patterns(patterns: Iterable[str]) -> None:
    """The library matches keys with `re`, which knows less syntax than our own engine."""
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise Invalid(f"bad pattern {quoted(pattern)}: {error}", "correct it under `patternProperties`") from None


@cache
def _misspelt(key: str, draft: Any) -> str | None:
    """Schemas may carry keywords of their own, so only a near miss is a mistake."""
    if key in draft.VALIDATORS or key in ("minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"):
        return None
    near = difflib.get_close_matches(key, list(draft.VALIDATORS), n=1, cutoff=0.8)
    return near[0] if near and not key.startswith("x-") else None


def _message(error: jsonschema.ValidationError) -> str:
    """The library's message starts with the whole value. That is shortened, so the fault still fits a report."""
    value = repr(error.instance)
    if error.message.startswith(value):
        return shorten(as_json(error.instance), 60) + error.message.removeprefix(value)
    return error.message
