"""The HTML report: one file that works offline. The summary is plain HTML, and a script draws the cases."""

import base64
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import msgspec
from msgspec.structs import replace

from promptci.core.record import CaseResult, Record
from promptci.core.summary import Figures, SideFigures
from promptci.reports.blame import blame_blocks
from promptci.reports.blocks import Block, Line, Snippet, plain
from promptci.reports.cases import failing_checks, notes_on, telling_answers
from promptci.reports.headline import headline_of, tone_of
from promptci.reports.outline import Outline
from promptci.reports.overview import KINDS, Kind, Overview, side_names
from promptci.reports.tables import cost_of_1000, passing
from promptci.reports.text import one_line, split_code, visible
from promptci.support.strings import as_text

_FEWEST_PLOTTED = 4
"""A table says it as well for fewer suites or models."""
_MOST_PLOTTED = 20
_MOST_GROUPS = 12


class Bar(NamedTuple):
    side: str
    label: str
    percent: float
    text: str


class Plot(NamedTuple):
    title: str
    rows: list[tuple[str, list[Bar]]]


def html_report(record: Record) -> str:
    view, page = Overview(record), files("promptci.reports") / "page"
    outline = Outline(view)
    template, style = ((page / name).read_text("utf-8") for name in ("report.html", "report.css"))
    script = "\n".join((page / name).read_text("utf-8") for name in ("marks.js", "report.js"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"visible": visible, "pieces": lambda span: split_code(one_line(plain(span)))}
    environment.tests["snippet"] = lambda block: isinstance(block, Snippet)
    return environment.from_string(template).render(
        headline=headline_of(view),
        tone=tone_of(record),
        lead=[*outline.lead(), *outline.cautions(), *outline.patterns()],
        figures=[*outline.figures(), *outline.small_print()],
        more=outline.besides_cases(),
        failing=bool(view.blocking),
        unanswered=not view.decided,
        plots=list(_plots(record)),
        kinds=[(kind, KINDS[kind].title) for kind in KINDS if view.of[kind]],
        suites=sorted({case.suite for case in record.cases}),
        models=sorted({case.model for case in record.cases}),
        data=_data(view),
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src '{_hash(style)}'; script-src '{_hash(script)}'",
    )


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _data(view: Overview) -> str:
    """JSON with no `<`, so that nothing in it can end its element."""
    data = {
        "sides": side_names(view.record),
        "kinds": {kind: style._asdict() for kind, style in KINDS.items()},
        "abridged": view.record.mode == "drift",
        "rows": [row for kind in KINDS for row in _rows(view, kind)],
    }
    return msgspec.json.encode(data, enc_hook=str).decode().replace("<", "\\u003c")


def _rows(view: Overview, kind: Kind) -> Iterator[dict[str, Any]]:
    """Grouped by the checks that they fail, the largest group first. Of the rest, the most changed come first."""
    record, cases = view.record, view.of[kind]
    checks = [failing_checks(case) if kind != "fixed" else () for case in cases]
    groups = checks
    if len(set(groups)) > _MOST_GROUPS:  # As where each row expects its own value.
        groups = [tuple(dict.fromkeys(label.partition(":")[0] for label in labels)) for labels in checks]
    rank = {group: at for at, (group, _) in enumerate(Counter(groups).most_common())}
    changed = {id(record.cases[at]) for at in record.summary.answers.most_changed} if record.summary.answers else set()
    for case, failed, group in sorted(
        zip(cases, checks, groups, strict=True), key=lambda row: (rank[row[2]], id(row[0]) not in changed)
    ):
        row = {"kind": kind, "group": group, "notes": notes_on(record, case, bool(failed)), **_contents(case)}
        yield row | {"notes": [*row["notes"], "among the most changed"]} if id(case) in changed else row


def _contents(case: CaseResult) -> dict[str, Any]:
    sides = zip((case.base, case.head), telling_answers(case), strict=True)
    return {
        "blame": [_block(block) for block in blame_blocks(case.blame)],
        "shown": [side.answers.index(answer) if side and answer else 0 for side, answer in sides],
        # As text, since a script would round a long number.
        "case": replace(case, vars={name: as_text(value) for name, value in case.vars.items()}),
    }


def _block(block: Block) -> object:
    return {"spans": list(map(plain, block.spans))} if isinstance(block, Line) else block


def _plots(record: Record) -> Iterator[Plot]:
    """The worst first: the largest fall, then the lowest rate; and the dearest."""
    for noun, groups in (("suite", record.summary.by_suite), ("model", record.summary.by_model)):
        if len(groups) < _FEWEST_PLOTTED:
            continue
        title = f"by {noun}" + (f": the worst {_MOST_PLOTTED} of {len(groups):,}" * (len(groups) > _MOST_PLOTTED))
        worst = sorted(groups.items(), key=lambda group: _standing(group[1]))[:_MOST_PLOTTED]
        if any(_rate(side) < 1 for _, figures in worst for side in (figures.head, figures.base) if side):
            yield Plot(f"Pass rate {title}", [(name, _bars(record, each, _rate, passing)) for name, each in worst])
        dearest = sorted(groups.items(), key=lambda group: -(group[1].head.usd or 0))[:_MOST_PLOTTED]
        if most := max(side.usd or 0 for _, figures in dearest for side in (figures.head, figures.base) if side):
            share = partial(_share_of_cost, most)
            rows = [(name, _bars(record, each, share, cost_of_1000)) for name, each in dearest]
            yield Plot(f"Cost of 1,000 answers {title}", rows)


def _rate(side: SideFigures) -> float:
    return side.passed / side.tested if side.tested else 0.0


def _share_of_cost(most: float, side: SideFigures) -> float:
    return (side.usd or 0) / most


def _standing(figures: Figures) -> tuple[bool, float, float]:
    return not figures.blocks, _rate(figures.head) - _rate(figures.base or figures.head), _rate(figures.head)


def _bars(
    record: Record, figures: Figures, share: Callable[[SideFigures], float], text: Callable[[SideFigures], str]
) -> list[Bar]:
    """Where the model changed, each bar has its own model's name."""
    sides = zip(("base", "head"), side_names(record), (figures.base, figures.head), strict=True)
    return [
        Bar(side, (figures.model_changed and each.model) or name * bool(figures.base), 100 * share(each), text(each))
        for side, name, each in sides
        if each
    ]
