"""Both official SDKs, through the gateway and `calls/`, to the fake provider."""

import asyncio
import os
from contextlib import closing

import anthropic
import openai
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from promptci.app.options import Options
from promptci.app.planning import empty_plan
from promptci.app.repository import open_repo
from promptci.app.run import Run
from promptci.core.request import Model
from promptci.providers.endpoints import built_in_endpoints
from promptci.providers.requests import make_request
from promptci.targets.address import Address
from promptci.targets.gateway import gateway
from promptci.targets.meter import Meter
from promptci.targets.transcript import transcript
from promptci.workspace.workspace import Workspace
from tests.fakes.provider import Reply

TURNS = [{"role": "user", "content": "Hello"}]
TEXT = 'Two lines,\n\ndata: "é" 🙂'
CLAUDE = {"model": "claude-haiku-5-5", "max_tokens": 99, "messages": TURNS}


@pytest.fixture
def through_gateway(repo, provider):
    provider.answer = lambda call: Reply(TEXT, tool_calls=[("look_up", {"order": 7})])

    async def serve(use, **options):
        with (
            open_repo(Options(folder=repo.root, **options), os.environ) as opened,
            closing(Workspace(opened.tree, os.environ, 60, opened.config.endpoints)) as workspace,
        ):
            async with Run(opened, empty_plan(opened, opened.config)).caller as caller:
                meter = Meter(caller, 0, 777, workspace)
                env = (address := Address({})).environ
                async with (
                    gateway(address, lambda _: meter),
                    anthropic.AsyncAnthropic(api_key=env["ANTHROPIC_API_KEY"], base_url=env["ANTHROPIC_BASE_URL"]) as a,
                    openai.AsyncOpenAI(api_key=env["OPENAI_API_KEY"], base_url=env["OPENAI_BASE_URL"]) as o,
                ):
                    result = await use(a, o)
                assert meter.sample("").usage.tokens == provider.billed_tokens
                return result

    return lambda use, **options: asyncio.run(serve(use, **options))


def test_a_messages_stream_adds_up_to_the_whole_reply(through_gateway, provider):
    async def use(claude, _):
        async with claude.messages.stream(**CLAUDE) as stream:
            text = "".join([piece async for piece in stream.text_stream])
            return text, await stream.get_final_message(), await claude.messages.create(**CLAUDE)

    text, streamed, whole = through_gateway(use)

    assert (text, streamed.content[1].input, streamed.stop_reason) == (TEXT, {"order": 7}, "tool_use")
    assert streamed.model_dump(exclude_none=True) == whole.model_dump(exclude_none=True)
    assert provider.calls[0].body == provider.calls[1].body == CLAUDE


def test_a_chat_stream_adds_up_to_the_whole_reply(through_gateway, provider):
    async def use(_, gpt):
        usage = {"include_usage": True}
        async with gpt.chat.completions.stream(model="gpt-6-luna", messages=TURNS, stream_options=usage) as stream:
            streamed = await stream.get_final_completion()
        plain = await gpt.chat.completions.create(model="gpt-6-luna", messages=TURNS, stream=True)
        return streamed, "".join([chunk.choices[0].delta.content or "" async for chunk in plain])

    streamed, text = through_gateway(use)

    message = streamed.choices[0].message
    assert (text, message.content, message.tool_calls[0].function.arguments) == (TEXT, TEXT, '{"order": 7}')
    assert (streamed.choices[0].finish_reason, streamed.usage.total_tokens) == (
        "tool_calls",
        provider.billed_tokens / 2,
    )
    assert [call.cap for call in provider.calls] == [777, 777]


def test_a_responses_stream_adds_up_to_the_whole_reply(through_gateway, provider):
    async def use(_, gpt):
        async with gpt.responses.stream(model="gpt-6-luna", input="Hello") as stream:
            pieces = [event.snapshot async for event in stream if event.type.endswith(".delta")]
            return pieces, await stream.get_final_response()

    pieces, final = through_gateway(use)

    assert (pieces, final.output_text) == ([TEXT, '{"order": 7}'], TEXT)
    assert (final.usage.total_tokens, provider.calls[0].cap) == (provider.billed_tokens, 777)


def replying(provider, reply):
    def answer(call):
        provider.bills.append((call.model, 5, 3))
        usage = {"input_tokens": 5, "output_tokens": 3}
        return web.json_response(reply | {"id": "1", "model": call.model, "usage": usage})

    provider.answer = answer


