"""Precision, recall and F1, from the classes that a `label` check expected and was given."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from msgspec.structs import astuple

from promptci.core.metrics import ClassFigures, Classification, ClassResult, Confusion

Labelled = Sequence[tuple[str, str]]
"""For each row, the class that was expected and the one that was given."""

_MOST_CONFUSIONS = 8


def classification(metric: str, base: Labelled, head: Labelled) -> Classification:
    """`base` is empty if there is none. An answer that is no row's class is wrong, and is not itself a class."""
    sizes = Counter(expected for expected, _ in head)
    before, after = _figures(base) if base else {}, _figures(head)
    classes = [ClassResult(name, rows, before.get(name), after[name]) for name, rows in sizes.items()]
    classes.sort(key=lambda each: (each.head.f1 - each.base.f1 if each.base else 0, each.head.f1, each.name))
    then, now = Counter(base), Counter(head)
    grown = sorted((-growth, pair) for pair, growth in (now - then).items() if pair[0] != pair[1])
    return Classification(
        metric,
        tuple(classes),
        ClassResult("", len(head), _mean(before) if before else None, _mean(after)),
        tuple(Confusion(*pair, then[pair], now[pair]) for _, pair in grown[:_MOST_CONFUSIONS]),
    )


def _figures(rows: Labelled) -> dict[str, ClassFigures]:
    expected, given = (Counter(column) for column in zip(*rows, strict=True))
    right = Counter(wanted for wanted, answer in rows if wanted == answer)
    return {
        name: ClassFigures(right[name] / (given[name] or 1), right[name] / size, 2 * right[name] / (size + given[name]))
        for name, size in expected.items()
    }


def _mean(figures: dict[str, ClassFigures]) -> ClassFigures:
    return ClassFigures(*map(fmean, zip(*map(astuple, figures.values()), strict=True)))
