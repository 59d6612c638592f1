"""`promptci ask`: find what to send, and send it."""

import asyncio
import difflib
from collections.abc import Sequence

from promptci.app.planning import empty_plan
from promptci.app.repository import Repo
from promptci.app.run import Run
from promptci.core.case import Case, Target
from promptci.core.errors import Unanswered
from promptci.core.request import DEFAULT_MAX_TOKENS, Message, Model, Prompt
from promptci.core.sample import Sample
from promptci.evaluation.engine import until_stopped
from promptci.evaluation.keyword import case_matcher
from promptci.providers.endpoints import resolve_model
from promptci.providers.translate import build_request
from promptci.support.problems import Invalid
from promptci.targets.prompt import PromptTarget

Question = tuple[str, Target]
"""A label, and what to ask."""


def find_questions(repo: Repo, text: str, system: str | None, max_tokens: int | None) -> list[Question]:
    """A test is asked on each of its models."""
    if not text.strip():
        raise Invalid("there is nothing to ask", "give a test's name or a prompt")
    cases = [] if system or max_tokens else _cases(repo)
    chosen = case_matcher(repo.options.keyword) if repo.options.keyword is not None else lambda _: True
    if named := [case for case in cases if case.name == text and chosen(case)]:
        if len(suites := sorted({case.suite for case in named})) > 1:
            raise Invalid(f"several suites have a test `{text}`", f"choose one, as in `-k {suites[0]}`")
        return [(f"{case.name} · {case.model_id}", case.target) for case in named]
    if repo.options.keyword is not None:
        raise Invalid(f"-k `{repo.options.keyword}` selects no test named `{text}`", "check both")
    if len(text.split()) == 1 and (near := difflib.get_close_matches(text, {case.name for case in cases}, 1, 0.8)):
        raise Invalid(f"no test is named `{text}`", f"did you mean `{near[0]}`?")
    model = _default_model(repo, cases)
    prompt = Prompt(messages=(Message("user", text),), system=system, max_tokens=max_tokens or DEFAULT_MAX_TOKENS)
    return [(model.id, PromptTarget(prompt, build_request(model, prompt)))]


def _cases(repo: Repo) -> list[Case]:
    return repo.load_suites(repo.suites_under()).cases


def _default_model(repo: Repo, cases: Sequence[Case]) -> Model:
    if name := repo.options.model or repo.config.model:
        return resolve_model(name, repo.config.endpoints)
    models = {case.model for case in cases or _cases(repo) if case.model}
    if len(models) != 1:
        raise Invalid("it is not clear which model to ask", "pass --model, or set `model:` in promptci.yaml")
    return models.pop()


async def answer_all(repo: Repo, questions: Sequence[Question], stop: asyncio.Event) -> Sequence[Sample | Unanswered]:
    """Empty if `stop` was set first."""
    return await answer_in(Run(repo, empty_plan(repo, repo.config)), questions, stop)


async def answer_in(run: Run, questions: Sequence[Question], stop: asyncio.Event) -> Sequence[Sample | Unanswered]:
    answers: list[Sample | Unanswered] = []

    async def work() -> None:
        answers.extend(await run.answers((target, 0) for _, target in questions))

    async with run.caller:
        await until_stopped(work(), stop)
    return answers
