"""What one case adds to the metrics. Only first samples count: a flip is sampled again, which would tilt a mean."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean

from msgspec.structs import replace

from promptci.core.case import Assertion, Case
from promptci.core.metrics import PASS_RATE, Scores
from promptci.core.record import COMPLETE_ANSWER, Grade, SideResult
from promptci.evaluation.pairing import Pair
from promptci.evaluation.trial import GradedSample

_ONLY_THE_OUTCOME: dict[bool, Scores] = {passed: {PASS_RATE: passed} for passed in (True, False)}
"""Shared, since most cases of a large run have nothing else."""


def scored_head(side: SideResult, case: Case, first: GradedSample) -> SideResult:
    return _scored(side, case.assertions, first, passed=not first.failed)


def scored_base(side: SideResult, pair: Pair, first: GradedSample) -> SideResult:
    """By the head's checks wherever they were tried on it, so that an edited check moves no mean by itself."""
    base, head = pair.sides
    if not pair.edited_checks():
        kept = {COMPLETE_ANSWER, *(check.identity for check in head.assertions)}
        return _scored(side, head.assertions, first, passed=first.failed.isdisjoint(kept))
    if pair.same_answers:
        return side  # The answer is the head's own, so there is no change to measure.
    if not first.other_grades:
        return _scored(side, base.assertions, first, passed=not first.failed)
    own = {check.identity for check in head.assertions} - {grade.id for grade in first.other_grades}
    return _scored(side, head.assertions, first, passed=first.failed.isdisjoint(own) and not first.failed_as_head)


def _scored(side: SideResult, checks: Collection[Assertion], sample: GradedSample, passed: bool) -> SideResult:
    scores, classes = scores_of(checks, sample)
    # A check that gave the base no result leaves it unknown whether the base passed.
    outcome = {} if passed and sample.ungraded else _ONLY_THE_OUTCOME[passed]
    return replace(side, scores=scores | outcome if scores else outcome, classes=classes or None)


def scores_of(checks: Collection[Assertion], sample: GradedSample) -> tuple[Scores, dict[str, tuple[str, str]]]:
    """Each metric's value, and the classes of those that come from `label`. Checks that share a metric are averaged."""
    values: dict[str, list[bool | float]] = defaultdict(list)
    classes: dict[str, tuple[str, str]] = {}
    for check in checks:
        grades: Sequence[Grade | None] = (sample.grades(check.identity) or (None,)) if check.metrics else ()
        for grade in grades:
            for name, value in _scores_in(grade, check, sample).items():
                values[name].append(value)
            if grade and grade.classes:
                classes.setdefault(check.metrics[0][0], grade.classes)
    return {name: each[0] if len(each) == 1 else fmean(each) for name, each in values.items()}, classes


def _scores_in(grade: Grade | None, check: Assertion, sample: GradedSample) -> Scores:
    """With no answer, or a scorer that gave only a reason, the score is the worst. Left out, it would hide the fall."""
    if grade and grade.metrics:
        return grade.metrics
    if sample.rejection or (grade and grade.expected):
        return {name: (low if math.isfinite(low) else 0) or False for name, (low, _) in check.metrics}
    return {}
