"""Answers that a program has to read, parsed as strictly as that program would parse them."""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from functools import cache
from typing import Annotated, Any

from msgspec import UNSET
from msgspec.structs import replace
from pydantic import BeforeValidator, Field, NonNegativeFloat

from promptci.checks.base import Check, Finding, Grader, Rule, Setup
from promptci.checks.excerpts import Span, as_json, quoted
from promptci.checks.json.reading import NotJson, read_json
from promptci.checks.json.values import Spellings, enum_values, fields_of, same_json, texts_in
from promptci.checks.options import Phrase
from promptci.core.case import Attempt
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.support.problems import Invalid
from promptci.support.strings import encodable, shorten
from promptci.support.values import typed
from promptci.workspace.worker import CodeRaised, Function

_MOST_FAULTS = 5


class _ReadsJson(Check):
    allow_fence: bool = False
    """Accept JSON that is wrapped in one Markdown code fence, with nothing outside it."""


class IsJson(_ReadsJson, Rule):
    """The whole answer is JSON. A code fence, a leading word or `NaN` fails, and the message says which.

    ```yaml
    - is_json
    - type: is_json
      allow_fence: true
    ```
    """

    name = "is_json"

    def expectation(self) -> str:
        return "be JSON"

    def apply(self, sample: Sample) -> Finding:
        try:
            read_json(sample.text, self.allow_fence)
        except NotJson as fault:
            return Finding(False, fault.found, span=fault.span)
        return Finding(True)


class _InspectsJson(_ReadsJson):
    ignore_enum_whitespace: bool = False
    r"""Accept a text that is an expected value but for white space, such as `"r\nhr"` for `rhr`."""

    def _unreadable(self, found: str, span: Span) -> Finding:
        return Finding(False, found, span=span, unfit=True)

    def _on_json(self, inspect: Callable[[Any], Awaitable[Finding]]) -> Grader:
        async def grade(attempt: Attempt) -> Finding:
            try:
                return await inspect(read_json(attempt.sample.text, self.allow_fence))
            except NotJson as fault:
                return self._unreadable(f"it is not JSON: {fault.found}", fault.span)
            except RecursionError:
                raise Unanswered("rejected", "the answer, or a loop of `$ref`s, is nested too deeply") from None

        return grade


def _conformity(faults: list[str], excerpt: str = "") -> Finding:
    more = [f"and {len(faults) - _MOST_FAULTS} more"] if len(faults) > _MOST_FAULTS else []
    return Finding(not faults, "; ".join([*map(shorten, faults[:_MOST_FAULTS]), *more]), excerpt)


def _schema_or_path(value: Any) -> Any:
    if not value or not isinstance(value, dict | str):
        raise ValueError("it should be a schema, or the path of a file that holds one")
    return typed(value)


class JsonSchema(_InspectsJson):
    """The answer is JSON that a JSON Schema accepts.

    The draft is 2020-12 unless `$schema` names another. A `$ref` may point into the schema or at another file in
    the repo, but never at a URL. A misspelt keyword is refused, since it would check nothing. Of the formats,
    `date`, `date-time`, `email`, `ipv4`, `ipv6` and `uuid` are checked.

    ```yaml
    - json_schema: ticket.schema.json
    - json_schema:
        type: object
        required: [severity]
        properties:
          severity: {enum: [low, high]}
    ```
    """

    name = "json_schema"
    value: Annotated[dict[str, Any] | str, BeforeValidator(_schema_or_path)]
    """The schema, or the path of a JSON or YAML file that holds it."""

    def expectation(self) -> str:
        return f"match the schema in {quoted(self.value)}" if isinstance(self.value, str) else "match the schema"

    def prepare(self, setup: Setup) -> Grader:
        from promptci.checks.json.schema import Schema

        schema = Schema(self.value, setup)
        spellings = Spellings(enum_values(schema.documents)) if self.ignore_enum_whitespace else None

        async def inspect(data: Any) -> Finding:
            return _conformity(*schema.faults(spellings.mend(data) if spellings else data))

        return self._on_json(inspect)


