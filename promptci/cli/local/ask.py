"""`promptci ask`: find what to send, send it, and print the answer."""

import asyncio
import difflib
import sys
from collections.abc import Sequence

import click

from promptci.app.job import Job
from promptci.app.output import EXIT_CODES
from promptci.calls.caller import Caller
from promptci.core.amount import Amount
from promptci.core.case import Case, Target
from promptci.core.errors import Unanswered
from promptci.core.request import DEFAULT_MAX_TOKENS, Message, Model, Prompt
from promptci.core.sample import Sample
from promptci.evaluation.engine import until_stopped
from promptci.evaluation.keyword import case_matcher
from promptci.providers.endpoints import resolve_model
from promptci.providers.translate import build_request
from promptci.reports.text import amount, for_log, seconds
from promptci.suites.discovery import discover
from promptci.support.problems import KEY_HINT, Invalid
from promptci.targets.prompt import PromptTarget

Question = tuple[str, Target]
"""A label, and what to ask."""


def find_questions(job: Job, text: str, system: str | None, max_tokens: int | None) -> list[Question]:
    """A test is asked on each of its models."""
    if not text.strip():
        raise Invalid("there is nothing to ask", "give a test's name or a prompt")
    cases = [] if system or max_tokens else _cases(job)
    chosen = case_matcher(job.options.keyword) if job.options.keyword is not None else lambda _: True
    if named := [case for case in cases if case.name == text and chosen(case)]:
        if len(suites := sorted({case.suite for case in named})) > 1:
            raise Invalid(f"several suites have a test `{text}`", f"choose one, as in `-k {suites[0]}`")
        return [(f"{case.name} · {case.model_id}", case.target) for case in named]
    if job.options.keyword is not None:
        raise Invalid(f"-k `{job.options.keyword}` selects no test named `{text}`", "check both")
    if len(text.split()) == 1 and (near := difflib.get_close_matches(text, {case.name for case in cases}, 1, 0.8)):
        raise Invalid(f"no test is named `{text}`", f"did you mean `{near[0]}`?")
    model = _default_model(job, cases)
    prompt = Prompt(messages=(Message("user", text),), system=system, max_tokens=max_tokens or DEFAULT_MAX_TOKENS)
    return [(model.id, PromptTarget(prompt, build_request(model, prompt)))]


def _cases(job: Job) -> list[Case]:
    return job.load_head(discover(job.tree, ())).cases


def _default_model(job: Job, cases: Sequence[Case]) -> Model:
    if name := job.options.model or job.config.model:
        return resolve_model(name, job.config.endpoints)
    models = {case.model for case in cases or _cases(job) if case.model}
    if len(models) != 1:
        raise Invalid("it is not clear which model to ask", "pass --model, or set `model:` in promptci.yaml")
    return models.pop()


async def ask_all(job: Job, questions: Sequence[Question], stop: asyncio.Event) -> int:
    """Returns the exit code."""
    async with job.open_caller() as caller:
        try:
            await until_stopped(_ask(job, questions, caller), stop)
        except Unanswered as problem:
            if problem.cause == "no_key":
                raise Invalid(problem.message, KEY_HINT) from None
            click.echo(for_log(f"No answer: {job.redactor.text(problem.message)}"), err=True)
            return EXIT_CODES["incomplete"]
    return EXIT_CODES["incomplete" if stop.is_set() else "pass"]


async def _ask(job: Job, questions: Sequence[Question], caller: Caller) -> None:
    for label, target in questions:
        sample = job.redactor.data(await target.answer(caller, 0))
        lines = [sample.text] if sample.text else []
        lines += [f"{call.name}({call.arguments})" for call in sample.tool_calls]
        click.echo(for_log("\n".join(lines)))
        sys.stdout.flush()
        click.echo(for_log(" · ".join([f"— {label}", *_facts(sample)])), err=True)


def _facts(sample: Sample) -> list[str]:
    usage = sample.usage
    facts = ["tokens not counted"]
    if usage:
        facts = [amount(Amount(usage.tokens, sample.usd)), f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"]
    facts.append("from the cache; --no-cache asks again" if sample.cached else seconds(sample.latency))
    return [*facts, "cut off by max_tokens"] if sample.finish == "length" else facts
