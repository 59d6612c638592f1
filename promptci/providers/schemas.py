"""Fit one JSON Schema to what each provider's structured output accepts."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

Schema = dict[str, Any]

_NAMED_CHILDREN = ("properties", "$defs", "definitions")
_CHILDREN = ("items", "prefixItems", "anyOf", "oneOf", "allOf")
_NOT_ON_CLAUDE = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)


def for_anthropic(schema: Schema) -> Schema:
    """Keywords that Claude refuses, such as `minimum`, move into the description, as in Anthropic's own SDK."""
    return _fitted(msgspec.json.encode(schema), _NOT_ON_CLAUDE)[0]


def for_openai(schema: Schema) -> tuple[Schema, bool]:
    """The schema, and whether it can be strict: that needs every property to be required."""
    return _fitted(msgspec.json.encode(schema), ())


@lru_cache(maxsize=256)
def _fitted(text: bytes, refused: tuple[str, ...]) -> tuple[Schema, bool]:
    schema, strict = json.loads(text), True
    for node in _nodes(schema):
        if isinstance(properties := node.get("properties"), dict):
            closed = node.setdefault("additionalProperties", False) is False
            required = node.get("required")
            strict &= closed and all(isinstance(required, list) and name in required for name in properties)
        elif node.get("type") == "object":
            strict = False
        if limits := [f"{name}: {json.dumps(node.pop(name))}" for name in refused if name in node]:
            node["description"] = f"{node.get('description', '')} ({', '.join(limits)})".lstrip()
    return schema, strict


def _nodes(node: Any) -> Iterator[Schema]:
    if isinstance(node, list):
        for item in node:
            yield from _nodes(item)
    elif isinstance(node, dict):
        yield node
        yield from _nodes([node.get(key) for key in _CHILDREN])
        yield from _nodes([list(node[key].values()) for key in _NAMED_CHILDREN if isinstance(node.get(key), dict)])
