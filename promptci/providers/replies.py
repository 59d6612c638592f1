"""Read a reply into a sample, and correct what servers commonly misreport."""

import msgspec
from msgspec.structs import replace

from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.providers.protocols import PROTOCOLS
from promptci.providers.protocols.base import UnreadableReply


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
    elif finish == "stop" and counted and 0 < request.max_output_tokens <= counted.output_tokens:
        finish = "length"  # Some servers say `stop` when they hit the cap.
    return replace(
        sample,
        finish=finish,
        usage=counted,
        billing=billing,
        latency=round(latency, 4),
        served_model=str(reply.get("model") or ""),
        reply=reply if request.keep_reply else None,
    )
