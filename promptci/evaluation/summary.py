"""Add up the cases: passes, cost and latency, for the whole run and for each model and suite."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from statistics import fmean

from msgspec.structs import replace

from promptci.core.record import CaseResult, Results, SideResult
from promptci.core.sample import Sample
from promptci.core.summary import Figures, Shift, SideFigures, Summary
from promptci.evaluation.metrics import scoreboards
from promptci.evaluation.statistics import paired_shift

Measure = Callable[[Sample], float | None]
BothSides = Sequence[tuple[SideResult, SideResult]]
"""The base and the head of each case."""

_FEW_CASES = 10
_DEAREST_OUTPUT = 10
"""An output token is taken to cost at most this many input tokens."""

_usd: Measure = attrgetter("usd")
_latency: Measure = attrgetter("latency")
_call_count: Measure = attrgetter("call_count")


def _tokens(sample: Sample) -> float | None:
    return sample.usage.tokens if sample.usage else None


def summarize(results: Results) -> Summary:
    decided = [case for case in results.cases if case.head and not case.cause and case.change != "unchanged"]
    if not decided:
        return Summary()
    total = _figures(decided)

    def grouped(key: Callable[[CaseResult], str]) -> dict[str, Figures]:
        groups = defaultdict(list)
        for case in decided:
            groups[key(case)].append(case)
        return {name: total if len(groups) == 1 else _figures(cases) for name, cases in groups.items()}

    return Summary(total, grouped(attrgetter("model")), grouped(attrgetter("suite")), scoreboards(results))


def _figures(cases: Sequence[CaseResult]) -> Figures:
    blocks = any(case.blocks for case in cases)
    tested = [case for case in cases if case.gate != "none"]
    if not (sides := _compared_sides(cases)):
        return Figures(head=_side_figures(_heads(cases), _heads(tested)), blocks=blocks)
    tested_sides = _compared_sides(tested)
    flaky = _compared_sides([case for case in tested if case.change == "flaky" and not case.fails_as_known])
    return Figures(
        base=_side_figures([base for base, _ in sides], [base for base, _ in tested_sides]),
        head=_side_figures([head for _, head in sides], [head for _, head in tested_sides]),
        usd=_cost_shift(sides, _usd, _DEAREST_OUTPUT),
        tokens=_cost_shift(sides, _tokens, 1),
        latency=_shift(sides, _latency),
        regressed=sum(case.change == "regressed" and case.blocks for case in cases),
        fixed=sum(case.change == "fixed" for case in cases),
        flaky_gain=sum((head.status == "passed") - (base.status == "passed") for base, head in flaky),
        blocks=blocks,
        model_changed=any(base.model != head.model for base, head in sides),
    )


def _heads(cases: Sequence[CaseResult]) -> list[SideResult]:
    return [case.head for case in cases if case.head]


def _compared_sides(cases: Sequence[CaseResult]) -> BothSides:
    """An unchanged case that was run shares its one result between the sides."""
    return [
        (case.base or case.head, case.head)
        for case in cases
        if case.head and case.change not in (None, "added", "removed", "undecided") and (case.base or not case.unpaired)
    ]


def _side_figures(sides: Sequence[SideResult], tested: Sequence[SideResult]) -> SideFigures:
    samples = [answer.sample for side in sides for answer in side.answers]
    several_calls = [sample for sample in samples if sample.exchanges is not None]
    unmetered = any(sample.unmetered for sample in several_calls)
    return SideFigures(
        passed=sum(side.status == "passed" for side in tested),
        cases=len(sides),
        tested=len(tested),
        usd=None if unmetered else _mean(sides, _usd),
        tokens=None if unmetered else _mean(sides, _tokens),
        latency=fmean([sample.latency for sample in samples] or [0.0]),
        calls=(_mean(sides, _call_count) or 0.0) if several_calls else None,
        unmetered=unmetered,
        model=sides[0].model if len({side.model for side in sides}) == 1 else "",
    )


def _case_means(sides: Sequence[SideResult], measure: Measure) -> list[float] | None:
    """One for each case, so that a case that was sampled again weighs no more. None if any value is unknown."""
    means = []
    for side in sides:
        if len(side.answers) == 1:
            mean = measure(side.answers[0].sample)
        else:
            values = [value for answer in side.answers if (value := measure(answer.sample)) is not None]
            mean = fmean(values) if values and len(values) == len(side.answers) else None
        if mean is None:
            return None
        means.append(mean)
    return means


def _mean(sides: Sequence[SideResult], measure: Measure) -> float | None:
    return fmean(means) if (means := _case_means(sides, measure)) else None


def _shift(sides: BothSides, measure: Measure) -> Shift | None:
    before, after = (_case_means(side, measure) for side in zip(*sides, strict=True))
    return paired_shift(list(zip(before, after, strict=True))) if before and after else None


def _cost_shift(sides: BothSides, measure: Measure, output_weight: float) -> Shift | None:
    """A few cases cannot show how much cost varies by chance. But chance moves only the answers, which limits it."""
    shift = _shift(sides, measure)
    if shift is None or len(sides) > _FEW_CASES:
        return shift

    def answer_part(sample: Sample) -> float | None:
        # What a program sends can depend on its earlier answers.
        if sample.exchanges is not None or not (usage := sample.usage) or not usage.tokens:
            return None
        output = usage.output_tokens * output_weight
        return (measure(sample) or 0) * output / (usage.input_tokens + output)

    if (answers := _shift(sides, answer_part)) is None:
        return shift
    most = max(answers.before, answers.after)
    if len(sides) > 1:
        return replace(shift, noise=min(shift.noise, most))
    before, after = (_mean([side], _output_tokens) for side in sides[0])
    return replace(shift, noise=0.0 if before == after else most)


def _output_tokens(sample: Sample) -> float | None:
    return sample.usage.output_tokens if sample.usage else None
