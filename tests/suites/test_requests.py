"""One suite, put into each protocol's words, and held to the SDKs' own request types."""

import base64
import json
from collections.abc import Iterator
from functools import cache
from importlib import import_module

import pytest
from pydantic import ConfigDict, TypeAdapter

from tests.suites.author import PNG
from tests.suites.everything import CALLS, CITY, EVERYTHING, TOOL

CLAUDE, RESPONSES, CHAT = "claude-haiku-5-5", "gpt-6-luna", "ollama/m"
REQUEST_TYPES = {
    CLAUDE: "anthropic.types.message_create_params.MessageCreateParamsNonStreaming",
    RESPONSES: "openai.types.responses.response_create_params.ResponseCreateParamsNonStreaming",
    CHAT: "openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming",
}
ONE_TEST = [{"vars": {"q": "hi"}}]


@cache
def request_type(model):
    module, _, name = REQUEST_TYPES[model].rpartition(".")
    # Inside a list, so that the configuration reaches the SDK's TypedDicts.
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    return TypeAdapter(list[getattr(import_module(module), name)], config=config)


def conforms(model, body):
    """The SDKs type their lists as iterables, which pydantic checks only as they are consumed."""

    def consumed(value):
        if isinstance(value, dict):
            return {key: consumed(item) for key, item in value.items()}
        return [consumed(item) for item in value] if isinstance(value, list | Iterator) else value

    try:
        return consumed(request_type(model).validate_python([body])) == [body]
    except ValueError:
        return False


@pytest.mark.parametrize("model", REQUEST_TYPES)
def test_requests_fit_the_sdks_types(author, model):
    author.repo.write("dot.png", PNG)
    for choice in ("auto", "required", "none", "weather"):
        author.write(**EVERYTHING, model=model, tool_choice=choice)
        body = author.body()
        assert conforms(model, body), body
    text = json.dumps(body)
    assert all(part in text for part in (base64.b64encode(PNG).decode(), "image/png", "more rain", "And in Oslo?"))
    assert all(text.count(f'"call_1_{n}"') == 2 for n in (0, 1)), "each call is paired with its result"
    for key in ("image/png", "tool_choice", "schema", "name"):
        wrong = text.replace('"type": "image', '"type": "photo').replace("input_image", "photo")
        assert not conforms(model, json.loads(wrong if "/" in key else text.replace(f'"{key}":', '"wrong":')))


def test_anthropic_gets_the_results_of_parallel_calls_in_one_turn(author):
    author.repo.write("dot.png", PNG)
    author.write(**EVERYTHING, model=CLAUDE)
    turns = author.body()["messages"]
    assert turns[1]["content"][1]["input"] == {"city": "Oslo"}
    assert [block["content"] for block in turns[2]["content"]] == ["rain", "more rain"]


def test_an_output_schema_is_fitted_to_each_provider(author):
    schema = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}}
    author.write(output_schema=schema, tests=ONE_TEST, params={"output_config": {"effort": "low"}}, model=CLAUDE)
    config = author.body()["output_config"]
    assert config["effort"] == "low"
    assert config["format"]["schema"]["properties"] == {"minimum": {"type": "integer", "description": "(minimum: 1)"}}
    loose = author.body("--model", RESPONSES)["text"]["format"]
    assert (loose["schema"], loose["strict"]) == (schema | {"additionalProperties": False}, False)
    author.write(output_schema=CITY, tests=ONE_TEST)
    assert author.body()["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize(
    "written",
    [
        {"name": "weather", "description": "The weather now.", "input_schema": CITY},
        {"type": "function", "function": TOOL},
        {"type": "function", **TOOL},
    ],
)
def test_an_applications_own_tool_file_is_read(author, written):
    author.repo.write("tools.json", json.dumps([written], indent="\t").encode())
    author.write(tools="tools.json", tests=ONE_TEST)
    assert author.body()["tools"] == [{"type": "function", "function": TOOL}]


def test_a_history_comes_from_a_cell_and_is_not_rendered(author, provider):
    author.repo.write(
        "rows.csv", 'q,history\nnow,"[{""role"": ""user"", ""content"": ""{{ q }}""}, {""assistant"": ""b""}]"\n'
    )
    turns = [{"system": "s"}, {"from_var": "history"}, {"user": "{{ q }}"}]
    author.write(prompt=None, messages=turns, tests_file="rows.csv")
    author.run()
    assert provider.calls[0].texts == ["s", "{{ q }}", "b", "now"]


def test_editing_an_image_runs_its_case(author, repo):
    repo.write("a.png", PNG)
    repo.write("b.png", PNG + b"b")
    author.write(images="{{ q }}.png", tests=[{"name": name, "vars": {"q": name}} for name in "ab"])
    repo.commit()
    repo.write("b.png", PNG + b"edited")
    assert repo.compare().changes == {"a": "unchanged", "b": "still_passing"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"messages": [{"role": "user", "contnet": "x"}]}, "did you mean `content`?"),
        ({"messages": [{"user": "x"}, {"system": "y"}]}, "not the first"),
        ({"messages": [{"user": "x"}, {"tool": "y"}]}, "answers no call"),
        ({"messages": [{"user": "x"}, {"role": "assistant", "tool_calls": CALLS}, {"tool": "y"}]}, "has no result"),
        ({"messages": [{"assistant": "x", "images": ["a.png"]}]}, "role `user`"),
        ({"messages": [{"usr": "x"}]}, "write `- user: text`"),
        ({"messages": [{"system": "x"}]}, "no turn of the user"),
        ({"prompt": "x", "tools": [TOOL], "tool_choice": "wether"}, "did you mean `weather`?"),
        ({"prompt": "x", "tools": [TOOL, TOOL]}, "two tools"),
        ({"prompt": "x", "tools": [TOOL], "params": {"tools": []}}, "cannot set `tools`"),
        ({"prompt": "x", "output_schema": {"city": "string"}}, "not a JSON Schema"),
        ({"prompt": "x", "images": ["s.promptci.yaml"]}, "not a PNG"),
    ],
)
def test_a_request_that_no_provider_would_take_is_refused(author, keys, words):
    author.write(**{"prompt": None, "tests": ONE_TEST} | keys)
    assert words in author.refusal()


@pytest.mark.parametrize(
    ("model", "params", "left_out"),
    [
        (CLAUDE, {"temperature": 0, "seed": 1, "thinking": {"type": "disabled"}}, ["temperature", "seed"]),
        ("claude-sonnet-5-6", {"thinking": {"type": "disabled"}}, ["thinking"]),
        (RESPONSES, {"temperature": 0, "thinking": {"type": "disabled"}}, ["temperature", "thinking"]),
        (RESPONSES, {"temperature": 0, "reasoning": {"effort": "none"}}, []),
        ("gpt-5.4", {"temperature": 0}, []),
        (CHAT, {"temperature": 0, "top_k": 5, "thinking": {"type": "disabled"}}, []),
    ],
)
def test_a_setting_that_the_model_cannot_take_is_left_out_with_one_notice(author, provider, model, params, left_out):
    author.write(model=model, params=params, tests=[{"vars": {"q": q}} for q in "ab"])
    notices = [notice for notice in author.run().record["notices"] if "left out" in notice]
    assert [notice.split("`")[1] for notice in notices] == left_out
    assert {name for name in params if name not in provider.calls[0].body} == set(left_out)
