"""How `promptci ask` prints an answer."""

import sys

import click

from promptci.core.amount import Amount
from promptci.core.errors import Unanswered
from promptci.core.sample import Sample
from promptci.reports.cases import answer_text
from promptci.reports.text import amount, for_log, seconds


def print_answer(label: str, answer: Sample | Unanswered) -> None:
    """Only the answer goes to standard output, so that it can be piped."""
    if isinstance(answer, Unanswered):
        click.echo(for_log(f"No answer: {answer.message}"), err=True)
        return
    click.echo(for_log(answer_text(answer, if_empty="")))
    sys.stdout.flush()
    click.echo(for_log(" · ".join([f"— {label}", *_facts(answer)])), err=True)


def _facts(sample: Sample) -> list[str]:
    usage = sample.usage
    facts = ["tokens not counted"]
    if usage:
        facts = [amount(Amount(usage.tokens, sample.usd)), f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"]
    facts.append("from the cache; --no-cache asks again" if sample.cached else seconds(sample.latency))
    return [*facts, "cut off by max_tokens"] if sample.finish == "length" else facts
