"""The baseline file: how each case did when its answers were last accepted."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from promptci.core.metrics import Gate, Scores
from promptci.core.sample import Sample
from promptci.support.formats import Damaged, decode_versioned
from promptci.support.problems import Invalid, Place, Problem, UsageError

BASELINE_VERSION = 2
BASELINE_FILE = "promptci-baseline.json"
FEWEST_SAMPLES = 8
"""With fewer, no change could be confirmed, and every check would be quiet for good."""
ROW_SAMPLES = 2
"""Of a row that only adds to a mean. With one, its luck would tilt every week's check the same way."""
PASSED, FAILED = ".", "x"

Key = tuple[str, str, str]
"""A case's suite, name and model."""


class Spread(Struct, frozen=True, forbid_unknown_fields=True):
    """A measure's usual value, and its standard deviation from one answer to the next."""

    usual: Annotated[float, Meta(ge=0, le=1e30)]
    deviation: Annotated[float, Meta(ge=0, le=1e30)]


class CheckHistory(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    check: str
    identity: str
    results: Annotated[str, Meta(pattern=r"^[.x]+\Z")]
    """One sign for each sample, the best first. A position means the same sample in all of a case's checks."""
    scores: tuple[Scores, ...] = ()
    """For a check that is a metric, one for each sample. Version 1 has none."""
    classes: tuple[tuple[str, str] | None, ...] = ()
    """The same for a `label` check."""

    def __post_init__(self) -> None:
        if not {len(self.scores), len(self.classes)} <= {0, len(self.results)}:
            raise ValueError("a check needs as many scores and classes as results")


class Entry(Struct, frozen=True, omit_defaults=True, kw_only=True, forbid_unknown_fields=True):
    suite: str
    name: str
    model: str
    fingerprint: str
    gate: Gate = "cases"
    recorded: date
    served_models: tuple[str, ...]
    checks: Annotated[tuple[CheckHistory, ...], Meta(min_length=1)]
    measures: dict[str, Spread]
    example: Sample
    """The best answer, shortened, with the usage, cost and latency of the first."""

    def __post_init__(self) -> None:
        fewest = FEWEST_SAMPLES if self.gate == "cases" else ROW_SAMPLES
        if self.samples < fewest or any(len(check.results) != self.samples for check in self.checks):
            raise ValueError(f"every check needs the same number of results, and at least {fewest}")

    @property
    def key(self) -> Key:
        return self.suite, self.name, self.model

    @property
    def samples(self) -> int:
        return len(self.checks[0].results)

    @property
    def cost_is_comparable(self) -> bool:
        """Version 1.0 stored a cost with the provider's cache discount in it. Only its usage names cached tokens."""
        usage = self.example.usage
        return usage is None or usage == usage.uncached()


class Baseline(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    version: int
    cases: tuple[Entry, ...]
    unfinished: tuple[Key, ...] = ()
    """The cases that an update did not reach. The next update goes on with them."""


NO_BASELINE = Baseline(BASELINE_VERSION, ())


class Update(Struct, frozen=True, kw_only=True):
    """What one run changes. It is applied to the baseline as it stands then, so other runs' entries are kept."""

    entries: Sequence[Entry]
    dropped: Collection[Key] = ()
    settled: Collection[Key] = ()
    """The cases that are no longer unfinished, if they were."""
    unfinished: Collection[Key] = ()

    def applied_to(self, stored: Baseline) -> Baseline:
        """Sorted, so that reordering tests changes nothing."""
        by_key = {entry.key: entry for entry in stored.cases}
        for key in self.dropped:
            by_key.pop(key, None)
        by_key |= {entry.key: entry for entry in self.entries}
        unfinished = {*stored.unfinished, *self.unfinished}.difference(self.settled, self.dropped)
        return Baseline(BASELINE_VERSION, tuple(by_key[key] for key in sorted(by_key)), tuple(sorted(unfinished)))


def encode_baseline(baseline: Baseline) -> bytes:
    return msgspec.json.format(msgspec.json.encode(baseline, enc_hook=str), indent=1) + b"\n"


def decode_baseline(data: bytes, name: str) -> Baseline:
    """`name` says where the data came from, for errors."""
    try:
        return decode_versioned(data, Baseline, BASELINE_VERSION, "this baseline")
    except Invalid as fault:
        raise fault.placed(Place(name)) from None
    except Damaged as error:
        hint = "check the path; if the baseline is damaged, restore it, or delete it and record a new one"
        raise UsageError(Problem(f"this is not a promptci baseline: {error}", hint, Place(name))) from None
