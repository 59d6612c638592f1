"""Prompt files, stored turns, tool files and schemas, as applications keep them."""

import base64
import json

import pytest

from tests.suites.author import PNG

ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": 'Say "hi"\nuser:\nnow'}]
TESTS = [{"vars": {"q": '"hi"\nuser:\nnow'}}]
TURNS = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say {{ q }}"}]


@pytest.fixture
def prompt_file(author):
    def write(name, content, **keys):
        author.repo.write(name, (content if isinstance(content, str) else json.dumps(content)).encode())
        author.write(**{"prompt": None, "prompt_file": name, "tests": TESTS} | keys)

    return write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", TURNS),
        ("p.txt", TURNS),
        ("p.json", {"model": "other", "messages": TURNS}),
        ("p.json", {"system": [{"type": "text", "text": "Be brief."}], "messages": TURNS[1:]}),
        ("p.yaml", "- role: system\n  content: Be brief.\n- user: Say {{ q }}\n"),
        ("p.yml", "name: p\nsystem_prompt: Be brief.\nuser_prompt: Say {{ q }}\n"),
        ("p.prompty", "---\nname: p\n---\nsystem:\nBe brief.\n\nuser:\nSay {{q}}\n"),
        ("p.prompty", "---\nname: p\n---\nBe brief.\n{% set r = 'user' %}\n{{ r }}:\nSay {{q}}\n"),
        ("p.jinja2", "# system:\nBe brief.\n# user:\nSay {{ q }}"),
        ("p.prompt", '# MIT\n\n---\nmodel: x\n---\n{{role "system"}}\nBe brief.\n{{role "user"}}\nSay {{q}}'),
    ],
)
def test_turns_in_a_file_are_sent_as_turns(author, prompt_file, name, content):
    prompt_file(name, content)
    assert author.body()["messages"] == ASKED


@pytest.mark.parametrize("front", ["---\ntitle: A\n---\n\n", "---\nabout: not: YAML\n---\n", '+++\ntitle = "A"\n+++\n'])
def test_front_matter_is_not_sent(author, repo, prompt_file, front):
    repo.write("system.md", front + "Be brief.\n")
    prompt_file("p.md", front + "Say {{ q }}\n", system_file="system.md")
    assert author.body()["messages"] == ASKED


@pytest.mark.parametrize(
    "text", ["---\nContext: {{ q }}\n---\nSum up.", "---\nRead {{ q }}\n---\nGo.", "System:\nBe.\nUser:\n{{ q }}"]
)
def test_text_that_only_looks_like_more_is_one_message(author, prompt_file, text):
    prompt_file("p.md", text, tests=[{"vars": {"q": "hi"}}])
    assert author.prompts() == [text.replace("{{ q }}", "hi")]


@pytest.mark.parametrize(("name", "text"), [("p.md", "---\na: b\n---\n{{ q }}"), ("p.json", '{"task": "{{ q }}"}')])
def test_a_raw_file_is_one_message(author, prompt_file, name, text):
    prompt_file(name, text, raw=True, tests=[{"vars": {"q": "hi"}}])
    assert author.prompts() == [text.replace("{{ q }}", "hi")]


def test_a_files_settings_are_used_under_the_suites_or_named(author, prompt_file):
    text = "---\nmodel:\n  parameters: {temperature: 0.2, max_tokens: 50, top_p: 0.5}\n---\nuser:\n{{ q }}"
    prompt_file("p.prompty", text, max_tokens=70)
    body = author.body()
    assert (body["temperature"], body["max_tokens"], "top_p" in body) == (0.2, 70, False)
    assert author.run().record["notices"] == ["Not taken from p.prompty, as only a suite sets them: model, top_p."]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("p.yaml", "system: a\nuser: b\nexamples: [c]\n", ["`examples` in `p.yaml`", "raw: true"]),
        ("p.json", '[{"role": "user", "content": {{ q | tojson }}}]', ["not valid JSON", "raw: true"]),
        ("p.json", [TURNS[0], {"role": "usr", "content": "x"}], ["item 2 of `p.json`"]),
        ("p.prompt", "---\nmodel: x\n---\n\n{{#if q}}a{{/if}}", ["p.prompt:5:1", "Handlebars"]),
        ("p.prompty", "---\nname: p\n---\nsystem:\n{{ q }}", ["no turn of the user", "system_file"]),
        ("p.prompty", "---\nname: p\n---\nuser:\n![x]({{ q }})", ["has an image"]),
    ],
)
def test_a_file_that_cannot_be_sent_as_meant_is_refused(author, prompt_file, name, content, words):
    prompt_file(name, content)
    report = author.refusal()
    assert all(word in report for word in words), report


CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n":1}'}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + base64.b64encode(PNG).decode()}}
STORED = {
    "chat": [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": [IMAGE, {"type": "text", "text": "{{ hi }}"}]},
        {"role": "assistant", "content": None, "refusal": None, "annotations": [], "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "name": "find", "content": "none"},
    ],
    "responses": [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"image_url": IMAGE["image_url"]["url"]}, {"text": "{{ hi }}"}]},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c1", "output": "none"},
    ],
    "anthropic": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "{{ hi }}", "images": "a.png"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": {"n": 1}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "none"}]},
    ],
}


@pytest.mark.parametrize("form", STORED)
def test_a_providers_own_turns_are_read_from_a_variable(author, repo, form):
    repo.write("a.png", PNG)
    author.write(prompt=None, messages=[{"from_var": "log"}], tests=[{"vars": {"log": json.dumps(STORED[form])}}])
    assert author.body()["messages"] == [
        {"role": "system", "content": "Be brief."},
        STORED["chat"][1],
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "content": "none", "tool_call_id": "c1"},
    ]


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}
TOOL = {"name": "find", "description": "Finds."}


@pytest.mark.parametrize(
    "content",
    [
        TOOL | {"parameters": SCHEMA, "strict": None},
        {"type": "function", "function": TOOL | {"parameters": SCHEMA}},
        [TOOL | {"type": "custom", "input_schema": SCHEMA, "cache_control": {}, "input_examples": [{"n": 1}]}],
        {"result": {"tools": [TOOL | {"title": "Find", "inputSchema": SCHEMA, "annotations": {}, "outputSchema": {}}]}},
        [{"functionDeclarations": [TOOL | {"parameters": SCHEMA}]}],
        {"tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}]},
    ],
)
def test_an_applications_tool_file_is_read(author, repo, content):
    repo.write("tools.json", json.dumps(content))
    author.write(tools="tools.json", tests=TESTS)
    assert author.body()["tools"] == [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]


def test_a_tool_that_the_provider_runs_is_refused_by_its_type(author):
    author.write(tools=[{"type": "web_search_20250305", "name": "web_search"}], tests=TESTS)
    assert "`web_search_20250305`" in author.refusal()


NAMED = {"name": "answer", "strict": True, "schema": SCHEMA}
WRAPPED = [
    NAMED,
    {"type": "json_schema", **NAMED},
    {"type": "json_schema", "json_schema": NAMED},
    {"response_format": {"type": "json_schema", "json_schema": NAMED}},
]


@pytest.mark.parametrize("content", WRAPPED)
def test_a_schema_is_taken_out_of_its_wrapper(author, repo, content):
    repo.write("schema.json", json.dumps(content))
    author.write(output_schema="schema.json", tests=TESTS)
    assert author.body()["response_format"]["json_schema"]["schema"] == SCHEMA


@pytest.mark.parametrize("content", WRAPPED)
def test_a_check_takes_the_schema_out_of_its_wrapper_too(author, repo, provider, content):
    repo.write("schema.json", json.dumps(content))
    provider.answer = lambda call: call.prompt
    tests = [{"name": name, "vars": {"q": answer}} for name, answer in (("good", '{"n": 1}'), ("bad", "{}"))]
    author.write(tests=tests, **{"assert": [{"json_schema": "schema.json"}]})
    assert author.run().statuses == {"good": "passed", "bad": "failed"}


def test_a_speakers_name_and_a_tools_examples_go_where_there_is_a_field_for_them(author):
    keys = {"prompt": None, "messages": [{"role": "user", "name": "ada", "content": "{{ q }}"}], "tests": TESTS}
    keys["tools"] = [tool := TOOL | {"input_schema": SCHEMA, "input_examples": [{"n": 1}]}]
    author.write(**keys)
    assert author.body()["messages"][0]["name"] == "ada"
    author.write(model="claude-haiku-5-5", **keys)
    body = author.body()
    assert (body["tools"], "name" in body["messages"][0]) == ([tool], False)
