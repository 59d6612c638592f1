"""What moved besides the checks: the served model, length, cost, refusals and latency."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from promptci.core.sample import Sample
from promptci.drift.baseline import Entry, Spread

_DEVIATIONS = 3
"""How far outside its own noise a clear shift lies."""

Observed = tuple[Entry, Sequence[Sample]]
"""A case's baseline, and today's answers."""


class Gauge(NamedTuple):
    title: str
    read: Callable[[Sample], float | None]
    show: Callable[[float], str]
    factor: float
    """A clear shift is at least this many times as much, or as little."""
    least: float = 0.0
    """It is also at least this large."""
    first_only: bool = False
    """Repeats are faster where a provider caches prompts, and most checks take no repeats."""
    least_deviation: float = 0.0

    def usual(self, samples: Sequence[Sample]) -> float | None:
        values = self.values(samples[:1] if self.first_only else samples)
        return fmean(values) if values else None

    def values(self, samples: Sequence[Sample]) -> list[float]:
        return [value for sample in samples if (value := self.read(sample)) is not None]


def _characters(sample: Sample) -> int:
    return len(sample.text) + sum(len(call.arguments) for call in sample.tool_calls)


def _per_thousand(usd: float) -> str:
    return f"${usd * 1000:,.2f}" if usd >= 1e-4 else f"${usd * 1000:.4f}"


GAUGES = {
    "characters": Gauge("Answer length", _characters, "{:,.0f} characters".format, 1.25, least=5),
    "usd": Gauge("Cost per 1,000 answers", lambda sample: sample.usd, _per_thousand, 1.25),
    "tokens": Gauge(
        "Tokens per answer", lambda sample: sample.usage.tokens if sample.usage else None, "{:,.0f}".format, 1.25
    ),
    # A baseline with no refusal does not show that there are none.
    "refusals": Gauge(
        "The share of refusals", lambda sample: sample.finish == "refusal", "{:.0%}".format, 1.25, least_deviation=0.1
    ),
    "seconds": Gauge("Latency", lambda sample: sample.latency, "{:.2f} s".format, 2, least=0.25, first_only=True),
}


def measures_of(samples: Sequence[Sample]) -> dict[str, Spread]:
    measures = {}
    for name, gauge in GAUGES.items():
        if (usual := gauge.usual(samples)) is not None:
            values = gauge.values(samples)
            mean = fmean(values)
            deviation = math.sqrt(fmean([(value - mean) ** 2 for value in values]))
            measures[name] = Spread(float(f"{usual:.3g}"), float(f"{round(deviation, 12):.2g}"))
    return measures


def served_models(samples: Iterable[Sample]) -> set[str]:
    return {call.served_model for sample in samples for call in sample.exchanges or (sample,)} - {""}


def moved_models(cases: Iterable[Observed]) -> list[str]:
    """One sentence for each model id that something new answered for."""
    moves: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for entry, samples in cases:
        if entry.served_models:
            before, after = moves[entry.model]
            before.update(entry.served_models)
            after.update(served_models(samples).difference(entry.served_models))
    return [
        f"{model} is now served by {', '.join(sorted(after))}; "
        f"in the baseline it was {', '.join(sorted(before - after or before))}."
        for model, (before, after) in sorted(moves.items())
        if after
    ]


def clear_shifts(cases: Iterable[Observed]) -> list[str]:
    """Each model apart, so that a steady one cannot hide another."""
    by_model: dict[str, list[Observed]] = defaultdict(list)
    for entry, samples in cases:
        by_model[entry.model].append((entry, samples))
    return [shift for model in sorted(by_model) for shift in _shifts(model, by_model[model])]


def _shifts(model: str, cases: Sequence[Observed]) -> Iterator[str]:
    for name, gauge in GAUGES.items():
        pairs = [
            (then, now)
            for entry, samples in cases
            if (then := entry.measures.get(name)) and (now := gauge.usual(samples)) is not None
            if name != "usd" or entry.cost_is_comparable
        ]
        if not pairs:
            continue
        before, after = fmean([then.usual for then, _ in pairs]), fmean([now for _, now in pairs])
        noise = math.sqrt(2 * sum(max(then.deviation, gauge.least_deviation) ** 2 for then, _ in pairs)) / len(pairs)
        low, high = sorted((before, after))
        if high - low > max(_DEVIATIONS * noise, gauge.least) and high >= low * gauge.factor:
            verb = "rose" if after > before else "fell"
            yield f"{gauge.title} on {model} {verb} from {gauge.show(before)} to {gauge.show(after)}."
