import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptci.core.request import Endpoint, Model
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.requests import make_request
from promptci.support.problems import Invalid

ENDPOINT = Endpoint(name="any", client="openai", api="chat")
GPT, CLAUDE = (Model(name, name, ENDPOINT) for name in ("gpt-6-luna", "claude-haiku-5-5"))
PIXELS = "A" * 400_000
DATA_URL = f"data:image/png;base64,{PIXELS}"
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXELS}}


def bound(api, content="Hi", model=GPT, **fields):
    turns = [{"role": "user", "content": content}]
    body = {"max_output_tokens": 50, "input": turns} if api == "responses" else {"max_tokens": 50, "messages": turns}
    return make_request(model, api, body | fields)


@given(st.text(), st.sampled_from(["messages", "responses", "chat"]))
def test_any_text_is_bounded_by_its_bytes_in_either_normal_form(text, api):
    forms = (text, unicodedata.normalize("NFKC", text))

    assert bound(api, text).max_input_tokens >= max(len(form.encode()) for form in forms) + 128


def test_a_character_that_normalises_to_many_counts_as_many():
    assert bound("chat", "\ufdfa" * 100).max_input_tokens > 3300


@pytest.mark.parametrize(
    ("api", "model", "block", "tokens"),
    [
        ("messages", CLAUDE, IMAGE, 4_784),
        ("messages", CLAUDE, {"type": "tool_result", "tool_use_id": "1", "content": [IMAGE]}, 4_784),
        ("chat", GPT, {"type": "image_url", "image_url": {"url": DATA_URL}}, 48_200),
        ("responses", GPT, {"type": "input_image", "image_url": DATA_URL}, 48_200),
    ],
)
def test_an_image_counts_as_the_dearest_image_and_not_as_its_bytes(api, model, block, tokens):
    assert 2 * tokens < bound(api, [block, block], model).max_input_tokens < 2 * tokens * 1.1 + 500


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("messages", {"tools": [{"name": "f", "input_schema": {"description": "x" * 500}}]}),
        ("messages", {"output_config": {"format": {"type": "json_schema", "schema": {"description": "x" * 500}}}}),
        ("responses", {"text": {"format": {"type": "json_schema", "schema": {"description": "x" * 500}}}}),
        ("chat", {"response_format": {"type": "json_schema", "json_schema": {"description": "x" * 500}}}),
        ("chat", {"tools": [{"type": "function", "function": {"name": "f", "description": "x" * 500}}]}),
    ],
)
def test_tools_and_schemas_count_twice_with_their_hidden_prompt(api, fields):
    assert bound(api, **fields).max_input_tokens >= bound(api).max_input_tokens + 2 * 500 + 1024


def test_each_choice_can_use_the_whole_cap():
    assert bound("chat", n=3).max_output_tokens == 150


def test_embeddings_have_no_output():
    request = make_request(GPT, "embeddings", {"input": ["é" * 100, "b"]})

    assert (request.max_input_tokens > 201, request.max_output_tokens) == (True, 0)


def test_the_arguments_of_a_tool_call_are_only_text():
    call = {"type": "tool_use", "id": "1", "name": "f", "input": {"type": "file", "content": [{"type": "image"}]}}

    assert bound("messages", [call]).max_input_tokens < 500


@pytest.mark.parametrize(
    ("api", "content", "fields"),
    [
        ("messages", "Hi", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("messages", "Hi", {"mcp_servers": [{"name": "x"}]}),
        ("messages", [{"type": "document", "source": {"type": "base64", "data": "AAAA"}}], {}),
        ("messages", [{"type": "image", "source": {"type": "url", "url": "https://example.invalid/a.png"}}], {}),
        ("responses", "Hi", {"tools": [{"type": "code_interpreter"}]}),
        ("responses", "Hi", {"previous_response_id": "resp_1"}),
        ("responses", "Hi", {"reasoning": {"mode": "pro"}}),
        ("responses", "Hi", {"input": [{"id": "msg_1"}]}),
        ("responses", "Hi", {"max_output_tokens": None, "max_tokens": 5}),
        ("responses", [{"type": "input_image", "file_id": "file_1"}], {}),
        ("responses", [{"type": "input_file", "file_data": "AAAA"}], {}),
        ("chat", "Hi", {"web_search_options": {}}),
        ("chat", [{"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}], {}),
        ("chat", [{"type": "input_audio", "input_audio": {"data": "AAAA"}}], {}),
        ("chat", [{"type": "invented_next_year"}], {}),
    ],
)
def test_what_cannot_be_bounded_is_refused(api, content, fields):
    with pytest.raises(Invalid, match="cannot be bounded"):
        bound(api, content, **fields)


@pytest.mark.parametrize("cap", [0, -1, True, "5", 1.5])
def test_a_cap_that_a_server_might_ignore_is_refused(cap):
    with pytest.raises(Invalid, match="whole number"):
        bound("chat", max_tokens=cap)


def test_a_programs_cap_moves_to_the_field_that_the_server_obeys():
    assert PROTOCOLS["chat"].capped(GPT, {"max_completion_tokens": 7}, 99) == {"max_tokens": 7}
    assert PROTOCOLS["responses"].capped(GPT, {"max_output_tokens": None}, 99) == {"max_output_tokens": 99}
