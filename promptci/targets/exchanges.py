"""Add the model calls behind one answer up to one sample, with its trace."""

from collections.abc import Sequence

from msgspec.structs import replace

from promptci.core.request import Request
from promptci.core.sample import Sample, Usage, total_usd
from promptci.core.trace import ModelCall
from promptci.providers.protocols import PROTOCOLS
from promptci.support.digest import digest
from promptci.support.redaction import Redactor
from promptci.targets.transcript import transcript

_LONGEST_TEXT = 50_000


def added_up(text: str, calls: Sequence[tuple[Request, Sample]], redactor: Redactor) -> Sample:
    samples = [sample for _, sample in calls]
    usages = [sample.usage for sample in samples if sample.usage]
    endings = [sample.finish for request, sample in calls if PROTOCOLS[request.api].generates]
    return Sample(
        text=text,
        finish=endings[-1] if endings and endings[-1] in ("length", "refusal", "other") else "stop",
        tool_calls=tuple(call for sample in samples for call in sample.tool_calls),
        usage=sum(usages, Usage()) if len(usages) == len(samples) else None,
        usd=total_usd(sample.usd for sample in samples),
        latency=round(sum(sample.latency for sample in samples), 4),
        cached=all(sample.cached for sample in samples),
        exchanges=tuple(_traced(request, sample, redactor) for request, sample in calls),
    )


def _traced(request: Request, sample: Sample, redactor: Redactor) -> ModelCall:
    turns = PROTOCOLS[request.api].new_turns(request.body)
    return ModelCall(
        model=request.model.id,
        request=_shortened(redactor.text(transcript(request))),
        answer=sample.text,
        served_model=sample.served_model,
        tool_calls=sample.tool_calls,
        turns=tuple(replace(turn, text=_shortened(turn.text)) for turn in turns),
    )


def _shortened(text: str) -> str:
    """Both ends of the cut are marked, so that the redactor looks there for a part of a secret."""
    if len(text) <= _LONGEST_TEXT:
        return text
    start, cut, end = text[: _LONGEST_TEXT // 2], text[_LONGEST_TEXT // 2 :], text[-_LONGEST_TEXT // 2 :]
    return f"{start}…\n[{len(text) - _LONGEST_TEXT:,} characters left out, digest {digest(cut)[:8]}]\n…{end}"
