from typing import Any

import click

from promptci.cli.flags import call_flags, selection_flags, split_flags


@click.command("accept", short_help="Mark the tests that now fail as known failures.")
@click.option("--reason", metavar="TEXT", help="Why they may fail.  [default: the checks that they fail]")
@click.option("--base", metavar="REF", help="Mark only what `compare` blocks on against that branch.")
@selection_flags
@call_flags
def command(reason: str | None, base: str | None, **flags: Any) -> int:
    """Run the suites, and mark the tests that fail as `known_failure`. Nothing else in their files changes.

    \b
    Examples:
      promptci accept -k refund --reason "The policy is being rewritten"
      promptci accept --base main
    """
    from promptci.app.accept import accept
    from promptci.app.output import EXIT_CODES
    from promptci.app.repository import open_local_repo
    from promptci.reports.text import for_log

    with open_local_repo(split_flags(flags)[0]) as repo:
        record, lines = accept(repo, base, reason)
    click.echo(for_log("\n".join(lines)))
    return EXIT_CODES["incomplete"] if any(case.cause and not case.blocks for case in record.cases) else 0
