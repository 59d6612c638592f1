"""`promptci review --judge`: have the judges grade the answers that people rated, and see how often they agree."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence

from promptci.app.foreground import run_in_foreground
from promptci.app.planning import plan_head
from promptci.app.repository import Repo
from promptci.app.run import Run
from promptci.checks.stored.ratings import Rating, average, ratings_path, read_ratings
from promptci.core.agreement import Judged
from promptci.core.case import Assertion, Attempt, Case
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.evaluation.agreement import agreements
from promptci.evaluation.engine import until_stopped
from promptci.reports.agreement import agreement_report
from promptci.reports.text import amount
from promptci.support.problems import Invalid

Rated = tuple[Case, Assertion, str, float]
"""A case, one of its judges, an answer, and that answer's mean rating."""


def check_judges(repo: Repo, lowest_good: int) -> tuple[str, bool]:
    """The report, and whether every answer got a verdict."""
    run = Run(repo, plan_head(repo))
    rated = list(_rated(repo, [pair.case for pair in run.plan.pairs]))
    if not rated:
        hint = "add an `llm_judge` check, and rate some answers with `promptci review`"
        raise Invalid("no test has both a judge and rated answers", hint)
    judges = ((case.model_for(check.side_calls[0]), case) for case, check, _, _ in rated)
    run.require_prices({judge: case for judge, case in judges if judge})
    judged: list[Judged] = []
    problems: list[Unanswered] = []

    async def judge(case: Case, check: Assertion, answer: str, rating: float) -> None:
        try:
            sample = repo.redactor.with_stand_ins(Sample(text=answer))
            grade = await check.grade(Attempt(case, sample, 0, run.caller))
            judged.append(repo.redactor.data(Judged(case.suite, case.name, answer, rating, grade)))
        except Unanswered as problem:
            problems.append(problem)

    async def judge_all() -> None:
        await asyncio.gather(*(judge(*each) for each in rated))

    async def work(stop: asyncio.Event, _: object) -> None:
        async with run.caller:
            await until_stopped(judge_all(), stop)

    run_in_foreground(work, show_progress=False)
    if keyless := next((problem for problem in problems if problem.cause == "no_key"), None):
        raise Invalid(keyless.message, repo.options.key_hint)
    parts = [agreement_report(agreement, lowest_good) for agreement in agreements(judged, lowest_good)]
    if missing := len(rated) - len(judged):
        why = problems[0].message if problems else "the run was cancelled"
        parts.append(f"Left out, for want of a verdict: {missing:,} of {len(rated):,}. The first: {why}")
    return repo.redactor.text("\n\n".join([*parts, f"Spent {amount(run.caller.budget.spent)}."])), not missing


def _rated(repo: Repo, cases: Sequence[Case]) -> Iterator[Rated]:
    """An answer to any version of a test's prompt counts, since it is the judge that is on trial."""
    answers: dict[tuple[str, str], dict[str, list[Rating]]] = defaultdict(lambda: defaultdict(list))
    for suite in dict.fromkeys(case.suite for case in cases):
        for rating in read_ratings(repo.tree, ratings_path(suite)).all():
            if rating.answer:
                answers[suite, rating.test][rating.answer].append(rating)
    for case in cases:
        # An embedding is a call too, but only a judge writes a reply.
        judges = [check for check in case.assertions if any(call.output_tokens for call in check.side_calls)]
        for answer, ratings in answers.pop((case.suite, case.name), {}).items():
            yield from ((case, check, answer, average(ratings)) for check in judges)