def test_thinking_and_citations_are_streamed(through_gateway, provider):
    place = {"document_index": 0, "document_title": "Terms", "start_char_index": 0, "end_char_index": 7}
    blocks = [
        {"type": "thinking", "thinking": "Look it up.", "signature": "signed"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "text", "text": TEXT, "citations": [{"type": "char_location", "cited_text": "30 days", **place}] * 2},
    ]
    replying(provider, {"type": "message", "role": "assistant", "content": blocks, "stop_reason": "end_turn"})

    async def use(claude, _):
        async with claude.messages.stream(**CLAUDE) as stream:
            return [event.type async for event in stream], await stream.get_final_message()

    kinds, final = through_gateway(use)

    assert [kinds.count(kind) for kind in ("thinking", "signature", "citation", "text")] == [1, 1, 2, 1]
    assert final.model_dump(exclude_none=True)["content"] == blocks


def test_reasoning_summaries_are_streamed_as_events_that_the_sdk_defines(through_gateway, provider):
    summary = [{"type": "summary_text", "text": text} for text in ("First.", "Second.")]
    text = {"type": "output_text", "text": TEXT, "annotations": []}
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"},
        {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "look_up", "arguments": "{}"},
    ]
    replying(provider, {"object": "response", "status": "completed", "output": output})

    async def use(_, gpt):
        return [event async for event in await gpt.responses.create(model="gpt-6-luna", input="Hello", stream=True)]

    events = through_gateway(use)

    parts = [event for event in events if not hasattr(event, "response")]
    assert [type(event).model_validate(event.to_dict()).type for event in parts] == [event.type for event in parts]
    deltas = [event for event in events if event.type == "response.reasoning_summary_text.delta"]
    assert [(event.summary_index, event.delta) for event in deltas] == [(0, "First."), (1, "Second.")]
    assert events[-1].response.to_dict()["output"] == output


def test_embeddings_are_served(through_gateway, provider):
    provider.answer = lambda call: Reply(vectors=[[0.5, 0.25]])

    reply = through_gateway(lambda _, gpt: gpt.embeddings.create(model="text-embedding-3-small", input="Hello"))

    assert reply.data[0].embedding == [0.5, 0.25]


def test_the_provider_gets_the_real_key_and_the_programs_api_version(through_gateway, provider):
    for version in ("2023-06-01", "2026-10-21"):
        provider.bills.clear()
        headers = {"anthropic-version": version, "anthropic-beta": "a-beta"}
        through_gateway(lambda claude, _, headers=headers: claude.messages.create(**CLAUDE, extra_headers=headers))

        sent = provider.calls[-1].headers
        assert {name: sent.getall(name) for name in headers} == {name: [value] for name, value in headers.items()}
        assert provider.environ["ANTHROPIC_API_KEY"] in sent["authorization"]


def test_neither_sdk_retries_once_the_budget_is_spent(through_gateway):
    async def use(claude, gpt):
        await claude.messages.create(**CLAUDE)
        with pytest.raises(anthropic.APIStatusError, match="budget") as first:
            await claude.messages.create(**CLAUDE | {"max_tokens": 9999})
        with pytest.raises(openai.APIStatusError, match="budget") as second:
            await gpt.responses.create(model="gpt-6-luna", input="Hello", stream=True)
        return [error.value.request.headers["x-stainless-retry-count"] for error in (first, second)]

    assert through_gateway(use, budget_tokens=2000) == ["0", "0"]


KEYS = st.sampled_from(["role", "content", "text", "name"])
DATA = st.recursive(
    st.none() | st.integers(0, 9) | st.text("ab\n", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(DATA, DATA)
def test_a_request_of_any_shape_has_a_transcript_that_shows_its_text(odd, other):
    turns = [{"role": "user", "content": [odd, {"type": "text", "text": "one\ntwo"}]}]
    model = Model("m", "m", built_in_endpoints({})["openai"])

    text = transcript(make_request(model, "embeddings", {"system": other, "input": odd, "messages": turns}))

    assert "\none\ntwo" in text


def test_a_reply_that_cannot_be_streamed_is_a_clear_error(through_gateway, provider):
    reply = {"choices": [{"message": {"content": "Hi"}}, {}], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}
    provider.bills.append(("gpt-6-luna", 1, 1))
    provider.answer = lambda call: web.json_response(reply)

    async def use(_, gpt):
        with pytest.raises(openai.BadRequestError, match="cannot be streamed"):
            await gpt.chat.completions.create(model="gpt-6-luna", messages=TURNS, stream=True)

    through_gateway(use)


def test_stream_options_of_the_wrong_shape_are_ignored(through_gateway):
    async def use(_, gpt):
        stream = await gpt.chat.completions.create(model="gpt-6-luna", messages=TURNS, stream=True, stream_options="x")
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])

    assert through_gateway(use) == TEXT
