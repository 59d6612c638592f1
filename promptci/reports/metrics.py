"""How metrics are told: in the headline, in sentences and in tables."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import astuple, replace

from promptci.core.metrics import PASS_RATE, Classification, ClassResult, Metric, Scoreboard
from promptci.core.record import CaseResult
from promptci.reports.blocks import Section, message, table
from promptci.reports.cases import telling_answers
from promptci.reports.overview import Overview, side_names
from promptci.reports.text import quoted, signed
from promptci.support.strings import counted

_MOST_IN_HEADLINE = 2
_MOST_SENTENCES = 5
_MOST_ROWS = 8
_MOST_EXAMPLES = 2
_TELLING_ROWS = 20
"""With fewer cases than this, a plain pass rate says less than their count does."""
_HARMLESS_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]{0,19}([_ ][A-Za-z0-9]{1,20}){0,2}")

Finding = tuple[Scoreboard, Metric]


def _value(metric: Metric, number: float) -> str:
    return f"{number:.1%}" if metric.is_rate else f"{number:,.2f}" if abs(number) >= 0.1 else f"{number:.2g}"


def _step(metric: Metric, change: float) -> str:
    return signed(100 * change, ".1f") if metric.is_rate else signed(change, ",.2f" if abs(change) >= 0.1 else ".2g")


def _level(metric: Metric) -> str:
    after = _value(metric, metric.head)
    return after if metric.base is None else f"{_value(metric, metric.base)} → {after}"


def _interval(metric: Metric) -> str:
    show = _value if metric.base is None else _step
    return " to ".join(show(metric, end) for end in metric.interval or ())


def _change(metric: Metric) -> str:
    if not metric.change:
        return "" if metric.base is None else "none"
    step = _step(metric, metric.change) + " points" * metric.is_rate
    if metric.blocks:
        return f"{step}, blocks"
    if metric.shift == "fell" and metric.limit.max_drop:
        return f"{step}, within `max_drop`"
    # An interval is about one metric. To count, a change has to stand out among all that were looked at.
    leaves_out_zero = metric.interval and (metric.interval[0] > 0 or metric.interval[1] < 0)
    return step if metric.shift else f"{step}, {'not proven' if leaves_out_zero else 'within noise'}"


def describe(metric: Metric) -> str:
    """All of a metric's figures, on one line."""
    change, interval = _change(metric), _interval(metric)
    notes = [counted(metric.rows, "row"), change and f"change {change}", interval and f"95% interval {interval}"]
    return f"{_level(metric)} ({'; '.join(filter(None, notes))})"


def _name_in_headline(metric: Metric) -> str:
    """A headline is not escaped, so it takes only a name that can mean nothing to Markdown."""
    name = "pass rate" if metric.name == PASS_RATE else metric.name
    return name if _HARMLESS_NAME.fullmatch(name) else "a score"


def _worth_telling(view: Overview) -> list[Finding]:
    """Without a pass rate that only repeats another metric."""
    findings = ((board, metric) for board in view.record.summary.scoreboards for metric in board.findings)
    return [(board, each) for board, each in findings if each.name != PASS_RATE or not each.minor or each.below_min]


def blocking(view: Overview) -> list[Finding]:
    return [(board, metric) for board, metric in _worth_telling(view) if metric.blocks]


def headline_parts(view: Overview, blocks: bool) -> Iterator[str]:
    """What blocks, or else the other real shifts. A mean that fell speaks for its groups and its named scores."""
    moved = [
        (board, metric)
        for board, metric in _worth_telling(view)
        if (metric.blocks or metric.shift) and bool(metric.blocks) == blocks
    ]
    whole = [(board, metric) for board, metric in moved if metric.group is None and not metric.minor]
    whole = whole or [(board, metric) for board, metric in moved if metric.group is None]
    if view.record.broad_drop or view.of["regressed"]:  # The headline says that already.
        whole = [(board, each) for board, each in whole if each.name != PASS_RATE or board.gate == "metrics"]
    for _, metric in sorted(whole, key=lambda finding: finding[1].shift != "fell")[:_MOST_IN_HEADLINE]:
        verb = "is below its minimum:" if metric.blocks == "below_min" else metric.shift
        yield f"{_name_in_headline(metric)} {verb} {_level(metric)}"
    if len(whole) > _MOST_IN_HEADLINE:
        yield f"{counted(len(whole) - _MOST_IN_HEADLINE, 'more metric')} {'blocking' if blocks else 'moved'}"
    fallen = [metric for _, metric in moved if metric.group is not None and metric.shift == "fell"]
    if fallen and not any(metric.change < 0 for _, metric in whole):
        yield f"{_name_in_headline(fallen[0])} fell in {counted(len({each.group for each in fallen}), 'group')}"


def headline_level(view: Overview) -> Iterator[str]:
    """Under `gate: metrics` the level is news, though nothing moved. With several suites, the table has it."""
    boards = [board for board in view.record.summary.scoreboards if board.gate == "metrics"]
    if len(boards) == 1 and not ((first := boards[0].metrics[0]).shift or first.blocks):
        overall = " overall" * any(metric.shift for metric in boards[0].findings if metric.group is not None)
        yield f"{_name_in_headline(first)} {_level(first)}{overall}" + " (below its minimum)" * first.below_min


def sentence(view: Overview, board: Scoreboard, metric: Metric) -> str:
    """Why it blocks, or that it is below its minimum all the same."""
    subject = _subject(view, board, metric.name)
    if metric.blocks != "fell":
        level, floor = _level(metric), _value(metric, metric.limit.min or 0)
        excuse = "" if metric.blocks else " That blocks `promptci run`, and a change that takes it below."
        return f"{subject} is below its `min` of {floor}: {level}.{excuse}"
    column = _column_of(board, metric)
    where = f" where {quoted(column, 40)} is {_group_name(metric)}" if column else ""
    return f"{subject} fell beyond noise in the {counted(metric.rows, 'row')}{where}: {_level(metric)}."


