"""An answer on its way into the cache or a recording, and out again. No secret is stored, and none is lost."""

import re

from msgspec.structs import replace

from promptci.core.request import Request
from promptci.core.sample import Sample
from promptci.providers.replies import reached_cap, without_reasoning
from promptci.support.redaction import REDACTED, Redactor

_READING = 2
"""Raise it when replies are read differently, and say in `is_doubtful` which older answers that may change."""
_SENDS_COMMENTARY = re.compile(r"gpt-(5\.[3-9]|[6-9])")
_SEAM = re.compile(r"[.!?:…}][^\W\d]|[.!?…}][\d{\[#*`-]")
"""Where two messages were joined with no space."""


def to_store(sample: Sample, redactor: Redactor) -> Sample:
    return redactor.sealed(replace(sample, reading=_READING))


def from_store(stored: Sample, redactor: Redactor) -> Sample | None:
    """None if it held a secret that this run does not have: a check would then grade other words."""
    if stored.reading < _READING:
        texts = [stored.text, *(call.arguments for call in stored.tool_calls)]
        # The first release cut a secret out for good.
        return None if any(REDACTED in text for text in texts) else without_reasoning(stored)
    return redactor.unsealed(replace(stored, reading=0))


def is_doubtful(request: Request, stored: Sample) -> bool:
    """Whether the first release may have stored something other than the answer."""
    if stored.reading >= _READING:
        return False
    if stored.finish == "other":
        return True
    if stored.finish == "length" and (usage := stored.usage) and not reached_cap(request, usage):
        return usage.thinking_tokens > 0
    may_comment = (
        request.api == "responses" and not request.keep_reply and _SENDS_COMMENTARY.match(request.model.listed_name)
    )
    is_doubled = stored.text == 2 * stored.text[: len(stored.text) // 2]
    return bool(may_comment and stored.text and (stored.tool_calls or is_doubled or _SEAM.search(stored.text)))
