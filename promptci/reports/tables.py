"""Passes, cost and latency: side by side for the whole run, and by model and suite."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from promptci.core.record import Record, Revision
from promptci.core.summary import Figures, Shift, SideFigures
from promptci.reports.blocks import Section, table
from promptci.reports.overview import Overview, side_names
from promptci.reports.text import dollars, quoted, seconds, signed
from promptci.support.strings import shorten

_MOST_OPEN_ROWS = 6
_BY_MODEL = ("Model", "Passing", "Cost per 1,000", "Mean latency")


def passing(side: SideFigures) -> str:
    return f"{side.passed:,}/{side.tested:,}" if side.tested else "not tested"


def cost_of_1000(side: SideFigures) -> str:
    return "unmetered" if side.unmetered else "unknown" if side.usd is None else dollars(side.usd * 1000)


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
    if record.mode == "candidate" and len(record.summary.by_model) > 1:
        return _candidates_table(record)
    base_name, head_name = side_names(record)
    columns = ("", _side_title(record.base, base_name), _side_title(record.head, head_name), "change")
    return table(columns, list(_comparison_rows(view)))


def _candidates_table(record: Record) -> Section:
    """Each candidate was compared with the current model on its own. The row of that model is from the fullest run."""
    candidates = record.summary.by_model
    current = max((figures.base or figures.head for figures in candidates.values()), key=lambda side: side.cases)
    name = f"{_side_title(record.base, 'model')} (current)"
    rows = [(name, passing(current), cost_of_1000(current), seconds(current.latency))]
    return table(_BY_MODEL, [*rows, *(_breakdown_row(*candidate) for candidate in candidates.items())])


def _side_title(revision: Revision | None, fallback: str) -> str:
    if revision is None:
        return fallback
    return shorten(revision.label, 40) + (f" {quoted(revision.commit[:7])}" if revision.commit else "")


def _comparison_rows(view: Overview) -> Iterator[tuple[str, ...]]:
    record, total = view.record, view.record.summary.total
    if total is None or total.base is None:
        return
    base, head = total.base, total.head
    unit = "call" if head.calls is None else "run"
    luck = 0 if record.broad_drop else total.flaky_gain
    if any(case.gate == "cases" for case in record.cases):  # Otherwise the metrics say it better.
        yield (
            "Passing",
            passing(base),
            passing(head),
            _change_in_passes(head.passed - base.passed, luck, total.regressed),
        )
    if base.usd is not None or head.usd is not None or head.tokens is None:
        change = "" if base.usd is None or head.usd is None else _change_in(total.usd)
        yield f"Cost per 1,000 {unit}s", cost_of_1000(base), cost_of_1000(head), change
    else:
        yield "Cost", "unknown", "unknown", ""
    if base.tokens is not None and head.tokens is not None and (total.usd is None or record.mode != "compare"):
        yield f"Tokens per {unit}", f"{base.tokens:,.0f}", f"{head.tokens:,.0f}", _change_in(total.tokens)
    if head.calls is not None:
        yield "Model calls per run", _calls(base), _calls(head), ""
    if record.mode != "compare" or total.model_changed:
        yield "Mean latency", seconds(base.latency), seconds(head.latency), _change_in(total.latency)


def _change_in_passes(gain: int, luck: int, regressed: int) -> str:
    """A flaky case lands on either side by chance, and must not make the table contradict the headline."""
    proved = signed(gain - luck) if gain != luck else "0" if regressed else "none"
    if not luck:
        return proved
    return "within noise" if proved == "none" else f"{proved}, flaky cases aside"


def _calls(side: SideFigures) -> str:
    return "1" if side.calls is None else f"{round(side.calls, 1):g}"


def breakdown_tables(record: Record) -> Iterator[Section]:
    """Only where there are several. Groups that block come first, so that a short table keeps them."""
    by_model = {} if record.mode == "candidate" else record.summary.by_model  # Candidates have their own table.
    for noun, groups in (("Model", by_model), ("Suite", record.summary.by_suite)):
        if len(groups) > 1:
            ordered = sorted(groups.items(), key=lambda group: not group[1].blocks)
            # Latency tells models apart, and says little of a suite.
            columns = _BY_MODEL if noun == "Model" else (noun, *_BY_MODEL[1:3])
            rows = [columns, *(_breakdown_row(name, figures)[: len(columns)] for name, figures in ordered)]
            if all(row[2] == "unknown" for row in rows[1:]):
                rows = [row[:2] + row[3:] for row in rows]
            section = table(rows[0], rows[1:])
            many = len(groups) > _MOST_OPEN_ROWS
            yield (
                replace(section, title=f"By {noun.lower()} ({len(groups):,})", prominence="folded") if many else section
            )


def _breakdown_row(name: str, figures: Figures) -> tuple[str, ...]:
    head, cost = figures.head, cost_of_1000(figures.head)
    note = f"{head.passed * 100 // head.tested}%" if head.tested else ""
    if figures.base:
        # Counts of changes, since equal totals can hide a regression behind a fix.
        moves = {"regressed": figures.regressed, "fixed": figures.fixed}
        note = ", ".join(f"{count:,} {word}" for word, count in moves.items() if count)
        if figures.usd and figures.usd.is_real and head.usd is not None:
            cost += f" ({_change_in(figures.usd)})"
    return quoted(name, 80), f"{passing(head)} ({note})" if note else passing(head), cost, seconds(head.latency)
