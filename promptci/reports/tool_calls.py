"""How the sequence of tool calls changed, which matters even where every check passes."""

from collections import defaultdict
from collections.abc import Iterable

from promptci.core.record import CaseResult, SideResult
from promptci.core.trace import sequence


def changed_sequences(cases: Iterable[CaseResult]) -> list[tuple[str, str, list[CaseResult]]]:
    """Before, after and the cases, the commonest first. A case counts only if the sides share no sequence."""
    changes: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for case in cases:
        before, after = _sequences(case.base), _sequences(case.head)
        if before and after and set(before).isdisjoint(after):
            changes[before[0], after[0]].append(case)
    return sorted(((*change, found) for change, found in changes.items()), key=lambda each: -len(each[2]))


def _sequences(side: SideResult | None) -> list[str]:
    answered = (answer.sample for answer in side.answers) if side else ()
    return [sequence(sample.tool_calls) for sample in answered if sample.text or sample.tool_calls]
