"""Which pieces of the prompts differ between the sides."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import zip_longest
from statistics import fmean

from promptci.core.case import Source
from promptci.core.record import CaseResult, PromptChange, SideResult
from promptci.evaluation.pairing import Pair
from promptci.evaluation.sent_prompts import sent_prompts
from promptci.targets.prompt_function import as_template

MOST_CHANGES = 200


def prompt_changes(results: Iterable[tuple[Pair, CaseResult]]) -> tuple[PromptChange, ...]:
    """Each change once, however many cases share it."""
    users: dict[tuple[str, Source], list[float | None]] = defaultdict(list)
    examples: dict[Hashable, tuple[str, Source]] = {}
    for pair, result in results:
        if not pair.same_answers:
            before, after = _input_tokens(result.base), _input_tokens(result.head)
            found = _differences(pair, result)
            if pair.case.target.open_ended:
                # Each case's requests differ by its vars, so one request stands for all with the same edit.
                found = (examples.setdefault(_edit(*change, pair), change) for change in found)
            for change in dict.fromkeys(found):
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
    before, after = ({source.role: source for source in case.sources} for case in (base, head))
    for role in before | after:
        old = before[role].text if role in before else ""
        new = after.get(role) or Source(role, head.suite, 1, "")
        if old != new.text:
            yield old, new
    # A conversation's pieces are all above, and its later requests differ by the model's own replies too.
    if not head.target.requests and result.base and result.base.answers and result.head and result.head.answers:
        yield from _changed_requests(_sent(result.base), _sent(result.head), head.suite)


def _sent(side: SideResult) -> dict[int, str]:
    return sent_prompts(side.answers[0].sample.exchanges or ())


def _changed_requests(before: dict[int, str], after: dict[int, str], suite: str) -> Iterator[tuple[str, Source]]:
    """What both sides sent is no change, in whatever order they sent it."""
    old, new = _unmatched(before, after), _unmatched(after, before)
    for was, now in zip_longest(old, new):
        yield before.get(was, ""), Source(f"request {now or was}", suite, 1, after.get(now, ""))


def _unmatched(requests: dict[int, str], others: dict[int, str]) -> list[int]:
    texts = set(others.values())
    return [number for number, text in requests.items() if text not in texts]


def _edit(before: str, after: Source, pair: Pair) -> Hashable:
    old, new = (set(text.splitlines()) for text in (before, after.text))
    gone, come = (frozenset(as_template(line, pair.case.vars) for line in side) for side in (old - new, new - old))
    return after.path, after.role.startswith("request ") or after.role, gone, come


def _input_tokens(side: SideResult | None) -> int | None:
    usage = side.answers[0].sample.usage if side and side.answers else None
    return usage.input_tokens if usage else None