def reasons(view: Overview) -> Section:
    """What neither the headline nor the table of metrics says: which group fell, and what a minimum is."""
    found = blocking(view) + [
        (board, each) for board, each in _worth_telling(view) if each.below_min and not each.blocks
    ]
    texts = [sentence(view, board, metric) for board, metric in found if metric.group is not None or metric.below_min]
    return Section(texts[:_MOST_SENTENCES], lambda text: message(text, "warning"))


def rows_behind_a_fall(view: Overview) -> list[CaseResult]:
    """A few rows with different answers, from the first metric that blocks."""
    for board, metric in blocking(view):
        column = _column_of(board, metric)
        rows = (case for case in view.of["worse"] if (case.suite, case.model) == (board.suite, board.model))
        examples: dict[tuple[str, ...], CaseResult] = {}
        for case in (case for case in rows if not column or case.group(column) == metric.group):
            examples.setdefault(tuple(each.sample.with_calls for each in telling_answers(case) if each), case)
        return list(examples.values())[:_MOST_EXAMPLES]
    return []


def _column_of(board: Scoreboard, metric: Metric) -> str:
    return next((each.column for each in board.breakdowns if any(metric is group for group in each.groups)), "")


def _subject(view: Overview, board: Scoreboard, name: str) -> str:
    suite = (
        f" in {quoted(board.suite, 60)}" if len({each.suite for each in view.record.summary.scoreboards}) > 1 else ""
    )
    return f"{quoted(name, 60)}{suite}" + (f" on {quoted(board.model, 40)}" if view.several_models else "")


def _group_name(metric: Metric) -> str:
    return quoted(metric.group, 40) if metric.group else "empty"


def _table(view: Overview, heading: str, rows: Sequence[tuple[str, Metric]]) -> Section:
    if all(metric.base is None for _, metric in rows):
        cells = [(name, f"{each.rows:,}", _value(each, each.head), _interval(each)) for name, each in rows]
        return table((heading, "Rows", "Mean", "95% interval"), cells)
    return table(
        (heading, "Rows", *side_names(view.record), "change", "95% interval of change"),
        [
            (
                name,
                f"{each.rows:,}",
                "" if each.base is None else _value(each, each.base),
                _value(each, each.head),
                _change(each),
                _interval(each),
            )
            for name, each in rows
        ],
    )


def metric_tables(view: Overview) -> list[Section]:
    """The means over all rows, and then, folded, the named scores that did not move."""
    shown, folded = [], []
    for board in view.record.summary.scoreboards:
        first = board.metrics[0]
        plain = board.gate == "cases" and first.name == PASS_RATE and not board.breakdowns
        if (first.name == PASS_RATE and board.gate == "none") or (
            plain and (first.rows < _TELLING_ROWS or not first.change)
        ):
            continue
        for note, metrics in (("", board.metrics), (", new rows", board.new_rows)):
            for metric in metrics:
                row = _subject(view, board, metric.name) + note, metric
                if not metric.minor or metric.below_min or (metric.shift and metric.name != PASS_RATE):
                    shown.append(row)
                elif metric.name != PASS_RATE:
                    folded.append(row)
    shown.sort(key=lambda row: (not row[1].blocks, row[1].shift != "fell"))
    return [_table(view, "Metric", shown), _folded(_table(view, "Score", folded), "Scores in detail")]


def detail_tables(view: Overview) -> Iterator[Section]:
    """Groups and classes. A title is not escaped, so names go in the tables' headings."""
    for board in view.record.summary.scoreboards:
        for breakdown in board.breakdowns:
            worst = breakdown.groups[0]
            heading = f"{_subject(view, board, worst.name)} by {quoted(breakdown.column, 40)}"
            section = _table(view, heading, [(_group_name(group), group) for group in breakdown.groups])
            section = replace(section, most=_MOST_ROWS)
            yield section if worst.blocks or worst.shift == "fell" else _folded(section, "By group")
        for found in board.classifications:
            yield from _class_tables(view, _subject(view, board, found.metric), found)


def _class_tables(view: Overview, subject: str, found: Classification) -> Iterator[Section]:
    rows = [("mean of the classes", *_class_cells(found.mean))]
    rows += [(quoted(each.name, 40), *_class_cells(each)) for each in found.classes]
    section = table((f"{subject} by class", "Rows", "Precision", "Recall", "F1"), rows)
    yield _folded(section, "Precision, recall and F1", len(found.classes))
    sides = side_names(view.record) if found.mean.base else ("Rows",)
    confusions = [
        (quoted(each.expected, 40), quoted(each.given, 40), *(f"{each.base:,}", f"{each.head:,}")[-len(sides) :])
        for each in found.confusions
    ]
    title = "Commonest new confusions" if found.mean.base else "Commonest confusions"
    yield _folded(table(("Expected", "Answered", *sides), confusions), title)


def _class_cells(result: ClassResult) -> Iterator[str]:
    yield f"{result.rows:,}"
    for figure in zip(*(astuple(side) for side in (result.base, result.head) if side), strict=True):
        yield " → ".join(dict.fromkeys(f"{number:.2f}" for number in figure))


def _folded(section: Section, title: str, count: int = 0) -> Section:
    return replace(section, title=f"{title} ({count or len(section.items):,})", prominence="folded", most=_MOST_ROWS)
