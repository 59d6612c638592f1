"""Each suite's means, and which of them block. A pure function of the results, so shards merge into the same."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from promptci.core.metrics import PASS_RATE, Breakdown, Classification, Limit, Metric, Scoreboard, Scoring
from promptci.core.record import CaseResult, Results, SideResult
from promptci.evaluation.classes import classification
from promptci.evaluation.flips import tosses
from promptci.evaluation.means import chance_of_fall, change_interval, mean_interval, rate_interval, shared_limit

FALSE_ALARMS = {"whole": 0.015, "detail": 0.005}
"""How often a harmless change may seem to lower any of a run's means, and any of their groups or named scores."""

_DATASET_ROWS = 20
_ROUNDING = 1e-9

Row = tuple[CaseResult, float | None, float]
"""A case, with its score on the base and on the head."""


@dataclass(eq=False)
class _Series:
    """One metric's scores over some rows. Either all of them have a base, or none has."""

    name: str
    rows: Sequence[Row]
    group: str | None = None
    shift: Literal["fell", "rose"] | None = None

    @property
    def is_part(self) -> bool:
        return "." in self.name

    @cached_property
    def moves(self) -> list[float]:
        """Rows that ask the same get the same answer, so they make one move between them."""
        moved = [(case, after - before) for case, before, after in self.rows if before is not None and before != after]
        moves: dict[Hashable, float] = defaultdict(float)
        for toss, (_, move) in zip(tosses([case.asked for case, _ in moved]), moved, strict=True):
            moves[toss] += move
        return [move for move in moves.values() if abs(move) > _ROUNDING]

    def metric(self) -> Metric:
        count, after = len(self.rows), [score for _, _, score in self.rows]
        before = [score for _, score, _ in self.rows if score is not None]
        is_rate = {*map(type, before), *map(type, after)} == {bool}
        if not before:
            interval = rate_interval(sum(after), count) if is_rate else mean_interval(after)
        elif is_rate:
            low, high = change_interval(self.moves, count, 1)
            interval = max(low, -1.0), min(high, 1.0)
        else:
            usual = math.hypot(*self.moves) / math.sqrt(len(self.moves)) if self.moves else max(after) - min(after)
            interval = change_interval(self.moves, count, usual) if usual else None
        return Metric(
            name=self.name,
            rows=count,
            is_rate=is_rate,
            base=math.fsum(before) / count if before else None,
            head=math.fsum(after) / count,
            interval=interval,
            shift=self.shift,
            group=self.group,
            minor=self.is_part,
        )


class _Board:
    """One suite on one model, on its way to a `Scoreboard`."""

    def __init__(self, cases: Sequence[CaseResult], scoring: Scoring) -> None:
        self.scoring, self._cases = scoring, cases
        scored = [case for case in cases if case.head and case.head.scores and case.change != "unchanged"]
        # A case whose base was asked only because its head failed is no fair sample.
        scored = [case for case in scored if not case.cause and not case.unpaired]
        self._compared = [case for case in scored if _base_of(case)]
        self._new = [case for case in scored if not _base_of(case)]
        self._not_run = sum(case.change == "unchanged" or case.cause is not None for case in cases)
        self.whole = _series(self._compared) or _series(self._new)
        passes = self.whole.get(PASS_RATE)
        # With one check, the pass rate is that check's metric again. It is then neither tested nor shown twice.
        others = (series for series in self.whole.values() if series is not passes and not series.is_part)
        self._twin = next((series for series in others if passes and series.rows == passes.rows), None)
        distinct = [series for series in self.whole.values() if not (self._twin and series is passes)]
        self._groups = [
            (column, _by_group(series, column))
            for column in scoring.group_by
            for series in distinct
            if not series.is_part
        ]
        self.tests = [*distinct, *(group for _, groups in self._groups for group in groups)]

    def scoreboard(self, results: Results) -> Scoreboard:
        if self._twin:
            self.whole[PASS_RATE].shift = self._twin.shift
        metrics = [self._judged(series, results) for series in self.whole.values()]
        return Scoreboard(
            suite=self._cases[0].suite,
            model=self._cases[0].model,
            gate=self.scoring.gate,
            metrics=tuple(metrics),
            new_rows=tuple(map(self._metric, _series(self._new).values())) if self._compared else (),
            breakdowns=tuple(
                Breakdown(column, tuple(sorted((self._judged(group, results) for group in groups), key=_worst_first)))
                for column, groups in self._groups
            ),
            classifications=tuple(self._classifications()),
            suits_metrics=self.scoring.gate == "cases" and _looks_like_a_sample(self._cases),
        )

    def _metric(self, series: _Series) -> Metric:
        metric = series.metric()
        return replace(metric, minor=True) if self._twin and series.name == PASS_RATE else metric

    def _limit(self, series: _Series) -> Limit:
        """A check's parts and groups may fall as far as it may. Only a mean over all rows has a floor."""
        limits, twins = self.scoring.limits, (PASS_RATE, self._twin.name) if self._twin else ()
        names = [series.name, series.name.partition(".")[0], *(twins if series.name in twins else ())]
        drops = (limits[name].max_drop for name in names if name in limits)
        floor = limits.get(series.name, Limit()).min if series.group is None else None
        return Limit(floor, next((drop for drop in drops if drop is not None), None))

    def _judged(self, series: _Series, results: Results) -> Metric:
        metric, limit = self._metric(series), self._limit(series)
        if self.scoring.gate != "metrics" or results.shard:
            return metric
        floor = -math.inf if limit.min is None else limit.min - _ROUNDING
        metric = replace(metric, limit=limit, below_min=metric.head < floor and not self._not_run)
        if metric.shift == "fell" and -metric.change > (limit.max_drop or 0) + _ROUNDING:
            return replace(metric, blocks="fell")
        if metric.base is None:
            crosses = metric.below_min and results.mode == "run"
        else:  # A floor is for the whole dataset, whose mean a few edited rows move only by their share.
            crosses = metric.base >= floor > metric.base + metric.change * metric.rows / (metric.rows + self._not_run)
        return replace(metric, below_min=True, blocks="below_min") if crosses else metric

    def _classifications(self) -> Iterator[Classification]:
        for name, series in self.whole.items():
            sides = ((_classes(_base_of(case), name), _classes(case.head, name)) for case, _, _ in series.rows)
            labelled = [(before, after) for before, after in sides if after and (before or not self._compared)]
            if labelled:
                yield classification(name, [each for each, _ in labelled if each], [each for _, each in labelled])


