"""How often is `gate: metrics` wrong, and what does it cost? The simulation drives promptci's own sampling and verdict.

python -m benchmarks.metrics [PULL_REQUESTS]    a seeded simulation of 300 rows at 85%, in 20 classes
python -m benchmarks.metrics --scale [ROWS]     the time of 100,000 rows, with metrics and groups and without
"""

import asyncio
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks import mock
from benchmarks.measure import PROMPTCI, measure, middle, mock_environ
from promptci.core.case import Assertion, Case
from promptci.core.metrics import Scoring
from promptci.core.record import Answer, Grade, Record, Results
from promptci.core.sample import Sample
from promptci.evaluation.pairing import Pair
from promptci.evaluation.results import trial_result
from promptci.evaluation.sampling import Sampling
from promptci.evaluation.trial import GradedSample, Trial, TrialSetup
from promptci.evaluation.verdict import Policy, conclude

LEVEL, CLASS_SIZE, FLIPS = 0.85, 15, (0.03, 0.08)
_CHECK = Assertion(label="check", identity="check", digest="check", grade=None, metrics=(("score", (0, 5)),))

Score = bool | float
Row = Callable[[random.Random, int, float], tuple[Score, Score]]
"""A row's score on each side, given its class and the share of rows that this pull request's wording flips."""


class Change(NamedTuple):
    row: Row
    truth: float
    """The change in the mean, over all the rows that the dataset could have had. NaN if it varies with their number."""


def reworded(rng: random.Random, group: int, flips: float, shift: float = 0.0) -> tuple[bool, bool]:
    """The wording flips as many rows up as down. A shift comes on top of that."""
    before = rng.random() < LEVEL
    moving = flips / 2 + max(-shift if before else shift, 0)
    return before, before != (rng.random() < moving / (LEVEL if before else 1 - LEVEL))


def shifted(shift: float) -> Change:
    return Change(lambda rng, group, flips: reworded(rng, group, flips, shift), shift)


def collapsed(rng: random.Random, group: int, flips: float) -> tuple[bool, bool]:
    before, after = reworded(rng, group, flips)
    return before, after and group > 0


def judged(harmed: float) -> Change:
    """A judge from 1 to 5 that now and then is a point out. That share of the head's answers gets a 1."""

    def row(rng: random.Random, group: int, flips: float) -> tuple[float, float]:
        worth = rng.choice((3, 4, 4, 4))
        before, after = (float(worth + rng.choice((-1, 0, 0, 0, 1))) for _ in range(2))
        return before, 1.0 if rng.random() < harmed else after

    return Change(row, harmed * (1 - 3.75))


CHANGES = {
    "a rewording": shifted(0),
    "a gain of 4 points": shifted(0.04),
    "a fall of 4 points": shifted(-0.04),
    "a fall of 8 points": shifted(-0.08),
    "one class of 15 collapses": Change(collapsed, float("nan")),
    "a rewording, under a noisy judge": judged(0),
    "a tenth of the answers get 1 of 5": judged(0.1),
}


class Target(NamedTuple):
    digest: str
    question: str = ""


@dataclass(slots=True)
class Fixed:
    """A row whose answer depends on the wording alone, so that asking again tells nothing."""

    scores: dict[str, Score]

    async def sample(self, wanted, afresh=False) -> Sequence[GradedSample]:
        return [_graded(self.scores[side]) for side, _ in wanted]

    def mixed_models(self, samples) -> None:
        return None


def _graded(score: Score) -> GradedSample:
    status = "passed" if score is True or score >= 3 else "failed"
    answer = Answer(Sample(text=""), status, (Grade("check", status, id="check", metrics={"score": score}),))
    return GradedSample(frozenset(["check"] * (status == "failed")), (answer,))


