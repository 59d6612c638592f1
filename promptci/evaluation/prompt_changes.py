"""Which pieces of the prompts differ between the sides."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import fmean

from promptci.case import Source
from promptci.evaluation.pairing import Pair
from promptci.record import CaseResult, PromptChange, SideResult

MOST_CHANGES = 200


def prompt_changes(results: Iterable[tuple[Pair, CaseResult]]) -> tuple[PromptChange, ...]:
    """Each change once, however many cases share it."""
    users: dict[tuple[str, Source], list[float | None]] = defaultdict(list)
    for pair, result in results:
        if not pair.same_answers:
            before, after = _input_tokens(result.base), _input_tokens(result.head)
            for change in _differences(pair, result):
                users[change].append(None if before is None or after is None else after - before)
    changes = [
        PromptChange(
            role=source.role,
            path=source.path,
            line=source.line,
            before=before_text,
            after=source.text,
            cases=len(growth),
            input_token_change=fmean(known) if (known := [tokens for tokens in growth if tokens is not None]) else None,
        )
        for (before_text, source), growth in users.items()
    ]
    return widest_first(changes)


def widest_first(changes: Iterable[PromptChange]) -> tuple[PromptChange, ...]:
    return tuple(sorted(changes, key=lambda change: -change.cases)[:MOST_CHANGES])


def _differences(pair: Pair, result: CaseResult) -> Iterator[tuple[str, Source]]:
    base, head = pair.base, pair.head
    if base is None or head is None:
        return
    if base.model_id != head.model_id:
        yield base.model_id, Source("model", head.suite, 1, head.model_id)
    before = {source.role: source for source in (*base.sources, *_sent_requests(result.base, head.suite))}
    after = {source.role: source for source in (*head.sources, *_sent_requests(result.head, head.suite))}
    for role in before | after:
        old = before[role].text if role in before else ""
        new = after.get(role) or Source(role, head.suite, 1, "")
        if old != new.text:
            yield old, new


def _sent_requests(side: SideResult | None, suite: str) -> list[Source]:
    """A program's prompts are known only from what it sent."""
    exchanges = side.answers[0].sample.exchanges if side and side.answers else None
    return [Source(f"request {number}", suite, 1, call.request) for number, call in enumerate(exchanges or (), 1)]


def _input_tokens(side: SideResult | None) -> int | None:
    usage = side.answers[0].sample.usage if side and side.answers else None
    return usage.input_tokens if usage else None
