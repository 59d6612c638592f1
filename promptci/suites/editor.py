"""JSON Schemas for editors, made from the models that read the files.

`python -m promptci.suites.editor FOLDER` writes them.
"""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from promptci.checks.base import Check
from promptci.checks.contracts.contract import Contract
from promptci.checks.registry import all_checks
from promptci.suites.config import ConfigFile
from promptci.suites.schema import SuiteFile, TestEntry, ToolEntry
from promptci.suites.turns import ROLES, MessageEntry

Schema = dict[str, Any]

_DIALECT = "http://json-schema.org/draft-07/schema#"
_TEXT = {"type": "string"}
_TEMPLATE = {"type": "string", "pattern": r"\{[{%]"}


class _Plain(GenerateJsonSchema):
    """Leaves out titles, defaults and nulls, which editors would show or suggest to no purpose."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])


def _schema_of(model: type[BaseModel], definitions: Schema) -> Schema:
    schema = model.model_json_schema(schema_generator=_Plain, ref_template="#/definitions/{model}")
    definitions |= schema.pop("$defs", {})
    del schema["title"]
    return schema


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _mapping(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _check_forms(kind: type[Check], definitions: Schema) -> list[Schema]:
    schema = _schema_of(kind, definitions)
    names = [kind.name, f"not_{kind.name}"] if kind.negatable else [kind.name]
    about = {"description": inspect.cleandoc(kind.__doc__ or "")}
    required = schema.get("required", [])
    options = {}
    for key, option in schema["properties"].items():
        described = {"description": option.pop("description")} if "description" in option else {}
        definitions[f"{kind.name}.{key}"] = {"anyOf": [option, _TEMPLATE], **(about if key == "value" else described)}
        options[key] = _reference(f"{kind.name}.{key}")
    forms = [_mapping({"type": {"enum": names, **about}, **options}, ["type", *required])]
    value = options.pop("value", {"enum": [True, None], **about})
    forms += [
        _mapping({name: value, **options}, [name, *(key for key in required if key != "value")]) for name in names
    ]
    return forms if required else [*forms, {"enum": names, **about}]


def suite_schema() -> Schema:
    definitions: Schema = {}
    suite, test = _schema_of(SuiteFile, definitions), _schema_of(TestEntry, definitions)
    message = _schema_of(MessageEntry, definitions)
    extras = {key: value for key, value in message["properties"].items() if key not in ("role", "content")}
    short_turns = [_mapping({role: message["properties"]["content"], **extras}, [role]) for role in ROLES]
    tool = _schema_of(ToolEntry, definitions)
    providers_forms = [{"required": [key]} for key in ("input_schema", "inputSchema", "type")]
    checks = [form for kind in all_checks().values() for form in _check_forms(kind, definitions)]
    definitions |= {
        "test": test,
        "check": {"anyOf": checks},
        "turn": {"anyOf": [message, *short_turns, _mapping({"from_var": _TEXT}, ["from_var"])]},
        "tool": {"type": "object", "anyOf": [tool, *providers_forms]},
    }
    # The models only say "a list" for these, because the reader validates each item alone to find every fault.
    for keys in (suite["properties"], test["properties"]):
        keys["assert"]["items"] = _reference("check")
        keys["messages"]["items"] = _reference("turn")
        keys["tools"]["anyOf"] = [_TEXT, {"type": "array", "items": _reference("tool")}]
        keys["output_schema"]["type"] = ["object", "string"]
    suite["properties"]["tests"]["items"] = _reference("test")
    suite["properties"]["contracts"]["items"] = _schema_of(Contract, definitions)
    suite["patternProperties"] = {"^x-": {"description": "A place for YAML anchors. It is not read."}}
    return {"$schema": _DIALECT, "title": "A promptci suite", **suite, "definitions": definitions}


def config_schema() -> Schema:
    definitions: Schema = {}
    config = _schema_of(ConfigFile, definitions)
    return {"$schema": _DIALECT, "title": "promptci.yaml", **config, "definitions": definitions}


def schema_files() -> dict[str, str]:
    schemas = {"suite.schema.json": suite_schema(), "promptci.schema.json": config_schema()}
    return {name: _one_entry_a_line(schema) + "\n" for name, schema in schemas.items()}


def _one_entry_a_line(value: Any, indent: str = "") -> str:
    """Fully indented, the suite's schema would take thousands of lines."""
    flat, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    if len(flat) <= 400 or not isinstance(value, dict | list):
        return flat
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _one_entry_a_line(item, inner) for item in value) + f"\n{indent}]"
    entries = (f"{inner}{json.dumps(key)}: {_one_entry_a_line(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