class JsonModel(_InspectsJson):
    """The answer is JSON that a Pydantic model accepts. A dataclass or a `TypedDict` works too.

    The file is imported in the same keyless worker as a [`python`](#python) scorer, so its validators run.

    ```yaml
    - json_model: schema.py:Ticket
    ```
    """

    name = "json_model"
    value: Phrase
    """`file.py:Name`."""

    def expectation(self) -> str:
        return f"be a valid {quoted(self.value)}"

    def prepare(self, setup: Setup) -> Grader:
        model = setup.function(self.value)
        spellings = cache(lambda: Spellings(enum_values(model.json_schema_now())))
        if setup.workspace.tree.commit is None:  # The base's code is not run until it is needed.
            self._require_model(model)

        async def inspect(data: Any) -> Finding:
            if self.ignore_enum_whitespace:
                data = spellings().mend(data)
            return _conformity(await model.validate(as_json(data)))

        return self._on_json(inspect)

    def _require_model(self, model: Function) -> None:
        try:
            model.json_schema_now()
        except Unanswered as error:
            # Some Pydantic models can validate but have no JSON Schema. Only `ignore_enum_whitespace` needs one.
            only_schema = isinstance(error, CodeRaised) and "PydanticInvalidForJsonSchema" in error.kinds
            if self.ignore_enum_whitespace or not only_schema:
                hint = "name a Pydantic model, a dataclass or a TypedDict"
                raise Invalid(f"`{self.value}` cannot be used as a model: {error.message}", hint) from None


class _ComparesJson(_InspectsJson):
    tolerance: NonNegativeFloat = 0
    """How far a number may be from the expected one."""
    relative_tolerance: NonNegativeFloat = 0
    """The same, as a share of the expected number: 0.05 for 5%."""
    case_sensitive: bool = True
    """Whether upper and lower case differ in a text."""

    def _same(self, expected: Any, actual: Any) -> bool:
        return same_json(expected, actual, equal=self._equal)

    def _equal(self, expected: Any, actual: Any) -> bool:
        if isinstance(expected, str) and isinstance(actual, str):
            return self._plain(expected) == self._plain(actual)
        if expected == actual or not {type(expected), type(actual)} <= {int, float}:
            return bool(expected == actual)
        # As floats, 1.1 would be further than 0.1 from 1.
        wanted, given, most, share = (
            Decimal(str(number)) for number in (expected, actual, self.tolerance, self.relative_tolerance)
        )
        return wanted.is_finite() and abs(given - wanted) <= max(most, share * abs(wanted))

    def _plain(self, text: str) -> str:
        return text if self.case_sensitive else text.casefold()

    def _leeway(self) -> list[str]:
        margins = [f"{self.tolerance:g}"] if self.tolerance else []
        margins += [f"{100 * self.relative_tolerance:g}%"] if self.relative_tolerance else []
        return [f"within {' or '.join(margins)}"] * bool(margins) + ["in any case"] * (not self.case_sensitive)