def _pair(number: int) -> Pair:
    row = {"suite": "suite", "name": str(number), "path": "rows.csv", "line": number, "model": None, "judge": None}
    row |= {"vars": {"class": number // CLASS_SIZE}, "assertions": (_CHECK,), "gate": "metrics"}
    return Pair(*(Case(**row, target=Target(f"{side}-{number}")) for side in ("base", "head")))


async def _pull_request(pairs: Sequence[Pair], change: Change, rng: random.Random) -> Record:
    flips, trials = rng.uniform(*FLIPS), []
    for pair in pairs:
        before, after = change.row(rng, pair.case.vars["class"], flips)
        sampler = Fixed({"base": before, "head": after})
        trials.append(Trial(TrialSetup(sampler=sampler, has_base=True, can_block=False, needs_both_sides=True)))
    await Sampling(trials).run()
    cases = tuple(trial_result(pair, trial, True, len(pairs)) for pair, trial in zip(pairs, trials, strict=True))
    return conclude(Results(mode="compare", cases=cases, scoring={"suite": Scoring("metrics", ("class",))}), Policy())


class Outcome(NamedTuple):
    red: float
    covered: float
    """How often the 95% interval held the truth."""
    calls: float
    """As a multiple of one sample a side."""


def simulate(change: Change, pull_requests: int, rows: int = 300) -> Outcome:
    pairs, rng = [_pair(number) for number in range(rows)], random.Random(2027)

    async def outcome() -> Outcome:
        record = await _pull_request(pairs, change, rng)
        low, high = record.summary.scoreboards[0].metrics[0].interval or (0, 0)
        calls = fmean(side.total for case in record.cases for side in (case.base, case.head))
        return Outcome(record.verdict == "fail", low <= change.truth <= high, calls)

    async def run() -> list[Outcome]:
        return [await outcome() for _ in range(pull_requests)]

    return Outcome(*map(fmean, zip(*asyncio.run(run()), strict=True)))


def verdicts(pull_requests: int = 1000) -> None:
    print("| Change | Red, 300 rows | Red, 30 rows | Interval holds, 300 rows | Interval holds, 30 rows | Calls |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, change in CHANGES.items():
        many, few = (simulate(change, pull_requests, rows) for rows in (300, 30))
        held = ["" if change.row is collapsed else f"{each.covered:.1%}" for each in (many, few)]
        print(f"| {name} | {many.red:.1%} | {few.red:.1%} | {' | '.join(held)} | {many.calls:.2f}× |", flush=True)


SUITE = 'model: ollama/mock\nmax_tokens: 100\nprompt: "Say {{ text }}"\ntests_file: rows.csv\n'
SUITES = {
    "without": SUITE + 'assert: [equals: "{{ label }}"]\n',
    "with": SUITE + 'assert: [label: "{{ label }}"]\ngate: metrics\ngroup_by: [label, topic]\n',
}


def scale(rows: int = 100_000, rounds: int = 3) -> None:
    """`compare` after a rewording, with no cache. Every row passes, so both suites make the same calls."""
    with mock.running() as url, tempfile.TemporaryDirectory() as scratch:
        costs = {name: [] for name in SUITES}
        table = "".join(f"row {number},{mock.ANSWER},topic {number % 77}\n" for number in range(rows))
        for name in [*SUITES] * rounds:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            (folder / "rows.csv").write_text("text,label,topic\n" + table)
            (folder / "a.promptci.yaml").write_text(SUITES[name])
            git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
            for step in (["init", "-q", "-b", "main"], ["add", "."], ["commit", "-qm", "base"]):
                subprocess.run([*git, *step], check=True)
            (folder / "a.promptci.yaml").write_text(SUITES[name].replace("Say", "Repeat"))
            command = [PROMPTCI, "compare", "--budget-tokens", "1000000000"]
            costs[name].append(measure(command, folder, mock_environ(url, Path(scratch))))
            assert mock.calls_since_last(url) == 2 * rows
            shutil.rmtree(folder)
    plain, scored = map(middle, costs.values())
    print(f"without: {plain}\nwith metrics and groups: {scored}\nratio: {scored.seconds / plain.seconds:.2f}")


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[1:] if argument != "--scale"]
    (scale if "--scale" in sys.argv else verdicts)(*numbers)
