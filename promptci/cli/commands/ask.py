import sys
from typing import Any

import click

from promptci.cli.flags import call_flags, split_flags


@click.command("ask", short_help="Send one test or prompt, and show its answer and cost.")
@click.argument("text", metavar="TEST|PROMPT")
@click.option("-k", "keyword", metavar="EXPR", help="Choose among tests of that name by suite or model.")
@click.option("--model", metavar="MODEL", help="The model to ask.  [default: the test's, or the repo's]")
@click.option("--system", metavar="TEXT", help="A system prompt for a literal prompt.")
@click.option("--max-tokens", type=click.IntRange(min=1), metavar="N", help="The output cap for a literal prompt.")
@call_flags
def command(text: str, system: str | None, max_tokens: int | None, **flags: Any) -> int:
    """Send one test, by its name, or a literal prompt. Prints the answer, its tokens and its cost.

    \b
    Examples:
      promptci ask refund_window
      promptci ask "Name three colours" --model claude-haiku-5-5
      promptci ask - < prompt.txt
    """
    from promptci.app.ask import answer_all, find_questions
    from promptci.app.foreground import run_in_foreground
    from promptci.app.output import EXIT_CODES
    from promptci.app.repository import open_local_repo
    from promptci.cli.answers import print_answer
    from promptci.core.sample import Sample

    options, _ = split_flags(flags)
    with open_local_repo(options) as repo:
        questions = find_questions(repo, sys.stdin.read() if text == "-" else text, system, max_tokens)
        answers = run_in_foreground(lambda stop, _: answer_all(repo, questions, stop), show_progress=False)
    for (label, _), answer in zip(questions, answers, strict=False):
        print_answer(label, answer)
    return EXIT_CODES["pass" if answers and all(isinstance(answer, Sample) for answer in answers) else "incomplete"]
