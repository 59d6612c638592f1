"""Passes, cost and latency: side by side for the whole run, and by model and suite."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from promptci.core.record import CaseResult, Revision, SideResult
from promptci.core.sample import Sample
from promptci.evaluation.statistics import Shift
from promptci.evaluation.totals import Measure, compared_sides, mean_of, shift_in, tokens, totals, usd
from promptci.reports.blocks import Section, table
from promptci.reports.overview import Overview, kind_of, side_names
from promptci.reports.text import dollars, quoted, seconds, signed
from promptci.support.strings import shorten

_MOST_OPEN_ROWS = 6


class Figures(Struct, frozen=True):
    """One side of a set of cases. Costs are for one answer, judges apart."""

    passed: int
    cases: int
    usd: float | None
    tokens: float | None
    latency: float
    unmetered: bool

    @property
    def passing(self) -> str:
        return f"{self.passed:,}/{self.cases:,}"

    @property
    def cost(self) -> str:
        """Of 1,000 answers."""
        return "unmetered" if self.unmetered else "unknown" if self.usd is None else dollars(self.usd * 1000)


def figures(sides: Sequence[SideResult]) -> Figures:
    samples = [answer.sample for side in sides for answer in side.answers]
    unmetered = any(sample.unmetered for sample in samples)
    return Figures(
        passed=sum(side.status == "passed" for side in sides),
        cases=len(sides),
        usd=None if unmetered else _mean(sides, usd),
        tokens=None if unmetered else _mean(sides, tokens),
        latency=fmean([sample.latency for sample in samples] or [0.0]),
        unmetered=unmetered,
    )


def _mean(sides: Sequence[SideResult], measure: Measure) -> float | None:
    values = []
    for side in sides:
        value = mean_of(side, measure)
        if value is None:
            return None
        values.append(value)
    return fmean(values)


def both_sides(cases: Sequence[CaseResult]) -> tuple[Figures | None, Figures | None]:
    """Over the cases that were compared. Where none was, the head's over those that were graded."""
    if sides := compared_sides(cases):
        return figures([base for base, _ in sides]), figures([head for _, head in sides])
    heads = [case.head for case in cases if case.head and not case.cause and case.change != "unchanged"]
    return None, figures(heads) if heads else None


def _change_in(shift: Shift | None) -> str:
    if shift is None:
        return ""
    if not shift.is_real:
        if math.isclose(shift.before, shift.after):
            return "none"
        # With few cases the noise is so wide that "within noise" would read as a mistake.
        return "within noise" if abs(shift.ratio or 0) < 0.5 else "too noisy to tell"
    if shift.ratio is None:
        return "up"
    return signed(shift.ratio, ",.0%") if abs(shift.ratio) >= 0.005 else "under 1%"


def comparison_table(view: Overview) -> Section:
    record = view.record
    base_name, head_name = side_names(record)
    columns = ("", _side_title(record.base, base_name), _side_title(record.head, head_name), "change")
    return table(columns, list(_comparison_rows(view)))


def _side_title(revision: Revision | None, fallback: str) -> str:
    if revision is None:
        return fallback
    return shorten(revision.label, 40) + (f" {quoted(revision.commit[:7])}" if revision.commit else "")


def _comparison_rows(view: Overview) -> Iterator[tuple[str, ...]]:
    if not (sides := compared_sides(view.record.cases)):
        return
    bases, heads = [base for base, _ in sides], [head for _, head in sides]
    base, head = figures(bases), figures(heads)
    programs = any(side.answers[0].sample.exchanges is not None for side in heads if side.answers)
    unit = "run" if programs else "call"
    yield "Passing", base.passing, head.passing, _change_in_passes(view, head.passed - base.passed)
    if base.usd is not None or head.usd is not None or head.tokens is None:
        change = "" if base.usd is None or head.usd is None else _change_in(view.totals.usd)
        yield f"Cost per 1,000 {unit}s", base.cost, head.cost, change
    else:
        yield "Cost", "unknown", "unknown", ""
    if (
        base.tokens is not None
        and head.tokens is not None
        and (view.totals.usd is None or view.record.mode != "compare")
    ):
        yield f"Tokens per {unit}", f"{base.tokens:,.0f}", f"{head.tokens:,.0f}", _change_in(view.totals.tokens)
    if programs:
        yield "Model calls per run", _calls(bases), _calls(heads), ""
    if view.record.mode != "compare" or any(before.model != after.model for before, after in sides):
        yield "Mean latency", seconds(base.latency), seconds(head.latency), _change_in(shift_in(sides, _latency))


def _change_in_passes(view: Overview, gain: int) -> str:
    """A flaky case lands on either side by chance, and must not make the table contradict the headline."""
    flaky = [] if view.record.broad_drop else compared_sides(view.of["flaky"])
    luck = sum((head.status == "passed") - (base.status == "passed") for base, head in flaky)
    proved = signed(gain - luck) if gain != luck else "0" if view.of["regressed"] else "none"
    if not luck:
        return proved
    return "within noise" if proved == "none" else f"{proved}, and {signed(luck)} flaky"


def _latency(sample: Sample) -> float:
    return sample.latency


def _calls(sides: Sequence[SideResult]) -> str:
    mean = _mean(sides, lambda sample: sample.call_count)
    return f"{round(mean or 0, 1):g}"


def group_cases(cases: Sequence[CaseResult], field: str) -> dict[str, list[CaseResult]]:
    """Those that this run decided."""
    groups = defaultdict(list)
    for case in cases:
        if case.head and not case.cause and case.change != "unchanged":
            groups[getattr(case, field)].append(case)
    return groups


def breakdown_tables(view: Overview) -> Iterator[Section]:
    """Only where there are several. Groups that block come first, so that a short table keeps them."""
    by_model = group_cases(view.record.cases, "model")
    by_suite = group_cases(view.record.cases, "suite")
    for noun, groups in (("Model", by_model), ("Suite", by_suite)):
        if len(groups) > 1:
            ordered = sorted(groups.items(), key=lambda group: not any(case.blocks for case in group[1]))
            # Latency tells models apart, and says little of a suite.
            columns = (noun, "Passing", "Cost per 1,000", "Mean latency")[: 4 if noun == "Model" else 3]
            rows = [columns, *(_breakdown_row(name, cases)[: len(columns)] for name, cases in ordered)]
            if all(row[2] == "unknown" for row in rows[1:]):
                rows = [row[:2] + row[3:] for row in rows]
            section = table(rows[0], rows[1:])
            many = len(groups) > _MOST_OPEN_ROWS
            yield (
                replace(section, title=f"By {noun.lower()} ({len(groups):,})", prominence="folded") if many else section
            )


def _breakdown_row(name: str, cases: Sequence[CaseResult]) -> tuple[str, ...]:
    base, head = both_sides(cases)
    assert head is not None
    passing, cost = f"{head.passing} ({head.passed * 100 // head.cases}%)", head.cost
    if base:
        # Counts of changes, since equal totals can hide a regression behind a fix.
        kinds = Counter(map(kind_of, cases))
        moves = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("regressed", "fixed") if kinds[kind])
        passing = f"{head.passing} ({moves})" if moves else head.passing
        shift = totals(cases).usd
        cost += f" ({_change_in(shift)})" if shift and shift.is_real and head.usd is not None else ""
    return quoted(name, 80), passing, cost, seconds(head.latency)
