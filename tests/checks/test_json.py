import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from promptci.checks.json.reading import NotJson, read_json
from tests.checks.table import SUITE, assert_graded, assert_refused, write_suite

FENCED = '```json\n{"a": 1}\n```'
METRIC = "json_schema: {properties: {m: {enum: [rhr, deep sleep]}}, required: [m]}"
MODELS = """
    from typing import Literal
    from pydantic import BaseModel, field_validator

    class Reading(BaseModel):
        metric: Literal["rhr", "hrv"]
        value: int

        @field_validator("value")
        @classmethod
        def positive(cls, value):
            if value <= 0:
                raise ValueError("must be positive")
            return value

    def helper(answer):
        return True
"""


def test_is_json_is_strict_and_says_why(repo, provider):
    rows = [
        ("is_json", ' {"a": [1, null]}\n', "passed"),
        ("is_json: true", "42", "passed"),
        ("is_json", FENCED, "failed", "code fence"),
        ("{type: is_json, allow_fence: true}", FENCED, "passed"),
        ("{is_json: true, allow_fence: true}", '```\n{"a": "```"}\n```\n', "passed"),
        ("{type: is_json, allow_fence: true}", f"Sure:\n{FENCED}", "failed", "`Sure:` before a code fence"),
        ("{type: is_json, allow_fence: true}", f"{FENCED}\nEnjoy", "failed", "code fence"),
        ("is_json", 'Here: {"a": 1}', "failed", "`Here:` before the JSON"),
        ("is_json", '\ufeff{"a": 1}', "failed", "`\\ufeff` before the JSON"),
        ("is_json", '{"a": 1} Done', "failed", "`Done` after the JSON"),
        ("is_json", '{"NaN": NaN}', "failed", "`NaN`"),
        ("is_json", "[-Infinity]", "failed", "`-Infinity`"),
        ("is_json", '{\n"a" 1}', "failed", "line 2, column 5"),
        ("is_json", '{"a": [1', "failed", "ends before"),
        ("is_json", "No idea", "failed", "starts with `No idea`"),
        ("is_json", "[" * 3000, "failed"),
        ("not_is_json", "No idea", "passed"),
        ("not_is_json", "{}", "failed"),
    ]
    assert_graded(repo, provider, rows)


JSON_DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@given(JSON_DATA)
def test_any_json_is_read_back_with_or_without_a_fence(data):
    assert read_json(json.dumps(data)) == read_json(f"```json\n{json.dumps(data)}\n```", allow_fence=True) == data


@given(st.lists(st.sampled_from([*'{}[]",:1 \n\\x', "```", "NaN", "true"]), max_size=8).map("".join))
def test_nothing_is_read_that_a_json_parser_refuses(text):
    with suppress(NotJson):
        value = read_json(text)
        assert value == json.loads(text)
        assert "NaN" not in text or '"' in text


