"""Gemini's own API, as programs that use `google-genai` speak it. A suite's prompts use Chat Completions instead."""

import re
from collections.abc import Mapping
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from promptci.core.request import Endpoint, Message, Model, Request
from promptci.core.sample import Sample, Usage
from promptci.providers.bounds import (
    FEATURE_PROMPT_TOKENS,
    Body,
    Fields,
    encode_body,
    output_cap,
    text_bound,
    unbounded,
)
from promptci.providers.media import image_bound
from promptci.providers.protocols.base import GatewayAccess, WireProtocol, as_items, text_in
from promptci.providers.protocols.common import read_finish, token_count, tool_call
from promptci.providers.protocols.openai_common import SDK

_ROUTE = re.compile(r"(?:/v1\w*)?/models/(?P<model>[\w.-]+):(?P<method>\w+)")
_CAP = "maxOutputTokens"
# Only what is known to cost no more than its text is let through, as this API gains fields often.
_FIELDS = {"model", "contents", "systemInstruction", "generationConfig", "tools", "toolConfig", "safetySettings"}
_PARTS = {"text", "thought", "thoughtSignature", "functionCall", "functionResponse", "inlineData"}
_REFUSED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


class Gemini(WireProtocol):
    name = "gemini"
    title = "Gemini's `generateContent`"
    sdk = replace(SDK, key_header="x-goog-api-key")
    access = GatewayAccess(
        provider="gemini",
        key_variable="GEMINI_API_KEY",
        key_header="x-goog-api-key",
        url_variables=("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),  # LiteLLM reads the second.
        shared_key_variable="GOOGLE_API_KEY",
    )
    fields = Fields(instructions=("systemInstruction",), turns=("contents",))
    methods: tuple[str, ...] = ("generateContent", "streamGenerateContent")

    def serves(self, path: str) -> bool:
        return bool(found := _ROUTE.fullmatch(path)) and found is not None and found["method"] in self.methods

    def incoming(self, path: str, body: Body) -> Body:
        found = _ROUTE.fullmatch(path)
        assert found
        return _camel(body) | {"model": found["model"], "stream": found["method"].startswith("stream")}

    def upstream(self, endpoints: Mapping[str, Endpoint], environ: Mapping[str, str]) -> Endpoint:
        endpoint, shared = endpoints[self.access.provider], self.access.shared_key_variable
        key = shared if environ.get(shared) and not environ.get(endpoint.key_variable or "") else endpoint.key_variable
        root = str(endpoint.base_url).rstrip("/").removesuffix("/openai")
        return replace(endpoint, api=self.name, base_url=root, key_variable=key)

    def capped(self, model: Model, body: Body, default: int) -> Body:
        settings = _camel(body.get("generationConfig"))
        return body | {"generationConfig": settings | {_CAP: output_cap(settings, (_CAP,)) or default}}

    def bound(self, model: Model, body: Body, text_tokens: int, known: Fields) -> tuple[int, int]:
        settings, tools = body["generationConfig"], _listed(body.get("tools"))
        turns = [*_listed(body.get("contents")), *_listed(body.get("systemInstruction"))]
        parts = [part for turn in turns for part in _parts(turn)]
        others = [*body.keys() - _FIELDS, *(key for part in parts for key in part.keys() - _PARTS)]
        others += [key for tool in tools for key in _camel(tool) if key != "functionDeclarations"]
        others += ["functionResponse.parts" for part in parts if _camel(part.get("functionResponse")).get("parts")]
        others += ["responseModalities"] * (str(settings.get("responseModalities", ["TEXT"])).upper() != "['TEXT']")
        if others:
            raise unbounded(f"the request holds `{min(others)}`", "send only text, images and your own functions")
        for file in (_camel(part["inlineData"]) for part in parts if "inlineData" in part):
            if not str(file.get("mimeType")).startswith("image/"):
                raise unbounded(f"the request holds a file of the type `{file.get('mimeType')}`", "send its text")
            text_tokens += image_bound(model, data := str(file.get("data"))) - len(data)
        text_tokens += text_bound(encode_body((tools, settings))) + FEATURE_PROMPT_TOKENS * bool(tools)
        return text_tokens, settings[_CAP] * (output_cap(settings, ("candidateCount",)) or 1)

    def outgoing(self, request: Request) -> tuple[str, Body]:
        body = dict(request.body)
        return f"/models/{quote(body.pop('model'))}:{self.methods[0]}", body

    def read(self, reply: Body) -> Sample:
        counts = reply.get("usageMetadata")
        thinking = token_count(counts, "thoughtsTokenCount")
        usage = Usage(
            input_tokens=token_count(counts, "promptTokenCount"),
            output_tokens=token_count(counts, "candidatesTokenCount") + thinking,
            cache_read_tokens=token_count(counts, "cachedContentTokenCount"),
            thinking_tokens=thinking,
        )
        if (reply.get("promptFeedback") or {}).get("blockReason"):
            return Sample(text="", finish="refusal", usage=usage)
        candidate = reply["candidates"][0]
        parts, reason = _parts(candidate.get("content") or {}), candidate.get("finishReason")
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        return Sample(
            text="".join(part.get("text", "") for part in parts if not part.get("thought")),
            finish="refusal" if reason in _REFUSED else read_finish(reason),
            # Calls may have no id, and their results then go by the tool's name.
            tool_calls=tuple(tool_call(each["name"], each.get("args", {}), _call_id(each)) for each in calls),
            usage=usage,
            served_model=str(reply.get("modelVersion") or ""),
        )

    def read_turn(self, turn: Body) -> list[Message] | None:
        if turn.get("role") == "model":
            return None
        results = [_camel(part["functionResponse"]) for part in _parts(turn) if "functionResponse" in part]
        words = text_in(turn.get("parts"))
        return [
            *(Message("tool", _result(each.get("response")), tool_call_id=_call_id(each)) for each in results),
            *([Message("user", words)] if words else []),
        ]

    def stream(self, body: Body, reply: Body) -> bytes:
        return b"data: %b\r\n\r\n" % msgspec.json.encode(reply)


class GeminiEmbeddings(Gemini):
    name = "gemini_embeddings"
    title = "`batchEmbedContents`"
    fields = Fields()
    methods = ("batchEmbedContents",)
    generates = False

    def capped(self, model: Model, body: Body, default: int) -> Body:
        return body

    def bound(self, model: Model, body: Body, text_tokens: int, known: Fields) -> tuple[int, int]:
        contents = [turn for each in as_items(body.get("requests")) for turn in _listed(each.get("content"))]
        if any(part.keys() != {"text"} for turn in contents for part in _parts(turn)):
            raise unbounded("something other than text is to be embedded", "embed only text")
        return text_tokens, 0

    def read(self, reply: Body) -> Sample:
        return Sample(text="", usage=Usage(token_count(reply.get("usageMetadata"), "promptTokenCount")))


def _camel(data: object) -> Body:
    """The server takes each key as `max_output_tokens` too."""
    items = data.items() if isinstance(data, dict) else ()
    return {re.sub(r"_(\w)", lambda found: found[1].upper(), key): value for key, value in items if value is not None}


def _listed(value: object) -> list[Body]:
    """The server takes one item in place of a list."""
    return as_items([value] if isinstance(value, dict) else value)


def _parts(turn: Body) -> list[Body]:
    return [_camel(part) for part in _listed(turn.get("parts"))]


def _call_id(call: Body) -> str:
    return str(call.get("id") or call.get("name"))


def _result(response: object) -> str:
    """The SDK wraps whatever a function returns in an object with one key."""
    value = response["result"] if isinstance(response, dict) and list(response) == ["result"] else response
    return value if isinstance(value, str) else encode_body(value).decode()
