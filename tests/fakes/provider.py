"""A model server that speaks Messages, Responses, Chat Completions and embeddings, and keeps its own bill."""

import asyncio
import inspect
import json
import zlib
from dataclasses import dataclass, field

from aiohttp import web

from tests.fakes.server import LoopbackServer

APIS = {"messages": "messages", "responses": "responses", "completions": "chat", "embeddings": "embeddings"}


@dataclass
class Call:
    api: str
    path: str
    body: dict
    headers: dict

    @property
    def model(self):
        return self.body.get("model", "")

    @property
    def cap(self):
        fields = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return next((self.body[name] for name in fields if name in self.body), None)

    @property
    def texts(self):
        """The system prompt, if any, then each turn."""
        turns = self.body.get("messages") or self.body.get("input")
        parts = [
            self.body.get("system") or self.body.get("instructions"),
            *([turns] if isinstance(turns, str) else turns),
        ]
        return [_text(part) for part in parts if part]

    @property
    def prompt(self):
        """The last turn."""
        return self.texts[-1]

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def tokens(self):
        return len(self.text.encode()) // 4 + 8


def _text(part):
    if isinstance(part, dict):
        return _text(part.get("content") or part.get("text") or part.get("output") or "")
    return part if isinstance(part, str) else "".join(map(_text, part))


@dataclass
class Reply:
    text: str = ""
    finish: str = "stop"  # stop, length or refusal
    tool_calls: list = field(default_factory=list)  # (name, arguments)
    delay: float = 0
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    thinking_tokens: int = 0
    report_usage: bool = True
    drop: bool = False  # Bill, then close the connection.
    vectors: list | None = None
    id_prefix: str = ""  # Some frameworks need the ids in each reply to be new.


def http_error(status, message="failed", headers=None, **error):
    return web.json_response({"error": {"message": message, **error}}, status=status, headers=headers)


class FakeProvider(LoopbackServer):
    """Set `answer` to a function, plain or async, from a `Call` to text, a `Reply` or an aiohttp response.

    By default the model echoes the last turn. `models` holds what `GET /models/ID` returns; other ids are 404.
    """

    def __init__(self):
        self.answer = lambda call: call.prompt
        self.count = lambda call: call.tokens  # What the counting routes say: a number, or an aiohttp response.
        self.counted = []
        self.models = {}
        self.calls = []
        self.bills = []  # (model, input tokens, output tokens)

    @property
    def billed_tokens(self):
        return sum(used + written for _, used, written in self.bills)

    @property
    def environ(self):
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "dummy-anthropic-key-0123456789",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "dummy-openai-key-0123456789",
            "OLLAMA_HOST": self.url,
        }

    async def handle(self, request):
        last = request.path.rpartition("/")[2]
        if request.method == "GET":
            return web.json_response(self.models[last]) if last in self.models else http_error(404, "not found")
        call = Call(APIS.get(last, "messages"), request.path_qs, await request.json(), request.headers.copy())
        if last in ("count_tokens", "input_tokens"):
            self.counted.append(call)
            count = self.count(call)
            return web.json_response({"input_tokens": count}) if isinstance(count, int) else count
        self.calls.append(call)
        reply = self.answer(call)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, web.StreamResponse):
            return reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        text, finish = reply.text, reply.finish
        used = reply.input_tokens or call.tokens
        written = 0 if call.api == "embeddings" else reply.output_tokens or len(text) // 4 + 1
        if reply.output_tokens is None and call.cap and written > call.cap:
            text, finish, written = text[: call.cap * 4], "length", call.cap
        self.bills.append((call.model, used, written))
        await asyncio.sleep(reply.delay)
        if reply.drop:
            request.transport.close()
        body = BODIES[call.api](call, reply, text, finish, used, written)
        body["model"] = reply.model or call.model
        if not reply.report_usage:
            del body["usage"]
        return web.json_response(body)


def _messages(call, reply, text, finish, used, written):
    tools = [
        {"type": "tool_use", "id": f"toolu_{n}", "name": name, "input": arguments}
        for n, (name, arguments) in enumerate(reply.tool_calls)
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "content": ([{"type": "text", "text": text}] if text else []) + tools,
        "stop_reason": "tool_use" if tools else {"stop": "end_turn", "length": "max_tokens"}.get(finish, finish),
        "stop_sequence": None,
        "usage": {
            "input_tokens": used,
            "output_tokens": written,
            "output_tokens_details": {"thinking_tokens": reply.thinking_tokens},
        },
    }


def _responses(call, reply, text, finish, used, written):
    part = {"type": "output_text", "text": text, "annotations": []}
    if finish == "refusal":
        part = {"type": "refusal", "refusal": text}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
    tools = [
        {
            "type": "function_call",
            "id": f"fc_{reply.id_prefix}{n}",
            "call_id": f"call_{reply.id_prefix}{n}",
            "name": name,
            "arguments": json.dumps(arguments),
        }
        for n, (name, arguments) in enumerate(reply.tool_calls)
    ]
    return {
        "id": f"resp_{reply.id_prefix}1",
        "object": "response",
        "created_at": 0,
        "status": "incomplete" if finish == "length" else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if finish == "length" else None,
        "output": ([message] if text else []) + tools,
        "usage": {
            "input_tokens": used,
            "output_tokens": written,
            "total_tokens": used + written,
            "output_tokens_details": {"reasoning_tokens": reply.thinking_tokens},
        },
    }


def _chat(call, reply, text, finish, used, written):
    message = {"role": "assistant", "content": text}
    if finish == "refusal":
        message, finish = {"role": "assistant", "content": None, "refusal": text}, "stop"
    if reply.tool_calls:
        finish = "tool_calls"
        message["tool_calls"] = [
            {
                "id": f"call_{reply.id_prefix}{n}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for n, (name, arguments) in enumerate(reply.tool_calls)
        ]
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": used,
            "completion_tokens": written,
            "total_tokens": used + written,
            "completion_tokens_details": {"reasoning_tokens": reply.thinking_tokens},
        },
    }


def _embeddings(call, reply, text, finish, used, written):
    vectors = reply.vectors or [_bag_of_words(text) for text in call.texts]
    return {
        "object": "list",
        "data": [{"object": "embedding", "index": n, "embedding": vector} for n, vector in enumerate(vectors)],
        "usage": {"prompt_tokens": used, "total_tokens": used},
    }


def _bag_of_words(text):
    vector = [0.0] * 64
    for word in text.lower().split():
        vector[zlib.crc32(word.encode()) % 64] += 1
    return vector


BODIES = {"messages": _messages, "responses": _responses, "chat": _chat, "embeddings": _embeddings}
