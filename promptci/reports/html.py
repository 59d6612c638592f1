"""The HTML report: one file that works offline. The summary is plain HTML, and a script draws the cases."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import msgspec

from promptci.core.record import CaseResult, Record
from promptci.core.summary import SideFigures
from promptci.reports.blocks import Snippet
from promptci.reports.cases import notes_on, telling_answers
from promptci.reports.headline import headline_of, tone_of
from promptci.reports.outline import Outline
from promptci.reports.overview import KINDS, Overview, kind_of, side_names
from promptci.reports.tables import cost_of_1000, passing
from promptci.reports.text import one_line, split_code, visible


class Bar(NamedTuple):
    side: str
    percent: float
    text: str


class Plot(NamedTuple):
    title: str
    rows: list[tuple[str, list[Bar]]]


def html_report(record: Record) -> str:
    view, page = Overview(record), files("promptci.reports") / "page"
    outline = Outline(view)
    template, style, script = ((page / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"visible": visible, "pieces": lambda span: split_code(one_line(str(span)))}
    environment.tests["snippet"] = lambda block: isinstance(block, Snippet)
    return environment.from_string(template).render(
        headline=headline_of(view),
        tone=tone_of(record),
        sections=[*outline.lead(), *outline.figures(), *outline.besides_cases()],
        plots=list(_plots(record)),
        side_names=side_names(record),
        kinds=[(kind, KINDS[kind].title, len(view.of[kind])) for kind in KINDS if view.of[kind]],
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
        "rows": [_row(view.record, case) for kind in KINDS for case in view.of[kind]],
    }
    return msgspec.json.encode(data, enc_hook=str).decode().replace("<", "\\u003c")


def _row(record: Record, case: CaseResult) -> dict[str, Any]:
    sides = zip((case.base, case.head), telling_answers(case), strict=True)
    shown = [side.answers.index(answer) if side and answer else 0 for side, answer in sides]
    return {"kind": kind_of(case), "notes": notes_on(record, case), "shown": shown, "case": case}


def _plots(record: Record) -> Iterator[Plot]:
    for noun, groups in (("suite", record.summary.by_suite), ("model", record.summary.by_model)):
        sides = {name: _named(figures.base, figures.head) for name, figures in groups.items()}
        if not sides:
            return
        yield Plot(f"Pass rate by {noun}", [(name, [_passes(*side) for side in both]) for name, both in sides.items()])
        most = max(figures.usd or 0 for both in sides.values() for _, figures in both)
        costs = [(name, [_cost(*side, most) for side in both]) for name, both in sides.items()]
        yield Plot(f"Cost of 1,000 answers by {noun}", costs)


def _named(base: SideFigures | None, head: SideFigures | None) -> list[tuple[str, SideFigures]]:
    return [(side, figures) for side, figures in (("base", base), ("head", head)) if figures]


def _passes(side: str, figures: SideFigures) -> Bar:
    return Bar(side, 100 * figures.passed / figures.cases, passing(figures))


def _cost(side: str, figures: SideFigures, most: float) -> Bar:
    return Bar(side, 100 * (figures.usd or 0) / (most or 1), cost_of_1000(figures))