def test_json_schema(repo, provider):
    repo.write("schemas/ticket.json", '{"required": ["id"], "properties": {"id": {"$ref": "../common/id.yaml"}}}')
    repo.write("common/id.yaml", "enum: [no, 2026-01-05, 7, '8']")
    draft4 = '{"$schema": "http://json-schema.org/draft-04/schema#", "maximum": 3, "exclusiveMaximum": true}'
    repo.write("old.json", b"\xef\xbb\xbf" + draft4.encode() + b"\r\n")
    tree = "json_schema: {$defs: {t: {type: array, items: {$ref: '#/$defs/t'}}}, $ref: '#/$defs/t'}"
    rows = [
        (METRIC, '{"m": "rhr"}', "passed"),
        (METRIC, '{"m": "r\\nhr"}', "failed", '$.m: "r\\nhr" is not one of'),
        (f"{{{METRIC}, ignore_enum_whitespace: true}}", '{"m": "r\\nhr"}', "passed"),
        (f"{{{METRIC}, ignore_enum_whitespace: true}}", '{"m": "deep\\nsleep"}', "passed"),
        (f"{{{METRIC}, ignore_enum_whitespace: true}}", '{"m": "r h v"}', "failed"),
        (METRIC, "{}", "failed", "'m' is a required property"),
        (METRIC, '{"m": "\\ud800"}', "failed", "\\ud800"),
        (METRIC, FENCED, "failed", "not JSON", "code fence"),
        (f"not_{METRIC}", "{}", "passed"),
        (f"not_{METRIC}", "words", "failed", "not JSON"),
        *[("json_schema: schemas/ticket.json", f'{{"id": {id}}}', "passed") for id in ('"no"', '"2026-01-05"', 7)],
        ("json_schema: schemas/ticket.json", '{"id": 8}', "failed", "schemas/ticket.json", "$.id"),
        ("json_schema: old.json", "3", "failed", "greater than or equal"),
        ("json_schema: {items: {type: string}}", json.dumps([*range(9)]), "failed", "$[4]", "and 4 more"),
        ("json_schema: {format: date-time}", '"2026-01-05T10:00:00Z"', "passed"),
        ("json_schema: {format: date-time}", '"2026-01-05"', "failed"),
        ("json_schema: {type: object, title: T, example: 1, nullable: true, x-items: 2}", "{}", "passed"),
        (tree, "[[[]], []]", "passed"),
        (tree, "[[1]]", "failed", "$[0][0]"),
        ("json_schema: {$ref: '#'}", "1", "error", "nested too deeply"),
    ]
    assert_graded(repo, provider, rows)


def test_a_schemas_pattern_cannot_hang_a_run(repo, provider):
    schema = "{$schema: 'https://json-schema.org/draft/2020-12/schema', pattern: '^(b|bb)+$'}"
    assert_graded(repo, provider, [(f"json_schema: {schema}", f'"{"b" * 80}!"', "error", "timed out")])


def test_json_path(repo, provider):
    order = '{"id": "007", "n": 1, "ok": true, "x": null, "note": "r\\nhr", "items": [{"sku": "A"}, {"sku": "B"}]}'
    rows = [
        ("json_path: $.x", order, "passed"),
        ("json_path: $.y", order, "failed", "nothing at that path"),
        ("not_json_path: $.y", order, "passed"),
        ("not_json_path: $.y", "words", "failed", "not JSON"),
        ("{json_path: 'items[1].sku', equals: B}", order, "passed"),
        ("{equals: A, json_path: 'items[1].sku'}", order, "failed", 'equal to `"A"`', 'it is `"B"`'),
        ("{type: json_path, value: $.id, equals: 007}", order, "passed"),
        ("{json_path: $.n, equals: 1.00}", order, "passed"),
        ("{json_path: $.n, equals: '1'}", order, "failed"),
        ("{json_path: $.n, equals: true}", order, "failed"),
        ("{json_path: $.ok, equals: 1}", order, "failed"),
        ("{json_path: $.ok, equals: True}", order, "passed"),
        ("{json_path: $.x, equals: null}", order, "passed"),
        ("{json_path: $.n, equals: null}", order, "failed"),
        ("{json_path: '$.items[0]', equals: {}}", order, "failed"),
        ("{json_path: '$.items[*].sku', equals: [A, B]}", order, "passed"),
        ("{json_path: '$.items[*].price', equals: []}", order, "passed"),
        ("{not_json_path: '$..sku', contains: B}", order, "failed", '["A", "B"]'),
        ("{json_path: $.note, contains: hr}", order, "passed"),
        ("{json_path: $.note, equals: rhr}", order, "failed"),
        ("{json_path: $.note, equals: rhr, ignore_enum_whitespace: true}", order, "passed"),
        ("""json_path: '$.items[?match(@.sku, "[B-C]")]'""", order, "passed"),
        ("""not_json_path: '$.items[?search(@.sku, "(")]'""", order, "error", "bad pattern"),
        ("json_path: $.a", json.dumps('{"a": 1}'), "failed"),
        ("{json_path: $.a, equals: 1, allow_fence: true}", FENCED, "passed"),
    ]
    assert_graded(repo, provider, rows)


