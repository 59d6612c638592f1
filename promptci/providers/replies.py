"""Read a reply into a sample, and correct what servers commonly misreport."""

import re

import msgspec
from msgspec.structs import replace

from promptci.core.request import Request
from promptci.core.sample import Sample, Usage
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.protocols.base import UnreadableReply
from promptci.providers.settings import thinking_beyond_cap

_OPENING, _CLOSING = "<think>", "</think>"
_FILTERED = re.compile(r'"code": ?"(content_filter|content_policy_violation)"|ContentPolicyViolationError')
"""Azure's code, and what LiteLLM's proxy makes of it."""


def read_reply(request: Request, content: bytes, latency: float) -> Sample:
    try:
        reply = msgspec.json.decode(content)
        sample = PROTOCOLS[request.api].read(reply)
        usage = reply.get("usage") or {}
        billing = {
            name: value
            for name in ("service_tier", "speed", "inference_geo")
            if isinstance(value := usage.get(name) or reply.get(name), str)
        }
    except (msgspec.DecodeError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise UnreadableReply(f"the reply is not a {request.api} answer: {content.decode(errors='replace')}") from None
    finish, counted = sample.finish, sample.usage
    # A prompt or an answer never takes zero tokens, so a zero means that the server did not count.
    if counted and (counted.input_tokens < 1 or (counted.output_tokens < 1 and (sample.text or sample.tool_calls))):
        counted = None
    if finish == "stop" and sample.tool_calls:
        finish = "tool_call"
    elif finish == "stop" and counted and reached_cap(request, counted):
        finish = "length"  # Some servers say `stop` when they hit the cap.
    return replace(
        without_reasoning(sample),
        finish=finish,
        usage=counted,
        billing=billing,
        latency=round(latency, 4),
        served_model=str(reply.get("model") or sample.served_model),
        reply=reply if request.keep_reply else None,
    )


def read_refusal(request: Request, status: int, body: str, latency: float) -> Sample | None:
    """A content filter's error is the answer to its prompt. A program is given the error, as it would be in use."""
    if status == 400 and not request.keep_reply and _FILTERED.search(body):
        return Sample(text="", finish="refusal", latency=round(latency, 4))
    return None


def reached_cap(request: Request, usage: Usage) -> bool:
    beyond = thinking_beyond_cap(request.model)
    cap = request.max_output_tokens - beyond
    counts_thinking = not beyond and usage.output_tokens <= cap
    return 0 < cap <= usage.output_tokens - (0 if counts_thinking else usage.thinking_tokens)


def without_reasoning(sample: Sample) -> Sample:
    """Some servers leave a model's reasoning in its text. The opening tag may have been part of the prompt."""
    before, closing, after = sample.text.partition(_CLOSING)
    opens = before.lstrip().startswith(_OPENING)
    is_mentioned = (
        _OPENING in before or before.count("`") % 2 == 1 or (before.endswith(("'", '"')) and after[:1] in ("'", '"'))
    )
    if opens or (closing and not is_mentioned):
        return replace(sample, text=after.lstrip(), reasoning=before.strip().removeprefix(_OPENING).strip())
    return sample