def scoreboards(results: Results) -> tuple[Scoreboard, ...]:
    by_board = defaultdict(list)
    for case in results.cases:
        by_board[case.suite, case.model].append(case)
    boards = [_Board(cases, results.scoring.get(suite, Scoring())) for (suite, _), cases in by_board.items()]
    families: dict[tuple[bool, str], list[_Series]] = defaultdict(list)
    for board in boards:
        for series in board.tests:
            kind = "whole" if series.group is None and not series.is_part else "detail"
            # Means that cannot block must not make it harder to see a fall in those that can.
            families[board.scoring.gate == "metrics", kind].append(series)
    for (_, kind), family in families.items():
        _mark_shifts(family, FALSE_ALARMS[kind])
    return tuple(board.scoreboard(results) for board in boards if board.whole)


def doubted_suites(results: Results) -> set[str]:
    """Those whose metrics block. A shard sees only its part of a fall, so half of what would be noise is enough."""

    def leans_down(metric: Metric) -> bool:
        return metric.interval is not None and metric.change < 0 and metric.interval[1] < -metric.change

    boards = (board for board in scoreboards(results) if board.gate == "metrics")
    return {board.suite for board in boards if board.blocks or (results.shard and any(map(leans_down, board.findings)))}


def _mark_shifts(family: Sequence[_Series], false_alarms: float) -> None:
    limit = shared_limit([len(series.moves) for series in family], false_alarms)
    for series in family:
        if sum(series.moves) < 0:
            series.shift = "fell" if chance_of_fall(series.moves) <= limit else None
        elif chance_of_fall([-move for move in series.moves]) <= limit:
            series.shift = "rose"


def _base_of(case: CaseResult) -> SideResult | None:
    """An unchanged case that was run shares its one result between the sides."""
    base = None if case.change in (None, "added") else case.base or case.head
    return base if base and base.scores else None


def _classes(side: SideResult | None, metric: str) -> tuple[str, str] | None:
    return side.classes.get(metric) if side and side.classes else None


def _series(cases: Iterable[CaseResult]) -> dict[str, _Series]:
    """The checks' metrics in the order of the suite, then the pass rate."""
    rows: dict[str, list[Row]] = defaultdict(list)
    for case in cases:
        before = base.scores if (base := _base_of(case)) else None
        for name, score in ((case.head and case.head.scores) or {}).items():
            if before is None or name in before:
                rows[name].append((case, before[name] if before else None, score))
    return {name: _Series(name, rows[name]) for name in sorted(rows, key=lambda name: name == PASS_RATE)}


def _by_group(series: _Series, column: str) -> list[_Series]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in series.rows:
        groups[row[0].group(column)].append(row)
    return [_Series(series.name, rows, group) for group, rows in groups.items()]


def _worst_first(metric: Metric) -> tuple[bool, float, float, str]:
    return not metric.blocks, metric.change, metric.head, metric.group or ""


def _looks_like_a_sample(cases: Sequence[CaseResult]) -> bool:
    """A dataset whose rows flip both ways, or that is red from the start because some of them fail."""
    rows = [case for case in cases if case.path != case.suite]
    if len(rows) < _DATASET_ROWS or not any(case.blocks for case in rows):
        return False
    seen = Counter((case.change, case.status) for case in rows)
    both_ways = any(case.first_move < 0 for case in rows) and any(case.first_move > 0 for case in rows)
    return bool(both_ways or (seen["added", "failed"] > 1 and seen["added", "passed"]))
