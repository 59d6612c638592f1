import json

import jsonschema
import pytest
import yaml

from promptci.suites.editor import config_schema, schema_files, suite_schema
from tests.repo import PROJECT
from tests.suites.author import DEFAULTS
from tests.suites.everything import EVERYTHING


def test_the_committed_schemas_are_current():
    committed = {path.name: path.read_text(encoding="utf-8") for path in (PROJECT / "schemas").iterdir()}
    assert committed == schema_files(), "run: python -m promptci.suites.editor schemas"
    for text in committed.values():
        jsonschema.Draft7Validator.check_schema(json.loads(text))


@pytest.fixture(scope="module")
def validator():
    return jsonschema.Draft7Validator(suite_schema())


def test_the_suite_schema_takes_real_suites(validator):
    checks = ["is_json", {"not_contains": 1.5}, {"type": "max_words", "value": "{{ n }}"}, {"is_json": True}]
    validator.validate(EVERYTHING | {"prompt": "x", "assert": checks, "x-anchors": 1})
    for path in (PROJECT / "examples").rglob("*.promptci.yaml"):
        validator.validate(yaml.load(path.read_bytes(), yaml.CSafeLoader))


@pytest.mark.parametrize(
    "wrong",
    [
        {"promt": "x"},
        {"assert": [{"contain": "x"}]},
        {"assert": ["contains"]},
        {"assert": [{"max_words": "many"}]},
        {"tests": [{"asserts": []}]},
        {"messages": [{"usr": "x"}]},
    ],
)
def test_the_suite_schema_marks_mistakes(validator, wrong):
    assert validator.is_valid(DEFAULTS)
    assert not validator.is_valid(DEFAULTS | wrong)


def test_the_configuration_schema():
    schema = config_schema()
    jsonschema.validate({"budget": {"usd": 2}, "providers": {"own": {"base_url": "http://127.0.0.1:9"}}}, schema)
    assert not jsonschema.Draft7Validator(schema).is_valid({"budget": {"dollars": 2}})
    assert schema["properties"]["model"]["description"] == "For suites that name none."
