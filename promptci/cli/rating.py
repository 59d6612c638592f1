"""`promptci review`: show answers, take ratings and print their averages."""

import asyncio
import random
from collections.abc import Iterator
from datetime import UTC, datetime

import click

from promptci.app.output import EXIT_CODES
from promptci.app.run import Run
from promptci.checks.stored.paths import writable
from promptci.checks.stored.ratings import Rating, append_ratings, average, prompt_version, ratings_path, read_ratings
from promptci.core.case import Case
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.evaluation.pairing import Pair
from promptci.reports.cases import answer_text
from promptci.reports.text import aligned, amount, for_log, one_line
from promptci.support.problems import Invalid
from promptci.support.strings import counted, shorten

_CHOICES = click.Choice(["1", "2", "3", "4", "5", "s", "q"], case_sensitive=False)
_LONGEST_QUESTION = 2000

Asked = tuple[Case, int, Sample]
"""A side, the index of a sample, and that sample."""


def _version(case: Case) -> str:
    return prompt_version(case.model, case.target)


class RatingSession:
    def __init__(self, run: Run, rater: str) -> None:
        self._run, self._repo, self._rater, plan = run, run.repo, rater, run.plan
        self._blind = plan.mode == "compare"
        self._pairs = [pair for pair in plan.pairs if pair.head]
        if not self._pairs:
            raise Invalid("there are no tests to review", "name a suite that has `tests`")
        suites = dict.fromkeys(pair.case.suite for pair in self._pairs)
        self._ratings = {suite: read_ratings(run.repo.tree, ratings_path(suite)) for suite in suites}
        self._saved: dict[str, int] = {}

    def ask(self, count: int) -> int:
        """Returns the exit code. Each rating is saved as it is given, and no case is paid for until its turn."""
        pairs = [pair for pair in self._pairs if not pair.base or _version(pair.base) != _version(pair.case)]
        if not pairs:
            self._say("No prompt differs from the base. To rate the answers anyway, leave out --base.")
            return 0
        for suite in dict.fromkeys(pair.case.suite for pair in pairs):
            writable(self._repo.tree, ratings_path(suite))
        caller = self._run.caller
        self._run.require_prices({case.model: case for pair in pairs for case in pair.sides if case.model})
        problems: list[Unanswered] = []
        # The loop runs only while answers are fetched, so that Ctrl-C at the question works as usual.
        with asyncio.Runner() as runner:
            runner.run(caller.__aenter__())
            try:
                for position, pair in enumerate(pairs, 1):
                    asked, missed = runner.run(self._answers(pair, count))
                    problems += missed
                    for message in dict.fromkeys(problem.message for problem in missed):
                        self._say(f"{pair.case.name}: an answer is missing: {message}")
                    self._rate(pair, asked, f"case {position} of {len(pairs)}")
                    if any(problem.cause not in ("transient", "rejected") for problem in missed):
                        break
            except (click.Abort, KeyboardInterrupt):
                self._say("\nStopped. The same command goes on from here.")
            finally:
                runner.run(caller.__aexit__(None, None, None))
        for path, saved in self._saved.items():
            self._say(f"\nSaved {counted(saved, 'rating')} in {path}. Commit it.")
        self._say(f"Spent {amount(caller.budget.spent)}.")
        return EXIT_CODES["incomplete"] if problems else 0

    async def _answers(self, pair: Pair, count: int) -> tuple[list[Asked], list[Unanswered]]:
        wanted = [(case, index) for index in range(count) for case in pair.sides]
        answers = await self._run.answers((case.target, index) for case, index in wanted)
        asked = [(*each, answer) for each, answer in zip(wanted, answers, strict=True) if isinstance(answer, Sample)]
        return asked, [answer for answer in answers if isinstance(answer, Unanswered)]

    def _rate(self, pair: Pair, asked: list[Asked], place: str) -> None:
        head = pair.case
        ratings, path = self._ratings[head.suite], ratings_path(head.suite)
        # Equal answers are shown once, and the rating counts for each.
        unrated: dict[str, list[tuple[Case, int]]] = {}
        for case, index, sample in asked:
            text = answer_text(sample) + "\n[cut off]" * (sample.finish == "length")
            given = {(rating.sample, rating.answer, rating.rater) for rating in ratings.of(_version(case))}
            if (index, text, self._rater) not in given:
                unrated.setdefault(text, []).append((case, index))
        if not unrated:
            if asked:
                self._say(f"{head.name}: already rated. A higher -n shows more answers.")
            return
        self._say(f"\n{head.name} ({head.suite}, {place})", bold=True)
        self._say(self._question(pair))
        for number, text in enumerate(random.sample(list(unrated), len(unrated)) if self._blind else unrated, 1):
            self._say(f"\nAnswer {number} of {len(unrated)}", bold=True)
            self._say("\n".join(f"│ {line}" for line in text.split("\n")))
            choice = click.prompt(
                "Rate it from 1 (bad) to 5 (good), s to skip, q to quit", type=_CHOICES, show_choices=False
            )
            if choice == "q":
                raise click.Abort
            if choice == "s":
                continue
            new = [
                Rating(
                    test=head.name,
                    model=case.model_id,
                    prompt=_version(case),
                    sample=index,
                    rating=int(choice),
                    rater=self._rater,
                    date=datetime.now(UTC).date().isoformat(),
                    answer=text,
                )
                for case, index in unrated[text]
            ]
            append_ratings(writable(self._repo.tree, path), new)
            self._saved[path] = self._saved.get(path, 0) + len(new)
            for rating in new:
                ratings.add(rating)

    def _question(self, pair: Pair) -> str:
        """With two sides only the inputs are shown: a prompt's wording would tell whose answer is whose."""
        if pair.base and pair.base.target.question != pair.case.target.question:
            return "\n".join(
                f"{key}: {shorten(str(value), _LONGEST_QUESTION)}" for key, value in pair.case.vars.items()
            )
        question = pair.case.target.question
        return question if len(question) <= _LONGEST_QUESTION else f"…{question[-_LONGEST_QUESTION:]}"

    def print_averages(self) -> None:
        rows: list[tuple[str, ...]] = [("Suite", "Test", "Model", "Prompt", "Ratings", "Average")]
        rows += [tuple(map(one_line, row)) for pair in self._pairs for row in self._average_rows(pair)]
        self._say("\n" + aligned(rows))

    def _average_rows(self, pair: Pair) -> Iterator[tuple[str, ...]]:
        head = pair.case
        ratings = self._ratings[head.suite]
        versions = dict.fromkeys(ratings.prompts(head.name, head.model_id), ("older", head))
        for side, case in (("base", pair.base), ("current", head)):
            if case:
                versions.pop(_version(case), None)
                versions[_version(case)] = side, case
        for prompt, (side, case) in versions.items():
            given = ratings.of(prompt)
            mean = f"{average(given):.2f}" if given else "-"
            yield head.suite, head.name, case.model_id, f"{prompt} {side}", str(len(given)), mean

    def _say(self, text: str, bold: bool = False) -> None:
        click.secho(for_log(self._repo.redactor.text(text)), bold=bold or None)
