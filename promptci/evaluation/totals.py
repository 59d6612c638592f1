"""Passes and suite cost, added up over any set of cases."""

from collections.abc import Callable, Iterable
from statistics import fmean

from msgspec import Struct

from promptci.core.record import CaseResult, SideResult
from promptci.core.sample import Sample
from promptci.evaluation.statistics import Shift, paired_shift

Measure = Callable[[Sample], float | None]

_FEW_CASES = 10
_DEAREST_OUTPUT = 10
"""An output token is taken to cost at most this many input tokens."""


def usd(sample: Sample) -> float | None:
    return sample.usd


def tokens(sample: Sample) -> float | None:
    return sample.usage.tokens if sample.usage else None


def mean_of(side: SideResult, measure: Measure) -> float | None:
    """None if any sample's is unknown."""
    if len(side.answers) == 1:
        return measure(side.answers[0].sample)
    values = [value for answer in side.answers if (value := measure(answer.sample)) is not None]
    return fmean(values) if values and len(values) == len(side.answers) else None


class Totals(Struct, frozen=True):
    """Over the cases that were decided on both sides. Costs are for one pass, judges apart."""

    compared: int
    base_passed: int
    head_passed: int
    usd: Shift | None
    """None when a price is unknown."""
    tokens: Shift | None


def compared_sides(cases: Iterable[CaseResult]) -> list[tuple[SideResult, SideResult]]:
    """An unchanged case that was run shares its one result between the sides."""
    return [
        (case.base or case.head, case.head)
        for case in cases
        if case.head and case.change not in (None, "added", "removed", "unchanged", "undecided")
    ]


def shift_in(sides: Iterable[tuple[SideResult, SideResult]], measure: Measure) -> Shift | None:
    pairs = []
    for base, head in sides:
        before, after = mean_of(base, measure), mean_of(head, measure)
        if before is None or after is None:
            return None
        pairs.append((before, after))
    return paired_shift(pairs) if pairs else None


def totals(cases: Iterable[CaseResult]) -> Totals:
    sides = compared_sides(cases)
    return Totals(
        compared=len(sides),
        base_passed=sum(base.status == "passed" for base, _ in sides),
        head_passed=sum(head.status == "passed" for _, head in sides),
        usd=_cost_shift(sides, usd, _DEAREST_OUTPUT),
        tokens=_cost_shift(sides, tokens, 1),
    )


def _cost_shift(sides: list[tuple[SideResult, SideResult]], measure: Measure, output_weight: float) -> Shift | None:
    """Chance moves only the answers, which matters when there are too few cases to show their spread."""
    shift = shift_in(sides, measure)
    if shift is None or len(sides) > _FEW_CASES:
        return shift

    def answer_part(sample: Sample) -> float | None:
        # What a program sends can depend on its earlier answers.
        if sample.exchanges is not None or not (usage := sample.usage) or not usage.tokens:
            return None
        output = usage.output_tokens * output_weight
        return (measure(sample) or 0) * output / (usage.input_tokens + output)

    if (answers := shift_in(sides, answer_part)) is None:
        return shift
    most = max(answers.before, answers.after)
    if len(sides) > 1:
        return shift._replace(noise=min(shift.noise, most))
    same_length = mean_of(sides[0][0], _output_tokens) == mean_of(sides[0][1], _output_tokens)
    return shift._replace(noise=0.0 if same_length else most)


def _output_tokens(sample: Sample) -> float | None:
    return sample.usage.output_tokens if sample.usage else None
