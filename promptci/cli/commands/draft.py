from pathlib import Path
from typing import Any

import click

from promptci.cli.flags import EXISTING_FILE, spending_flags, split_flags


@click.command("draft", short_help="Have a model write a first suite for a prompt file.")
@click.argument("file", type=EXISTING_FILE)
@click.option("--model", metavar="MODEL", help="The model under test.  [default: the repo's]")
@click.option("--inputs", type=click.IntRange(1, 50), default=8, metavar="N", help="How many to write.  [default: 8]")
@spending_flags
def command(file: Path, inputs: int, **flags: Any) -> int:
    """Have a model write inputs and checks for a prompt file, and keep what holds today. With no key, a skeleton.

    \b
    Examples:
      promptci draft prompts/support.txt
      promptci draft prompts/triage.md --inputs 20 --budget-usd 0.50
    """
    from promptci.app.draft import draft
    from promptci.app.output import EXIT_CODES
    from promptci.app.repository import open_local_repo
    from promptci.core.errors import Unanswered
    from promptci.reports.text import for_log

    with open_local_repo(split_flags(flags | {"paths": (file,)})[0]) as repo:
        try:
            for line in draft(repo, inputs):
                click.echo(for_log(line))
        except Unanswered as problem:
            click.echo(for_log(f"Nothing was written: {problem.message}"), err=True)
            return EXIT_CODES["incomplete"]
    return 0
