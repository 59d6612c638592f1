"""Fit one JSON Schema to what each provider's structured output accepts.

The SDKs have helpers for this, and tests hold these to them. Importing an SDK would take longer than a cached run.
"""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

Schema = dict[str, Any]

_NAMED_CHILDREN = ("properties", "$defs", "definitions")
_CHILDREN = ("items", "prefixItems", "anyOf", "oneOf", "allOf")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_LIMITS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "uniqueItems"),
)
_ON_CLAUDE = {
    *_NAMED_CHILDREN,
    *("type", "items", "anyOf", "allOf", "required", "additionalProperties", "enum", "const", "format", "pattern"),
    *("$ref", "$schema", "title", "description", "default"),
}
_NOT_ON_OPENAI = ("uniqueItems", "contains", "minContains", "maxContains", "minProperties", "maxProperties")
_NEVER_STRICT = {
    *("allOf", "not", "if", "prefixItems", "patternProperties", "propertyNames", "dependentRequired"),
    *("dependentSchemas", "unevaluatedItems", "unevaluatedProperties"),
}


def for_anthropic(schema: Schema) -> Schema:
    """Keywords that Claude refuses, such as `minimum`, move into the description, and every object is closed."""
    return _for_anthropic(msgspec.json.encode(schema))


def for_openai(schema: Schema, on_openai: bool) -> tuple[Schema, bool]:
    """The schema, and whether it can be strict: that needs every property to be required.

    `on_openai` is whether the model is OpenAI's own, whose strict mode takes less than other servers' does.
    """
    return _for_openai(msgspec.json.encode(schema), on_openai)


@lru_cache(maxsize=256)
def _for_anthropic(text: bytes) -> Schema:
    schema: Schema = json.loads(text)
    for node in _nodes(schema):
        _one_of_as_any_of(node)
        if "$ref" in node:
            for name in node.keys() - {"$ref", "description", "$defs", "definitions"}:
                del node[name]
        refused = [*_LIMITS, *(name for name in node if name not in _ON_CLAUDE)]
        refused += ["format"] * (node.get("format") not in (*_FORMATS, "uri"))
        _describe(node, refused + ["additionalProperties"] * (node.get("additionalProperties") is not False))
        if "properties" in node or _is_object(node):
            node.setdefault("properties", {})
            node["additionalProperties"] = False
    return schema


@lru_cache(maxsize=256)
def _for_openai(text: bytes, on_openai: bool) -> tuple[Schema, bool]:
    schema, strict = json.loads(text), True
    for node in _nodes(schema):
        if isinstance(properties := node.get("properties"), dict):
            closed = node.setdefault("additionalProperties", False) is False
            required = node.get("required")
            strict &= closed and all(isinstance(required, list) and name in required for name in properties)
        elif _is_object(node):
            strict = False
    if not (strict and on_openai):
        return schema, strict
    fitted = json.loads(json.dumps(schema))
    holder, _, name = str(fitted.get("$ref")).removeprefix("#/").partition("/")
    if isinstance(root := fitted.get(holder), dict) and isinstance(root.get(name), dict):
        del fitted["$ref"]  # The root has to be an object. Pydantic makes it a reference if the class holds itself.
        fitted = json.loads(json.dumps(root[name])) | fitted
    for node in _nodes(fitted):
        _one_of_as_any_of(node)
        if "anyOf" not in node and isinstance(node.get("allOf"), list) and len(node["allOf"]) == 1:
            node["anyOf"] = node.pop("allOf")
        if "$ref" in node and len(node) > 1 and "anyOf" not in node:  # Nothing may stand beside a reference.
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
        _describe(node, [*_NOT_ON_OPENAI, *["format"] * (node.get("format") not in _FORMATS)])
        if node.keys() & _NEVER_STRICT or not node.keys() & {"type", "anyOf", "$ref", "enum", "const"}:
            return schema, False
    return fitted, True


def _is_object(node: Schema) -> bool:
    return "object" in (kind if isinstance(kind := node.get("type"), list) else [kind])


def _one_of_as_any_of(node: Schema) -> None:
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")


def _describe(node: Schema, keywords: Iterable[str]) -> None:
    """Moves keywords into the description, where the model can still read them."""
    if moved := [f"{name}: {json.dumps(node.pop(name))}" for name in keywords if name in node]:
        node["description"] = f"{node.get('description', '')} ({', '.join(moved)})".lstrip()


def _nodes(node: Any) -> Iterator[Schema]:
    """A node may be changed before its children are read."""
    if isinstance(node, list):
        for item in node:
            yield from _nodes(item)
    elif isinstance(node, dict):
        yield node
        yield from _nodes([node.get(key) for key in _CHILDREN])
        yield from _nodes([list(node[key].values()) for key in _NAMED_CHILDREN if isinstance(node.get(key), dict)])