class JsonPath(_ComparesJson):
    """The answer is JSON with the expected value at a path. With no value given, the path only has to exist.

    Paths follow RFC 9535. One that can match several values (with `*`, `..`, a slice or a filter) gives the list of
    them. Types count: `3` is not `"3"`.

    ```yaml
    - json_path: $.severity
      equals: high
    - json_path: $.items[*].sku
      contains: A-17
    - json_path: $.total
      equals: 19.99
      tolerance: 0.01
    - not_json_path: $.error
    ```
    """

    name = "json_path"
    value: Phrase
    """The path. A leading `$.` may be left out."""
    equals: Any = Field(default_factory=lambda: UNSET)
    """The value that must be there."""
    contains: Any = Field(default_factory=lambda: UNSET)
    """An item that the list there must have, or a part that the text there must have."""

    def expectation(self) -> str:
        wanted = [
            f"{verb} {quoted(as_json(value))}"
            for verb, value in (("equal to", self.equals), ("containing", self.contains))
            if value is not UNSET
        ]
        return " ".join(["have", quoted(self.value), *wanted, *self._leeway()])

    def prepare(self, setup: Setup) -> Grader:
        from promptci.checks.json.path import compile_path

        path = compile_path(self.value)
        if self.equals is not UNSET and self.contains is not UNSET:
            raise Invalid("both `equals` and `contains` are set", "keep one", ("contains",))
        if self._leeway() and self.equals is UNSET and self.contains is UNSET:
            raise Invalid("there is no value to compare with", "add `equals` or `contains`")
        if self.contains == "":
            raise Invalid("`contains` is empty, so any text has it", "give it a value", ("contains",))
        if not path.singular and self.equals is not UNSET and not isinstance(self.equals, list):
            hint = "give `equals` a list, or use `contains` for one of them"
            raise Invalid(f"{quoted(self.value)} can match several values", hint, ("equals",))
        spellings = Spellings(texts_in([self.equals, self.contains])) if self.ignore_enum_whitespace else None

        async def inspect(data: Any) -> Finding:
            matches = path.find(data)
            if not matches and (path.singular or self.equals != []):
                return Finding(False, "there is nothing at that path")
            actual = matches[0] if path.singular else matches
            return Finding(self._accepts(spellings.mend(actual) if spellings else actual), f"it is {_shown(actual)}")

        return self._on_json(inspect)

    def _accepts(self, actual: Any) -> bool:
        if self.contains is UNSET:
            return self.equals is UNSET or self._same(self.equals, actual)
        if isinstance(actual, str):
            part = self.contains if isinstance(self.contains, str) else as_json(self.contains)
            return self._plain(part) in self._plain(actual)
        return isinstance(actual, list) and any(self._same(self.contains, item) for item in actual)


def _object(value: Any) -> Any:
    """It may arrive as JSON text, from a dataset's cell."""
    try:
        value = read_json(value) if isinstance(value, str) else value
    except NotJson as fault:
        raise ValueError(f"it should be a JSON object, but {fault.found}") from None
    if not isinstance(value, dict) or not value:
        raise ValueError("it should be an object with one or more fields")
    return value


class JsonFields(_ComparesJson):
    """The answer is JSON with the fields of an expected object. The score is the share of them that are right.

    Each field is a [metric](datasets.md) too, such as `json_fields.address.city`. A list is one field, and fields
    that were not expected are ignored. An answer that is not JSON scores 0.

    ```yaml
    - json_fields: {vendor: Acme, total: 19.99, address: {city: Oslo}}
      threshold: 0.6
      case_sensitive: false
    ```
    """

    name = "json_fields"
    value: Annotated[dict[str, Any], BeforeValidator(_object)]
    """The expected object. From a dataset, `"{{ expected }}"` may give it as JSON text."""
    threshold: float = Field(1, gt=0, le=1)
    """The lowest score that passes."""

    @property
    def metric(self) -> str:
        return self.name

    @property
    def part_names(self) -> list[str]:
        return [_field_name(keys) for keys, _ in fields_of(self.value)]

    def expectation(self) -> str:
        share = "all" if self.threshold == 1 else f"{100 * self.threshold:g}%"
        return " ".join([f"have {share} of its fields right", *self._leeway()])

    def prepare(self, setup: Setup) -> Grader:
        spellings = Spellings(texts_in(self.value)) if self.ignore_enum_whitespace else None

        async def inspect(data: Any) -> Finding:
            data = spellings.mend(data) if spellings else data
            faults = [(_field_name(keys), self._fault(data, keys, value)) for keys, value in fields_of(self.value)]
            wrong = [f"{quoted(name)} {fault}" for name, fault in faults if fault]
            score = (len(faults) - len(wrong)) / len(faults)
            parts = {name: not fault for name, fault in faults}
            return Finding(score >= self.threshold, _conformity(wrong).found, score=score, parts=parts)

        return self._on_json(inspect)

    def _fault(self, data: Any, keys: tuple[str, ...], expected: Any) -> str:
        for key in keys:
            if not isinstance(data, dict) or key not in data:
                return "is missing"
            data = data[key]
        return "" if self._same(expected, data) else f"is {_shown(data)}, not {_shown(expected)}"

    def _unreadable(self, found: str, span: Span) -> Finding:
        return replace(super()._unreadable(found, span), score=0.0, parts=dict.fromkeys(self.part_names, False))


def _field_name(keys: tuple[str, ...]) -> str:
    return encodable(".".join(keys))


def _shown(value: Any) -> str:
    return quoted(as_json(value))