def test_json_model_runs_the_models_own_validators(repo, provider):
    repo.write("schema.py", MODELS)
    check = "json_model: schema.py:Reading"
    rows = [
        (check, '{"metric": "rhr", "value": 3}', "passed"),
        (check, '{"metric": "rhr", "value": 0}', "failed", "value: ", "must be positive"),
        (check, '{"metric": "r\\nhr"}', "failed", "metric: ", "value: Field required"),
        (f"{{{check}, ignore_enum_whitespace: true}}", '{"metric": "r\\nhr", "value": 3}', "passed"),
        (f"{{{check}, allow_fence: true}}", '```json\n{"metric": "hrv", "value": 3}\n```', "passed"),
        (check, '{"metric": "rhr", "value": NaN}', "failed", "`NaN`"),
    ]
    assert_graded(repo, provider, rows)


def test_bad_schemas_paths_and_models_are_refused_before_any_call(repo, provider):
    repo.write("broken.json", '{"type": }')
    repo.write("nan.json", '{"maximum": NaN}')
    repo.write("list.json", "[]")
    repo.write("schema.py", MODELS)
    (repo.root.parent / "outside.json").write_text('{"type": "object"}')
    rows = [
        ("json_schema: {type: objekt}", "bad schema at `$.type`"),
        ("json_schema: {type: [string, null]}", '"null" in quotes'),
        ("json_schema: {type: object, properties: {a: {requierd: [b]}}}", "`requierd`", "`required`"),
        ("json_schema: {name: string}", "accepts any JSON"),
        ("json_schema: {}", "should be a schema"),
        ("json_schema: {pattern: '('}", "bad pattern"),
        (r"json_schema: {patternProperties: {'\p{L}': {}}}", "bad pattern"),
        ("json_schema: {items: {$ref: '#/$defs/gone'}}", "points at nothing"),
        (f"json_schema: {{items: {{$ref: '{provider.url}/schema.json'}}}}", "not fetched"),
        ("json_schema: {$ref: gone.json}", "gone.json"),
        ("json_schema: {$ref: ../outside.json}", "outside.json"),
        (f"json_schema: {{$ref: 'file://{repo.root.parent}/outside.json'}}", "outside.json"),
        ("json_schema: ../outside.json", "outside"),
        ("json_schema: broken.json", "`broken.json` cannot be parsed", "line 1"),
        ("json_schema: nan.json", "`NaN`"),
        ("json_schema: list.json", "does not hold a JSON Schema"),
        ("json_path: '$.a['", "bad path"),
        ("{json_path: '$.a[*]', equals: 1}", "several values"),
        ("{json_path: $.a, equals: 1, contains: 1}", "keep one"),
        ("{json_path: $.a, equal: 1}", "`equals`"),
        ("{json_pth: $.a, equals: 1}", "`json_path`"),
        ("json_model: schema.py:Readings", "`Reading`"),
        ("json_model: schema.py:helper", "cannot be used as a model"),
        ("json_model: schema.py", "file.py:name"),
    ]
    assert_refused(repo, provider, rows)


def test_editing_a_file_that_the_schema_refers_to_changes_the_case(repo, provider):
    provider.answer = lambda call: '{"id": 1}'
    repo.write("evals/ticket.json", '{"properties": {"id": {"$ref": "../id.json"}}}')
    repo.write("id.json", '{"type": "integer"}')
    write_suite(repo, ["json_schema: ticket.json", "is_json"], path=f"evals/{SUITE}")
    repo.commit()
    repo.write("id.json", '{"type": "string"}')

    assert repo.compare().changes == {"t0": "regressed", "t1": "unchanged"}


def test_a_yaml_schema_may_merge_its_parts(repo, provider):
    repo.write("s.yaml", "x-id: &id {required: [id]}\ntype: object\n<<: *id\n")

    rows = [("json_schema: s.yaml", '{"id": 1}', "passed"), ("json_schema: s.yaml", "{}", "failed")]
    assert_graded(repo, provider, rows)
